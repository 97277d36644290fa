"""When a bus overloads, who is delayed, and what sets it off."""

from canwarden.bursts.analysis import explain_bursts
from canwarden.bursts.results import Burst, Cause, Explanation, Rule, Scores

__all__ = ["Burst", "Cause", "Explanation", "Rule", "Scores", "explain_bursts"]
