"""Detection and false alarms on real recordings, with the timing baseline beside the chosen scorer.

Every model is learned from clean frames alone, with one setting for all files. Name rows to run only those:

    python tools/bench/detection.py masquerade isuzu-240 --detail
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from canwarden.capture import Capture, format_id, read
from canwarden.cli._output import print_table
from canwarden.detector import Detector
from canwarden.fields import find_layouts
from canwarden.learning import DEFAULT_SCORER, Learner
from canwarden.study import metrics, splits, trials
from canwarden.study.metrics import FalseAlarms, Score
from canwarden.study.splits import Split

DATA = Path(__file__).parents[3] / "shared" / "data"
VEHICLES = {
    "Isuzu": "clean/isuzu_m55_*",
    "Giulia": "vehicles/alfa_giulia/*.gz",
    "Mustang": "vehicles/ford_mustang_s550/*.gz",
    "RAV4 2017": "vehicles/toyota_rav4_2017/*.gz",
    "RAV4 2019": "vehicles/toyota_rav4_2019/*.gz",
    "Camaro": "vehicles/chevrolet_camaro/*.gz",
    "GT350": "vehicles/ford_gt350/*.gz",
    "Type R": "vehicles/honda_civic_typer_2019/*.gz",
    "xB": "vehicles/scion_xb/*.gz",
    "Leaf": "vehicles/nissan_leaf_ze0/*.gz",
    "Civic": "vehicles/honda_civic_8th/*.gz",
}
CHANNELS = {"toyota_rav4_2019": 0}  # the powertrain bus, in logs that hold several
ATTACKED_VEHICLES = ("Isuzu", "Giulia", "Mustang", "RAV4 2017")
HELD_OUT = ("Leaf", "Civic")  # kept from development, so their rows run only when named
MIN_TRAINING_S = 30
HEAD_SHARE = 0.6  # of a vehicle's only log is for training

# A measure, its target, and what the scorer and the baseline got. With no target, it is a detail.
Line = tuple[str, str, *tuple[str, ...]]


@cache
def load(pattern: str) -> dict[str, Capture]:
    paths = sorted(DATA.glob(pattern))
    return {path.name.split(".")[0]: read(path, channel=CHANNELS.get(path.parent.name)) for path in paths}


def recordings(pattern: str) -> dict[str, list[Capture]]:
    grouped: dict[str, list[Capture]] = {}
    for name, capture in load(pattern).items():
        grouped.setdefault(name.removesuffix("_masquerade"), []).append(capture)
    return grouped


@cache
def vehicle_splits(vehicle: str) -> list[Split]:
    logs = recordings(VEHICLES[vehicle])
    if len(logs) > 1:
        return splits.one_against_others(logs)
    return [splits.head_against_rest(capture, HEAD_SHARE) for (capture,) in logs.values()]


def attack_splits(vehicle: str) -> list[Split]:
    """The Giulia's second log lasts 13 s, so it serves as a test but teaches too little to attack."""
    return [split for split in vehicle_splits(vehicle) if split.train[0].duration_s >= MIN_TRAINING_S]


def stem(capture: Capture) -> str:
    return Path(capture.name).name.split(".")[0][-42:]


def judge(detector: Detector, capture: Capture) -> Score:
    scan = detector.scan(capture)
    return metrics.score(capture, scan.flags, scan.alarms)


def describe(alarms: FalseAlarms) -> str:
    low, high = alarms.interval
    return f"{alarms.count} in {60 * alarms.hours:.1f} min: {alarms.per_hour:.1f}/h ({low:.0f} to {high:.0f})"


def describe_score(score: Score) -> str:
    counts = score.frames
    waits = ", ".join("none" if wait is None else f"{wait:.2f} s" for wait in score.latencies_s)
    return (
        f"{counts.f1:.3f} fp {counts.false_positives} fn {counts.false_negatives}, "
        f"alarm {waits}, {score.false_alarms.count} false"
    )


def alarmed(scores: Sequence[Score], within_s: float = float("inf")) -> str:
    waits = [score.latencies_s[0] for score in scores]
    return f"{sum(wait is not None and wait <= within_s for wait in waits)} of {len(waits)}"


