"""What is known about one vehicle's bus, and its file."""

from canwarden.model.file import Model, Training, load_model, parse_model
from canwarden.model.profile import Link, Profile, Relation, Signal, Voter, Witness
from canwarden.model.scorer import FEATURES, Network, Scorer, ScorerKind, Split, Tree

__all__ = [
    "FEATURES",
    "Link",
    "Model",
    "Network",
    "Profile",
    "Relation",
    "Scorer",
    "ScorerKind",
    "Signal",
    "Split",
    "Training",
    "Tree",
    "Voter",
    "Witness",
    "load_model",
    "parse_model",
]
