"""An emulated kit in real time, behind two pseudo-terminals: an slcan adapter and the kit's UART."""

import os
import select
import sys
import time
from contextlib import suppress
from typing import Self

from canwarden.capture import US_PER_S
from canwarden.emulator.board import Board
from canwarden.emulator.machine import UART_BAUD
from canwarden.emulator.slcan import SlcanAdapter
from canwarden.errors import InputError

_SLICE_US = 10_000  # frames are stamped as they come, so this delays only the answers
_BACKLOG_US = 50_000  # with this much waiting for a wire, the port stops reading, and so the sender blocks
_LOOK_US = 2000  # the longest wait for input
_HELD_UP_US = 2 * _LOOK_US  # so long without a look at the ports, this process was not being run
_MOST_READ_BYTES = 1 << 14
_UART_BYTE_US = 10 * US_PER_S / UART_BAUD
_PATIENCE_S = 2.0  # a port that takes no output for this long has nobody reading it


class _Port:
    """One pseudo-terminal. Its far end stays open here, so that programs can come and go."""

    def __init__(self) -> None:
        import tty  # not on Windows

        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.path = os.ttyname(self._far)
        self._unsent = b""
        self._last_progress = time.monotonic()

    def fileno(self) -> int:
        return self._near

    def read(self) -> bytes:
        content = b""
        with suppress(BlockingIOError):
            while len(content) < _MOST_READ_BYTES:
                content += os.read(self._near, _MOST_READ_BYTES)
        return content

    def write(self, content: bytes) -> None:
        self._unsent += content
        if not self._unsent:
            return
        try:
            self._unsent = self._unsent[os.write(self._near, self._unsent) :]
            self._last_progress = time.monotonic()
        except BlockingIOError:
            if time.monotonic() - self._last_progress > _PATIENCE_S:
                self._unsent = b""

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)


class Server:
    """Call `step` again and again. Programs then open `can_port` and `uart_port` as they would real ones."""

    def __init__(self, board: Board) -> None:
        if sys.platform == "win32":
            raise InputError("serving a kit needs pseudo-terminals, which Windows lacks: use WSL")
        self.board = board
        self._can, self._uart = _Port(), _Port()
        self.can_port, self.uart_port = self._can.path, self._uart.path
        self._adapter = SlcanAdapter(board.can)
        self._zero_s = time.monotonic() - board.ticks_us() / US_PER_S
        self._looked_us = board.ticks_us()
        self._uart_busy_until_us = 0.0

    def step(self) -> None:
        """Take input for a few milliseconds, and then let the board catch up with the clock."""
        end_us = self._now_us() + _SLICE_US
        while self._looked_us < end_us:
            self._take_input(end_us)
        self.board.sleep_us(self._looked_us - self.board.ticks_us())
        self._uart.write(self.board.uart.read())

    def close(self) -> None:
        self._can.close()
        self._uart.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _take_input(self, end_us: int) -> None:
        backlogs = {self._can: self.board.can.busy_until_us, self._uart: self._uart_busy_until_us}
        open_ports = [port for port, until_us in backlogs.items() if until_us < end_us + _BACKLOG_US]
        ready, _, _ = select.select(open_ports, [], [], _LOOK_US / US_PER_S)
        now_us = self._now_us()
        if self._can in ready:
            # With one stamp for all that piled up in a hold-up, the frames would look injected.
            from_us = self._looked_us if now_us - self._looked_us > _HELD_UP_US else now_us
            self._can.write(self._adapter.receive(self._can.read(), from_us, now_us))
        if self._uart in ready:
            count = self.board.uart.write(self._uart.read())
            self._uart_busy_until_us = max(self._uart_busy_until_us, now_us) + count * _UART_BYTE_US
        self._looked_us = now_us

    def _now_us(self) -> int:
        return round((time.monotonic() - self._zero_s) * US_PER_S)
