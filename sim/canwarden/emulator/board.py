"""An emulated kit to try things on by hand or in tests, in the manner of MicroPython's pyb and machine."""

from collections import deque

from canwarden.capture import US_PER_S
from canwarden.codegen.firmware import Image, build
from canwarden.detector import AlarmPhase, Reason
from canwarden.detector.explain import explain
from canwarden.emulator.can_port import CanPort
from canwarden.emulator.machine import Machine
from canwarden.emulator.parts import Lcd, Led, Memory, Pin, SpiFlash, Uart
from canwarden.model import Model

SETTLE_MS = 500  # after a reset, long enough to join the bus and to fill the display
_STEP_US = US_PER_S  # what Ctrl-C has to wait for
_ALARMS_KEPT = 1000


class Board:
    """The real firmware on an emulated kit, which has just booted. Its time passes only in the sleeps.

    Whatever would go wrong on a board raises FirmwareError. Without `strict` it is added to `problems`, and
    the board goes on as a real one would. The other options take the SPI flash, the 8 MHz crystal or all
    other nodes on the bus away.
    """

    def __init__(
        self,
        firmware: Image | Model,
        *,
        strict: bool = True,
        flash_chip: bool = True,
        crystal: bool = True,
        other_nodes: bool = True,
    ) -> None:
        self.image = firmware if isinstance(firmware, Image) else build(firmware)
        self._machine = machine = Machine(
            self.image.binary, self.image.symbols, pins=self.image.pins, strict=strict
        )
        machine.setup.has_crystal, machine.setup.has_other_nodes = crystal, other_nodes
        if not flash_chip:
            machine.setup.spi_flash = machine.ffi.NULL
        self.can, self.uart, self.flash = CanPort(machine), Uart(machine), SpiFlash(machine)
        self.can.bitrate = self.image.bitrate
        self.lcd, self.led = Lcd(machine), Led(machine)
        self.buzzer, self.alarm_pin = Pin(machine, "BUZZER"), Pin(machine, "ALARM")
        self.mem8, self.mem16, self.mem32 = (Memory(machine, size) for size in (1, 2, 4))
        self.problems = machine.problems
        self.frames = 0  # judged so far
        self.alarms: deque[tuple[float, str]] = deque(maxlen=_ALARMS_KEPT)  # the board's seconds, and why
        self._time_us = 0
        self.power_on()

    def sleep(self, seconds: float) -> None:
        self.sleep_us(seconds * US_PER_S)

    def sleep_ms(self, milliseconds: float) -> None:
        self.sleep_us(milliseconds * 1000)

    def sleep_us(self, microseconds: float) -> None:
        """Let the board run."""
        end_us = self._time_us + round(microseconds)
        while self._time_us < end_us:
            until_us = min(self._time_us + _STEP_US, end_us)
            self.can.release(until_us)
            try:
                self._machine.run_until(until_us)
            finally:
                self._time_us = min(self._machine.status.time_us, until_us)
            self._note_verdicts()

    def ticks_us(self) -> int:
        """The time since the board was made. It runs on through resets and power cuts, and does not wrap."""
        return self._time_us

    def ticks_ms(self) -> int:
        return self._time_us // 1000

    def ticks_cpu(self) -> int:
        """The modelled cycles in which the processor was awake."""
        return int(self._machine.status.busy_cycles)

    @property
    def powered(self) -> bool:
        return bool(self._machine.status.powered)

    @property
    def boots(self) -> int:
        """How often the chip has started, whatever the cause."""
        return int(self._machine.status.resets)

    def reset(self, settle_ms: float = SETTLE_MS) -> None:
        """Press the reset button, and sleep."""
        self._machine.act("RESET")
        self.sleep_ms(settle_ms)

    def power_off(self) -> None:
        """Pull the plug. The SPI flash keeps its bytes, with any write torn, and the RTC has a battery."""
        self._machine.act("POWER_OFF")

    def power_on(self, settle_ms: float = SETTLE_MS) -> None:
        self._machine.act("POWER_ON")
        self.sleep_ms(settle_ms)

    def hang(self) -> None:
        """Make the processor spin with its interrupts masked, until something resets it."""
        self._machine.act("HANG")

    def __repr__(self) -> str:
        return f"<Board at {self._time_us / US_PER_S:.3f} s: LED {self.led.color}, LCD {self.lcd.lines}>"

    def _note_verdicts(self) -> None:
        measured = self._machine.take_measurements()
        self.frames += len(measured)
        for raised in measured[measured["verdict"]["alarm"] == AlarmPhase.RAISED]:
            can_id, cause, check = raised["verdict"][["alarm_id", "alarm_reason", "alarm_check"]].item()
            reason = explain(self.image.model, can_id, Reason(cause), check)
            self.alarms.append((int(raised["time_us"]) / US_PER_S, reason))
