"""The emulator's speed beside Python hooks, the CPU load on a saturated bus, and the computed worst case."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import unicorn
from unicorn import arm_const as arm

from canwarden import traffic
from canwarden.capture import US_PER_S, Capture, read, read_all
from canwarden.cli._output import print_table
from canwarden.codegen.firmware import FLASH_BYTES, FLASH_START, RAM_BYTES, RAM_START, Image, build
from canwarden.emulator import emulate
from canwarden.emulator.bare import as_frames
from canwarden.emulator.bound import cycle_bound
from canwarden.emulator.search import search_worst_case
from canwarden.learning import learn
from canwarden.traffic import bus

DATA = Path(__file__).parents[3] / "shared" / "data"
SATURATED_S = 600
PEER_FRAMES = 10_000  # the peer is slow, and its rate is steady
REPEATS = 3


def vehicles() -> dict[str, tuple[Image, Capture]]:
    """The firmware for each vehicle, and a capture that its model has not seen."""
    found = {"built-in (synthetic)": ([traffic.drive(120, seed=1)], traffic.drive(30, seed=2))}
    if DATA.is_dir():
        road = DATA / "attacks" / "road"
        held_out = road / "correlated_signal_attack_3.log.gz"
        others = [path for path in sorted(road.glob("*.gz")) if path != held_out and "masq" not in path.name]
        found["ROAD"] = read_all(others), read(held_out)
        rav4 = read(DATA / "vehicles" / "toyota_rav4_2017" / "highway.log.gz")
        split = len(rav4) * 3 // 5
        found["RAV4 2017"] = [rav4[:split]], rav4[split:]
    else:
        print("../shared/data is absent, so only the built-in vehicle is measured.")
    return {name: (build(learn(training)), capture) for name, (training, capture) in found.items()}


def python_hooks(image: Image, capture: Capture) -> None:
    """The usual way, at its quickest: the detector alone, with one Python hook that only counts blocks."""
    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    chip.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M3)
    chip.mem_map(FLASH_START, FLASH_BYTES)
    chip.mem_map(RAM_START, RAM_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
    chip.mem_write(FLASH_START, image.binary)
    sizes: list[int] = []
    chip.hook_add(unicorn.UC_HOOK_BLOCK, lambda _chip, _address, size, _data: sizes.append(size))
    stop = FLASH_START + FLASH_BYTES - 4
    frame, verdict = RAM_START, RAM_START + 32  # at the far end of the stack
    chip.reg_write(arm.UC_ARM_REG_SP, image.symbols["stack_top"].address)
    registers = [
        (arm.UC_ARM_REG_R0, image.symbols["detector"].address),
        (arm.UC_ARM_REG_R1, frame),
        (arm.UC_ARM_REG_R2, verdict),
        (arm.UC_ARM_REG_LR, stop | 1),
    ]
    for content in as_frames(capture):
        chip.mem_write(frame, content.tobytes())
        for register, value in registers:
            chip.reg_write(register, value)
        chip.emu_start(image.symbols["cw_step"].address | 1, stop)


def times_real_time(run, image: Image, capture: Capture) -> float:
    """By the CPU time of the best of a few runs."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        run(image, capture)
        seconds.append(time.process_time() - start)
    return capture.duration_s / min(seconds)


def saturating(capture: Capture) -> Capture:
    """The frames again and again, for as long as the saturated run lasts."""
    lap_us = bus.frame_bits(capture).sum() * US_PER_S / bus.BITRATE
    return capture[
        np.resize(np.arange(len(capture)), int(len(capture) * SATURATED_S * US_PER_S / lap_us) + 1)
    ]


def saturated_row(vehicle: str, frames: str, image: Image, capture: Capture) -> list[str]:
    start = time.process_time()
    result = emulate(image, saturating(capture), load=1)
    speed = SATURATED_S / (time.process_time() - start)
    counts = result.frames, result.frames_lost, result.mismatches
    shares = result.scan.flags.mean(), result.cpu_load
    return [
        vehicle,
        frames,
        *(f"{count:,}" for count in counts),
        *(f"{share:.1%}" for share in shares),
        f"{result.cycles.max:,}",
        f"{speed:.0f}",
    ]


def hostile_traffic(capture: Capture) -> dict[str, Capture]:
    empty = replace(capture, lengths=capture.lengths * 0, payloads=capture.payloads * 0)
    every_id = replace(empty[:0x800], ids=np.arange(0x800, dtype=np.uint32))
    bits = bus.frame_bits(every_id)
    noise = np.random.default_rng(0).integers(2**64, size=len(capture), dtype=np.uint64)
    return {
        "shortest": every_id[bits == bits.min()],
        "own IDs, no data": empty,
        "own IDs, 8 random bytes": replace(empty, lengths=empty.lengths + 8, payloads=noise),
        "flood of ID 0": replace(empty, ids=empty.ids * 0, lengths=empty.lengths + 8),
    }


def main() -> None:
    cases = vehicles()
    print("\nTimes real time, and the worst frame in modelled cycles:")
    rows = []
    for name, (image, capture) in cases.items():
        ours = times_real_time(emulate, image, capture)
        peer = times_real_time(python_hooks, image, capture[:PEER_FRAMES])
        bound, found = cycle_bound(image).cycles, search_worst_case(image, capture).cycles
        rows.append([name, f"{ours:.0f}", f"{peer:.0f}", f"{bound:,}", f"{found:,}", f"{bound / found:.2f}"])
    print_table(["vehicle", "whole firmware", "Python hooks, core only", "bound", "found", "ratio"], rows)

    print(f"\n{SATURATED_S // 60} minutes of a saturated 500 kbit/s bus; load and cycles are modelled:")
    rows = [saturated_row(name, "its own", *case) for name, case in cases.items()]
    name = "ROAD" if "ROAD" in cases else next(iter(cases))
    image, capture = cases[name]
    rows += [saturated_row(name, kind, image, frames) for kind, frames in hostile_traffic(capture).items()]
    counts = ["frames", "lost", "mismatches", "flagged"]
    print_table(["vehicle", "traffic", *counts, "CPU load", "most cycles", "times real time"], rows)


if __name__ == "__main__":
    main()
