"""Scanning many logs with one model."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from canwarden.capture import read
from canwarden.capture.options import ReadOptions
from canwarden.capture.source import find_logs
from canwarden.detector import Alarm, Detector, Scan
from canwarden.errors import InputError
from canwarden.model import Model
from canwarden.workers import Workers

_WORTH_PROCESSES_BYTES = 100 << 20  # less is scanned in the time that they take to start


@dataclass(frozen=True)
class LogScan:
    log: str
    frames: int = 0
    seconds: float = 0
    flagged: int = 0
    alarms: list[Alarm] = field(default_factory=list)
    error: str | None = None  # why the log could not be read

    @classmethod
    def of(cls, log: str, scan: Scan) -> Self:
        return cls(log, len(scan.capture), scan.capture.duration_s, int(scan.flags.sum()), scan.alarms)


def list_logs(locations: Iterable[Path]) -> list[Path]:
    """Each file, and each log in a folder or a zip. A bad location stays in, to fail when it is read."""
    logs = []
    for location in locations:
        try:
            logs += [Path(str(source)) for source in find_logs(location)]
        except InputError:
            logs.append(location)
    return logs


def scan_logs(model: Model, logs: Sequence[Path], options: ReadOptions, workers: Workers) -> list[LogScan]:
    """A result for each log, in order. Each is scanned from a fresh start."""
    if (
        workers == Workers()
        and all(map(Path.is_file, logs))
        and sum(map(_text_bytes, logs)) < _WORTH_PROCESSES_BYTES
    ):
        workers = Workers(jobs=1)
    if not workers.scheduler:
        _detector(model)  # compile once, and not in every process
    results = workers.map(
        partial(_scan_log, model, options), [(str(log), log.absolute()) for log in logs], "Scanning"
    )
    return [
        LogScan(str(log), error=str(result)) if isinstance(result, InputError) else result
        for log, result in zip(logs, results, strict=True)
    ]


def _text_bytes(log: Path) -> int:
    return log.stat().st_size * (8 if log.suffix.lower() in (".gz", ".blf") else 1)


@lru_cache(maxsize=1)
def _detector(model: Model) -> Detector:
    return Detector(model)


def _scan_log(model: Model, options: ReadOptions, log: tuple[str, Path]) -> LogScan:
    name, path = log
    return LogScan.of(name, _detector(model).scan(read(path, **asdict(options))))
