"""A USB-CAN adapter that speaks slcan, the Lawicel text protocol, and sends onto the emulated bus."""

import re

from canwarden.emulator.can_port import CanPort
from canwarden.errors import InputError

_OK, _REFUSED = b"\r", b"\a"
_BITRATES = (10_000, 20_000, 50_000, 100_000, 125_000, 250_000, 500_000, 800_000, 1_000_000)  # S0 to S8
_ANSWERS = {b"": _OK, b"V": b"V0101\r", b"N": b"NEMUL\r", b"F": b"F00\r", b"Z0": _OK, b"Z1": _OK}
_FRAME = re.compile(rb"(?:[tr]([0-7][0-9A-Fa-f]{2})|[TR]([0-9A-Fa-f]{8}))([0-8])((?:[0-9A-Fa-f]{2})*)")
_LONGEST_COMMAND = 32  # a 29-bit frame takes 26 characters


class SlcanAdapter:
    def __init__(self, port: CanPort) -> None:
        self._port = port
        self._may_send = False
        self._unfinished = b""

    def receive(self, text: bytes, from_us: int, to_us: int) -> bytes:
        """Obey the commands that these bytes from the PC complete, and return the answers.

        The bytes came at some time between the two, so the frames are spread evenly over it.
        """
        *commands, unfinished = (self._unfinished + text.replace(b"\n", b"")).split(b"\r")
        self._unfinished = unfinished[:_LONGEST_COMMAND]
        answers = b""
        for number, command in enumerate(commands, start=1):
            answers += self._obey(command, from_us + (to_us - from_us) * number // len(commands))
        return answers

    def _obey(self, command: bytes, at_us: int) -> bytes:
        if frame := _FRAME.fullmatch(command):
            return self._send(frame, at_us) if self._may_send else _REFUSED
        if command in {b"O", b"L", b"C"}:  # open, listen only, close
            self._may_send = command == b"O"
            return _OK
        if re.fullmatch(rb"S[0-8]", command):
            self._port.bitrate = _BITRATES[int(command[1:])]
            return _OK
        return _ANSWERS.get(command, _REFUSED)

    def _send(self, frame: re.Match[bytes], at_us: int) -> bytes:
        standard_id, extended_id, dlc, data = frame.groups()
        try:
            self._port.send(
                bytes.fromhex(data.decode()),
                int(standard_id or extended_id, 16),
                rtr=frame[0].startswith((b"r", b"R")),
                extframe=extended_id is not None,
                dlc=int(dlc),
                at_us=at_us,
            )
        except InputError:
            return _REFUSED
        return b"Z\r" if extended_id else b"z\r"
