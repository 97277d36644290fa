"""canwarden inspect"""

from dataclasses import asdict
from typing import Annotated

import typer

from canwarden.cli._logs import LogsArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, ReportOption, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting


@reads_logs
def command(
    logs: LogsArgument,
    reader: Reader,
    bitrate: Annotated[int, typer.Option(help="The bus's rate in bit/s, for its load.")] = 500_000,
    report: ReportOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what logs hold: IDs, periods, load, gaps, labels, and shortcuts to their attacks."""
    from canwarden.capture.options import ReadOptions
    from canwarden.capture.source import find_logs
    from canwarden.inspection import summarise, wording

    refuse_overwriting([report], [source.path for log in logs for source in find_logs(log)])
    summary = summarise(logs, ReadOptions(**asdict(reader)), bitrate)
    if report:
        from canwarden.report.inspection import write_report

        write_report(summary, report)
    if as_json:
        print_json(summary)
        return
    for log in summary.logs:
        print(log.name)
        for heading, fact in wording.facts(log).items():
            print(f"  {heading:9}{fact}")
        for table in wording.tables(log):
            print(f"\n{table.caption}")
            print_table(table.headings, table.rows)
        print()
    if len(summary.logs) > 1:
        print(f"In all: {wording.size(summary)}")
