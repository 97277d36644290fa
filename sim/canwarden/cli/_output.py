"""Results on standard output: a readable table, or one JSON value."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]
ReportOption = Annotated[Path | None, typer.Option("--report", help="Write a self-contained HTML page.")]


def print_json(value: object) -> None:
    """Print dicts, lists, dataclasses and structs; numpy's numbers and arrays may be inside."""
    import msgspec

    encoded = msgspec.json.encode(value, enc_hook=lambda array: array.tolist())
    print(msgspec.json.format(encoded).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under headings. Cells are plain text, whatever they hold."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a pipe gets one line for each row
    console.print(table)
