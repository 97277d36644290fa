"""From a file's rows to the frames of one bus, with an account of every other row."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.detect import read_rows
from canwarden.capture.frames import EXTENDED, MAX_STANDARD_ID, Capture, format_id
from canwarden.capture.options import ReadOptions
from canwarden.capture.rows import Block, Kind, Rows, Traits
from canwarden.capture.source import Source
from canwarden.capture.timeline import in_order_of_time, look_like_steps
from canwarden.errors import InputError

logger = logging.getLogger(__name__)

_ERROR_FLAG = 0x2000_0000  # SocketCAN's, as is EXTENDED
_REMOTE_FLAG = 0x4000_0000
_MAX_FRAMES_PER_S = 25_000  # empty frames at 1 Mbit/s come to 21,300
_MIN_FRAMES_FOR_RATE = 1000  # fewer may have reached the logger in one batch
_LISTED_LINES = 5
_FORGIVEN_LINES = 50  # a logger's start-up messages may outnumber the frames of a short log
_COUNTED_AT_ONCE = 1 << 20  # bincount widens what it is given to 64 bits


@dataclass(frozen=True)
class Log:
    """One bus of a file. Each of the file's lines is one of the frames, or is in one of the counts."""

    capture: Capture
    format: str
    channel: str
    labelling: Literal["per frame", "per interval"] | None
    bus_errors: int
    fd_frames: int
    other_channels: int  # frames and errors on the buses that were not chosen
    other_lines: int  # headers, comments, statistics and empty lines
    skipped_lines: NDArray[np.intp]  # the numbers of those that could not be read
    backward_steps: int


def read_log(source: Source, options: ReadOptions) -> Log:
    """Read a file and report what is odd about it. The capture may be empty."""
    rows = read_rows(source, options)
    block = rows.take()
    _resolve_times(rows, block)
    _apply_id_flags(rows, block)
    _drop_cut_frame(rows, block)
    counts = _count(rows, block.codes)
    channel = _choose_channel(rows.name, counts, options.channel)
    skipped = _report_skipped(rows, block.codes, counts)

    def is_chosen(traits: Traits) -> bool:
        has_no_bus = traits.kind in (Kind.OTHER, Kind.UNREADABLE)
        return options.channel is None or traits.channel == channel or has_no_bus

    def total(kind: Kind) -> int:
        return sum(count for traits, count in counts.items() if traits.kind is kind and is_chosen(traits))

    is_kept = np.array([traits.kind is Kind.FRAME and is_chosen(traits) for traits in rows.traits])
    kept = is_kept[block.codes] if total(Kind.FRAME) < len(block.codes) else None
    columns = block.columns
    del block
    capture, backwards = in_order_of_time(_capture(rows, _keep(columns, kept)))
    if len(backwards):
        first = 1 + (backwards[0] if kept is None else np.flatnonzero(kept)[backwards[0]])
        logger.warning(
            f"{rows.name}: time runs backwards {len(backwards)} time(s), first at {rows.unit} {first}; "
            "the frames are put in order"
        )
    if fd_frames := total(Kind.FD_FRAME):
        logger.warning(f"{rows.name}: {fd_frames} CAN FD frame(s) left out; only classic CAN is supported")
    if len(capture) > _MIN_FRAMES_FOR_RATE and len(capture) > _MAX_FRAMES_PER_S * capture.duration_s:
        logger.warning(f"{rows.name}: frames come faster than any CAN bus allows; check --time-unit")
    capture, labelling = _label(source, capture)
    return Log(
        capture,
        rows.format,
        channel,
        labelling,
        bus_errors=total(Kind.BUS_ERROR),
        fd_frames=fd_frames,
        other_channels=sum(count for traits, count in counts.items() if not is_chosen(traits)),
        other_lines=total(Kind.OTHER),
        skipped_lines=skipped,
        backward_steps=len(backwards),
    )


def _resolve_times(rows: Rows, block: Block) -> None:
    t_us, steps = block.t_us, rows.times_are_steps
    if steps is None and (steps := look_like_steps(t_us[:2000][_are(Kind.FRAME, rows, block.codes[:2000])])):
        logger.warning(f"{rows.name}: each time is taken to count from the line before, as from candump -td")
    if steps:
        np.cumsum(t_us, out=t_us)
    if rows.start_us:
        t_us += rows.start_us


def _are(kind: Kind, rows: Rows, codes: NDArray[np.uint16]) -> NDArray[np.bool_]:
    return np.array([traits.kind is kind for traits in rows.traits])[codes]


def _apply_id_flags(rows: Rows, block: Block) -> None:
    """Move SocketCAN's flags out of the IDs and into the traits."""
    if block.ids.max(initial=0) < _ERROR_FLAG:
        return
    flagged = np.flatnonzero((block.ids >= _ERROR_FLAG) & _are(Kind.FRAME, rows, block.codes))
    known = list(rows.traits)
    groups = block.ids[flagged] & ~np.uint32(_ERROR_FLAG - 1) | block.codes[flagged]
    for group in np.unique(groups).tolist():
        traits = known[group & 0xFFFF]
        if group & _ERROR_FLAG:
            traits = Traits(Kind.BUS_ERROR, traits.channel)
        else:
            traits = traits._replace(extended=group >= EXTENDED, remote=bool(group & _REMOTE_FLAG))
        members = flagged[groups == group]
        block.codes[members] = rows.code(traits)
        block.payloads[members] *= not traits.remote
    block.ids[flagged] &= _ERROR_FLAG - 1


