import contextlib
import logging
import math
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._kit import ExplainingModel, PortOption, alarm_as_json
from canwarden.cli._output import JsonFlag, print_json

if TYPE_CHECKING:
    from canwarden.kit.messages import Status
    from canwarden.model import Model

logger = logging.getLogger(__name__)


def command(
    port: PortOption,
    model_path: ExplainingModel = None,
    bitrate: Annotated[int | None, typer.Option(help="Switch the kit to this CAN bit rate.")] = None,
    timing_only: Annotated[
        bool | None, typer.Option("--timing-only/--learned", help="Switch the kit to this detector.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long, not at Ctrl-C.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a kit's alarms as they come. The kit only listens."""
    from canwarden.codegen.firmware import checked_bitrate, read_model
    from canwarden.kit.link import connect
    from canwarden.kit.messages import Status
    from canwarden.kit.watch import Wishes, watch

    given = read_model(model_path) if model_path else None
    wishes = Wishes(None if bitrate is None else checked_bitrate(bitrate), timing_only)
    alarms, status, model = [], None, None
    with contextlib.suppress(KeyboardInterrupt):
        for news in watch(lambda: connect(port), wishes, math.inf if seconds is None else seconds):
            if isinstance(news, Status):
                if status is None or news.model_hash != status.model_hash:
                    model = _if_on_kit(given, news)
                status = news
                continue
            now = datetime.now().astimezone()
            if as_json:
                alarms.append({"time": now.isoformat(timespec="milliseconds"), **alarm_as_json(news, model)})
            else:
                print(f"{now:%X}  {news.describe(model)}  (at {news.frame})", flush=True)
    if status is None:
        return
    counters = status.counters
    if as_json:
        print_json(
            {
                "kit": status.serial,
                "model_hash": f"{status.model_hash:08X}",
                "reset_cause": status.reset_cause.name.lower(),
                "frames": counters.frames,
                "flagged": counters.flagged,
                "cpu_load": counters.cpu_load,
                "alarms": alarms,
                "counters": asdict(counters),
            }
        )
    else:
        print(
            f"Since the kit began to listen: {counters.frames:,} frames, {counters.flagged:,} flagged, "
            f"{counters.alarms:,} alarms, {counters.bus_errors:,} bus errors, "
            f"CPU load {counters.cpu_load:.1%}."
        )


def _if_on_kit(model: "Model | None", status: "Status") -> "Model | None":
    from canwarden.kit.crosscheck import other_model

    if model is not None and model.hash != status.model_hash:
        logger.warning(
            "Alarms are given by their cause alone, since %s.", other_model(status.model_hash, model)
        )
        return None
    return model
