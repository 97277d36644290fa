"""A conversation with a kit over its serial port. Every wait here has an end."""

import contextlib
import errno
import os
import struct
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import serial

from canwarden.errors import InputError
from canwarden.kit.framing import VERSION, Decoder, Message, encode
from canwarden.kit.messages import WORD, Kind, Settings, Status

BAUD = 921_600
PATIENCE_S = 3.0  # covers a reset by the watchdog, and the boot after it
KEEP_ALIVE_S = 0.5  # the kit stops acknowledging after 3 s without a command

_RETRY_S = 0.25  # far above a USB adapter's 16 ms of latency
_POLL_S = 0.001
_READ_BYTES = 1 << 16
_CLOCK_TOLERANCE_S = 2
_LAST_RUN = 255


class KitError(InputError):
    """The kit cannot be reached, or has stopped answering."""


class Port(Protocol):
    """What is used of a pyserial port. `read` returns at once, with what there is."""

    def read(self, size: int, /) -> bytes: ...
    def write(self, data: bytes, /) -> object: ...


class Clock(Protocol):
    """What is used of the `time` module."""

    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


@contextlib.contextmanager
def connect(path: str) -> Iterator["Kit"]:
    """Open the kit on a serial port, and set its clock."""
    with open_port(path, baudrate=BAUD, timeout=0) as port:
        kit = Kit(port, path)
        kit.set_clock(time.time())
        yield kit


def open_port(path: str, *, baudrate: int, timeout: float, parity: str = serial.PARITY_NONE) -> serial.Serial:
    try:
        # Exclusive, since two readers would each get half of the bytes.
        return serial.Serial(
            path, baudrate, parity=parity, timeout=timeout, write_timeout=PATIENCE_S, exclusive=True
        )
    except Exception as error:  # pyserial lets each platform's own errors through
        cause = str(error)
        if isinstance(error, OSError) and error.errno:
            cause = "another program has it open" if error.errno == errno.EAGAIN else os.strerror(error.errno)
        raise KitError(f"{path}: cannot open this serial port: {cause}") from error


class Kit:
    """`status` is the latest that the kit has sent. Raises KitError if no kit answers."""

    def __init__(self, port: Port, name: str, clock: Clock = time) -> None:
        self.name = name
        self.clock = clock
        self.messages_lost = 0  # by their sequence numbers
        self._port = port
        self._decoder = Decoder()
        self._backlog: deque[Message] = deque()
        self._sequence: int | None = None
        self._bytes_heard = 0
        self._heard_s = self._spoke_s = clock.monotonic()
        self.status = self.ask_status()
        self._backlog.clear()  # what the port held from before is not news

    def receive(self) -> list[Message]:
        """The messages that have come, without waiting. Call it often: it also keeps a run alive."""
        self._listen()
        now_s = self.clock.monotonic()
        if now_s - self._heard_s > PATIENCE_S:
            raise KitError(f"{self.name}: the kit has stopped answering; check its power and the cable")
        if now_s - self._spoke_s > KEEP_ALIVE_S:
            self._send(Message(Kind.ASK_STATUS))
        messages = list(self._backlog)
        self._backlog.clear()
        return messages

    def request(self, command: Kind, body: bytes, answer: Kind, echo: bytes = b"") -> bytes:
        """Repeat a command until an answer comes whose body starts with `echo`, and return that body."""
        return self._exchange(Message(command, body), answer, echo).body

    def ask_status(self) -> Status:
        self.status = Status.unpack(self.request(Kind.ASK_STATUS, b"", Kind.STATUS))
        return self.status

    def start(self, settings: Settings) -> Status:
        """Begin a new run: the kit forgets all traffic and zeroes its counters."""
        run = self.ask_status().settings.run % _LAST_RUN + 1
        command = Message(Kind.START, replace(settings, run=run).pack())
        self.status = Status.unpack(self._exchange(command, Kind.STATUS, run=run).body)
        self._backlog = deque(message for message in self._backlog if message.run == run)
        return self.status

    def set_clock(self, unix_s: float) -> None:
        if abs(self.status.clock_s - unix_s) > _CLOCK_TOLERANCE_S:
            self._send(Message(Kind.SET_CLOCK, WORD.pack(round(unix_s))))

    def _exchange(self, command: Message, answer: Kind, echo: bytes = b"", run: int | None = None) -> Message:
        self._listen()  # whatever is already here cannot be the answer
        bytes_before, sequence_before = self._bytes_heard, self._sequence
        for _ in range(round(PATIENCE_S / _RETRY_S)):
            self._send(command)
            while self.clock.monotonic() - self._spoke_s < _RETRY_S:
                self.clock.sleep(_POLL_S)
                for message in self._listen():
                    if (
                        message.kind == answer
                        and message.body.startswith(echo)
                        and run in (None, message.run)
                    ):
                        self._backlog.remove(message)
                        return message
        if self._sequence != sequence_before:
            raise KitError(f"{self.name}: the kit talks but does not answer; check the wire to its PA10")
        if self._bytes_heard != bytes_before:
            raise KitError(f"{self.name}: what comes from this port is not from a kit at {BAUD} baud")
        raise KitError(f"{self.name}: no kit answers; check its power and wires, and that BOOT0 is 0")

    def _send(self, message: Message) -> None:
        with self._cable():
            self._port.write(encode(message))
        self._spoke_s = self.clock.monotonic()

    def _listen(self) -> list[Message]:
        with self._cable():
            received = self._port.read(_READ_BYTES)
        self._bytes_heard += len(received)
        # A line that echoes brings the PC's own commands back.
        messages = [message for message in self._decoder.feed(received) if message.kind < Kind.ASK_STATUS]
        for message in messages:
            self._note(message)
        self._backlog.extend(messages)
        return messages

    def _note(self, message: Message) -> None:
        if message.version != VERSION:
            raise KitError(
                f"{self.name}: the kit speaks version {message.version} of the protocol, and this canwarden "
                f"version {VERSION}; flash it again"
            )
        if self._sequence is not None:
            self.messages_lost += (message.sequence - self._sequence - 1) % 256
        self._sequence = message.sequence
        self._heard_s = self.clock.monotonic()
        if message.kind == Kind.STATUS:
            try:
                self.status = Status.unpack(message.body)
            except (struct.error, ValueError) as error:
                raise KitError(f"{self.name}: the kit's status makes no sense; flash it again") from error

    @contextlib.contextmanager
    def _cable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KitError(
                f"{self.name}: the serial port has failed, as when its cable is unplugged"
            ) from error
