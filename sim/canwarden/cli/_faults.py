"""Known faults as commands show them: beside a query, or beside alarms with --faults."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canwarden.cli._output import print_table

if TYPE_CHECKING:
    from canwarden.faults import Answer, Guess, Match

FaultsOption = Annotated[
    Path | None, typer.Option("--faults", metavar="DB", help="Show the nearest known faults for each alarm.")
]
_MOST_PER_ALARM = 3
_MOST_DISTANT = 3
_MOST_WORDS = 6  # JSON has them all
_LEAST_SHOWN_CONFIDENCE = 0.05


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
        known = [[f"{match['score']:.0f}%", _diagnosis(match)] for match in alarm["known_faults"]]
        first, *rest = known or [["", "nothing close"]]
        rows.append([number, alarm["reason"], *first])
        rows += [["", "", *cells] for cells in rest]
    if rows:
        print("\nKnown faults, by the classic method:")
        print_table(["#", "alarm", "score", "known fault"], rows)


def print_answer(answer: "Answer") -> None:
    """The close matches; failing those, the nearest few."""
    if answer.close:
        _print_guesses("Likely class", answer.classes)
        _print_guesses("Probable cause", answer.causes)
        shown = [match for match in answer.matches if match.close]
    else:
        shown = answer.matches[:_MOST_DISTANT]
        print("Nothing close is stored." + (" The nearest are only these:" if shown else ""))
    if shown:
        rows = [
            [f"{match.score:.0f}%", brief(match.fault.id), _diagnosis(match.as_json()), _evidence(match)]
            for match in shown
        ]
        print_table(["score", "id", "known fault", "matched by"], rows)
    print(f"Method: {answer.method}.")


def _print_guesses(title: str, guesses: "list[Guess]") -> None:
    if guesses:
        shown = [
            guesses[0],
            *(guess for guess in guesses[1:3] if guess.confidence >= _LEAST_SHOWN_CONFIDENCE),
        ]
        print(f"{title}: " + ", or ".join(f"{brief(each.name)} ({each.confidence:.0%})" for each in shown))


def _diagnosis(match: dict[str, Any]) -> str:
    parts = [f"{name}: {brief(match[name])}" for name in ("class", "cause", "fix") if match[name]]
    return "\n".join([brief(match["description"]), *parts])


def _evidence(match: "Match") -> str:
    lines = [f"words {match.similarity:.0f}%: {' '.join(match.words[:_MOST_WORDS])}"] if match.words else []
    if match.meaning is not None:
        lines.append(f"meaning {match.meaning:.0f}%")
    return "\n".join(lines)


def brief(text: str, width: int = 90) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 3] + "..."
