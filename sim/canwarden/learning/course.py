"""The whole of `learn`: the model, cut to fit the chip, and a trial on traffic that it has not seen."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict, Unpack

from canwarden.capture import Capture
from canwarden.detector import Alarm, Detector
from canwarden.errors import InputError
from canwarden.fields import Field, Layout
from canwarden.files import StrPath
from canwarden.learning.fitting import Cost, fit_budget, fit_chip
from canwarden.learning.history import sort_traffic
from canwarden.learning.learner import Learner
from canwarden.learning.naming import dbc_fields
from canwarden.model import Model, ScorerKind
from canwarden.progress import progress

HELD_OUT_SHARE = 0.25
_MAX_TRIAL_FRAMES = 4_000_000  # half an hour of a busy bus; more would only double the time

log = logging.getLogger(__name__)


class Options(TypedDict, total=False):
    """As for `Learner.model`."""

    scorer: ScorerKind
    depth: int | None
    trees: int
    hidden_units: int
    adapt: bool


@dataclass(frozen=True)
class Trial:
    """The alarms that rules learned from the first part of the recordings raise on the rest."""

    seconds: float
    alarms: list[Alarm]


@dataclass(frozen=True)
class Course:
    model: Model
    layouts: Mapping[int, Layout]
    dropped: list[str]  # checks that did not fit
    trial: Trial | None  # None if the recordings are too short to hold a part out


def learn(
    captures: Capture | Sequence[Capture],
    *,
    dbc: StrPath | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Model:
    """Learn a detector from clean traffic. Checks that do not fit the chip are dropped, with a notice."""
    captures = [captures] if isinstance(captures, Capture) else captures
    model, dropped = fit_chip(
        Learner(captures, fields=dbc_fields(dbc, captures) if dbc else {}, seed=seed).model(**options)
    )
    if dropped:
        log.warning("dropped %d checks that do not fit the chip: %s", len(dropped), "; ".join(dropped))
    return model


def run_course(
    captures: Sequence[Capture],
    *,
    dbc: StrPath | None = None,
    seed: int = 0,
    budget: tuple[int, Cost] | None = None,
    **options: Unpack[Options],
) -> Course:
    """`learn`, with all that is needed to tell users what they got. A budget is a limit and its measure."""
    fields = dbc_fields(dbc, captures) if dbc else {}
    with progress("learning", total=4) as advance:
        learner = Learner(captures, fields=fields, seed=seed)
        advance(1)
        model, layouts = learner.model(**options), learner.layouts
        sample = learner.traffic.capture[:_MAX_TRIAL_FRAMES]
        del learner  # its tables are as large as the recordings
        advance(1)
        model, dropped = fit_chip(model)
        if budget:
            model, given_up = fit_budget(model, *budget)
            dropped += given_up
        advance(1)
        return Course(model, layouts, dropped, _trial(sample, fields, baseline=model.scorer.kind == "timing"))


def _trial(capture: Capture, fields: Mapping[int, Sequence[Field]], baseline: bool) -> Trial | None:
    cut = round(len(capture) * (1 - HELD_OUT_SHARE))
    seen, unseen = capture[:cut], capture[cut:]
    try:
        rules = Learner([seen], fields=fields).rules
    except InputError:  # what is left is too little to learn from
        return None
    alarms = Detector(rules, baseline=baseline).scan(unseen).alarms
    return Trial(sort_traffic(unseen).seconds, alarms)
