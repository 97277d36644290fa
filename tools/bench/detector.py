"""The default detector's speed beside emlearn, m2cgen and scikit-learn, on the chip and on the host.

    python tools/bench/detector.py         # about two minutes
    python tools/bench/detector.py host    # some parts: ROAD, Isuzu, host

canwarden learns from clean frames alone. The peers also get the labelled attacks of the same recordings.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from statistics import fmean

import numpy as np
from _peers import models
from _peers.features import IdTable
from detection import DATA, VEHICLES, load, recordings
from reading import FRAMES, RUNS, race, repeated, run_command

import canwarden as cw
from canwarden.capture import EXTENDED, Capture
from canwarden.cli._output import print_table
from canwarden.codegen.source import detector_sources
from canwarden.detector import Scan
from canwarden.emulator.bare import CoreRun, run_core
from canwarden.fields import find_layouts
from canwarden.progress import progress
from canwarden.study import splits
from canwarden.study.metrics import Confusion
from canwarden.traffic import Attacker, Kind, NoTargetError, drive

OURS = "canwarden"
EXCERPT_S = 25  # each gets one attack of 5 s
FLOAT_FRAMES = 3_000  # of each file, for the peers whose software floating point is slow to emulate
STEP_FRAMES = 100_000
SMALL_LOG_FRAMES = 50_000


@dataclass(frozen=True, eq=False)
class Fold:
    clean: Sequence[Capture]
    labelled: Sequence[Capture]  # the same recordings, under attack
    test: Sequence[Capture]  # other recordings

    @cached_property
    def model(self) -> cw.Model:
        return cw.learn(self.clean)

    @cached_property
    def table(self) -> IdTable:
        return IdTable.learn(self.clean)


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one detector on one file."""

    run: CoreRun
    labels: np.ndarray
    flags: np.ndarray
    flags_without_rule: np.ndarray | None = None


def attacked_excerpts(capture: Capture) -> list[Capture]:
    """The capture in pieces, each under the next kind of attack that leaves frames to flag."""
    layouts, excerpts = find_layouts([capture]), []
    kinds = cycle(kind for kind in Kind if kind != Kind.SUSPENSION)
    for seed, start_s in enumerate(range(0, int(capture.duration_s) - EXCERPT_S + 1, EXCERPT_S)):
        attacker = Attacker(capture.between(start_s, start_s + EXCERPT_S), layouts, seed)
        try:
            excerpts.append(attacker.apply([attacker.plan(next(kinds))]))
        except NoTargetError:
            continue
    return excerpts


def synthetic_fold(training: Capture, test: Capture) -> Fold:
    return Fold([training], attacked_excerpts(training), attacked_excerpts(test))


def vehicles() -> dict[str, list[Fold]]:
    if not DATA.is_dir():
        print("../shared/data is absent, so only the built-in vehicle is measured.")
        return {"built-in": [synthetic_fold(drive(500, seed=1), drive(250, seed=2))]}
    road = splits.leave_one_out(recordings("attacks/road/*.log.gz"))
    return {
        "ROAD": [Fold(split.clean_train, split.train, split.test) for split in road],
        "Isuzu": [synthetic_fold(*load(VEHICLES["Isuzu"]).values())],
    }


