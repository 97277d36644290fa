from pathlib import Path
from typing import Annotated, Literal

import typer

from canwarden.cli._logs import LogsArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json

Kind = Literal["timing", "rules", "hybrid", "tree", "forest", "network"]


@reads_logs
def command(
    logs: LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    reader: Reader,
    scorer: Annotated[Kind, typer.Option(help="What decides whether a frame is flagged.")] = "hybrid",
    as_json: JsonFlag = False,
) -> None:
    """Learn a detector from logs of clean traffic."""
    from canwarden.learning import learn

    model = learn(reader.read_all(logs), scorer=scorer)
    model.save(output)
    if as_json:
        print_json({"frames": model.training.frames, "ids": len(model.profiles)})
    else:
        print(f"Learned {len(model.profiles)} IDs from {model.training.seconds:.0f} s of traffic.")
