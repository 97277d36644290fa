"""The core's `cw_verdict` as a numpy record."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

VERDICT_DTYPE = np.dtype(
    [
        ("score", "u1"),
        ("flag", "u1"),
        ("reason", "u1"),
        ("convict_previous", "u1"),
        ("alarm", "u1"),
        ("alarm_reason", "u1"),
        ("alarm_check", "<u2"),
        ("alarm_id", "<u4"),
    ]
)
Verdicts = NDArray[np.void]


class Reason(IntEnum):
    """`cw_reason`; detector.h says what each means."""

    NONE = 0
    UNKNOWN_ID = 1
    LENGTH = 2
    EARLY = 3
    FLOOD = 4
    COUNTER = 5
    CHECKSUM = 6
    SILENT = 7
    PATTERN = 8
    JUMP = 9
    RELATION = 10
    LINK = 11
    FROZEN = 12


class AlarmPhase(IntEnum):
    """`cw_alarm_phase`."""

    NONE = 0
    RAISED = 1
    CONTINUES = 2