def _drop_cut_frame(rows: Rows, block: Block) -> None:
    """A last line without its end is cut, even between two bytes, if its ID was never so short before."""
    known = list(rows.traits)
    if not rows.ends_mid_line or (last := known[block.codes[-1]]).kind is not Kind.FRAME:
        return
    earlier = [known[code] for code in np.unique(block.codes[:-1][block.ids[:-1] == block.ids[-1]])]
    lengths = [each.length for each in earlier if each.kind is Kind.FRAME and each.channel == last.channel]
    if lengths and last.length < min(lengths) and last.label is None and not last.remote:
        block.codes[-1] = rows.code(Traits(Kind.UNREADABLE))


def _count(rows: Rows, codes: NDArray[np.uint16]) -> dict[Traits, int]:
    counts = np.zeros(len(rows.traits), np.intp)
    for start in range(0, len(codes), _COUNTED_AT_ONCE):
        counts += np.bincount(codes[start : start + _COUNTED_AT_ONCE], minlength=len(counts))
    return {traits: count for traits, count in zip(rows.traits, counts.tolist(), strict=True) if count}


def _choose_channel(name: str, counts: dict[Traits, int], wanted: str | int | None) -> str:
    """The channel asked for, or the only one with classic frames; "" if none has any."""
    frames: Counter[str] = Counter()
    for traits, count in counts.items():
        if traits.kind is Kind.FRAME:
            frames[traits.channel] += count
    listed = ", ".join(
        f"{channel or repr(channel)} ({frames[channel]:,} frames)" for channel in sorted(frames)
    )
    if wanted is not None and (named := {traits.channel for traits in counts} - {""}):
        if str(wanted) not in {*named, *frames}:
            raise InputError(f"{name}: has no channel {wanted}; --channel may be {listed or min(named)}")
        return str(wanted)
    if len(frames) > 1:
        raise InputError(f"{name}: holds {len(frames)} buses: {listed}; choose one with --channel")
    return next(iter(frames), "")


def _report_skipped(rows: Rows, codes: NDArray[np.uint16], counts: dict[Traits, int]) -> NDArray[np.intp]:
    if Traits(Kind.UNREADABLE) not in counts:
        return np.empty(0, np.intp)
    skipped = np.flatnonzero(codes == rows.code(Traits(Kind.UNREADABLE))) + 1
    is_cut = rows.ends_mid_line and skipped[-1] == len(codes)
    unreadable = skipped[:-1] if is_cut else skipped
    listed = ", ".join(map(str, unreadable[:_LISTED_LINES])) + ("..." * (len(unreadable) > _LISTED_LINES))
    problem = f"{len(unreadable)} {rows.unit}(s) cannot be read as {rows.format}: {rows.unit} {listed}"
    problem += f" ({rows.first_unreadable!r})"
    understood = sum(n for traits, n in counts.items() if traits.kind not in (Kind.UNREADABLE, Kind.OTHER))
    if len(unreadable) > (max(understood, _FORGIVEN_LINES) if understood else 0):
        raise InputError(f"{rows.name}: {problem}")
    if len(unreadable):
        logger.warning(f"{rows.name}: skipped: {problem}")
    if is_cut:
        logger.warning(f"{rows.name}: line {len(codes)} is cut short, and is skipped")
    return skipped


def _keep(columns: list[NDArray[Any]], kept: NDArray[np.bool_] | None) -> Block:
    """Replace one column at a time, so that a long log is never held twice."""
    if kept is not None:
        for position in range(len(columns)):
            columns[position] = columns[position][kept]
    return Block(*columns)


def _capture(rows: Rows, block: Block) -> Capture:
    def column(trait: str, dtype: type) -> NDArray[Any]:
        values: NDArray[Any] = np.array([getattr(traits, trait) or 0 for traits in rows.traits], dtype)
        return values[block.codes] if values.any() else np.zeros(len(block.codes), dtype)

    ids, extended = block.ids, column("extended", bool)
    too_wide = (ids > MAX_STANDARD_ID) & ~extended
    if count := np.count_nonzero(too_wide):
        example = format_id(int(ids[too_wide.argmax()]))
        logger.info(f"{rows.name}: {count} frame(s) have an ID above 0x7FF ({example}), taken as 29-bit")
    np.bitwise_or(ids, np.uint32(EXTENDED), out=ids, where=extended | too_wide)
    labelled = any(traits.label is not None for traits in rows.traits)
    labels = column("label", bool) if labelled else None
    lengths, remote = column("length", np.uint8), column("remote", bool)
    return Capture(block.t_us, ids, lengths, block.payloads, remote, labels, rows.name)


def _label(source: Source, capture: Capture) -> tuple[Capture, Literal["per frame", "per interval"] | None]:
    from canwarden.capture.road import road_labels

    if capture.labels is not None:
        return capture, "per frame"
    labels = road_labels(source, capture) if len(capture) else None
    return replace(capture, labels=labels), None if labels is None else "per interval"
