"""The look of every figure."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import NDArray

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
GREY, INK = "#8A929B", "#1C2430"
WIDTH_IN = 7.5  # the text of a page; scaled into a thesis, the lettering is still 7 points high
_STRIPS = 1500  # more columns than a figure has pixels

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "font.size": 8.5,
    "grid.color": "#E8EBEE",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "savefig.dpi": 200,  # for artists with rasterized=True
    "svg.hashsalt": "canwarden",  # the same figure gives the same bytes
    "text.parse_math": False,  # a user's dollar signs stay text
}


@contextmanager
def styled_figure(height_in: float) -> Iterator[Figure]:
    """Draw and render within the block: matplotlib reads the style at both times."""
    with mpl.rc_context(_STYLE):
        yield Figure(figsize=(WIDTH_IN, height_in), layout="constrained")


def render(figure: Figure, file_format: str) -> bytes:
    """The figure as "svg" or "pdf", without a date."""
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format=file_format, metadata={"Date" if file_format == "svg" else "CreationDate": None}
    )
    return buffer.getvalue()


def legend_above(axes: Axes, columns: int = 5) -> None:
    """One legend for the whole figure, where it hides no data."""
    handles, labels = axes.get_legend_handles_labels()
    axes.figure.legend(handles, labels, loc="outside upper left", ncols=columns)


def label_log_axis(axis: Axis, steps: tuple[float, ...] = (1,)) -> None:
    """Plain numbers on a logarithmic axis, whose own labels need the maths that the style turns off."""
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def thinned(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """A long line cut down to the lowest and highest point of each strip, so that it looks the same."""
    size = len(x) // _STRIPS
    if size < 3:
        return x, y
    strips = y[: len(y) // size * size].reshape(-1, size)
    starts = np.arange(len(strips)) * size
    ends = [0, *range(strips.size - 1, len(y))]
    kept = np.unique(np.concatenate([starts + strips.argmin(axis=1), starts + strips.argmax(axis=1), ends]))
    return x[kept], y[kept]
