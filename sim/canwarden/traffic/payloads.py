"""Keeping an edited payload's checksum valid."""

import numpy as np
from numpy.typing import NDArray

from canwarden.fields.layout import Checksum


def with_checksum(checksum: Checksum, payloads: NDArray[np.uint64], length: int) -> NDArray[np.uint64]:
    field = checksum.field
    value = np.zeros(len(payloads), np.int64)
    for shift in range(0, 8 * length, 8):
        if shift == field.shift:
            continue
        byte = payloads.view(np.int64) >> shift & 0xFF
        value = value + byte if "sum" in checksum.method else value ^ byte
        for _ in range(8 if checksum.method == "crc8" else 0):
            value = (value << 1 & 0xFF) ^ (value >> 7) * checksum.polynomial
    if "sum" in checksum.method:
        return field.write(payloads, checksum.constant + (value if checksum.method == "sum" else -value))
    return field.write(payloads, value ^ checksum.constant)
