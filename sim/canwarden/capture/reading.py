"""Reading logs of any format."""

import logging
from collections.abc import Iterable

from canwarden.capture.frames import US_PER_S, Capture
from canwarden.capture.log import Log, read_log
from canwarden.capture.options import ReadOptions
from canwarden.capture.source import find_logs
from canwarden.capture.timeline import SEAM_US, join
from canwarden.errors import InputError
from canwarden.files import StrPath

logger = logging.getLogger(__name__)


def read(
    path: StrPath,
    *,
    channel: str | int | None = None,
    time_unit: str | None = None,
    id_base: int | None = None,
) -> Capture:
    """Read the classic frames of one bus from a log, whose format is told from its content.

    The logs in a folder or a zip are joined end to end; `read_all` keeps them apart. The options are needed
    only where a file leaves the choice open, and then an InputError asks for them.
    """
    captures = read_all([path], channel=channel, time_unit=time_unit, id_base=id_base)
    if len(captures) == 1:
        return captures[0]
    logger.warning(f"{path}: {len(captures)} logs are joined end to end, {SEAM_US // US_PER_S} s apart")
    return join(captures, str(path))


def read_all(
    paths: Iterable[StrPath],
    *,
    channel: str | int | None = None,
    time_unit: str | None = None,
    id_base: int | None = None,
) -> list[Capture]:
    """Read a capture from each file, and from each log in a folder or a zip."""
    options = ReadOptions(channel, time_unit, id_base)
    return [_frames_of(read_log(source, options)) for path in paths for source in find_logs(path)]


def _frames_of(log: Log) -> Capture:
    if len(log.capture):
        return log.capture
    counts = {"CAN FD frame": log.fd_frames, "bus error": log.bus_errors}
    counts["unreadable line"] = len(log.skipped_lines)
    held = " and ".join(f"{count} {what}(s)" for what, count in counts.items() if count)
    raise InputError(f"{log.capture.name}: holds no classic CAN frame" + (f", only {held}" if held else ""))
