"""Known faults beside alarms, for the commands that take --faults."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from canwarden.cli._output import print_table

FaultsOption = Annotated[
    Path | None, typer.Option("--faults", metavar="DB", help="Show the nearest known faults for each alarm.")
]
_MOST_PER_ALARM = 3


def known_faults(database: Path, alarms: Sequence[dict[str, object]]) -> list[dict[str, object]]:
    """The items of `alarms_as_json`, each with its close matches as "known_faults"."""
    from canwarden.faults import FaultBase
    from canwarden.faults.findings import describe

    # Alarms are worded alike each time, so the classic method serves, and a scan never waits for a model.
    with FaultBase(database, create=False, embeddings=False) as base:
        answers = {text: base.match(text, _MOST_PER_ALARM) for text in set(map(describe, alarms))}
    return [
        alarm | {"known_faults": [each.as_json() for each in answers[describe(alarm)].matches if each.close]}
        for alarm in alarms
    ]


def print_known_faults(alarms: Sequence[dict[str, Any]]) -> None:
    """Print the result of `known_faults`. The numbers are those that `faults add --number` takes."""
    rows: list[list[object]] = []
    for number, alarm in enumerate(alarms, 1):
        known = [
            [f"{match['score']:.0f}%", *(brief(match[name]) for name in ("id", "class", "cause", "fix"))]
            for match in alarm["known_faults"]
        ]
        first, *rest = known or [["-", "nothing close"]]
        rows.append([number, alarm["reason"], *first])
        rows += [["", "", *cells] for cells in rest]
    if rows:
        print("\nKnown faults, by the classic method:")
        print_table(["#", "alarm", "score", "fault", "class", "cause", "fix"], rows)


def brief(text: str, width: int = 90) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 3] + "..."
