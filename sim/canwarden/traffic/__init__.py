"""Made and edited traffic: the built-in vehicle, attacks, benign variations and the timing of the bus."""

from canwarden.traffic.messages import MESSAGES
from canwarden.traffic.motion import journey
from canwarden.traffic.vehicle import drive, true_signals

__all__ = ["MESSAGES", "drive", "journey", "true_signals"]
