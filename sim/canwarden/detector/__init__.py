"""The C core on the host, through cffi."""

from canwarden.detector.alarms import Alarm
from canwarden.detector.core import Detector
from canwarden.detector.scan import Scan
from canwarden.detector.verdicts import VERDICT_DTYPE, AlarmPhase, Reason

__all__ = ["VERDICT_DTYPE", "Alarm", "AlarmPhase", "Detector", "Reason", "Scan"]