@dataclass(frozen=True)
class Bench:
    scorer: str | None
    trials: int
    seed: int

    @cache  # noqa: B019 (one Bench lives as long as the program)
    def detectors(self, split: Split) -> tuple[Detector, Detector]:
        model = Learner(split.clean_train).model(scorer=self.scorer or DEFAULT_SCORER)
        return Detector(model), Detector(model, baseline=True)

    def labelled(
        self, name: str, target: str, folds: Sequence[Split], lines: list[Line]
    ) -> list[dict[str, Score]]:
        """Add the lines for F1 per file, and return the scorer's and the baseline's score on each file."""
        sides: list[dict[str, Score]] = [{}, {}]
        for split in folds:
            for capture in split.test:
                if capture.labels is not None and capture.labels.any():
                    for side, detector in zip(sides, self.detectors(split), strict=True):
                        side[stem(capture)] = judge(detector, capture)
        f1s = [[score.frames.f1 for score in side.values()] for side in sides]
        lines.append(
            (f"{name}, mean F1 per file", target, *(f"{fmean(f):.3f}, worst {min(f):.3f}" for f in f1s))
        )
        windows = (fmean(score.frames_by_window.f1 for score in side.values()) for side in sides)
        lines.append(("counting the target's genuine frames too", "", *(f"{f1:.3f}" for f1 in windows)))
        lines += [(file, "", *(describe_score(side[file]) for side in sides)) for file in sides[0]]
        quiet = (sum((score.false_alarms for score in side.values()), FalseAlarms()) for side in sides)
        lines.append((f"{name}, false alarms outside the attacks", "-", *map(describe, quiet)))
        return sides

    def road(self) -> list[Line]:
        lines: list[Line] = []
        folds = splits.leave_one_out(recordings("attacks/road/*.log.gz"))
        sides = self.labelled("ROAD", "0.98, worst 0.93", folds, lines)
        masquerades = ([score for file, score in side.items() if "masquerade" in file] for side in sides)
        return [
            *lines,
            ("ROAD masquerades alarmed within 1 s", "4 of 4", *(alarmed(s, 1) for s in masquerades)),
        ]

    def spark(self) -> list[Line]:
        lines: list[Line] = []
        self.labelled("Spark", "0.99", splits.leave_one_out(recordings("attacks/hcrl_survival/*.gz")), lines)
        return lines

    def j1939(self) -> list[Line]:
        lines: list[Line] = []
        self.labelled("J1939", "0.99", splits.leave_one_out(recordings("attacks/j1939/*.gz")), lines)
        return lines

    def crysys(self) -> list[Line]:
        (benign,) = load("attacks/crysys/*benign.log.gz").values()
        attacked = [capture.between(11, 19) for capture in load("attacks/crysys/*malicious*.log.gz").values()]
        lines: list[Line] = []
        sides = self.labelled(
            "CrySyS", "0.90", [Split("CrySyS", splits.outside(benign, 11, 19), attacked)], lines
        )
        return [*lines, ("CrySyS files alarmed", "2 of 2", *(alarmed(list(side.values())) for side in sides))]

    def over_vehicles(
        self, measure: str, target: str, figure: Callable[[Split], list[float]]
    ) -> Iterator[Line]:
        """Each vehicle counts equally, and within it each split."""
        figures = {name: [figure(split) for split in attack_splits(name)] for name in ATTACKED_VEHICLES}
        means = [list(map(fmean, zip(*rows, strict=True))) for rows in figures.values()]
        yield measure, target, *(f"{fmean(side):.3f}" for side in zip(*means, strict=True))
        for name, rows in figures.items():
            for split, row in zip(attack_splits(name), rows, strict=True):
                yield f"{name}, learned from {split.name}", "", *(f"{side:.3f}" for side in row)

    def replay(self) -> Iterator[Line]:
        for sequence, target in ((1, "0.97"), (2, "0.90"), (10, "0.90")):

            def f1(split: Split, sequence: int = sequence) -> list[float]:
                attacked = [trials.with_replays(capture, sequence, self.seed) for capture in split.test]
                return [
                    fmean(
                        metrics.Confusion.of(each.labels, detector.scan(each).flags).f1 for each in attacked
                    )
                    for detector in self.detectors(split)
                ]

            yield from self.over_vehicles(f"{sequence} replayed each second, F1", target, f1)

    def masquerade(self) -> Iterator[Line]:
        outcomes: dict[str, list[list[bool]]] = {}

        def share(split: Split) -> list[float]:
            targets, layouts = trials.smooth_bytes(split.train), find_layouts(split.train)
            caught = []
            for trial in trials.masquerade_trials(targets, split.test, layouts, self.trials, self.seed):
                waits = (
                    trial.latency_s(lambda each, d=d: d.scan(each).alarms) for d in self.detectors(split)
                )
                caught.append([wait is not None for wait in waits])
                attack = trial.attack
                byte = f"{stem(split.train[0])} {format_id(attack.can_id)} {attack.field.describe()}"
                for group in (f"all {attack.kind}", f"on {byte}"):
                    outcomes.setdefault(group, []).append(caught[-1])
            return list(map(fmean, zip(*caught, strict=True)))

        yield from self.over_vehicles("general masquerades, share alarmed", "0.50", share)
        for group, caught in sorted(outcomes.items()):
            yield group, "", *(f"{sum(side)} of {len(side)}" for side in zip(*caught, strict=True))
        folds = [split for name in ATTACKED_VEHICLES for split in attack_splits(name)]
        yield self.false_alarms("false alarms of those same models", "-", folds)[0]

    def false_alarms(self, measure: str, target: str, folds: Sequence[Split]) -> list[Line]:
        totals, details = [FalseAlarms(), FalseAlarms()], []
        for split in folds:
            for capture in split.test:
                alarms = [detector.scan(capture).alarms for detector in self.detectors(split)]
                counts = [metrics.false_alarms(capture, side) for side in alarms]
                totals = [total + count for total, count in zip(totals, counts, strict=True)]
                details.append((f"{split.name[-24:]} -> {stem(capture)[-24:]}", "", *map(describe, counts)))
                details += [(f"  at {alarm.start_s:.2f} s", "", alarm.reason, "") for alarm in alarms[0]]
        return [(measure, target, *map(describe, totals)), *details]

    def isuzu_240(self) -> list[Line]:
        windows = splits.even_windows(load(VEHICLES["Isuzu"])["isuzu_m55_1"], 240, 5)
        return self.false_alarms("false alarms after 240 s, Isuzu", "3/h", windows)

    def quiet(self, vehicle: str, target: str = "-") -> list[Line]:
        return self.false_alarms(f"false alarms, {vehicle}", target, vehicle_splits(vehicle))

    def vehicles(self) -> list[Line]:
        return [line for name in VEHICLES if name not in ("Isuzu", *HELD_OUT) for line in self.quiet(name)]


