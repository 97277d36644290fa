"""The parts of an emulated kit that a person looks at or plugs into, with MicroPython's names."""

from dataclasses import dataclass

from canwarden.emulator.machine import Machine
from canwarden.errors import InputError

_COLORS = ("off", "red", "green", "yellow", "blue", "magenta", "cyan", "white")  # red is bit 0, blue bit 2


@dataclass(frozen=True)
class Pin:
    _machine: Machine
    name: str

    def value(self) -> int:
        """1 if the chip drives it high, else 0."""
        wire = getattr(self._machine.lib, f"EMU_PIN_{self.name}")
        return int(self._machine.status.high_pins >> wire & 1)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.value()}>"


@dataclass(frozen=True)
class Led:
    _machine: Machine

    @property
    def color(self) -> str:
        """A word such as "green", or "off"."""
        red, green, blue = (Pin(self._machine, f"LED_{name}").value() for name in ("RED", "GREEN", "BLUE"))
        return _COLORS[red | green << 1 | blue << 2]

    def __repr__(self) -> str:
        return f"<LED: {self.color}>"


@dataclass(frozen=True)
class Lcd:
    _machine: Machine

    @property
    def lines(self) -> list[str]:
        """The two lines, of 16 characters each."""
        status = self._machine.status
        return [bytes(line).decode("ascii", errors="replace") for line in status.lcd]

    def __repr__(self) -> str:
        return "\n".join(f"[{line}]" for line in self.lines)


@dataclass(frozen=True)
class Uart:
    """The PC's end of the serial cable. Bytes travel as the board's time passes."""

    _machine: Machine

    def any(self) -> int:
        """How many bytes `read` has."""
        return self._machine.waiting("UART_OUT")

    def read(self, nbytes: int | None = None) -> bytes:
        """What the kit has sent so far, or at most `nbytes` of it."""
        if nbytes is not None and nbytes < 0:
            nbytes = None
        return bytes(self._machine.take("UART_OUT", nbytes))

    def write(self, data: bytes | str) -> int:
        content = data.encode() if isinstance(data, str) else bytes(data)
        self._machine.put("UART_IN", content)
        return len(content)

    def init(self, baudrate: int) -> None:
        """Set the PC's rate. Unless the kit's matches, both receive garbage."""
        if baudrate <= 0:
            raise InputError(f"a UART cannot run at {baudrate} baud")
        self._machine.setup.uart_baud = baudrate


@dataclass(frozen=True)
class SpiFlash:
    _machine: Machine

    @property
    def data(self) -> bytearray:
        """The chip's own bytes, to read or to change in place."""
        return self._machine.spi_flash

    @property
    def operations(self) -> int:
        """How many programs and erases have begun."""
        return int(self._machine.status.flash_operations)

    def cut_power_during(self, operation: int) -> None:
        """Make the whole board lose power halfway through a program or erase: 1 is the next, 0 is none."""
        self._machine.setup.flash_cut = operation


@dataclass(frozen=True)
class Memory:
    """The chip's addresses as a debugger sees them, `size` bytes at a time."""

    _machine: Machine
    size: int

    def __getitem__(self, address: int) -> int:
        value = self._machine.lib.emu_peek(self._machine.handle, self._checked(address), self.size)
        self._machine.check()
        return int(value)

    def __setitem__(self, address: int, value: int) -> None:
        self._machine.lib.emu_poke(self._machine.handle, self._checked(address), self.size, value % 2**32)
        self._machine.check()

    def _checked(self, address: int) -> int:
        if address % self.size or not 0 <= address < 2**32:
            raise InputError(f"{address:#x} is not a 32-bit address that is a multiple of {self.size}")
        return address
