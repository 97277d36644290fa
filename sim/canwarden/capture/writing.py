"""Writing a capture as candump, the interchange CSV, ASC or BLF."""

import gzip
import logging
import string
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.blf import write_blf
from canwarden.capture.frames import EXTENDED, US_PER_S, Capture
from canwarden.errors import InputError
from canwarden.files import StrPath, atomic_path
from canwarden.progress import progress

if TYPE_CHECKING:
    import polars as pl

logger = logging.getLogger(__name__)

_CHUNK_FRAMES = 1 << 18
_GZIP_LEVEL = 4  # a tenth larger than the default's, in a fifth of the time
_LATEST_DATE_S = 4_000_000_000  # a later time is a counter's, not a date


def write(capture: Capture, path: StrPath) -> None:
    """Write the format that the name ends in: .log (candump), .csv, .asc or .blf, and then .gz if wanted."""
    suffix = output_suffix(path)
    if capture.labels is not None and suffix in (".asc", ".blf"):
        logger.warning(f"{path}: this format has no place for labels; .csv and .log keep them")
    with atomic_path(path) as draft, _open(draft) as file:
        _WRITERS[suffix](capture, file)


def output_suffix(path: StrPath) -> str:
    """The suffix that picks a writer. Call it before long work, to refuse a wrong name early."""
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix not in _WRITERS:
        raise InputError(f"{path}: the name must end in .log (candump), .csv, .asc or .blf, or that and .gz")
    return suffix


def _open(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.GzipFile(path, "wb", _GZIP_LEVEL, mtime=0))
    return path.open("wb")


def _chunks(capture: Capture) -> Iterator[Capture]:
    """The capture in parts, with the progress of writing them shown."""
    with progress("Writing", total=len(capture)) as advance:
        for start in range(0, len(capture), _CHUNK_FRAMES):
            yield capture[start : start + _CHUNK_FRAMES]
            advance(_CHUNK_FRAMES)


def _write_candump(capture: Capture, file: IO[bytes]) -> None:
    label = "" if capture.labels is None else " {label}"
    _write_lines(capture, file, "({time}) can0 {id}#{data}" + label)


def _write_csv(capture: Capture, file: IO[bytes]) -> None:
    heading, label = ("", "") if capture.labels is None else (",attack", ",{label}")
    file.write(f"timestamp,arbitration_id,data_field{heading}\n".encode())
    _write_lines(capture, file, "{time},{id},{data}" + label)


def _write_asc(capture: Capture, file: IO[bytes]) -> None:
    start_s = min(max(int(capture.t_us[0]) // US_PER_S, 0), _LATEST_DATE_S) if len(capture) else 0
    date = datetime.fromtimestamp(start_s, UTC).ctime().replace("  ", " 0")  # English in any locale
    date = f"{date[:-5]}.000{date[-5:]}"
    header = f"date {date}\nbase hex  timestamps absolute\nno internal events logged\n"
    file.write(f"{header}Begin Triggerblock {date}\n   0.000000 Start of measurement\n".encode())
    _write_lines(capture, file, "   {time} 1  {asc_id} Rx   {asc_data}", start_s * US_PER_S)
    file.write(b"End TriggerBlock\n")


def _write_blf(capture: Capture, file: IO[bytes]) -> None:
    write_blf(_chunks(capture), int(capture.t_us[0]) if len(capture) else 0, file)


def _write_lines(capture: Capture, file: IO[bytes], template: str, start_us: int = 0) -> None:
    """Write a line for each frame, with the fields that the template names."""
    import polars as pl

    fields = _fields(start_us)
    parts = [
        part
        for text, name, _, _ in string.Formatter().parse(template + "\n")
        for part in ([pl.lit(text), fields[name]] if name else [pl.lit(text)])
    ]
    for chunk in _chunks(capture):
        columns = {
            "t_us": chunk.t_us,
            "id": _hex(chunk.ids & (EXTENDED - 1), ">u4"),
            "extended": chunk.ids >= EXTENDED,
            "length": chunk.lengths,
            "data": _hex(chunk.payloads, "<u8"),
            "remote": chunk.remote,
            "label": chunk.remote if chunk.labels is None else chunk.labels,
        }
        lines = pl.DataFrame(columns).select(pl.concat_str(parts).str.join(""))
        file.write(lines.item().encode())


def _hex(values: NDArray[np.integer], dtype: str) -> "pl.Series":
    import polars as pl

    digits = values.astype(dtype).tobytes().hex().upper().encode()
    return pl.Series(np.frombuffer(digits, f"S{2 * np.dtype(dtype).itemsize}")).cast(pl.String)


def _fields(start_us: int) -> "dict[str, pl.Expr]":
    import polars as pl

    t_us = pl.col("t_us") - start_us
    sign = pl.when(t_us < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    microseconds = (t_us.abs() % US_PER_S).cast(pl.String).str.zfill(6)
    can_id, length = pl.col("id"), pl.col("length")
    data = pl.col("data").str.slice(0, 2 * length)
    spaced = pl.concat_str(pl.lit(" ") + pl.col("data").str.slice(2 * byte, 2) for byte in range(8))
    request = pl.when(length > 0).then(pl.format("R{}", length)).otherwise(pl.lit("R"))
    asc_data = pl.format("d {}{}", length, spaced.str.slice(0, 3 * length))
    return {
        "time": pl.format("{}{}.{}", sign, t_us.abs() // US_PER_S, microseconds),
        "id": pl.when("extended").then(can_id).otherwise(can_id.str.slice(5)),
        "data": pl.when("remote").then(request).otherwise(data),
        "label": pl.col("label").cast(pl.UInt8),
        "asc_id": pl.when("extended").then(can_id + "x").otherwise(can_id.str.slice(5)).str.pad_end(15),
        "asc_data": pl.when("remote").then(pl.format("r {}", length)).otherwise(asc_data),
    }


_WRITERS: dict[str, Callable[[Capture, IO[bytes]], None]] = {
    ".log": _write_candump,
    ".csv": _write_csv,
    ".asc": _write_asc,
    ".blf": _write_blf,
}
