"""The study file: which captures, in which roles, and what to try on them."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from canwarden.codegen.firmware import checked_bitrate
from canwarden.errors import InputError
from canwarden.files import StrPath
from canwarden.model.scorer import MAX_DEPTH, MAX_HIDDEN_UNITS, MAX_TREES
from canwarden.study.datasets import DATASETS
from canwarden.study.fleet import list_logs
from canwarden.study.sources import EVERY_KIND, Source
from canwarden.traffic import Kind
from canwarden.traffic.bus import BITRATE

SHIPPED = Path(__file__).with_name("shipped")
MAX_FILE_BYTES = 4 << 20  # room for tens of thousands of captures

Role = Literal["train", "validation", "test", "cross_validation"]
ROLES: tuple[Role, ...] = get_args(Role)
Sources = tuple[str | Source, ...]  # text is short for a path


class Sweep(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The sizes to try. An empty list leaves that kind of scorer out."""

    depths: tuple[Annotated[int, Meta(ge=1, le=MAX_DEPTH)], ...] = (2, 4, 6, 9)
    trees: tuple[Annotated[int, Meta(ge=2, le=MAX_TREES)], ...] = (3, 5, 10)
    hidden_units: tuple[Annotated[int, Meta(ge=1, le=MAX_HIDDEN_UNITS)], ...] = (4, 8, 16)


class Design(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str = "Study"
    credit: str = ""  # whose data it is
    data: str = "."  # the folder or zip that paths start from, itself relative to the study file
    dataset: str = ""  # or else the name of a download of `canwarden data`
    train: Sources = ()
    validation: Sources = ()
    test: Sources = ()
    cross_validation: Sources = ()  # each recording is the test once, and the others join the training
    channel: str | int | None = None
    bitrate: int = BITRATE
    seed: Annotated[int, Meta(ge=0, lt=1 << 31)] = 0
    learn_from_labels: bool = False  # otherwise labelled frames are removed from the training captures
    sweep: Sweep = Sweep()
    training_minutes: tuple[Annotated[float, Meta(ge=0.1, le=1e5)], ...] = (0.25, 0.5, 1, 2, 4, 8, 16)
    masquerade_trials: Annotated[int, Meta(ge=0, le=100_000)] = 150  # shared among the folds
    live: tuple[str, ...] = ()  # results of `canwarden live --json`, relative to the study file

    def sources(self, role: Role) -> list[Source]:
        return [Source(entry) if isinstance(entry, str) else entry for entry in getattr(self, role)]


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_design(location: StrPath, data: StrPath | None = None) -> Design:
    """Read a study file, or a shipped one by its name. `data` replaces the file's own folder of captures."""
    path = Path(location)
    shipped = (
        not path.is_file() and path.name.removesuffix(".toml") in shipped_names() and not path.parent.name
    )
    if shipped:
        path = SHIPPED / path.with_suffix(".toml").name
    elif not path.exists():
        raise InputError(f"{path}: no such study file; the shipped ones are {', '.join(shipped_names())}")
    try:
        design = _parse(path)
        folder = Path() if shipped else path.parent
        root = Path(data) if data else _data_root(design, folder)
        roles = {
            role: _expanded(_placed(each, root, design) for each in design.sources(role)) for role in ROLES
        }
        return replace(design, live=tuple(str(folder / each) for each in design.live), **roles)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{location}: {error}") from error


def _parse(path: Path) -> Design:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"a study file has at most {MAX_FILE_BYTES >> 20} MB")
    design = msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), Design)
    checked_bitrate(design.bitrate)
    if bool(design.test) == bool(design.cross_validation):
        raise InputError("list captures under either `test` or `cross_validation`")
    if design.test and not design.train:
        raise InputError("list captures under `train` too")
    return design


def _data_root(design: Design, folder: Path) -> Path:
    if not design.dataset:
        return folder / Path(design.data).expanduser()
    if design.dataset not in DATASETS:
        raise InputError(f"`dataset` is one of {', '.join(DATASETS)}, not {design.dataset!r}")
    archive = DATASETS[design.dataset].cached_path
    if not archive.exists():
        raise InputError(f"run `canwarden data {design.dataset}` first, or name your copy with --data")
    return archive / design.data


def _placed(source: Source, root: Path, design: Design) -> Source:
    """With an absolute path, so that any worker finds it, and the study's settings filled in."""
    if bool(source.path) == (source.drive is not None):
        raise InputError("a capture has either a `path` or a `drive`")
    path = source.path and os.path.abspath(root / Path(source.path).expanduser())  # noqa: PTH100 (keeps links)
    return replace(
        source,
        path=path,
        inject=source.inject if source.inject in ("", EVERY_KIND) else str(Kind(source.inject)),
        channel=design.channel if source.channel is None else source.channel,
        seed=design.seed if source.seed is None else source.seed,
    )


def _expanded(sources: Iterable[Source]) -> tuple[Source, ...]:
    """A folder or a zip stands for each log in it."""
    expanded = []
    for source in sources:
        logs = list_logs([Path(source.path)]) if source.path else []
        expanded += [replace(source, path=str(log)) for log in logs] or [source]
    return tuple(expanded)
