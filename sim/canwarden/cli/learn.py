from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from canwarden.cli._alarms import alarms_as_json, print_alarms
from canwarden.cli._logs import LogsArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting

if TYPE_CHECKING:
    from canwarden.codegen.image import Image
    from canwarden.learning import Course

Kind = Literal["timing", "rules", "hybrid", "tree", "forest", "network"]


@reads_logs
def command(
    logs: LogsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    reader: Reader,
    dbc: Annotated[
        Path | None, typer.Option(help="The vehicle's DBC file, for fields and their names.")
    ] = None,
    scorer: Annotated[
        Kind, typer.Option(help="What flags a frame; hybrid is rules, then a tree.")
    ] = "hybrid",
    depth: Annotated[int | None, typer.Option(help="Of each tree.  [default: 6; 4 for hybrid]")] = None,
    trees: Annotated[int, typer.Option(help="In the forest.")] = 5,
    hidden_units: Annotated[int, typer.Option(help="In the network.")] = 8,
    adapt: Annotated[bool, typer.Option("--adapt", help="Let periods follow a sister vehicle.")] = False,
    budget_cycles: Annotated[int | None, typer.Option(help="The most modelled cycles for any frame.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the scorer's synthetic attacks.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Learn a detector from logs of clean traffic."""
    from canwarden.capture.source import find_logs
    from canwarden.learning import run_course

    files = [source.path for log in logs for source in find_logs(log)]
    refuse_overwriting([output], [*files, *filter(None, [dbc])])
    course = run_course(
        reader.read_all(logs),
        dbc=dbc,
        seed=seed,
        budget=None if budget_cycles is None else (budget_cycles, _worst_cycles),
        scorer=scorer,
        depth=depth,
        trees=trees,
        hidden_units=hidden_units,
        adapt=adapt,
    )
    course.model.save(output)
    if as_json:
        print_json(_as_json(course))
    else:
        _print(course, output)


def _worst_cycles(image: "Image") -> int:
    from canwarden.emulator.bound import cycle_bound

    return cycle_bound(image).cycles


def _as_json(course: "Course") -> dict[str, object]:
    from canwarden.learning.summary import advice, coverage

    model, trial = course.model, course.trial
    return {
        "frames": model.training.frames,
        "duration_s": model.training.seconds,
        "ids": len(model.profiles),
        "scorer": model.scorer.kind,
        "model_hash": f"{model.hash:08X}",
        "coverage": [asdict(each) for each in coverage(course)],
        "dropped": course.dropped,
        "held_out": trial and {"duration_s": trial.seconds, "alarms": alarms_as_json(trial.alarms)},
        "advice": advice(course),
    }


def _print(course: "Course", output: Path) -> None:
    from canwarden.learning.summary import advice, coverage

    model, trial = course.model, course.trial
    rows = [
        (each.arbitration_id, each.timing, "\n".join(each.guarded), ", ".join(each.unguarded))
        for each in coverage(course)
    ]
    print_table(["ID", "timing", "guarded", "moves, but is not guarded"], rows)
    print(
        f"\nLearned {len(model.profiles)} IDs from {model.training.frames:,} frames "
        f"({model.training.seconds:.0f} s) with the {model.scorer.kind} scorer, and wrote {output}."
    )
    if course.dropped:
        print(f"To fit, it dropped: {'; '.join(course.dropped)}.")
    if trial:
        print(f"False alarms of the rules with the last {trial.seconds:.0f} s held out: {len(trial.alarms)}.")
        if trial.alarms:
            print_alarms(trial.alarms)
    else:
        print("The logs are too short to hold a part out, so false alarms were not measured.")
    for line in advice(course):
        print(f"- {line}")
