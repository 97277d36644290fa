"""The page of `canwarden signals`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Patch, Rectangle

from canwarden.capture import US_PER_S, format_id
from canwarden.errors import import_extra
from canwarden.fields import Field
from canwarden.fields.windows import runs_of
from canwarden.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, thinned
from canwarden.report.page import Page
from canwarden.signals import NamedSignal, Signals
from canwarden.signals.mapper import MAX_MESSAGES, MessageMap, map_messages
from canwarden.signals.naming import NAMES
from canwarden.signals.topology import diagrams, field_cloud

_ROLE_COLOURS = {
    "named": BLUE,
    "signal": SKY,
    "code": GREEN,
    "counter": ORANGE,
    "checksum": PURPLE,
    "noise": GREY,
}
_CLUSTER_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
_RESTING_COLOUR = "#EEF1F4"
_IDS_PER_FIGURE = 50
_TRACES_PER_KIND = 4
_LISTED_IDS = 12
_CHARACTERS_PER_BIT = 1.7  # of a name that fits on its field


def require_libraries() -> None:
    """Refuse before the work starts, not after it."""
    for library in ("ripser", "kmapper"):
        import_extra(library, "signals")


def signals_page(found: Signals, source: str) -> Page:
    page = Page("Signals", source)
    page.facts({"named": len(found.named), **found.counts()})
    for line in found.advice:
        page.note(line)
    if found.named:
        page.heading("Named signals")
        page.table(found.HEADINGS, found.rows(), "The start bit is counted as in a DBC file.")
        _traces(page, found)
    _bit_maps(page, found)
    _persistence(page, found)
    if graph := map_messages(found.timeline):
        _mapper(page, graph)
    return page


def _traces(page: Page, found: Signals) -> None:
    groups = [[signal for signal in found.named if signal.kind == kind] for kind in NAMES]
    groups = [group[: _TRACES_PER_KIND if group[0].kind == "wheel_speed" else 1] for group in groups if group]
    caption = "Raw counts. Several logs, or samples of a long one, are laid end to end."
    with page.figure(caption, 0.4 + 1.1 * len(groups)) as figure:
        all_axes = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
        for axes, group in zip(all_axes, groups, strict=True):
            for signal in group:
                seconds = found.timeline.frames[signal.can_id].t_us / US_PER_S
                axes.plot(*thinned(seconds, found.values(signal)), linewidth=0.9)
            axes.set_title(", ".join(f"{each.field.name} ({format_id(each.can_id)})" for each in group))
        all_axes[-1].set_xlabel("seconds")


def _bit_maps(page: Page, found: Signals) -> None:
    page.heading("Bit maps")
    frames = found.timeline.frames
    changing = [can_id for can_id in frames if found.layouts[can_id].parts]
    ids = sorted(sorted(changing, key=lambda can_id: -len(frames[can_id]))[:MAX_MESSAGES])
    page.text(f"{len(changing):,} of {len(found.layouts):,} IDs have bits that change; {len(ids)} are drawn.")
    names = {(signal.can_id, signal.field.mask): signal.field.name for signal in found.named}
    for start in range(0, len(ids), _IDS_PER_FIGURE):
        shown = ids[start : start + _IDS_PER_FIGURE]
        caption = "Each byte has its highest bit on the left. Pale bits never changed."
        with page.figure(caption, 0.8 + 0.16 * len(shown)) as figure:
            axes = figure.subplots()
            boxes = []
            for row, can_id in enumerate(shown):
                boxes.append(_box(0, 8 * int(frames[can_id].lengths[0]), row, _RESTING_COLOUR))
                for role, field in found.layouts[can_id].parts:
                    boxes += _field_boxes(axes, field, row, role, names.get((can_id, field.mask), ""))
            axes.add_collection(PatchCollection(boxes, match_original=True))
            axes.set(xlim=(0, 64), ylim=(len(shown) - 0.5, -0.5))
            axes.set_xticks(range(0, 64, 8), [f"byte {byte}" for byte in range(8)], ha="left")
            axes.set_yticks(range(len(shown)), map(format_id, shown), fontsize=7)
            axes.tick_params(axis="y", length=0)
            axes.grid(False)
            key = [Patch(color=colour, label=role) for role, colour in _ROLE_COLOURS.items()]
            figure.legend(handles=key, loc="outside upper left", ncols=len(key))


def _field_boxes(axes: Axes, field: Field, row: int, role: str, name: str) -> list[Rectangle]:
    """A little-endian field may fall into two pieces when bytes are drawn with their highest bit first."""
    pieces = runs_of(field.mask, big_endian=True)
    widest = max(pieces, key=len)
    if name:
        label = name[: int(_CHARACTERS_PER_BIT * len(widest))]
        middle = 64 - widest.start - len(widest) / 2
        axes.text(middle, row, label, color="white", fontsize=6.5, ha="center", va="center_baseline")
    return [
        _box(64 - piece.stop, len(piece), row, _ROLE_COLOURS["named" if name else role]) for piece in pieces
    ]


def _box(left: int, width: int, row: int, colour: str) -> Rectangle:
    return Rectangle((left, row - 0.45), width, 0.9, facecolor=colour, edgecolor="white", linewidth=0.8)


def _persistence(page: Page, found: Signals) -> None:
    best = [signal for signal in found.named if signal.field.name in NAMES.values()]
    if not best:
        return
    page.heading("Persistence diagrams")
    caption = (
        "Vietoris-Rips persistence of 100 steps of each signal, read through the 716 convolutions. "
        "Scales are shares of the cloud's diameter; points far above the diagonal are lasting shapes."
    )
    with page.figure(caption, 2.5) as figure:
        all_axes = figure.subplots(1, max(len(best), 3), sharey=True)
        for axes, signal in zip(all_axes, best, strict=False):
            _diagram(axes, found, signal)
        for axes in all_axes[len(best) :]:
            axes.set_visible(False)
        all_axes[0].set_ylabel("death")
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)


def _diagram(axes: Axes, found: Signals, signal: NamedSignal) -> None:
    values = found.timeline.sample(signal.can_id, found.values(signal).astype(np.float64))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    labels = ("components (H0)", "loops (H1)", "voids (H2)")
    for label, diagram in zip(labels, diagrams(field_cloud(signal.field, values)), strict=True):
        axes.scatter(diagram[:, 0], diagram[:, 1], s=9, label=label, alpha=0.8, linewidths=0)
    axes.set(title=signal.field.name, xlabel="birth", xlim=(-0.04, 1), ylim=(0, 1.02))


def _mapper(page: Page, graph: MessageMap) -> None:
    page.heading("Messages that are built alike")
    caption = (
        "The Mapper graph. A node is a group of similar messages, sized by their number; nodes that share "
        "a message are joined, and each connected part is a numbered cluster. Messages on their own are grey."
    )
    groups = [cluster for cluster in graph.clusters if len(cluster.ids) > 1]
    with page.figure(caption, 3.8) as figure:
        axes = figure.subplots()
        positions = np.array([node.position for node in graph.nodes])
        for edge in graph.edges:
            axes.plot(*positions[list(edge)].T, color=GREY, linewidth=0.7, zorder=1)
        for node in sorted(graph.nodes, key=lambda node: -len(node.ids)):
            grouped = node.cluster < len(groups)
            colour = _CLUSTER_COLOURS[node.cluster % len(_CLUSTER_COLOURS)] if grouped else GREY
            size = 90 * len(node.ids) ** 0.5 if grouped else 14
            axes.scatter(*node.position, s=size, color=colour, edgecolors="white", alpha=0.85, zorder=2)
            if grouped:
                axes.text(
                    *node.position, str(node.cluster + 1), color=INK, fontsize=7, ha="center", va="center"
                )
            else:
                label = format_id(node.ids[0])
                axes.annotate(label, node.position, (4, 2), textcoords="offset points", fontsize=6.5)
        axes.set(xlabel="first principal component", ylabel="second principal component")
    if not groups:
        return
    rows = [
        (number, len(cluster.ids), _list_ids(cluster.ids), "; ".join(map(_describe_column, cluster.columns)))
        for number, cluster in enumerate(groups, 1)
    ]
    page.table(
        ["cluster", "messages", "IDs", "columns that set it apart"], rows, "Clusters of two messages or more."
    )


def _list_ids(ids: list[int]) -> str:
    return " ".join(map(format_id, ids[:_LISTED_IDS])) + (" and more" if len(ids) > _LISTED_IDS else "")


def _describe_column(column: tuple[Field, float]) -> str:
    window, excess = column
    return f"{window.describe()} {'busier' if excess > 0 else 'quieter'}"
