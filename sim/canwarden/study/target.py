"""Study tasks that run the real firmware in the emulator."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from canwarden.capture import Capture
from canwarden.codegen.firmware import ImageTooBigError, build
from canwarden.emulator import Emulation, Spread, emulate
from canwarden.emulator.bound import MARGIN
from canwarden.model import Model
from canwarden.study.metrics import Score, score
from canwarden.study.sources import Source, load

_SAMPLE_FRAMES = 100_000  # for cost and full load; more change no figure


class Timing(msgspec.Struct, frozen=True):
    """One run of the firmware. Cycles, and the load and latency that follow from them, are modelled."""

    frames: int
    frames_lost: int
    mismatches: int
    cpu_load: float
    cycles: Spread
    bound: int | None  # the most cycles that any frame could take
    latency_us: Spread

    @property
    def cpu_margin(self) -> float:
        return 1 - MARGIN * self.cpu_load


class Cost(msgspec.Struct, frozen=True):
    flash_bytes: int
    ram_bytes: int
    timing: Timing | None  # None if the firmware does not fit the chip


class Emulated(msgspec.Struct, frozen=True):
    score: Score
    timing: Timing


class TargetRun(msgspec.Struct, frozen=True):
    captures: dict[str, Emulated]  # by the source's key
    full_load: dict[str, Timing]  # with frames back to back, by the kind of traffic


def measure_cost(model: Model, source: Source, bitrate: int) -> Cost:
    try:
        image = build(model, bitrate=bitrate)
    except ImageTooBigError as error:
        return Cost(error.flash_bytes, error.ram_bytes, None)
    run = emulate(image, load(source).capture[:_SAMPLE_FRAMES])
    return Cost(image.flash_bytes, image.ram_bytes, _timing(run))


def run_on_target(model: Model, sources: Sequence[Source], bitrate: int) -> TargetRun:
    image = build(model, bitrate=bitrate)
    captures = {}
    for loaded in map(load, sources):
        run = emulate(image, loaded.capture)
        judged = score(loaded.capture, run.scan.flags, run.alarms, loaded.attacks)
        captures[loaded.source.key] = Emulated(judged, _timing(run))
    sample = load(sources[0]).capture[:_SAMPLE_FRAMES]
    traffic = {"recorded frames": sample, "their IDs without data": _emptied(sample)}
    return TargetRun(
        captures, {name: _timing(emulate(image, frames, load=1)) for name, frames in traffic.items()}
    )


def _emptied(capture: Capture) -> Capture:
    return replace(capture, lengths=np.zeros_like(capture.lengths), payloads=np.zeros_like(capture.payloads))


def _timing(run: Emulation) -> Timing:
    bound = run.bound.cycles if run.bound else None
    return Timing(
        run.frames, run.frames_lost, run.mismatches, run.cpu_load, run.cycles, bound, run.latency_us
    )
