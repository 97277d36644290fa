"""Field boundaries and signal names on the vehicles in ../shared/data, against their DBC files."""

import logging
from itertools import pairwise
from pathlib import Path

import numpy as np

from canwarden.capture import Capture, read
from canwarden.cli._output import print_table
from canwarden.fields import Field, find_layouts
from canwarden.fields.dbc import read_dbc
from canwarden.fields.history import bit_columns

VEHICLES = Path(__file__).parents[3] / "shared" / "data" / "vehicles"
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


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    if VEHICLES.is_dir():
        bench_boundaries()
    else:
        print("skipped: the real recordings are not in ../shared/data")
