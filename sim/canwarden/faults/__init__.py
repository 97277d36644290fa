"""Known faults, and matching a symptom, an alarm or a burst to them."""

from canwarden.faults.base import FaultBase
from canwarden.faults.record import Answer, Fault, Guess, Match

__all__ = ["Answer", "Fault", "FaultBase", "Guess", "Match"]
