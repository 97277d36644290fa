"""Who sends in each burst, and who has to wait."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.load import WINDOW_US, Spans, Wire, inside
from canwarden.bursts.results import Burst, Delay, Sender, Victim
from canwarden.capture import US_PER_S, format_id
from canwarden.capture.timing import find_rhythm

LISTED_DELAYS = 5  # for each burst; the summary has every ID
LISTED_SENDERS = 32  # a fuzzer's burst has thousands
_SURPLUS_SHARE = 0.5  # a sender has this many more frames than usual, and two more, as phase alone gives one
_RECOVERY_US = 200_000  # queues have drained this long after a burst
_SILENCE_US = US_PER_S  # a longer gap is a sleeping bus, which does not count towards an ID's usual rate


@dataclass(frozen=True, eq=False)
class Waits:
    """One periodic ID in one log."""

    can_id: int
    period_us: float
    calm_us: float
    bursts_us: NDArray[np.float64]  # NaN where it had nothing due, or was itself a sender


def describe_bursts(wire: Wire, spans: Spans) -> tuple[list[Burst], list[Waits]]:
    capture = wire.capture
    if not len(spans):
        return [], []
    calm = ~inside(spans, capture.t_us)
    calm_us = max(1, int(np.minimum(np.diff(capture.t_us), _SILENCE_US)[calm[1:]].sum()))
    by_id = capture.rows_by_id()
    rates = {can_id: int(calm[rows].sum()) / calm_us for can_id, rows in by_id.items()}
    senders = [_senders(wire, start, end, rates) for start, end in spans.tolist()]

    waits = []
    for can_id, rows in by_id.items():
        if rhythm := find_rhythm(capture.t_us[rows[calm[rows]]]):
            sends = [can_id in each for each in senders]
            waits.append(_waits(can_id, capture.t_us[rows], rhythm.period_us, spans, sends))

    bursts = []
    for index, (start, end) in enumerate(spans.tolist()):
        waited = [each for each in waits if each.bursts_us[index] > each.calm_us]
        waited.sort(key=lambda each: -each.bursts_us[index])
        delays = [Delay(format_id(each.can_id), _ms(each.bursts_us[index])) for each in waited]
        bursts.append(_burst(wire, start, end, list(senders[index].values()), delays))
    return bursts, waits


def summarise_waits(waits: Iterable[Waits]) -> list[Victim]:
    """Each ID over all logs. The first is the one whose delay most exceeds its own outside bursts."""
    by_id = defaultdict(list)
    for each in waits:
        by_id[each.can_id].append(each)
    victims = []
    for can_id, logs in by_id.items():
        delays_us = np.concatenate([log.bursts_us for log in logs])
        delays_us = delays_us[~np.isnan(delays_us)]
        if len(delays_us):
            period_us, calm_us = np.median([(log.period_us, log.calm_us) for log in logs], axis=0)
            figures = period_us, calm_us, np.median(delays_us), delays_us.max()
            victims.append(Victim(format_id(can_id), *map(_ms, figures)))
    return sorted(victims, key=lambda victim: victim.calm_delay_ms - victim.max_delay_ms)


def _senders(wire: Wire, start_us: int, end_us: int, rates: dict[int, float]) -> dict[int, Sender]:
    rows = wire.rows(start_us, end_us)
    ids, which, counts = np.unique(wire.capture.ids[rows], return_inverse=True, return_counts=True)
    shares = np.bincount(which, wire.busy_us[rows]) / max(1, wire.busy_us[rows].sum())
    usual = np.array([rates[can_id] for can_id in ids.tolist()]) * (end_us - start_us)
    extra = counts - usual
    chosen = np.flatnonzero((extra >= _SURPLUS_SHARE * usual + 2) | (usual == 0))
    return {
        int(ids[i]): Sender(format_id(int(ids[i])), int(counts[i]), round(extra[i]), float(shares[i]))
        for i in chosen[np.argsort(-extra[chosen], kind="stable")]
    }


def _waits(can_id: int, t_us: NDArray[np.int64], period_us: float, spans: Spans, sends: list[bool]) -> Waits:
    gaps_us = np.diff(t_us)
    undisturbed = spans[:, 0].searchsorted(t_us[1:]) == (spans[:, 1] + WINDOW_US).searchsorted(t_us[:-1])
    single_us = gaps_us[undisturbed & (gaps_us < 1.5 * period_us)]  # longer ones are the logger's losses
    calm_us = max(0.0, float(np.quantile(single_us, 0.99)) - period_us) if len(single_us) else 0.0
    delays_us = [
        np.nan if is_sender else _longest_wait(t_us, period_us, start, end)
        for (start, end), is_sender in zip(spans.tolist(), sends, strict=True)
    ]
    return Waits(can_id, period_us, calm_us, np.array(delays_us))


def _longest_wait(t_us: NDArray[np.int64], period_us: float, start_us: int, end_us: int) -> float:
    """A log has no times of request, so frames are taken to be due a period apart from the last calm one."""
    first = int(t_us.searchsorted(start_us)) - 1
    if first < 0 or not start_us - WINDOW_US <= t_us[first] + period_us <= end_us:
        return np.nan
    around_us = t_us[first : t_us.searchsorted(end_us + _RECOVERY_US + int(period_us))]
    if len(around_us) < 2:
        return np.nan
    lateness_us = around_us - around_us[0] - period_us * np.arange(len(around_us))
    # Lateness that is later made up is a queue. What is not is a lost frame, which counts as its own gap.
    queued_us = lateness_us - np.maximum(np.minimum.accumulate(lateness_us[::-1])[::-1], 0)
    gaps_us = np.diff(lateness_us)[around_us[:-1] <= end_us]
    wait_us = max(queued_us.max(), gaps_us.max(), 0)
    return float(min(wait_us, end_us + WINDOW_US - t_us[first] - period_us))  # the rest is not its doing


def _burst(wire: Wire, start_us: int, end_us: int, senders: list[Sender], delays: list[Delay]) -> Burst:
    rows = wire.rows(start_us, end_us)
    peak = min(float(wire.load[rows].max(initial=0)), 1.0)  # beyond that is the error of the logger's stamps
    description = f"Bus load burst of {(end_us - start_us) / 1000:.0f} ms at up to {peak:.0%} load"
    if senders:
        description += f", sent by {', '.join(sender.arbitration_id for sender in senders[:3])}"
    if delays:
        description += f"; message {delays[0].arbitration_id} is delayed by {delays[0].delay_ms:.0f} ms"
    origin_us = int(wire.capture.t_us[0])
    return Burst(
        log=wire.capture.name,
        start_s=max(start_us - origin_us, 0) / US_PER_S,
        end_s=(end_us - origin_us) / US_PER_S,
        description=description,
        peak_load=peak,
        frames=rows.stop - rows.start,
        max_delay_ms=delays[0].delay_ms if delays else 0.0,
        senders=tuple(senders[:LISTED_SENDERS]),
        delays=tuple(delays[:LISTED_DELAYS]),
    )


def _ms(microseconds: float) -> float:
    return round(float(microseconds) / 1000, 3)