ROWS = {
    "road": Bench.road,
    "spark": Bench.spark,
    "j1939": Bench.j1939,
    "crysys": Bench.crysys,
    "replay": Bench.replay,
    "masquerade": Bench.masquerade,
    "isuzu": lambda bench: bench.quiet("Isuzu", "0"),
    "isuzu-240": Bench.isuzu_240,
    "vehicles": Bench.vehicles,
}
HELD_OUT_ROWS = {name.lower(): lambda bench, name=name: bench.quiet(name) for name in HELD_OUT}


def main() -> None:
    rows = ROWS | HELD_OUT_ROWS
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=ROWS, help=f"any of: {', '.join(rows)}")
    parser.add_argument("--scorer", help="as for `canwarden learn`")
    parser.add_argument("--trials", type=int, default=150, help="masquerades for each split")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--detail", action="store_true", help="list each file, split, target and false alarm")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"no such row: {', '.join(unknown)}")
    if not DATA.is_dir():
        print("Skipped: the real recordings are not in ../shared/data.")
        return
    logging.disable(logging.WARNING)  # the learner's advice would bury the table
    bench, started_s = Bench(options.scorer, options.trials, options.seed), time.monotonic()
    lines = [line for name in options.rows for line in rows[name](bench)]
    shown = [
        line if line[1] else (f"    {line[0]}", *line[1:]) for line in lines if line[1] or options.detail
    ]
    print_table(["measure", "target", options.scorer or "default scorer", "timing baseline"], shown)
    print(f"Replays and general masquerades are synthetic. Intervals are {metrics.CONFIDENCE:.0%}.")
    print(f"Took {time.monotonic() - started_s:.0f} s.")


if __name__ == "__main__":
    main()
