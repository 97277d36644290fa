"""The STM32F103's ROM bootloader, as ST's AN3155 describes it, on a pseudo-terminal."""

import os
import select
import threading
import tty
from functools import reduce
from operator import xor

ACK, NACK, SYNC = b"\x79", b"\x1f", b"\x7f"
FLASH_START, FLASH_BYTES = 0x0800_0000, 64 * 1024
COMMANDS = bytes([0x00, 0x01, 0x02, 0x11, 0x21, 0x31, 0x43, 0x63, 0x73, 0x82, 0x92])
VERSION = 0x22


class RefusalError(Exception):
    pass


class RomBootloader:
    """`weak_byte` is an offset that does not program. After `writes_left` blocks, the cable comes out."""

    def __init__(self, device_id=0x410, protected=False, weak_byte=None, writes_left=None):
        self.flash = bytearray(b"old firmware" * FLASH_BYTES)[:FLASH_BYTES]
        self.device_id, self.protected = device_id, protected
        self.weak_byte, self.writes_left = weak_byte, writes_left
        self._chip_end, self._pc_end = os.openpty()
        tty.setraw(self._pc_end)
        self.port = os.ttyname(self._pc_end)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        os.close(self._pc_end)

    def _read(self, count):
        received = b""
        while len(received) < count:
            if self._stopping.is_set():
                raise EOFError
            if select.select([self._chip_end], [], [], 0.02)[0]:
                received += os.read(self._chip_end, count - len(received))
        return received

    def _send(self, *pieces):
        os.write(self._chip_end, b"".join(pieces))

    def _serve(self):
        try:
            while self._read(1) != SYNC:
                pass
            self._send(ACK)
            while True:
                try:
                    self._obey(self._complemented())
                except RefusalError:
                    self._send(NACK)
        except EOFError:
            os.close(self._chip_end)

    def _obey(self, command):
        if command == 0x00:
            self._send(ACK, bytes([len(COMMANDS), VERSION]), COMMANDS, ACK)
        elif command == 0x01:
            self._send(ACK, bytes([VERSION, 0, 0]), ACK)
        elif command == 0x02:
            self._send(ACK, b"\x01", self.device_id.to_bytes(2), ACK)
        else:
            _require(command in (0x11, 0x31, 0x43) and not self.protected)
            self._send(ACK)
            {0x11: self._read_memory, 0x31: self._write_memory, 0x43: self._erase}[command]()

    def _complemented(self):
        value, complement = self._read(2)
        _require(value ^ complement == 0xFF)
        return value

    def _offset(self):
        field = self._read(5)
        offset = int.from_bytes(field[:4]) - FLASH_START
        _require(reduce(xor, field) == 0 and 0 <= offset < FLASH_BYTES)
        self._send(ACK)
        return offset

    def _counted(self, count_byte):
        *content, checksum = self._read(count_byte + 2)
        _require(reduce(xor, content, count_byte) == checksum)
        return content

    def _read_memory(self):
        offset = self._offset()
        self._send(ACK, self.flash[offset : offset + self._complemented() + 1])

    def _write_memory(self):
        if self.writes_left is not None:
            self.writes_left -= 1
            if self.writes_left < 0:
                raise EOFError
        offset = self._offset()
        block = self._counted(self._read(1)[0])
        _require(offset % 4 == 0 and len(block) % 4 == 0)
        _require(set(self.flash[offset : offset + len(block)]) == {0xFF})
        self.flash[offset : offset + len(block)] = block
        if self.weak_byte is not None:
            self.flash[self.weak_byte] = 0xFF
        self._send(ACK)

    def _erase(self):
        count_byte = self._read(1)[0]
        if count_byte == 0xFF:
            _require(self._read(1) == b"\x00")
        for page in range(FLASH_BYTES // 1024) if count_byte == 0xFF else self._counted(count_byte):
            self.flash[page * 1024 : (page + 1) * 1024] = b"\xff" * 1024
        self._send(ACK)


def _require(condition):
    if not condition:
        raise RefusalError
