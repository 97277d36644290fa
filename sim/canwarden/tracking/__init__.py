"""Trajectories from untrustworthy sensors, after LiSM (Tang et al., KDD 2013)."""

from canwarden.tracking.records import Sensors, Settings
from canwarden.tracking.tracker import Tracker
from canwarden.tracking.trust import Reliability

__all__ = ["Reliability", "Sensors", "Settings", "Tracker"]
