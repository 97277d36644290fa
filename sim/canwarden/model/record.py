"""The base of the model file's records, and the ranges of their numbers.

Only numbers within these ranges reach the generated C, so a stranger's model cannot put code there.
"""

from typing import Annotated

import msgspec
from msgspec import Meta

Byte = Annotated[int, Meta(ge=0, le=255)]
HexId = Annotated[str, Meta(pattern=r"\A0x([0-7][0-9A-F]{2}|[01][0-9A-F]{7})\Z")]


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


def require(condition: bool, complaint: str) -> None:
    """Check a record in `__post_init__`; msgspec adds the place in the file to the complaint."""
    if not condition:
        raise ValueError(complaint)
