"""Field boundaries and signal names on the vehicles in ../shared/data, against their DBC files.

Names are always judged by a classifier that has seen no vehicle of the same make. The whole run takes
about five minutes of CPU, most of it persistence and training. Name parts to run only those:

    python tools/bench/signals.py boundaries speed
"""

import logging
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from unittest.mock import patch

import numpy as np

from canwarden.capture import Capture, read, write
from canwarden.cli._output import print_table
from canwarden.fields import Field, find_layouts
from canwarden.fields.dbc import read_dbc
from canwarden.fields.history import bit_columns
from canwarden.signals import Classifier, load_classifier
from canwarden.signals.examples import Examples, sister_examples, vehicle_examples
from canwarden.signals.features import Method
from canwarden.signals.labels import KINDS, Reference, agreement, find_references, label_traces
from canwarden.signals.naming import NAMES, name_traces
from canwarden.signals.relations import COPY_R
from canwarden.signals.traces import join_captures, trace_fields
from canwarden.signals.training import fit_classifier

VEHICLES = Path(__file__).parents[3] / "shared" / "data" / "vehicles"
SHIPPED_MAKES = ("alfa", "ford", "toyota")
RPM_CHANCE = 0.13  # about its share of the training draws, which is where balanced accuracy wants the cut
BIG_ENDIAN_BITS = [8 * byte + bit for byte in range(8) for bit in reversed(range(8))]  # highest first


def read_logs(folder: Path) -> list[Capture]:
    channel = 0 if folder.name == "toyota_rav4_2019" else None  # the only logs with several buses
    return [read(path, channel=channel) for path in sorted(folder.glob("*.gz"))]


def read_style_fields(runs: list[np.ndarray]) -> list[Field]:
    """The baseline: reading from the highest bit, cut where the flip rate drops by an order of magnitude."""
    flips = np.concatenate([run[1:] ^ run[:-1] for run in runs])
    rates = bit_columns(flips).sum(axis=0)[BIG_ENDIAN_BITS] / max(1, len(flips))
    magnitudes = np.ceil(np.log10(np.maximum(rates, 1e-12)))
    cuts = [0, *(np.flatnonzero(np.diff(magnitudes) < 0) + 1).tolist(), 64]
    return [Field(64 - end, end - start, big_endian=True) for start, end in pairwise(cuts)]


def owner(fields: list[Field], bit: int) -> Field | None:
    return next((field for field in fields if field.mask >> bit & 1), None)


def boundary_counts(true: list[Field], found: list[Field], changing: int) -> np.ndarray:
    """Hits, false cuts and missed cuts: a row for all pairs of bits, and one for the pairs that touch.

    A pair is two changing bits with none between them, of which the DBC defines at least one.
    """
    orders = [field.big_endian for field in true if field.shift % 8 + field.width > 8]
    order = BIG_ENDIAN_BITS if 2 * sum(orders) >= len(orders) else list(range(64))
    counts = np.zeros((2, 3), dtype=int)
    for first, second in pairwise(bit for bit in order if changing >> bit & 1):
        if not owner(true, first) and not owner(true, second):
            continue
        is_cut = owner(true, first) != owner(true, second)
        was_cut = owner(found, first) != owner(found, second)
        touch = order.index(second) - order.index(first) == 1
        counts += np.outer([True, touch], [is_cut and was_cut, was_cut > is_cut, is_cut > was_cut])
    return counts


def f_scores(counts: np.ndarray) -> np.ndarray:
    return 2 * counts[..., 0] / (counts[..., 0] + counts.sum(axis=-1))


def bench_boundaries() -> None:
    counts = {}
    for folder in sorted(VEHICLES.iterdir()):
        captures = read_logs(folder)
        layouts = find_layouts(captures)
        counts[folder.name] = np.zeros((2, 2, 3), dtype=int)
        for can_id, message in read_dbc(next(folder.glob("*.dbc"))).items():
            if can_id not in layouts:
                continue
            runs = [capture.payloads[capture.ids == can_id] for capture in captures]
            payloads = np.concatenate(runs)
            changing = int(np.bitwise_or.reduce(payloads ^ payloads[0]))
            ours = [field for _, field in layouts[can_id].parts]
            for row, found in enumerate([ours, read_style_fields(runs)]):
                counts[folder.name][row] += boundary_counts(list(message.fields), found, changing)
    scores = {name: f_scores(count) for name, count in counts.items()}
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    scores["pooled"] = f_scores(sum(counts.values()))
    print_table(
        ["boundary F", "canwarden", "READ-style", "canwarden, touching bits", "READ-style, touching bits"],
        [[name, *(f"{score:.3f}" for score in table.T.ravel())] for name, table in scores.items()],
    )


def make_of(vehicle: str) -> str:
    return vehicle.partition("_")[0].replace("scion", "toyota")


def with_method(examples: Examples, method: Method) -> Examples:
    """Examples that were made with both kinds of feature, cut down to one method's."""
    is_shape = {name: name.startswith(("entropy_", "betti_", "image_")) for name in examples.own}
    wanted = {"dynamics": {False}, "topology": {True}, "both": {False, True}}[method]
    own = {name: values for name, values in examples.own.items() if is_shape[name] in wanted}
    return Examples(own, {} if method == "topology" else examples.beside_speed, examples.kinds)


