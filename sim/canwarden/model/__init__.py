"""What is known about one vehicle's bus, and its file."""

from canwarden.model.file import Model, Training, load_model, parse_model
from canwarden.model.profile import Profile, Signal
from canwarden.model.scorer import FEATURES, Network, Scorer, ScorerKind, Split, Tree

__all__ = [
    "FEATURES",
    "Model",
    "Network",
    "Profile",
    "Scorer",
    "ScorerKind",
    "Signal",
    "Split",
    "Training",
    "Tree",
    "load_model",
    "parse_model",
]
