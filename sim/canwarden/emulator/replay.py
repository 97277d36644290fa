"""Play a capture to the firmware, measure each frame, and check each verdict against the host's core."""

import logging
import time
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.capture.frames import US_PER_S
from canwarden.codegen.firmware import Image, build
from canwarden.detector import VERDICT_DTYPE, Alarm, Detector, Scan
from canwarden.emulator.bound import Bound, cycle_bound
from canwarden.emulator.machine import MEASURES, FirmwareError, Machine
from canwarden.emulator.paths import UnboundedError
from canwarden.emulator.tally import Spread, Tally
from canwarden.emulator.wire import timed_for_wire
from canwarden.model import Model
from canwarden.progress import progress
from canwarden.traffic import bus

_BOOT_LIMIT_US = 2 * US_PER_S
_POLL_US = 1000
_DRAIN_LIMIT_US = 2 * US_PER_S  # ample for the frames that are still queued when the bus falls silent
_CHUNK_FRAMES = 1 << 14  # a step of the progress bar, and what Ctrl-C has to wait for
_CHUNK_US = 30 * US_PER_S
_NS_PER_US = 1000

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Emulation:
    """Instruction counts are exact. Cycles, and the load and latency that follow from them, are modelled."""

    image: Image
    scan: Scan = field(repr=False)  # the firmware's verdicts; a lost frame has an empty one
    judged: NDArray[np.bool_] = field(repr=False)  # false for a lost frame
    frame_cycles: NDArray[np.uint32] = field(repr=False)  # the values behind `cycles`
    fifo_overruns: int  # the lost frames that the controller had no room for
    mismatches: int  # frames that the firmware misread, or judged otherwise than the host's core
    bus_load: float
    cpu_load: float
    instructions: Spread  # of a frame's interrupt, queueing and detector call
    cycles: Spread
    core_instructions: Spread  # of the detector call alone
    core_cycles: Spread
    latency_us: Spread  # from the end of a frame to its verdict
    stack_bytes: int
    times_real_time: float
    bound: Bound | None  # None if the firmware has a loop on a frame's path
    blocks: NDArray[np.void] = field(repr=False)  # each `emu_block`, counted from the first frame
    interrupt_cycles: int = field(repr=False)  # in entries and exits, which belong to no block

    @property
    def frames(self) -> int:
        return len(self.judged)

    @property
    def frames_lost(self) -> int:
        return self.frames - int(np.count_nonzero(self.judged))

    @property
    def alarms(self) -> list[Alarm]:
        return self.scan.alarms


def emulate(firmware: Image | Model, capture: Capture, *, load: float | None = None) -> Emulation:
    """Boot the firmware and send it the capture over the bus.

    Frames keep their times where the wire allows. With `load`, from 0 to 1, they are spaced to give that.
    """
    image = firmware if isinstance(firmware, Image) else build(firmware)
    host = Detector(image.model, baseline=image.timing_only)
    machine = Machine(image.binary, image.symbols, pins=image.pins)
    machine.setup.bus_bitrate = image.bitrate
    started = time.perf_counter()
    wire = timed_for_wire(capture, image.bitrate, load)
    boot(machine)
    before = machine.status
    machine.blocks[["runs", "branches", "spent"]] = 0
    ledger = _Ledger(host, len(wire))
    _play(machine, wire, ledger)
    after = machine.status
    _drain(machine, ledger)
    busy, asleep = after.busy_cycles - before.busy_cycles, after.sleep_cycles - before.sleep_cycles
    return Emulation(
        image=image,
        scan=Scan(image.model, capture if load is None else wire, ledger.verdicts),
        judged=ledger.judged,
        frame_cycles=ledger.frame_cycles,
        fifo_overruns=after.fifo_overruns,
        mismatches=ledger.mismatches,
        bus_load=bus.mean_load(wire, image.bitrate) if load is None else load,
        cpu_load=busy / (busy + asleep),
        instructions=ledger.tallies["instructions"].spread(),
        cycles=ledger.tallies["cycles"].spread(),
        core_instructions=ledger.tallies["core_instructions"].spread(),
        core_cycles=ledger.tallies["core_cycles"].spread(),
        latency_us=ledger.tallies["latency_ns"].spread(_NS_PER_US),
        stack_bytes=machine.status.stack_bytes,
        times_real_time=(after.time_us - before.time_us) / US_PER_S / (time.perf_counter() - started),
        bound=_bound_of(image),
        blocks=machine.blocks,
        interrupt_cycles=machine.status.interrupt_cycles - before.interrupt_cycles,
    )