def outcomes(fold: Fold) -> Iterator[tuple[str, Outcome]]:
    peers = models.fit_peers(fold.table, fold.labelled)
    for capture in fold.test:
        run = run_core(detector_sources(fold.model), capture)
        yield OURS, Outcome(run, capture.labels, Scan(fold.model, capture, run.verdicts).flags)
        features = fold.table.features(capture)
        for name, peer in peers.items():
            emulated = capture
            if peer.uses_floats:
                start = max(capture.labels.argmax() - FLOAT_FRAMES // 2, 0)  # so that some are attacks
                emulated = capture[start : start + FLOAT_FRAMES]
            run = run_core(peer.sources(fold.table), emulated)
            if wrong := peer.disagreements(fold.table.features(emulated), run.verdicts["flag"]):
                raise SystemExit(f"{name} differs from scikit-learn on {wrong} frames of {capture.name}")
            flags = peer.margins(features.values) > 0
            yield name, Outcome(run, capture.labels, flags | features.breaks_rule, flags)


def mean_cycles(files: Sequence[Outcome]) -> float:
    return np.concatenate([file.run.cycles for file in files]).mean()


def chip_row(name: str, files: Sequence[Outcome], our_cycles: float) -> list[str]:
    f1 = fmean(Confusion.of(file.labels, file.flags).f1 for file in files)
    alone = [
        Confusion.of(f.labels, f.flags_without_rule).f1 for f in files if f.flags_without_rule is not None
    ]
    return [
        name,
        f"{sum(len(file.run.cycles) for file in files):,}",
        f"{mean_cycles(files):,.0f}",
        f"{mean_cycles(files) / our_cycles:.2f}",
        f"{max(file.run.cycles.max() for file in files):,}",
        f"{max(file.run.flash_bytes for file in files):,}",
        f"{f1:.3f}",
        f"{fmean(alone):.3f}" if any(alone) else "",
    ]


def measure_chip(vehicle: str, folds: Sequence[Fold]) -> None:
    by_detector = defaultdict(list)
    with progress(f"emulating the detectors on {vehicle}"):
        for fold in folds:
            for name, outcome in outcomes(fold):
                by_detector[name].append(outcome)
    our_cycles = mean_cycles(by_detector[OURS])
    print(f"\n{vehicle}, {len(by_detector[OURS])} files: modelled cycles of a call, and mean F1 per file")
    print_table(
        ["detector", "frames", "mean", "times ours", "worst", "flash bytes", "F1", "F1 without the rule"],
        [chip_row(name, files, our_cycles) for name, files in by_detector.items()],
    )
    print("Each peer's C agrees with scikit-learn on those frames. F1 is of whole files.")


def memory_rows(vehicle: str, fold: Fold, capture: Capture) -> list[list[str]]:
    examples = models.examples(fold.table, fold.labelled)
    depth = min(models.FOREST_DEPTHS)
    peers = {
        f"one tree of depth {models.TREE_DEPTH}": models.fit_tree(*examples),
        f"{models.TREES} trees of depth {depth}": models.fit_forest(*examples, depth),
    }
    detector = cw.Detector(fold.model)

    def flags(peer) -> np.ndarray:
        features = fold.table.features(capture)
        return features.breaks_rule | peer.predict(features.values)

    ours, *others = race(
        lambda: detector.scan(capture).flags, *(lambda peer=peer: flags(peer) for peer in peers.values())
    )
    return [
        [
            vehicle,
            name,
            *(f"{FRAMES / each.cpu_s / 1e6:.1f}" for each in (ours, theirs)),
            f"{theirs.cpu_s / ours.cpu_s:.1f}",
        ]
        for name, theirs in zip(peers, others, strict=True)
    ]


def step_us(model: cw.Model, capture: Capture) -> np.ndarray:
    """The wall time and the CPU time of a call, with the Python loop around it."""
    columns = capture.t_us, capture.ids & ~np.uint32(EXTENDED), capture.payloads, capture.lengths
    rows = zip(*(column[:STEP_FRAMES].tolist() for column in columns), strict=True)
    frames = [(t_us, can_id, data.to_bytes(8, "little")[:length]) for t_us, can_id, data, length in rows]
    detector = cw.Detector(model)

    def step_through() -> None:
        detector.reset()
        for t_us, can_id, data in frames:
            detector.step(t_us, can_id, data)

    return np.array(race(step_through)[0]) / len(frames) * 1e6


def command_s(*arguments: object) -> np.ndarray:
    """The first run warms the caches."""
    return np.min([run_command(*arguments)[:2] for _ in range(1 + RUNS)], axis=0)


def measure_host(cases: dict[str, list[Fold]]) -> None:
    rates, times = [], {"canwarden --help (s)": command_s("--help")}
    for vehicle, (fold, *_) in cases.items():
        capture = repeated(fold.test[0], FRAMES)
        rates += memory_rows(vehicle, fold, capture)
        times[f"{vehicle}: Detector.step (us)"] = step_us(fold.model, capture)
        with tempfile.TemporaryDirectory() as folder:
            model, log = Path(folder, "model.json"), Path(folder, "small.log")
            model.write_bytes(fold.model.to_json())
            cw.write(capture[:SMALL_LOG_FRAMES], log)
            times[f"{vehicle}: canwarden scan, {SMALL_LOG_FRAMES:,} frames (s)"] = command_s(
                "scan", model, log
            )
    print(f"\nFrames in memory to verdicts: million frames a CPU second, best of {RUNS} runs")
    print_table(["vehicle", "pandas and scikit-learn", OURS, "peer", "times faster"], rates)
    print()
    rows = [[name, f"{wall:.2f}", f"{cpu:.2f}"] for name, (wall, cpu) in times.items()]
    print_table([f"best of {RUNS} runs", "wall", "CPU"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    logging.disable(logging.WARNING)  # the learner's advice would bury the tables
    parts, cases = parser.parse_args().parts, vehicles()
    known = [*cases, "host"]
    if unknown := set(parts) - set(known):
        parser.error(f"no such part: {', '.join(unknown)}")
    for part in parts or known:
        if part == "host":
            measure_host(cases)
        else:
            measure_chip(part, cases[part])


if __name__ == "__main__":
    main()
