"""Writing files so that a failure leaves the old one, or none."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(destination: StrPath) -> Iterator[Path]:
    """Yield a scratch path with the destination's name, which takes its place if the block succeeds."""
    given = Path(destination)
    if given.exists() and not given.is_file():
        yield given  # a device or a pipe is written to, never replaced
        return
    target = given.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".canwarden-") as scratch:
        draft = Path(scratch, given.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def write_atomically(destination: StrPath, content: str | bytes) -> None:
    """Write text as UTF-8, or bytes as they are."""
    with atomic_path(destination) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
