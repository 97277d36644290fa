"""Where a study's captures come from, and what identifies each."""

import hashlib
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from canwarden.capture import Capture, read
from canwarden.capture.source import find_logs
from canwarden.errors import InputError
from canwarden.study.metrics import Episode, episodes
from canwarden.traffic import Attacker, Kind, drive
from canwarden.traffic.edits import labels_of

NO_ATTACK = "none"
EVERY_KIND = "all"
HEAD_SHARE = 0.6
_INJECTION_S = 5.0
_INJECTION_PAUSE_S = 10.0  # long enough for an alarm to end before the next attack
_EVEN_RATE_HZ = 50.0  # about as many frames as a masquerade alters, so that a flood does not swamp the rest
_SHINGLE_FRAMES = 8  # so many frames in a row, with their exact spacing, do not recur by chance
_SKETCH_SHARE = 256  # one shingle in so many is kept
_MIXER = np.uint64(0x9E37_79B9_7F4A_7C15)


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One capture of a study: a log, or a drive of the built-in vehicle."""

    path: str = ""
    attack: str = ""  # the type that results are grouped by; by default it comes from the file's name
    recording: str = ""  # captures with the same one were made from the same traffic
    drive: Annotated[int, Meta(ge=0)] | None = None  # the drive's seed
    seconds: Annotated[float, Meta(gt=0)] = 120  # the drive's length
    start_s: Annotated[float, Meta(ge=0)] = 0  # an excerpt, counted from the first frame
    end_s: float = math.inf
    inject: str = ""  # a kind of synthetic attack, added every 15 s; or "all", for one of each
    seed: Annotated[int, Meta(ge=0)] | None = None  # for those attacks
    channel: str | int | None = None
    time_unit: str | None = None
    id_base: int | None = None
    part: Literal["", "head", "tail"] = ""  # lets one capture both train and validate, if nothing else can
    digest: str = ""  # of the frames and labels as read; if given, other contents are refused

    @property
    def key(self) -> str:
        """Equal for sources that give the same frames, once the digest is known."""
        return f"{self.digest} {self.part} {self.inject} {self.seed}"

    @property
    def file_name(self) -> str:
        return Path(self.path).name or self.stem

    @property
    def stem(self) -> str:
        return Path(Path(self.path).name.removesuffix(".gz")).stem if self.path else f"drive {self.drive}"

    @property
    def name(self) -> str:
        excerpt = (
            "" if (self.start_s, self.end_s) == (0, math.inf) else f" [{self.start_s:g}:{self.end_s:g} s]"
        )
        return self.stem + excerpt + (self.inject and f" + {self.inject}")

    @property
    def namesake(self) -> str:
        """What a masquerade file shares with the file that it was made from."""
        return str(Path(self.path).parent / re.sub("(?i)[-_ ]masquerade", "", self.stem))

    @property
    def attack_type(self) -> str:
        words = re.split("[-_ ]+", self.stem)
        named = " ".join(word for word in words if not word.isdigit() and word not in ("attack", "dataset"))
        return self.attack or self.inject or named or "attack"


@dataclass(frozen=True, eq=False)
class Loaded:
    source: Source
    capture: Capture
    attacks: list[Episode]  # a suspension is here, although it has no frames to label

    @property
    def attack_type(self) -> str:
        return self.source.attack_type if self.attacks else NO_ATTACK


class Survey(msgspec.Struct, frozen=True):
    """What is in a capture."""

    source: Source  # with its digest
    sha256: str  # of the file, after any gzip
    frames: int
    seconds: float
    ids: int
    attack_frames: int
    attacks: int
    attack_type: str
    sketch: frozenset[int]  # a sample of its runs of genuine frames, which any copy or excerpt shares


def load(source: Source) -> Loaded:
    if source.drive is None:
        whole = read(source.path, channel=source.channel, time_unit=source.time_unit, id_base=source.id_base)
    else:
        whole = drive(source.seconds, source.drive)
    capture = replace(whole.between(source.start_s, source.end_s), name=source.name)
    digest = _digest(capture)
    if source.digest not in ("", digest):
        raise InputError(f"{source.path or source.name}: its frames are not those that the study began with")
    if source.part:
        cut_s = HEAD_SHARE * capture.duration_s
        capture = capture.between(0, cut_s) if source.part == "head" else capture.between(cut_s, math.inf)
    if not capture.duration_s:
        raise InputError(f"{source.path or source.name}: holds no stretch of traffic")
    source = msgspec.structs.replace(source, digest=digest)
    return _injected(source, capture) if source.inject else Loaded(source, capture, episodes(capture))


def survey(source: Source) -> Survey:
    loaded = load(source)
    capture = loaded.capture
    return Survey(
        source=loaded.source,
        sha256=_file_sha256(source.path) if source.path else "",
        frames=len(capture),
        seconds=capture.duration_s,
        ids=len(np.unique(capture.ids)),
        attack_frames=int(labels_of(capture).sum()),
        attacks=len(loaded.attacks),
        attack_type=loaded.attack_type,
        sketch=_sketch(capture.without_attacks()),
    )


def _injected(source: Source, capture: Capture) -> Loaded:
    attacker = Attacker(capture, seed=source.seed or 0)
    if source.inject == EVERY_KIND:
        planned = [replace(each, rate_hz=each.rate_hz and _EVEN_RATE_HZ) for each in attacker.spread()]
    else:
        planned = attacker.campaign([source.inject], _INJECTION_S, _INJECTION_PAUSE_S)
    if not planned:
        raise InputError(f"{source.name}: too short for that attack, or nothing in it suits it")
    attacked = attacker.apply(planned)
    silences = [
        Episode(attack.start_s, attack.end_s, frozenset({attack.can_id or 0}))
        for attack in planned
        if attack.kind == Kind.SUSPENSION
    ]
    return Loaded(source, attacked, sorted(episodes(attacked) + silences, key=lambda attack: attack.start_s))


def _digest(capture: Capture) -> str:
    digest = hashlib.sha256()
    for column in (
        capture.t_us,
        capture.ids,
        capture.lengths,
        capture.payloads,
        capture.remote,
        labels_of(capture),
    ):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()


def _file_sha256(path: str) -> str:
    digest = hashlib.sha256()
    for log in find_logs(path):
        with log.open() as stream:
            for piece in stream.pieces(1 << 20):
                digest.update(piece)
    return digest.hexdigest()


def _sketch(capture: Capture) -> frozenset[int]:
    gaps_us = np.diff(capture.t_us, prepend=capture.t_us[:1]).view(np.uint64)
    frames = ((capture.payloads * _MIXER) ^ capture.ids) * _MIXER + gaps_us
    count = max(len(frames) - _SHINGLE_FRAMES, 0)
    shingles = np.zeros(count, np.uint64)
    for place in range(_SHINGLE_FRAMES):
        shingles = (shingles ^ shingles >> np.uint64(29) ^ frames[place : place + count]) * _MIXER
    return frozenset(shingles[shingles < (1 << 64) // _SKETCH_SHARE].tolist())
