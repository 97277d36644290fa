"""Where a log's bytes come from: a file, gzipped or not, or a member of a zip."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self, cast

from canwarden.errors import InputError
from canwarden.files import StrPath

MAX_LOG_BYTES = 8 << 30  # after decompression; the whole of ROAD is 1.4 GB
MAX_EXPANSION = 200  # real logs shrink 5 to 20 times
_ALWAYS_ALLOWED_BYTES = 64 << 20  # a short log of one repeated frame may shrink further
_GZIP_MAGIC = b"\x1f\x8b"
_LOG_SUFFIXES = {".asc", ".blf", ".crtd", ".csv", ".log", ".mdf", ".mf4", ".trc", ".tsv", ".txt"}
_NOT_LOGS = {"signal_extractions", "__macosx", "readme", "license"}  # the first is ROAD's decoded signals


@dataclass(frozen=True)
class Stream:
    """Decompressed bytes, up to a limit."""

    name: str
    file: IO[bytes]
    stored: IO[bytes]  # the bytes as they lie on disk
    stored_bytes: int  # 0 for a pipe

    @property
    def limit_bytes(self) -> int:
        allowed = max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * self.stored_bytes)
        return min(allowed, MAX_LOG_BYTES) if self.stored_bytes else MAX_LOG_BYTES

    @property
    def share_read(self) -> float:
        return min(self.stored.tell() / self.stored_bytes, 1.0) if self.stored_bytes else 0.0

    def check_size(self, size_bytes: int) -> None:
        if size_bytes > self.limit_bytes:
            raise InputError(
                f"{self.name}: holds more than {self.limit_bytes >> 20:,} MiB; the limit is "
                f"{MAX_LOG_BYTES >> 30} GiB, and {MAX_EXPANSION} times the compressed size"
            )

    def pieces(self, piece_bytes: int) -> Iterator[bytes]:
        total = 0
        while piece := self.file.read(piece_bytes):
            total += len(piece)
            self.check_size(max(total, self.stored_bytes))
            yield piece


@dataclass(frozen=True)
class Source:
    """A file, or a member of the zip at `path`."""

    path: Path
    member: str = ""

    def __str__(self) -> str:
        return str(self.path / self.member)

    @property
    def stem(self) -> str:
        return Path(Path(str(self)).name.removesuffix(".gz")).stem

    def sibling(self, name: str) -> Self | None:
        """The file of this name in the same folder, if there is one."""
        if not self.member:
            beside = self.path.with_name(name)
            return type(self)(beside) if beside.is_file() else None
        member = Path(self.member).with_name(name).as_posix()
        with zipfile.ZipFile(self.path) as archive:
            return type(self)(self.path, member) if member in archive.namelist() else None

    def read_bytes(self, limit_bytes: int) -> bytes:
        with self.open() as stream:
            content = stream.file.read(limit_bytes + 1)
        if len(content) > limit_bytes:
            raise InputError(f"{self}: is larger than the limit of {limit_bytes >> 20} MiB")
        return content

    @contextmanager
    def open(self) -> Iterator[Stream]:
        try:
            with ExitStack() as stack:
                yield self._open(stack)
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            raise InputError(f"{self}: the compressed file is damaged or cut short ({error})") from error
        except OSError as error:
            raise InputError(f"{self}: {error.strerror or error}") from error

    def _open(self, stack: ExitStack) -> Stream:
        stored = stack.enter_context(self.path.open("rb"))
        file: IO[bytes] = stored
        size = self.path.stat().st_size if stored.seekable() else 0
        if self.member:
            archive = stack.enter_context(zipfile.ZipFile(stored))
            try:
                file = stack.enter_context(archive.open(self.member))
            except RuntimeError as error:  # a password, or an unknown compression method
                raise InputError(f"{self}: cannot be unzipped ({error})") from error
            size = archive.getinfo(self.member).compress_size
        if cast(io.BufferedReader, file).peek(2).startswith(_GZIP_MAGIC):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file)))
        return Stream(str(self), file, stored, size)


def find_logs(location: StrPath) -> list[Source]:
    """The file itself, or the logs in a folder or a zip. A path may lead on into a zip: `a.zip/b/c.log`."""
    path = Path(location)
    outer = next((each for each in (path, *path.parents) if each.exists()), path)
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        found = [Source(file) for file in files if _is_named_like_a_log(file.relative_to(path))]
    elif outer.is_file() and _is_zip(outer):
        found = _find_members(outer, path.relative_to(outer))
    else:
        return [Source(path)]
    if not found:
        raise InputError(f"{path}: holds no log (a file ending in {', '.join(sorted(_LOG_SUFFIXES))})")
    return found


def _is_zip(path: Path) -> bool:
    with Source(path).open() as stream:
        return stream.file.read(4) == b"PK\x03\x04"


def _find_members(path: Path, inside: Path) -> list[Source]:
    with Source(path).open() as stream, zipfile.ZipFile(stream.file) as archive:
        names = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
    if "xl/workbook.xml" in names:
        raise InputError(f"{path}: is an Excel workbook; save the sheet as CSV")
    if inside.as_posix() in names:
        return [Source(path, inside.as_posix())]
    below = [name for name in names if Path(name).is_relative_to(inside)]
    return [Source(path, name) for name in below if _is_named_like_a_log(Path(name).relative_to(inside))]


def _is_named_like_a_log(relative: Path) -> bool:
    if any(part.startswith(".") or part.lower().split(".")[0] in _NOT_LOGS for part in relative.parts):
        return False
    return Path(relative.name.lower().removesuffix(".gz")).suffix in _LOG_SUFFIXES
