"""The findings for each log, and their totals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import Capture, format_id
from canwarden.capture.log import Log, read_log
from canwarden.capture.options import ReadOptions
from canwarden.capture.source import find_logs
from canwarden.capture.timing import (
    Gap,
    Rhythm,
    count_dropped,
    describe_silences,
    find_rhythms,
    find_silences,
    genuine_rows,
)
from canwarden.files import StrPath
from canwarden.inspection.shortcuts import Attack, find_attacks, labels_cover_intervals
from canwarden.traffic import bus

_LOAD_WINDOWS = 60  # a line of a terminal


@dataclass(frozen=True)
class Message:
    """One ID. All but the counts of frames describe its genuine frames, if it has any."""

    arbitration_id: str
    frames: int
    attack_frames: int
    period_ms: float | None  # None if events drive it
    jitter_ms: float | None
    dropped_frames: int  # an estimate
    lengths: list[int]
    changing_bits: int
    changing_mask: str  # those bits, as a payload in hex


@dataclass(frozen=True)
class LogSummary:
    name: str
    format: str
    channel: str
    frames: int
    ids: int
    duration_s: float
    remote_frames: int
    bus_errors: int
    fd_frames: int
    other_channel_frames: int
    other_lines: int
    skipped_lines: int
    skipped_line_numbers: list[int]
    backward_steps: int
    bus_load: float  # 0 to 1, and above if the bit rate is wrong
    bus_load_over_time: list[float]
    load_window_s: int
    bitrate: int
    gaps: list[Gap]
    dropped_frames: int
    labels: str | None  # how they were assigned: "per frame" or "per interval"
    attack_frames: int
    attacks: list[Attack]
    messages: list[Message]


@dataclass(frozen=True)
class Summary:
    frames: int
    ids: int
    duration_s: float
    bus_errors: int
    skipped_lines: int
    fd_frames: int
    attack_frames: int
    logs: list[LogSummary]


def summarise(
    paths: Iterable[StrPath], options: ReadOptions | None = None, bitrate: int = bus.BITRATE
) -> Summary:
    """Describe each file, and each log in a folder or a zip, even one with no classic frame."""
    sources = [source for path in paths for source in find_logs(path)]
    logs = [_summarise_log(read_log(source, options or ReadOptions()), bitrate) for source in sources]
    return Summary(
        frames=sum(log.frames for log in logs),
        ids=len({message.arbitration_id for log in logs for message in log.messages}),
        duration_s=round(sum(log.duration_s for log in logs), 6),
        bus_errors=sum(log.bus_errors for log in logs),
        skipped_lines=sum(log.skipped_lines for log in logs),
        fd_frames=sum(log.fd_frames for log in logs),
        attack_frames=sum(log.attack_frames for log in logs),
        logs=logs,
    )


def _summarise_log(log: Log, bitrate: int) -> LogSummary:
    capture = log.capture
    rows_by_id = capture.rows_by_id()
    rhythms = find_rhythms(capture, rows_by_id)
    silences = find_silences(capture.t_us, list(rhythms.values()))
    silence_starts_us = capture.t_us[silences]
    messages = [
        _message(capture, rows, rhythms.get(can_id), silence_starts_us) for can_id, rows in rows_by_id.items()
    ]
    window_s = max(math.ceil(capture.duration_s / _LOAD_WINDOWS), 1)
    loads = bus.load_over_time(capture, window_s, bitrate)[:-1]  # the log covers the last only in part
    return LogSummary(
        name=capture.name,
        format=log.format,
        channel=log.channel,
        frames=len(capture),
        ids=len(messages),
        duration_s=capture.duration_s,
        remote_frames=int(capture.remote.sum()),
        bus_errors=log.bus_errors,
        fd_frames=log.fd_frames,
        other_channel_frames=log.other_channels,
        other_lines=log.other_lines,
        skipped_lines=len(log.skipped_lines),
        skipped_line_numbers=log.skipped_lines.tolist(),
        backward_steps=log.backward_steps,
        bus_load=bus.mean_load(capture, bitrate),
        bus_load_over_time=loads.round(4).tolist(),
        load_window_s=window_s,
        bitrate=bitrate,
        gaps=describe_silences(capture, silences),
        dropped_frames=sum(message.dropped_frames for message in messages),
        labels="per interval" if labels_cover_intervals(capture) else log.labelling,
        attack_frames=sum(message.attack_frames for message in messages),
        attacks=find_attacks(capture),
        messages=messages,
    )


def _message(
    capture: Capture, rows: NDArray[np.intp], rhythm: Rhythm | None, silence_starts_us: NDArray[np.int64]
) -> Message:
    genuine = genuine_rows(capture, rows)
    described = genuine if len(genuine) else rows
    payloads, lengths = capture.payloads[described], np.unique(capture.lengths[described]).tolist()
    changing = int(np.bitwise_or.reduce(payloads ^ payloads[0]))
    return Message(
        arbitration_id=format_id(int(capture.ids[rows[0]])),
        frames=len(rows),
        attack_frames=0 if capture.labels is None else int(capture.labels[rows].sum()),
        period_ms=round(rhythm.period_us / 1000, 3) if rhythm else None,
        jitter_ms=round(rhythm.jitter_us / 1000, 3) if rhythm else None,
        dropped_frames=count_dropped(capture.t_us[rows], rhythm, silence_starts_us) if rhythm else 0,
        lengths=lengths,
        changing_bits=changing.bit_count(),
        changing_mask=changing.to_bytes(8, "little")[: max(lengths)].hex().upper(),
    )
