"""The model, and the versioned JSON file that holds it."""

import zlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from canwarden.errors import InputError
from canwarden.files import StrPath, write_atomically
from canwarden.model.profile import Microseconds, Profile
from canwarden.model.record import Record, require
from canwarden.model.scorer import Scorer

FORMAT_VERSION = 1
MAX_IDS = 208  # their state fits the chip's RAM beside the firmware's
MAX_FILE_BYTES = 16 << 20  # a large model has under 1 MB


class Training(Record, frozen=True):
    """What a model was learned from."""

    frames: int
    seconds: float


class Model(Record, frozen=True, kw_only=True, omit_defaults=False):
    format: Literal["canwarden model"] = "canwarden model"
    version: int = FORMAT_VERSION
    training: Training
    bus_silence_us: Microseconds  # after a longer gap the bus counts as newly woken
    adapt: bool = False  # periods may follow the vehicle, within an eighth
    scorer: Scorer
    profiles: Annotated[tuple[Profile, ...], Meta(min_length=1, max_length=MAX_IDS)]

    def __post_init__(self) -> None:
        require(len(self.index_by_id) == len(self.profiles), "an ID has two profiles")
        ids = {profile.id for profile in self.profiles}
        require(all(profile.sources <= ids for profile in self.profiles), "a guard listens to an unknown ID")

    def __repr__(self) -> str:
        return f"<Model {self.hash:08X}: {len(self.profiles)} IDs, {self.scorer.kind} scorer>"

    @property
    def index_by_id(self) -> dict[int, int]:
        return {profile.can_id: index for index, profile in enumerate(self.profiles)}

    @property
    def hash(self) -> int:
        """The 32 bits by which a kit says which model it holds."""
        return zlib.crc32(msgspec.json.encode(self))

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    def save(self, path: StrPath) -> None:
        write_atomically(path, self.to_json())


class _Heading(msgspec.Struct):
    format: str = ""
    version: int = 0


def parse_model(content: bytes, name: str) -> Model:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name}: not a model: it is over {MAX_FILE_BYTES >> 20} MB")
    try:
        text = content.decode("utf-8-sig")
        heading = msgspec.json.decode(text, type=_Heading)
        if heading.format != "canwarden model" or heading.version < 1:
            raise InputError(f"{name}: not a canwarden model; `canwarden learn` writes one")
        if heading.version > FORMAT_VERSION:
            raise InputError(
                f"{name}: the model has format version {heading.version}, which is newer than this "
                f"canwarden's {FORMAT_VERSION}; upgrade canwarden"
            )
        return msgspec.json.decode(text, type=Model)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name}: not a model, or a damaged one: {error}") from error


def load_model(path: StrPath) -> Model:
    with Path(path).open("rb") as file:
        return parse_model(file.read(MAX_FILE_BYTES + 1), str(path))
