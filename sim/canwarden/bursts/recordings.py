"""From logs and state tables to bursts and one timeline. Each recording is a task that any worker can take.

There are two passes, because all logs must be cut into the same fields: the first finds the bursts and
surveys the payloads, and the second reads the chosen fields.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.listed import Listed
from canwarden.bursts.load import Spans, find_spans, measure
from canwarden.bursts.makeup import Waits, describe_bursts
from canwarden.bursts.payloads import Signals, Survey, choose_signals, frame_variables, survey
from canwarden.bursts.results import Burst, LoadCurve
from canwarden.bursts.states import read_states
from canwarden.bursts.timeline import Timeline, join, make_clock
from canwarden.capture import US_PER_S, Capture, read
from canwarden.capture.source import find_logs
from canwarden.errors import InputError
from canwarden.fields.dbc import DbcMessage
from canwarden.fields.history import MAX_FRAMES
from canwarden.files import StrPath
from canwarden.workers import Workers

Result = TypeVar("Result")

LOG_SILENCE_S = 1.0  # a longer gap is a sleeping bus or a paused logger
TABLE_SILENCE_S = 600.0  # a table may rest for minutes while the car is on
_MARKED_FRAMES = 256  # so many in a row before a burst, with their exact spacing, do not recur by chance
_SMALL_BYTES = 32 << 20  # fewer are read in this process, and once


@dataclass(frozen=True, eq=False)
class Recording:
    """A log, a state table, or a log and a table on the same clock."""

    name: str
    log: Capture | Path | None
    states: Path | None
    listed: Listed | None = None


@dataclass(frozen=True)
class Settings:
    horizon_s: float
    bitrate: int
    threshold: float | None
    reading: Mapping[str, Any]  # the options of `read`


@dataclass(frozen=True, eq=False)
class Seen:
    """What the first pass finds in a log."""

    spans: Spans
    bursts: list[Burst]
    waits: list[Waits]
    curve: LoadCurve
    survey: Survey
    marks: set[bytes]  # one for each burst, which a copy, conversion or excerpt of the log shares


def gather(
    logs: Sequence[Capture | StrPath], tables: Sequence[StrPath], listed: Listed | None
) -> list[Recording]:
    """Folders and zips are opened, and paths made absolute for the workers."""
    found: list[Recording] = []
    for log in logs:
        if isinstance(log, Capture):
            found.append(Recording(log.name, log, None))
        else:
            found += [Recording(str(each), Path(str(each)).absolute(), None) for each in find_logs(log)]
    sources = [source for table in tables for source in find_logs(table)]
    paths = [Path(str(source)).absolute() for source in sources]
    if not found and not paths:
        raise InputError("give one or more logs, or a table of state changes with --states")
    if not found:
        if listed is None:
            raise InputError("a state table shows no load; list its bursts with --bursts, or add its log")
        found = [Recording(str(source), None, path) for source, path in zip(sources, paths, strict=True)]
    elif paths:
        if len(paths) != len(found):
            raise InputError(f"give one state table for each log: there are {len(paths)} for {len(found)}")
        found = [replace(each, states=path) for each, path in zip(found, paths, strict=True)]
    _refuse_repeats(found)
    if listed is None:
        return found
    parts = listed.shared_out([each.name for each in found])
    return [replace(each, listed=part) for each, part in zip(found, parts, strict=True)]


def settle(
    recordings: list[Recording], settings: Settings, workers: Workers
) -> tuple[list[Recording], Workers]:
    """Small local work is quicker without other processes, and with each log kept for the second pass."""
    if workers.scheduler or (workers.jobs or 1) > 1:
        return recordings, workers
    paths = [path for each in recordings for path in (each.log, each.states) if isinstance(path, Path)]
    files = {next(filter(Path.exists, (path, *path.parents))) for path in paths}  # a zip, for its members
    if len(recordings) > 1 and sum(file.stat().st_size for file in files) > _SMALL_BYTES:
        return recordings, workers
    loaded = [
        replace(each, log=_capture(each, settings)) if each.log is not None else each for each in recordings
    ]
    return loaded, Workers(jobs=1)


def look_at_logs(recordings: list[Recording], settings: Settings, workers: Workers) -> list[Seen]:
    logs = [each for each in recordings if each.log is not None]
    task = partial(_look, settings, MAX_FRAMES // max(1, len(logs)))
    seen = _all(workers, task, logs, "Finding bursts")
    _refuse_copies(logs, [each.marks for each in seen])
    return seen


def timeline_of_logs(
    recordings: list[Recording],
    seen: list[Seen],
    dbc: Mapping[int, DbcMessage],
    settings: Settings,
    workers: Workers,
) -> Timeline:
    signals = choose_signals([each.survey for each in seen], dbc)
    items = [(recording, each.spans) for recording, each in zip(recordings, seen, strict=True)]
    return join(_all(workers, partial(_trace_log, settings, signals), items, "Reading fields"))


def timeline_of_tables(
    recordings: list[Recording], settings: Settings, workers: Workers
) -> tuple[Timeline, list[Burst]]:
    traces = _all(workers, partial(_trace_table, settings), recordings, "Reading states")
    timelines, bursts, marks = zip(*traces, strict=True)
    _refuse_copies(recordings, marks)
    return join(timelines), [burst for each in bursts for burst in each]


def _refuse_repeats(recordings: list[Recording]) -> None:
    seen = set()
    for each in recordings:
        source = each.states if each.log is None else each.log
        if source in seen:
            raise InputError(f"{each.name}: is given twice")
        seen.add(source)


def _refuse_copies(recordings: list[Recording], marks: Iterable[set[bytes]]) -> None:
    """The same burst in both parts of a split would confirm any coincidence."""
    holders: dict[bytes, Recording] = {}
    for recording, its_marks in zip(recordings, marks, strict=True):
        for mark in its_marks:
            if (first := holders.setdefault(mark, recording)) is not recording:
                raise InputError(
                    f"{recording.name}: repeats a burst of {first.name}, as a copy, conversion or excerpt "
                    "does; leave one of them out"
                )


def _mark(t_us: NDArray[np.int64], *columns: NDArray[np.number]) -> bytes:
    """The same for the same rows, whenever their clock starts."""
    return hashlib.blake2b(b"".join(each.tobytes() for each in (np.diff(t_us), *columns))).digest()


def _all(workers: Workers, task: Callable[[Any], Result], items: Sequence[Any], what: str) -> list[Result]:
    results = []
    for result in workers.map(task, items, what):
        if isinstance(result, InputError):
            raise result
        results.append(result)
    return results


def _capture(recording: Recording, settings: Settings) -> Capture:
    assert recording.log is not None
    if isinstance(recording.log, Path):
        return replace(read(recording.log, **settings.reading), name=recording.name)
    if not len(recording.log):
        raise InputError(f"{recording.name}: holds no frame")
    return recording.log


def _look(settings: Settings, excerpt_frames: int, recording: Recording) -> Seen:
    capture = _capture(recording, settings)
    wire = measure(capture, settings.bitrate, settings.threshold)
    spans = find_spans(wire)
    if recording.listed:
        spans = recording.listed.spans(recording.name, int(capture.t_us[0]), int(capture.t_us[-1]), spans)
    firsts = capture.t_us.searchsorted(spans[:, 0]).tolist()
    approaches = (slice(first - _MARKED_FRAMES, first + 1) for first in firsts if first >= _MARKED_FRAMES)
    marks = {_mark(capture.t_us[rows], capture.ids[rows], capture.payloads[rows]) for rows in approaches}
    bursts, waits = describe_bursts(wire, spans)
    return Seen(spans, bursts, waits, wire.curve(), survey(capture, spans, excerpt_frames), marks)


def _trace_log(settings: Settings, signals: Signals, item: tuple[Recording, Spans]) -> Timeline:
    recording, spans = item
    capture = _capture(recording, settings)
    clock = make_clock(recording.name, capture.t_us, spans, settings.horizon_s, LOG_SILENCE_S)
    variables = list(frame_variables(capture, signals, clock))
    if recording.states:
        states = read_states(recording.states)
        if states.t_us[-1] < capture.t_us[0] or states.t_us[0] > capture.t_us[-1]:
            if not 0 <= states.t_us[0] <= capture.t_us[-1] - capture.t_us[0]:
                raise InputError(f"{states.name}: none of its times lies within {recording.name}")
            states = replace(states, t_us=states.t_us + capture.t_us[0])  # they count from the first frame
        variables += states.variables(clock)
    return clock.timeline(variables)


def _trace_table(settings: Settings, recording: Recording) -> tuple[Timeline, list[Burst], set[bytes]]:
    assert recording.states is not None
    assert recording.listed is not None
    states = read_states(recording.states)
    first_us = int(states.t_us[0])
    spans = recording.listed.spans(recording.name, first_us, int(states.t_us[-1]), None)
    clock = make_clock(recording.name, states.t_us, spans, settings.horizon_s, TABLE_SILENCE_S)
    seconds = np.asarray((spans - first_us) / US_PER_S).tolist()
    bursts = [Burst(recording.name, start_s, end_s, "Bus load burst") for start_s, end_s in seconds]
    whole = _mark(states.t_us, states.values)
    marks = {whole + start_us.tobytes() for start_us in spans[:, 0] - first_us}
    return clock.timeline(list(states.variables(clock))), bursts, marks
