"""Phrases and colours that the sections share."""

from canwarden.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from canwarden.study.candidates import ADAPTIVE, BASELINE, DEFAULT
from canwarden.study.metrics import FalseAlarms

COLOURS = {
    BASELINE: GREY,
    DEFAULT: BLUE,
    ADAPTIVE: SKY,
    "rules": INK,
    "hybrid": GREEN,
    "tree": ORANGE,
    "forest": RED,
    "network": PURPLE,
}
FALSE_ALARM_COLUMNS = [("false alarms", ","), ("an hour", ".1f"), ("at least", ".1f"), ("at most", ".1f")]


def false_alarm_cells(alarms: FalseAlarms) -> list[float]:
    return [alarms.count, alarms.per_hour, *alarms.interval]


def span(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 2 else f"{60 * hours:.1f} minutes"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
