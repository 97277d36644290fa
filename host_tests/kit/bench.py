"""The PC's side of the kit, wired to an emulated board in the board's own time, so that tests are exact."""

import contextlib

import numpy as np

from canwarden.capture import Capture
from canwarden.emulator import Board
from canwarden.kit.link import Kit
from canwarden.kit.messages import Kind, KitAlarm, unpack_marks

STRANGER = 0x7A5  # not an ID of the built-in vehicle


class Bench:
    """A clock, a serial port and a CAN adapter in one. The board catches up whenever the port is used."""

    def __init__(self, image, **options):
        self.board = Board(image, **options)
        self.garble = lambda received: received
        self.unplugged = False
        self._now_us = self.board.ticks_us()
        self._plans = []

    @contextlib.contextmanager
    def connect(self):
        yield self.kit()

    def kit(self):
        return Kit(self, "the port", clock=self)

    def after(self, seconds, action):
        self._plans.append((self.monotonic() + seconds, action))
        self._plans.sort(key=lambda plan: plan[0])

    def monotonic(self):
        self._now_us = max(self._now_us, self.board.ticks_us())
        return self._now_us / 1e6

    def sleep(self, seconds):
        self.monotonic()
        self._now_us += int(seconds * 1e6) + 1

    def read(self, size):
        self._catch_up()
        return self.garble(self.board.uart.read(size))

    def write(self, data):
        self._catch_up()
        self.board.uart.write(data)

    def send(self, message):
        self.board.can.send(
            bytes(message.data),
            message.arbitration_id,
            rtr=message.is_remote_frame,
            extframe=message.is_extended_id,
            dlc=message.dlc,
            at_us=self._now_us,
        )

    def _catch_up(self):
        self.board.sleep_us(self._now_us - self.board.ticks_us())
        while self._plans and self._plans[0][0] <= self.monotonic():
            self._plans.pop(0)[1]()
        if self.unplugged:
            self.board.uart.read()
            raise OSError("device disconnected")


def frames(ids, gap_us=1000, length=0):
    """Evenly spaced frames whose payload is their index."""
    count = len(ids)
    payloads = np.arange(count, dtype=np.uint64) & np.uint64((1 << 8 * length) - 1)
    lengths, remote = np.full(count, length, np.uint8), np.zeros(count, bool)
    return Capture(np.arange(count) * gap_us, np.array(ids, np.uint32), lengths, payloads, remote)


def stranger(seconds=1.5):
    """Traffic that raises one alarm, soon after the detector's first second."""
    return frames([STRANGER] * int(seconds * 200), gap_us=5000, length=2)


def play(board, capture, load=None):
    board.sleep_ms(board.can.replay(capture, load) + 10)


def alarms_in(messages):
    return [KitAlarm.unpack(message.body) for message in messages if message.kind == Kind.ALARM]


def marks_in(messages, count):
    """A mark for each frame, or 255 if none came."""
    marks = np.full(count, 255, np.uint8)
    for message in messages:
        if message.kind == Kind.MARKS:
            first, values = unpack_marks(message.body)
            marks[first : first + len(values)] = values
    return marks