def boot(machine: Machine) -> None:
    """Switch the power on, and wait until the firmware listens to the bus."""
    machine.act("POWER_ON")
    start_us = machine.status.time_us
    for time_us in range(start_us, start_us + _BOOT_LIMIT_US, _POLL_US):
        machine.run_until(time_us)
        if machine.status.can_listening:
            return
    raise FirmwareError(f"the firmware did not join the CAN bus within {_BOOT_LIMIT_US // US_PER_S} s")


class _Ledger:
    """Folds the measurements in as they come, so that little is kept for each frame."""

    def __init__(self, host: Detector, frames: int) -> None:
        self.host = host
        self.verdicts = np.zeros(frames, VERDICT_DTYPE)
        self.judged = np.zeros(frames, np.bool_)
        self.frame_cycles = np.zeros(frames, np.uint32)
        self.mismatches = 0
        self.tallies = {name: Tally() for name in MEASURES}

    def collect(self, machine: Machine) -> int:
        """Take the new measurements, and say how many there were."""
        machine.take("UART_OUT")
        measured = machine.take_measurements()
        seen = measured["frame"]
        # The host gets the firmware's own timestamps and order, since only then must the two agree.
        expected = self.host.feed(
            Capture(seen["time_us"], seen["id"], seen["length"], seen["payload"], seen["remote"])
        )
        on_bus = measured["index"] != machine.lib.EMU_UNMATCHED
        self.mismatches += int(np.count_nonzero((expected != measured["verdict"]) | ~on_bus))
        matched = measured if on_bus.all() else measured[on_bus]
        rows = matched["index"]
        self.verdicts[rows] = matched["verdict"]
        self.judged[rows] = True
        self.frame_cycles[rows] = matched["cycles"]
        for name, tally in self.tallies.items():
            tally.add(matched[name])
        return len(measured)


def _bound_of(image: Image) -> Bound | None:
    try:
        return cycle_bound(image)
    except UnboundedError as error:
        _logger.warning(error)
        return None


def _play(machine: Machine, wire: Capture, ledger: _Ledger) -> None:
    time_us = machine.status.time_us
    shift_us = time_us + _POLL_US - int(wire.t_us[0])
    resets = machine.status.resets
    with progress("emulating", len(wire)) as advance:
        for start in range(0, len(wire), _CHUNK_FRAMES):
            chunk = wire[start : start + _CHUNK_FRAMES]
            machine.put_frames(chunk, shift_us)
            end_us = int(chunk.t_us[-1]) + shift_us
            while time_us < end_us:
                time_us = min(time_us + _CHUNK_US, end_us)
                machine.run_until(time_us)
                advance(ledger.collect(machine))
                if machine.status.resets != resets:
                    raise FirmwareError("the firmware stopped responding, and the chip was reset")


def _drain(machine: Machine, ledger: _Ledger) -> None:
    """Run on until the firmware has nothing left to do and sleeps."""
    status = machine.status
    for time_us in range(status.time_us + _POLL_US, status.time_us + _DRAIN_LIMIT_US, _POLL_US):
        machine.run_until(time_us)
        if machine.status.sleep_cycles > status.sleep_cycles:
            break
    ledger.collect(machine)
