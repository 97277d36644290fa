"""One self-contained HTML page, built from top to bottom. All text is escaped."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from canwarden.files import StrPath, write_atomically
from canwarden.report.figures import render, styled_figure
from canwarden.report.tables import Column, Table, format_cell


class Page:
    """With `exports`, each named figure is also kept as PDF and each named table as CSV and LaTeX.

    page = Page("Bursts", "drive.log")
    page.facts({"bursts": 3, "peak load": "97%"})
    page.heading("Load")
    with page.figure("The load in each second.") as figure:
        figure.subplots().plot(load)
    page.table(["ID", ("share", ".0%")], rows, "Who sends most.")
    page.save("bursts.html")
    """

    def __init__(self, title: str, subtitle: str = "", *, exports: bool = False) -> None:
        self._title, self._subtitle = title, subtitle
        self._exports = exports
        self._blocks: list[dict[str, object]] = []
        self._files: dict[str, str | bytes] = {}

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def subheading(self, text: str) -> None:
        self._add("subheading", text=text)

    def text(self, text: str) -> None:
        self._add("text", text=text)

    def note(self, text: str) -> None:
        """A paragraph that stands out, for what a reader must not miss."""
        self._add("note", text=text)

    def bullets(self, lines: Iterable[str]) -> None:
        self._add("bullets", lines=list(lines))

    def facts(self, values: Mapping[str, object]) -> None:
        """A row of headline figures, each above its label."""
        self._add("facts", facts={label: format_cell(value) for label, value in values.items()})

    def table(
        self, columns: Sequence[Column], rows: Iterable[Sequence[object]], caption: str = "", name: str = ""
    ) -> None:
        table = Table(columns, list(rows), caption)
        self._add("table", table=table, name=name if self._exports else "")
        if self._exports and name:
            self._files[f"tables/{name}.csv"] = table.to_csv()
            self._files[f"tables/{name}.tex"] = table.to_latex()

    @contextmanager
    def figure(self, caption: str, height_in: float = 2.8, name: str = "") -> Iterator[Figure]:
        """Yield an empty matplotlib figure to draw on. Give dense artists `rasterized=True`."""
        with styled_figure(height_in) as figure:
            yield figure
            svg = base64.b64encode(render(figure, "svg")).decode()
            self._add("figure", svg=svg, caption=caption, name=name if self._exports else "")
            if self._exports and name:
                self._files[f"figures/{name}.pdf"] = render(figure, "pdf")

    def to_html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("canwarden.report", "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template("page.html").render(
            title=self._title, subtitle=self._subtitle, blocks=self._blocks, version=version("canwarden")
        )

    def save(self, path: StrPath) -> None:
        """Write the page, and any exports in `figures/` and `tables/` beside it."""
        for name, content in self._files.items():
            write_atomically(Path(path).parent / name, content)
        write_atomically(path, self.to_html())

    def _add(self, kind: str, **content: object) -> None:
        self._blocks.append({"kind": kind, **content})
