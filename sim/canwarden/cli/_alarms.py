"""Alarms as every command shows them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from canwarden.cli._output import print_table

if TYPE_CHECKING:
    from canwarden.detector import Alarm


def alarms_as_json(alarms: Sequence["Alarm"]) -> list[dict[str, object]]:
    from canwarden.capture import format_id

    return [
        {
            "start_s": alarm.start_s,
            "end_s": alarm.end_s,
            "arbitration_id": alarm.arbitration_id,
            "class": alarm.kind,
            "cause": alarm.cause.name.lower(),
            "reason": alarm.reason,
            "other_ids": [format_id(can_id) for can_id in alarm.other_ids],
        }
        for alarm in alarms
    ]


def print_alarms(alarms: Sequence["Alarm"]) -> None:
    if not alarms:
        print("No alarms.")
        return
    rows = [(f"{alarm.start_s:.3f}", f"{alarm.end_s:.3f}", alarm.kind, alarm.reason) for alarm in alarms]
    print_table(["from (s)", "to (s)", "class", "alarm"], rows)
