"""Finding and naming the signals of an unknown vehicle."""

from canwarden.signals.classifier import Classifier, load_classifier
from canwarden.signals.naming import NamedSignal, Signals, find_signals

__all__ = ["Classifier", "NamedSignal", "Signals", "find_signals", "load_classifier"]
