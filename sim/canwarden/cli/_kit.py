"""What the commands that talk to a kit share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from canwarden.kit.messages import KitAlarm
    from canwarden.model import Model

ExplainingModel = Annotated[
    Path | None,
    typer.Argument(metavar="[MODEL_OR_ELF]", help="The kit's model, to put alarms in plain words."),
]
PortOption = Annotated[
    str, typer.Option("--port", "-p", metavar="PORT", help="The kit's serial port: /dev/ttyUSB0, COM3.")
]


def alarm_as_json(alarm: "KitAlarm", model: "Model | None") -> dict[str, object]:
    from canwarden.capture import format_id

    return {
        "arbitration_id": format_id(alarm.can_id),
        "cause": alarm.cause_name,
        "reason": alarm.describe(model),
        "frame": alarm.frame,
        "frame_index": alarm.frame_index,
    }
