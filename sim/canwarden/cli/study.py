"""canwarden study"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._output import JsonFlag, print_json, print_table
from canwarden.cli._workers import JobsOption, SchedulerOption
from canwarden.errors import InputError

if TYPE_CHECKING:
    from canwarden.study.results import Results

_STUDY = "A study file, or a shipped one: synthetic, road, road-part or car-hacking."


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help=_STUDY)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The report's folder.")],
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the captures are.")] = None,
    live: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A result of `live --json`, to show too.")
    ] = None,
    scheduler: SchedulerOption = None,
    jobs: JobsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a whole evaluation, and write its report. After Ctrl-C, the same command carries on."""
    from msgspec.structs import replace

    from canwarden.report.study import write_study_report
    from canwarden.report.study.summary import answers
    from canwarden.report.tables import Table
    from canwarden.study.design import load_design
    from canwarden.study.run import run_study
    from canwarden.workers import Workers

    design = load_design(study, data)
    design = replace(design, live=(*design.live, *map(str, live or ())))
    _require_writable(output)
    results = run_study(design, Workers(scheduler, jobs))
    report = write_study_report(results, output)
    models = _models(results)
    if as_json:
        print_json(
            {
                "report": str(report),
                "models": models,
                "cpu_margin": results.cpu_margin,
                "failures": results.failures,
            }
        )
        return
    headings = ["model", "mean F1", "worst F1", "attacks", "alarmed", "false alarms", "in hours"]
    print_table(headings, Table(headings, [list(row.values()) for row in models]).texts)
    print("", *answers(results), f"\nThe report is {report}", sep="\n")


def _require_writable(folder: Path) -> None:
    """Refuse before the long work, and leave nothing behind."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: is not a folder that can be written to")


def _models(results: "Results") -> list[dict[str, object]]:
    return [
        {
            "model": model,
            "mean_f1": summary.mean_f1,
            "worst_f1": summary.worst_f1,
            "attacks": summary.attacks,
            "alarmed": len(summary.latencies_s),
            "false_alarms": results.false_alarms(model).count,
            "hours": results.false_alarms(model).hours,
        }
        for model in results.model_names
        for summary in [results.summary(model)]
    ]
