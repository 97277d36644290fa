"""Keeping a slip of the hand from replacing a recording."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from canwarden.errors import InputError


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    for output in outputs:
        if output and output.is_file() and any(each.exists() and output.samefile(each) for each in inputs):
            raise InputError(f"{output}: is a file being read; choose another name")
