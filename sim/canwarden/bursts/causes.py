"""From triggers to causes: only what also foretells the held-out bursts is named."""

import math
from dataclasses import dataclass

import numpy as np

from canwarden.bursts.results import Cause, Rule
from canwarden.bursts.search import search
from canwarden.bursts.timeline import Indices, Timeline
from canwarden.bursts.triggers import Trigger
from canwarden.capture import format_id

SIGNIFICANCE = 0.01  # without a cause, one is named in at most about this share of analyses
MAX_RULES = 4
MIN_BURSTS_PER_RULE = 4
MIN_CASES = 3  # a state that came about once or twice may just have coincided with a busy time
_SHORTLIST = 60  # variables on which the rules are fitted again, to all the data
_LOOKALIKE_NATS = 3.0  # odds of 20 to 1
_LOOKALIKE_SHARE = 0.1
_MAX_LOOKALIKES = 5


@dataclass(frozen=True)
class Lead:
    """A trigger found in the training part, and how it did on the rest."""

    trigger: Trigger
    p_value: float
    variables: list[int]  # the most telling first

    @property
    def confirmed(self) -> bool:
        return self.p_value < SIGNIFICANCE


def find_leads(timeline: Timeline, training: Timeline) -> list[Lead]:
    """The best trigger for the training bursts, then the best for those that remain, while each is confirmed.

    Only the triggers and variables, and never the p-values, may go into a model that is scored on the rest.
    """
    leads: list[Lead] = []
    anchors: Indices = training.anchors
    unexplained = np.ones(len(timeline), np.bool_)
    while len(leads) < MAX_RULES and len(anchors) >= MIN_BURSTS_PER_RULE:
        findings = search(training, anchors)
        if not findings.triggers or (leads and findings.triggers[0].evidence < 0):
            break
        best = findings.triggers[0]
        leads.append(Lead(best, best.p_value(timeline, len(training), unexplained), findings.variables))
        if best.evidence < 0:
            break
        anchors = _unexplained(best, training, anchors)
        unexplained &= ~best.due(timeline)
    return leads


def explain(timeline: Timeline, leads: list[Lead]) -> tuple[list[Rule], list[Cause]]:
    """The rules of the confirmed leads, fitted again to all the data, and the variables in them."""
    rules: list[Rule] = []
    causes: dict[str, Cause] = {}
    lookalikes: list[Trigger] = []
    anchors: Indices = timeline.anchors
    for lead in leads:
        if not lead.confirmed or len(anchors) < MIN_BURSTS_PER_RULE:
            break
        triggers = search(timeline, anchors, sorted(lead.variables[:_SHORTLIST])).triggers
        if not triggers or triggers[0].support(timeline)[1] < MIN_CASES:
            break
        best, *others = triggers
        rules.append(Rule(best.sentence(timeline), *best.support(timeline), lead.p_value))
        for cause in _causes(best, timeline):
            causes.setdefault(cause.name, cause)
        floor = best.evidence - max(_LOOKALIKE_NATS, _LOOKALIKE_SHARE * best.evidence)
        as_plain = [each for each in others if len(each.conditions) <= len(best.conditions)]
        lookalikes += [each for each in as_plain if each.evidence >= floor]
        anchors = _unexplained(best, timeline, anchors)

    ranked = list(causes.values())
    for trigger in lookalikes:
        for cause in _causes(trigger, timeline, lookalike=True):
            is_new = all(_source(cause) != _source(other) for other in ranked)
            if is_new and len(ranked) < len(causes) + _MAX_LOOKALIKES:
                ranked.append(cause)
    return rules, ranked


def _unexplained(trigger: Trigger, timeline: Timeline, anchors: Indices) -> Indices:
    return anchors[trigger.hits(timeline, anchors) < 0]


def _source(cause: Cause) -> str:
    return cause.arbitration_id or cause.name


def _causes(trigger: Trigger, timeline: Timeline, *, lookalike: bool = False) -> list[Cause]:
    sentence, bits = trigger.sentence(timeline), round(trigger.evidence / math.log(2), 1)
    causes = []
    for condition in trigger.conditions:
        variable = timeline.variables[condition.variable]
        can_id = None if variable.can_id is None else format_id(variable.can_id)
        causes.append(Cause(can_id, variable.field, variable.name, sentence, bits, lookalike))
    return causes
