"""A table, as a page shows it and as CSV and LaTeX."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

Column = str | tuple[str, str]  # a heading, or a heading and the format of its numbers, such as ".1%"

_MISSING = "\N{EN DASH}"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet runs text that starts so
_LATEX = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "\n": " ", _MISSING: "--"}
)


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, or None or NaN for no value."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[object]]
    caption: str = ""

    @property
    def headings(self) -> list[str]:
        return [column if isinstance(column, str) else column[0] for column in self.columns]

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[index], Real) for row in self.rows) for index in range(len(self.columns))]

    @property
    def texts(self) -> list[list[str]]:
        formats = ["" if isinstance(column, str) else column[1] for column in self.columns]
        return [[format_cell(*pair) for pair in zip(row, formats, strict=True)] for row in self.rows]

    def to_csv(self) -> str:
        """With the numbers unrounded."""
        buffer = io.StringIO()
        csv.writer(buffer).writerows(map(_csv_cell, row) for row in (self.headings, *self.rows))
        return buffer.getvalue()

    def to_latex(self) -> str:
        """A `tabular` for `\\input`, which needs the booktabs package."""
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        heading, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in (self.headings, *self.texts)
        )
        lines = [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            heading,
            r"\midrule",
            *rows,
            r"\bottomrule",
        ]
        return "\n".join([*lines, r"\end{tabular}", ""])


def format_cell(cell: object, number_format: str = "") -> str:
    if _is_missing(cell):
        return _MISSING
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Real):
        return format(cell, number_format or ("," if isinstance(cell, Integral) else ".3f"))
    return str(cell)


def _is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, Real) and math.isnan(cell))


def _csv_cell(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return "'" + cell
    return "" if _is_missing(cell) else cell
