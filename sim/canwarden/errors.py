"""The one exception that users are meant to see."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Something that the user can mend. The message is one line: the file, the place and the cause."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}: run pip install ".[{extra}]" in a clone of canwarden'
        ) from error
