"""From a study's captures to its folds, with no recording on two sides of any of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import msgspec
from msgspec.structs import replace

from canwarden.errors import InputError
from canwarden.study.design import Role
from canwarden.study.sources import EVERY_KIND, Source, Survey

_SHARED_SHARE = 0.1  # of the smaller capture's sketch; separate recordings share none of it
_MIN_FOR_HALVES = 4  # recordings, so that each half has a test and something else to validate on


class Entry(msgspec.Struct, frozen=True):
    role: Role
    recording: str
    survey: Survey

    @property
    def source(self) -> Source:
        return self.survey.source


class Fold(msgspec.Struct, frozen=True):
    """Sizes are chosen with `sweep_train` and `validation`, then learned from `train` and run on `test`."""

    name: str
    train: tuple[Source, ...]
    sweep_train: tuple[Source, ...]
    validation: tuple[Source, ...]
    test: tuple[Source, ...]


def group_recordings(listed: Sequence[tuple[Role, Survey]]) -> list[Entry]:
    """Work out which captures come from one recording, and refuse a study that parts them."""
    sources = [survey.source for _, survey in listed]
    group_of = list(range(len(listed)))
    for first, second, why in _related([survey for _, survey in listed]):
        one, other = sources[first], sources[second]
        roles = listed[first][0], listed[second][0]
        leak = f"the split leaks: {one.file_name} and {other.file_name} {why}, but"
        if roles[0] != roles[1]:
            raise InputError(f"{leak} one is under `{roles[0]}` and one under `{roles[1]}`")
        if roles[0] == "cross_validation" and one.recording and other.recording not in ("", one.recording):
            raise InputError(f"{leak} they are given different recordings")
        kept, dropped = sorted((group_of[first], group_of[second]))
        group_of = [kept if group == dropped else group for group in group_of]
    names = _unique({group: sources[group].recording or sources[group].stem for group in group_of})
    return [Entry(role, names[group], survey) for (role, survey), group in zip(listed, group_of, strict=True)]


def _related(surveys: Sequence[Survey]) -> Iterator[tuple[int, int, str]]:
    """Pairs of captures that come from one recording, and how that shows."""
    firsts: dict[tuple[str, str], int] = {}
    holders: dict[int, list[int]] = defaultdict(list)
    for index, survey in enumerate(surveys):
        source = survey.source
        marks = {"are one recording by their names": source.namesake, "hold the same frames": source.digest}
        for why, mark in (marks | {"are given the same recording": source.recording}).items():
            if mark and (first := firsts.setdefault((why, mark), index)) != index:
                yield first, index, why
        for shingle in survey.sketch:
            holders[shingle].append(index)
    shared = Counter(pair for indices in holders.values() for pair in combinations(indices, 2))
    for (first, second), count in sorted(shared.items()):
        if count > _SHARED_SHARE * min(len(surveys[first].sketch), len(surveys[second].sketch)):
            yield first, second, "share a stretch of traffic"


def _unique(names: Mapping[int, str]) -> dict[int, str]:
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else f"{name} ({key + 1})" for key, name in names.items()}


def make_folds(entries: Sequence[Entry]) -> list[Fold]:
    def under(role: Role) -> list[Entry]:
        return [entry for entry in entries if entry.role == role]

    train, validation, pool = under("train"), under("validation"), under("cross_validation")
    if not pool:
        if not train or not under("test"):
            raise InputError("the study needs a readable capture under each of `train` and `test`")
        return [_fold("test", train, under("test"), validation)]
    recordings = list(dict.fromkeys(entry.recording for entry in pool))
    if len(recordings) < 2 and not train:
        raise InputError("cross-validation needs two or more readable recordings")
    folds = []
    for place, recording in enumerate(recordings):
        rest = train + [entry for entry in pool if entry.recording != recording]
        test = [entry for entry in pool if entry.recording == recording]
        if validation or len(recordings) < _MIN_FOR_HALVES:
            folds.append(_fold(recording, rest, test, validation))
            continue
        # The test's own half validates and the other half trains, so all the folds share two sweeps.
        half = recordings[place % 2 :: 2]
        peers = [entry for entry in pool if entry.recording in half and entry.recording != recording]
        sweep_train = [entry for entry in rest if entry.recording not in half]
        folds.append(Fold(recording, _sources(rest), _sources(sweep_train), _exam(peers), _sources(test)))
    return folds


def _fold(name: str, train: Sequence[Entry], test: Sequence[Entry], validation: Sequence[Entry]) -> Fold:
    if validation:
        return Fold(name, _sources(train), _sources(train), _exam(validation), _sources(test))
    heads = tuple(replace(entry.source, part="head") for entry in train)
    tails = tuple(replace(entry.source, part="tail", inject=EVERY_KIND) for entry in train)
    return Fold(name, _sources(train), heads, tails, _sources(test))


def _exam(entries: Sequence[Entry]) -> tuple[Source, ...]:
    """Validation needs attacks: where the captures have none, it gets synthetic ones."""
    if any(entry.survey.attack_frames for entry in entries):
        return _sources(entries)
    return tuple(replace(entry.source, inject=EVERY_KIND) for entry in entries)


def _sources(entries: Sequence[Entry]) -> tuple[Source, ...]:
    return tuple(entry.source for entry in entries)
