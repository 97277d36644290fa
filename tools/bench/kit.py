"""The kit in the emulator: its size, ten minutes of each kind of saturated bus, and `live` beside `scan`.

    python tools/bench/kit.py                # about ten minutes
    python tools/bench/kit.py --seconds 10   # shorter floods

The model is learned from ROAD (the synthetic vehicle, without `live`, if ../shared/data is absent).
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from canwarden.capture import Capture, read
from canwarden.cli._output import print_table
from canwarden.codegen.firmware import FLASH_BYTES, RAM_BYTES, Image, build
from canwarden.emulator import emulate
from canwarden.learning import learn
from canwarden.traffic import bus, drive

ROAD = Path(__file__).parents[3] / "shared" / "data" / "attacks" / "road"
HELD_OUT = "correlated_signal_attack_3"
LIVE_RUNS = 3


def empty_frames(ids: list[int]) -> Capture:
    """The frames without data, among these IDs, that have the fewest stuff bits."""
    zeros = np.zeros(len(ids), np.int64)
    frames = Capture(zeros, np.array(ids, np.uint32), zeros.astype("u1"), zeros.astype("u8"), zeros != 0)
    bits = bus.frame_bits(frames)
    return frames[bits == bits.min()]


def saturate(image: Image, traffic: Capture, seconds: float) -> None:
    known = image.model.index_by_id.keys()
    strangers = empty_frames([can_id for can_id in range(0x800) if can_id not in known])
    patterns = {
        "shortest frames, known IDs": empty_frames(list(known)),
        "8-byte frames of the log": replace(traffic[traffic.lengths == 8], labels=None),
        "flood: shortest frames, unknown IDs": strangers,
    }
    rows = []
    for name, pattern in patterns.items():
        count = int(seconds * image.bitrate / bus.frame_bits(pattern).mean()) + 1
        result = emulate(image, pattern[np.arange(count) % len(pattern)], load=1)
        shares = f"{result.scan.flags.mean():.0%}", f"{result.cpu_load:.1%}"
        worst = f"{result.latency_us.max:.0f}", result.stack_bytes
        rows.append((name, f"{result.frames:,}", result.frames_lost, result.mismatches, *shares, *worst))
    headings = ["frames", "lost", "mismatches", "flagged", "modelled CPU load", "longest wait (us)", "stack"]
    print_table([f"{seconds:g} s at 100% of 500 kbit/s", *headings], rows)


def live(image: Image, log: Path) -> None:
    program = [sys.executable, "-m", "canwarden"]
    with tempfile.TemporaryDirectory() as folder:
        elf = Path(folder, "firmware.elf")
        elf.write_bytes(image.elf)
        serve = [*program, "kit", elf, "--serve", "--no-other-nodes", "--json"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
            try:
                ports = json.loads(server.stdout.readline())
                wiring = ["--port", ports["uart"], "--interface", "slcan", "--adapter", ports["can"]]
                command = [*program, "live", elf, log, *wiring, "--bench", "--repeat", str(LIVE_RUNS)]
                subprocess.run(command, check=True)
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600, help="of each saturated bus")
    seconds = parser.parse_args().seconds
    logging.disable(logging.WARNING)
    if ROAD.is_dir():
        logs = [log for log in sorted(ROAD.glob("*.log.gz")) if "masquerade" not in log.name]
        training = [read(log) for log in logs if HELD_OUT not in log.name]
        traffic = read(ROAD / f"{HELD_OUT}.log.gz").without_attacks()
    else:
        print("../shared/data is absent: this is the synthetic vehicle, and `live` is skipped.")
        training, traffic = [drive(120, seed=1)], drive(20, seed=2)
    image = build(learn(training))
    print(
        f"Flash: {image.flash_bytes:,} bytes used, {FLASH_BYTES - image.flash_bytes:,} free. "
        f"RAM: {image.ram_bytes:,} used, {RAM_BYTES - image.ram_bytes:,} free.\n"
    )
    saturate(image, traffic, seconds)
    if ROAD.is_dir():
        print(flush=True)
        live(image, ROAD / f"{HELD_OUT}_masquerade.log.gz")


if __name__ == "__main__":
    main()
