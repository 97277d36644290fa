"""Alarms and bursts as symptoms."""

import re
from collections.abc import Mapping
from typing import Protocol

import msgspec

from canwarden.capture.tables import read_text
from canwarden.errors import InputError
from canwarden.files import StrPath


class _Alarm(Protocol):
    @property
    def reason(self) -> str: ...


class _Burst(Protocol):
    @property
    def description(self) -> str: ...


Finding = _Alarm | _Burst | Mapping[str, object]  # a record, or its JSON

# Durations, loads and counts differ each time that the same fault shows.
_EXTENT = re.compile(r" (?:for|of|by) [\d.]+ m?s\b| at up to \d+% load|(?<=likewise) \d+")


def describe(symptom: str | Finding) -> str:
    """The text under which a symptom is stored and looked up."""
    if isinstance(symptom, str):
        return symptom
    for name in "description", "reason":
        text = symptom.get(name) if isinstance(symptom, Mapping) else getattr(symptom, name, None)
        if isinstance(text, str):
            return _EXTENT.sub("", text)
    raise InputError(f"a symptom is a text, an alarm or a burst, not {symptom!r:.60}")


class _Output(msgspec.Struct):
    alarms: list[dict[str, object]] | None = None
    bursts: list[dict[str, object]] | None = None


def read_findings(path: StrPath) -> list[str]:
    """The symptoms in the output of `scan --json`, `emulate --json` or `bursts --json`."""
    text = read_text(path)
    try:
        output = msgspec.json.decode(text, type=_Output)
        findings = output.bursts if output.alarms is None else output.alarms
        if findings is None:
            raise InputError("it lists neither alarms nor bursts")
        return [describe(finding) for finding in findings]
    except (msgspec.DecodeError, InputError, RecursionError) as error:
        raise InputError(
            f"{path}: is not the output of `scan --json` or `bursts --json` ({error})"
        ) from error
