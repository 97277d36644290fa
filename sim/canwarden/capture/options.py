"""What a user may have to say about a log."""

from dataclasses import dataclass

from canwarden.capture.grammar import TIME_UNITS
from canwarden.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    channel: str | int | None = None  # the bus to read from a log of several
    time_unit: str | None = None  # s, ms, us or ns, for a table or a home-made log
    id_base: int | None = None  # 16 or 10, for a table

    def __post_init__(self) -> None:
        if self.time_unit not in (None, *TIME_UNITS):
            raise InputError(f"--time-unit must be one of {', '.join(TIME_UNITS)}, not {self.time_unit!r}")
        if self.id_base not in (None, 10, 16):
            raise InputError(f"--id-base must be 16 or 10, not {self.id_base!r}")
