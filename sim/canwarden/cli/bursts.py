from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._logs import Reader, reads_logs
from canwarden.cli._output import JsonFlag, ReportOption, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting
from canwarden.cli._workers import JobsOption, SchedulerOption

if TYPE_CHECKING:
    from canwarden.bursts import Explanation

_LISTED_BURSTS = 12
_LISTED_IDS = 5


@reads_logs
def command(
    reader: Reader,
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="LOG...", help="Logs of one kind of bus, or folders or zips."),
    ] = None,
    bursts: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Your own list of bursts: start[,end][,log].")
    ] = None,
    states: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="CSV", help="State changes (time,name,value): one for each log, or with no log."
        ),
    ] = None,
    dbc: Annotated[Path | None, typer.Option(metavar="FILE", help="Take fields from this DBC file.")] = None,
    horizon: Annotated[float, typer.Option(metavar="SECONDS", help="How far ahead to predict.")] = 0.5,
    threshold: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="The load of a burst.  [default: to suit the bus]")
    ] = None,
    bitrate: Annotated[int, typer.Option(help="Of the bus.")] = 500_000,
    split: Annotated[
        str | None, typer.Option(metavar="time|log", help="What to hold out.  [default: logs, if they allow]")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="ensemble, boosted, tree or lstm; repeatable.  [default: the first 3]"
        ),
    ] = None,
    scheduler: SchedulerOption = None,
    jobs: JobsOption = None,
    report: ReportOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find when a bus overloads, who is delayed, and what sets it off."""
    from canwarden.bursts import explain_bursts

    inputs = [path for path in (*(logs or []), *(states or []), bursts, dbc) if path]
    refuse_overwriting([report], inputs)
    result = explain_bursts(
        logs or [],
        bursts=bursts,
        states=states or [],
        dbc=dbc,
        horizon_s=horizon,
        threshold=None if threshold is None else threshold / 100,
        bitrate=bitrate,
        split=split,
        models=model,
        scheduler=scheduler,
        jobs=jobs,
        **asdict(reader),
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print(result)
    if report:
        from canwarden.report.bursts import bursts_page

        bursts_page(result).save(report)


def _print(result: "Explanation") -> None:
    print(result.answer)
    if result.causes:
        print()
        rows = [
            (
                rank,
                cause.name,
                f"{cause.evidence_bits:.0f} bits",
                "fits as well" if cause.lookalike else cause.rule,
            )
            for rank, cause in enumerate(result.causes, 1)
        ]
        print_table(["", "cause", "evidence", "rule"], rows)
    if result.split and result.models:
        split = result.split
        print(
            f"\n{result.horizon_s:g} s ahead, on the last {split.test_bursts} bursts (split by {split.by}):"
        )
        print_table(
            ["model", "balanced accuracy", "precision", "recall", "F1", "bursts foreseen"],
            [
                (
                    each.model,
                    *(f"{x:.2f}" for x in (each.balanced_accuracy, each.precision, each.recall, each.f1)),
                    f"{each.bursts_foreseen:.0%}",
                )
                for each in result.models
            ],
        )
    if result.bursts and result.loads:
        _print_bursts(result)
    if result.delays:
        print("\nThe longest delays:")
        print_table(
            ["ID", "period ms", "calm ms", "typical burst ms", "worst burst ms"],
            [
                (
                    each.arbitration_id,
                    f"{each.period_ms:.0f}",
                    *(f"{x:.1f}" for x in (each.calm_delay_ms, each.median_delay_ms, each.max_delay_ms)),
                )
                for each in result.delays[:_LISTED_IDS]
            ],
        )


def _print_bursts(result: "Explanation") -> None:
    rows = []
    for burst in result.bursts[:_LISTED_BURSTS]:
        senders = ", ".join(f"{each.arbitration_id} {each.share:.0%}" for each in burst.senders[:3])
        delays = [f"{each.arbitration_id} {each.delay_ms:.1f} ms" for each in burst.delays]
        length_ms = 1000 * (burst.end_s - burst.start_s)
        cells = f"{burst.start_s:.3f}", f"{length_ms:.0f}", f"{burst.peak_load:.0%}", senders or "-"
        rows.append((Path(burst.log).name, *cells, delays[0] if delays else "-"))
    skipped = int(len(result.loads) == 1)  # one log needs no column
    print()
    headings = ["log", "start s", "ms", "peak", "sent by", "longest delay"]
    print_table(headings[skipped:], [row[skipped:] for row in rows])
    if len(result.bursts) > len(rows):
        print(f"and {len(result.bursts) - len(rows)} more, which --json and --report list")
