"""The whole analysis: find the bursts, split the data, look for causes, and train and score the models."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from canwarden.bursts import models as learners
from canwarden.bursts.causes import explain, find_leads
from canwarden.bursts.features import choose_features
from canwarden.bursts.listed import BurstTimes, read_listed
from canwarden.bursts.makeup import summarise_waits
from canwarden.bursts.recordings import (
    Settings,
    gather,
    look_at_logs,
    settle,
    timeline_of_logs,
    timeline_of_tables,
)
from canwarden.bursts.results import Explanation, Split
from canwarden.bursts.timeline import STEPS_PER_HORIZON, Timeline
from canwarden.capture import Capture
from canwarden.errors import InputError
from canwarden.fields.dbc import read_dbc
from canwarden.files import StrPath
from canwarden.traffic.bus import BITRATE, MAX_BITRATE
from canwarden.workers import Workers

HORIZON_S = 0.5
HORIZON_LIMITS_S = 0.01, 600.0
MIN_BURSTS = 6  # four to find a rule and two to confirm it
TEST_SHARE = 0.3  # of the bursts: the last ones
_LOG_SPLIT_SHARES = 0.2, 0.45  # whole logs are held out if they can make up a share in this range
_MIN_TEST_BURSTS = 2
_NOTABLE_ACCURACY = 0.6  # without a cause, a higher score needs a word of explanation


def explain_bursts(
    logs: Capture | StrPath | Sequence[Capture | StrPath] = (),
    *,
    bursts: BurstTimes | None = None,
    states: StrPath | Sequence[StrPath] = (),
    dbc: StrPath | None = None,
    horizon_s: float = HORIZON_S,
    threshold: float | None = None,
    bitrate: int = BITRATE,
    split: str | None = None,
    models: str | Sequence[str] | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    **reading: str | int | None,
) -> Explanation:
    """Find when a bus overloads, who is delayed, and what sets it off.

    `logs` are captures or paths, all of one kind of bus. `bursts` lists the bursts, in place of finding the
    loads above `threshold` (0 to 1). `states` are tables of state changes, one for each log or with no log.
    `split` is "time" or "log", by default the latter where the logs allow it. `models` are any of "ensemble",
    "boosted", "tree" and "lstm". Other keywords are those of `read`.
    """
    _check(horizon_s, threshold, bitrate, split)
    names = learners.checked_models([models] if isinstance(models, str) else models)
    messages = read_dbc(dbc) if dbc else {}
    recordings = gather(
        [logs] if isinstance(logs, Capture | str | os.PathLike) else logs,
        [states] if isinstance(states, str | os.PathLike) else states,
        None if bursts is None else read_listed(bursts),
    )
    settings = Settings(horizon_s, bitrate, threshold, reading)
    recordings, workers = settle(recordings, settings, Workers(scheduler, jobs))

    timeline = None
    if seen := look_at_logs(recordings, settings, workers):
        found = [burst for each in seen for burst in each.bursts]
        if len(found) >= MIN_BURSTS:
            timeline = timeline_of_logs(recordings, seen, messages, settings, workers)
    else:
        timeline, found = timeline_of_tables(recordings, settings, workers)
    delays = summarise_waits(waits for each in seen for waits in each.waits)
    result = Explanation("", horizon_s, found, delays, [each.curve for each in seen])
    if timeline is None or len(timeline.anchors) < MIN_BURSTS:
        return replace(result, answer=_too_few(result, bitrate, is_listed=bursts is not None))
    return _learn(result, timeline, split, names)


def _check(horizon_s: float, threshold: float | None, bitrate: int, split: str | None) -> None:
    shortest_s, longest_s = HORIZON_LIMITS_S
    if not shortest_s <= horizon_s <= longest_s:
        raise InputError(f"--horizon must be from {shortest_s:g} to {longest_s:g} s, not {horizon_s:g}")
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--threshold must be above 0% and at most 100%, not {100 * threshold:g}%")
    if not 0 < bitrate <= MAX_BITRATE:
        raise InputError(f"--bitrate must be above 0 and at most {MAX_BITRATE} bit/s, not {bitrate}")
    if split not in (None, "time", "log"):
        raise InputError(f"--split must be time or log, not {split!r}")


def _too_few(result: Explanation, bitrate: int, *, is_listed: bool) -> str:
    count = len(result.bursts)
    if count:
        return (
            f"{count} burst{'s' * (count > 1)}: too few to learn from, so no cause is named. "
            f"It takes {MIN_BURSTS}, each with some calm traffic before it."
        )
    if is_listed:
        return "No bursts: the list is empty."
    peak = max(curve.load.max() for curve in result.loads)
    threshold = min(curve.threshold for curve in result.loads)
    return (
        f"No bursts: the load peaks at {peak:.0%} of {bitrate / 1000:g} kbit/s (--bitrate), "
        f"and never stays above {threshold:.0%} (--threshold)."
    )


def _cut(timeline: Timeline, split: str | None) -> tuple[int, str]:
    """The first held-out sample, and the kind of split."""
    anchors = timeline.anchors
    if split != "time":
        held_out = len(anchors) - anchors.searchsorted(timeline.firsts)
        usable = (held_out >= _MIN_TEST_BURSTS) & (len(anchors) - held_out >= MIN_BURSTS - _MIN_TEST_BURSTS)
        shares = held_out / len(anchors)
        if split is None:
            usable &= (_LOG_SPLIT_SHARES[0] <= shares) & (shares <= _LOG_SPLIT_SHARES[1])
        if usable.any():
            return int(timeline.firsts[usable][np.abs(shares[usable] - TEST_SHARE).argmin()]), "log"
        if split == "log":
            raise InputError(
                f"--split log needs {MIN_BURSTS - _MIN_TEST_BURSTS} bursts in the first logs "
                f"and {_MIN_TEST_BURSTS} in the last; use --split time"
            )
    first = len(anchors) - max(_MIN_TEST_BURSTS, round(TEST_SHARE * len(anchors)))
    # Halfway between two bursts, and early enough that no training label looks ahead to a held-out one.
    cut = min((anchors[first - 1] + anchors[first]) // 2, anchors[first] - STEPS_PER_HORIZON)
    return int(max(cut, anchors[first - 1] + 1)), "time"


def _learn(result: Explanation, timeline: Timeline, split: str | None, names: list[str]) -> Explanation:
    cut, by = _cut(timeline, split)
    training = timeline.until(cut)
    trained_on, count = len(training.anchors), len(result.bursts)
    result = replace(
        result,
        answer=f"{count} bursts. No state of the bus predicts them better than chance, so no cause is named.",
        samples=len(timeline),
        positives=int(timeline.positive.sum()),
        variables=len(timeline.variables),
        split=Split(by, cut, len(timeline) - cut, trained_on, len(timeline.anchors) - trained_on),
    )
    if training.positive.all() or timeline.positive[cut:].all():
        answer = f"{count} bursts, with hardly a horizon between them: try a shorter --horizon."
        return replace(result, answer=answer)
    leads = find_leads(timeline, training)
    features = choose_features(timeline, training, leads)
    fitted = {name: learners.fit(name, learners.Lesson(features, training)) for name in names}
    scores = [learners.judge(name, model, timeline, cut) for name, model in fitted.items()]
    result = replace(result, test=scores[0], models=scores)

    rules, causes = explain(timeline, leads)
    if not rules:
        if (result.test.balanced_accuracy or 0) > _NOTABLE_ACCURACY:
            remark = "The models' scores may be luck, or come from the bursts' own rhythm."
            return replace(result, answer=f"{result.answer} {remark}")
        return result
    tree = fitted.get("tree") or learners.fit("tree", learners.Lesson(features, training))
    gains = next(model.gains for model in (*fitted.values(), tree) if model.gains is not None)
    return replace(
        result,
        answer=f"{count} bursts. {rules[0].text}.",
        causes=causes,
        rules=rules,
        importances=learners.importances(features, gains),
        tree=learners.branches(tree, features, timeline, cut),
    )
