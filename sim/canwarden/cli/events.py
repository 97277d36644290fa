from typing import TYPE_CHECKING

from canwarden.cli._kit import ExplainingModel, PortOption, alarm_as_json
from canwarden.cli._output import JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from canwarden.kit.events import Event
    from canwarden.model import Model


def command(port: PortOption, model_path: ExplainingModel = None, as_json: JsonFlag = False) -> None:
    """Read the alarms that a kit has stored. It goes on detecting meanwhile."""
    from canwarden.codegen.firmware import read_model
    from canwarden.kit.events import read_events
    from canwarden.kit.link import connect

    models = {model.hash: model for model in map(read_model, filter(None, [model_path]))}
    with connect(port) as kit:
        log = read_events(kit)
    events = [_event_as_json(event, models.get(event.model_hash)) for event in log.events]
    if as_json:
        print_json({"events": events, "damaged": log.damaged})
        return
    if events:
        rows = [
            (each["number"], each["time"] or "clock not set", each["reason"], each["frame"], _notes(event))
            for each, event in zip(events, log.events, strict=True)
        ]
        print_table(["event", "time", "alarm", "raised at the frame", "notes"], rows)
    else:
        print("No events.")
    if log.damaged:
        print(f"Damaged records, as a power cut leaves them: {log.damaged:,}.")


def _event_as_json(event: "Event", model: "Model | None") -> dict[str, object]:
    return {
        "number": event.number,
        "time": event.time.astimezone().isoformat() if event.time else None,
        **alarm_as_json(event.alarm, model),
        "model_hash": f"{event.model_hash:08X}",
        "on_bench": event.on_bench,
        "skipped": event.skipped,
    }


def _notes(event: "Event") -> str:
    notes = ["bench"] if event.on_bench else []
    if event.skipped:
        notes.append(f"{event.skipped:,} before it were not stored")
    return "; ".join(notes)
