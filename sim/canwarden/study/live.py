"""What a study reads of the results of `canwarden live --json`."""

import json
from pathlib import Path

import msgspec

from canwarden.errors import InputError

_EMULATED_SERIAL = "EMULATED KIT"
_MAX_FILE_BYTES = 64 << 20


class Detection(msgspec.Struct, frozen=True):
    f1: float | None
    false_positives: int
    false_alarms: int


class Load(msgspec.Struct, frozen=True):
    cpu_load: float
    core_cycles: dict[str, float]


class LiveRun(msgspec.Struct, frozen=True):
    detection: Detection | None  # None if the run was invalid
    cost: Load


class LiveResult(msgspec.Struct, frozen=True):
    kit: str
    capture: str
    offline: Detection
    modelled: Load
    runs: list[LiveRun]

    @property
    def on_hardware(self) -> bool:
        return self.kit != _EMULATED_SERIAL


def read_live_result(path: str) -> LiveResult:
    with Path(path).open("rb") as file:
        content = file.read(_MAX_FILE_BYTES)
    try:
        # Given bytes, `json` finds the encoding: PowerShell redirects output as UTF-16.
        return msgspec.convert(json.loads(content), LiveResult)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: not the output of `canwarden live --json`: {error}") from error
