"""Made and edited traffic: the built-in vehicle, attacks, benign variations and the timing of the bus."""

from canwarden.traffic.attacker import Aim, Attacker, NoTargetError
from canwarden.traffic.attacks import Attack, Kind
from canwarden.traffic.messages import MESSAGES
from canwarden.traffic.motion import journey
from canwarden.traffic.variations import add_id, add_jitter, drop_frames, shift_periods
from canwarden.traffic.vehicle import drive, true_signals

__all__ = [
    "MESSAGES",
    "Aim",
    "Attack",
    "Attacker",
    "Kind",
    "NoTargetError",
    "add_id",
    "add_jitter",
    "drive",
    "drop_frames",
    "journey",
    "shift_periods",
    "true_signals",
]
