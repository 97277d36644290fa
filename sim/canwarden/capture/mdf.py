"""ASAM MDF4 bus logs, through python-can and asammdf."""

import gc
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from canwarden.capture.frames import US_PER_S
from canwarden.capture.rows import Kind, Record, Rows, Traits
from canwarden.capture.source import Stream
from canwarden.errors import InputError, import_extra

if TYPE_CHECKING:
    import can


def read_mdf(stream: Stream, pieces: Iterator[bytes]) -> Rows:
    import_extra("asammdf", "mdf")
    import can

    content = io.BytesIO(b"".join(pieces))
    rows = Rows(stream.name, "MDF4", unit="record")
    with _quietly():
        try:
            with can.MF4Reader(content) as reader:
                rows.extend(map(_record, reader))
        except Exception as error:  # asammdf fails in many ways on damage
            cause = str(error).partition("\n")[0][:100]
        else:
            return rows
        gc.collect()  # the half-built reader's finaliser fails too
    raise InputError(f"{stream.name}: the MDF file is damaged or cut short ({cause})")


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the tracebacks that asammdf prints and logs about a damaged file."""
    logger = logging.getLogger("asammdf")
    was_disabled, logger.disabled = logger.disabled, True
    hook, sys.unraisablehook = sys.unraisablehook, lambda _failure: None
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.disabled, sys.unraisablehook = was_disabled, hook


def _record(message: "can.Message") -> Record:
    channel = "" if message.channel is None else str(message.channel)
    if message.is_error_frame:
        return Traits(Kind.BUS_ERROR, channel), 0, 0, 0
    if message.is_fd or len(message.data) > 8:
        return Traits(Kind.FD_FRAME, channel), 0, 0, 0
    traits = Traits(Kind.FRAME, channel, min(message.dlc, 8), message.is_extended_id, message.is_remote_frame)
    t_us = round(message.timestamp * US_PER_S)
    return traits, t_us, message.arbitration_id, int.from_bytes(message.data, "little")