class Tally:
    def __init__(self) -> None:
        self.true_kinds: list[int] = []
        self.chances: list[np.ndarray] = []
        self.firsts: list[tuple[str, bool, float]] = []  # the kind, right or not, and the confidence

    def add(self, capture: Capture, references: dict[str, list[Reference]], classifier: Classifier) -> None:
        """Everything is found afresh in this one capture."""
        traces = trace_fields(join_captures([capture]), find_layouts([capture]))
        opinion = classifier.classify(traces)
        self.true_kinds += label_traces(traces, references).tolist()
        self.chances += list(opinion.chances)
        named = {signal.field.name: signal for signal in name_traces(traces, opinion)}
        rows = {(can_id, found.mask): row for row, (can_id, found) in enumerate(traces.places)}
        for kind in KINDS:
            if (follows := agreement(traces, references[kind])) is not None:
                first = named.get(NAMES[kind])
                right = bool(first and follows[rows[first.can_id, first.field.mask]] >= COPY_R)
                self.firsts.append((kind, right, first.confidence if first else 0.0))

    def right(self, kinds: Sequence[str], low: float = 0.0, high: float = 2.0) -> str:
        chosen = [right for kind, right, sure in self.firsts if kind in kinds and low <= sure < high]
        return f"{sum(chosen)}/{len(chosen)}" + (
            f" ({np.mean(chosen):.0%})" if len(kinds) > 1 and chosen else ""
        )

    def row(self) -> list[str]:
        true, chances = np.array(self.true_kinds), np.array(self.chances)
        recalls = [np.mean(chances[true == kind, :3].argmax(axis=1) == kind) for kind in range(3)]
        is_rpm, says_rpm = true == KINDS.index("rpm"), chances[:, KINDS.index("rpm")] > RPM_CHANCE
        rpm = (says_rpm[is_rpm].mean() + (~says_rpm[~is_rpm]).mean()) / 2
        return [
            f"{np.mean(recalls):.1%}",
            f"{rpm:.1%}",
            self.right(KINDS[:3]),
            *(self.right([kind]) for kind in KINDS),
        ]


def bench_methods() -> None:
    """Persistence is slow, so all three sets of features get the same smaller training."""
    with (
        patch.multiple("canwarden.signals.examples", SISTERS=120, CROPS=12),
        patch("canwarden.signals.training.NETWORKS", 1),
    ):
        bench_names(("topology", "dynamics", "both"))


def bench_names(methods: Sequence[Method] = ("dynamics",)) -> None:
    features: Method = methods[0] if len(methods) == 1 else "both"
    logs = {folder.name: read_logs(folder) for folder in sorted(VEHICLES.iterdir())}
    dbcs = {name: read_dbc(next((VEHICLES / name).glob("*.dbc"))) for name in logs}
    examples = {name: vehicle_examples(logs[name], dbcs[name], features) for name in logs}
    sisters = sister_examples(features)
    tallies: dict[str, Tally] = defaultdict(Tally)
    for method, make in product(methods, sorted(set(map(make_of, logs)))):
        others = [with_method(examples[name], method) for name in logs if make_of(name) != make]
        classifier = fit_classifier(others, with_method(sisters, method), method)
        for name in [name for name in logs if make_of(name) == make]:
            references = find_references(dbcs[name], {})
            for capture in logs[name]:
                tallies[method].add(capture, references, classifier)
                if len(methods) > 1:
                    continue
                if make not in SHIPPED_MAKES:
                    tallies["shipped, on makes new to it"].add(capture, references, load_classifier())
                for start_s in np.arange(0, capture.duration_s - 20, 20):
                    tallies["dynamics, 20 s pieces"].add(
                        capture.between(start_s, start_s + 20), references, classifier
                    )
    headings = ["features", "three classes", "RPM against the rest", "first named is right", *KINDS]
    rows = [[name, *tally.row()] for name, tally in tallies.items()]
    print_table(
        headings, [*rows, ["target", "92%", "95%", "85%"], ["published, on other data", "83%", "90%"]]
    )
    print()
    bands = [(0.0, 0.4), (0.4, 0.7), (0.7, 1.01)]
    print_table(
        ["right, by confidence", "under 0.4", "0.4 to 0.7", "over 0.7"],
        [
            [name, *(tally.right(KINDS, *band) for band in bands)]
            for name, tally in tallies.items()
            if "dynamics" in name
        ],
    )


def bench_speed() -> None:
    """The command, from start to DBC file, on 2 minutes of the Giulia with the RAV4's IDs added up to 100."""
    giulia = read_logs(VEHICLES / "alfa_giulia")[0].between(0, 120)
    rav4 = read_logs(VEHICLES / "toyota_rav4_2019")[0]
    ids, counts = np.unique(rav4.ids[~np.isin(rav4.ids, giulia.ids)], return_counts=True)
    added = rav4[np.isin(rav4.ids, ids[np.argsort(-counts)][: 100 - len(np.unique(giulia.ids))])]
    added = replace(added, t_us=added.t_us - added.t_us[0] + giulia.t_us[0])
    columns = ("t_us", "ids", "lengths", "payloads", "remote")
    bus = Capture(*(np.concatenate([getattr(giulia, name), getattr(added, name)]) for name in columns))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write(bus[np.argsort(bus.t_us, kind="stable")], Path(folder, "bus.log"))
        for options in (["-o", "bus.dbc"], ["-o", "bus.dbc", "--report", "bus.html"]):
            command = [sys.executable, "-m", "canwarden", "signals", "bus.log", *options]
            before = os.times()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            after = os.times()
            cpu_s = (
                after.children_user + after.children_system - before.children_user - before.children_system
            )
            rows.append([" ".join(options), f"{after.elapsed - before.elapsed:.1f}", f"{cpu_s:.1f}", 30])
    print_table([f"{len(bus):,} frames, {len(np.unique(bus.ids))} IDs", "wall s", "CPU s", "target s"], rows)


PARTS = {"boundaries": bench_boundaries, "speed": bench_speed, "names": bench_names, "methods": bench_methods}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    if not VEHICLES.is_dir():
        print("skipped: the real recordings are not in ../shared/data")
        sys.exit()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        print(flush=True)
