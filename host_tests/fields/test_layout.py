from functools import reduce
from operator import xor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.fields import Checksum, Field


def payloads(*frames):
    return np.array([int.from_bytes(frame, "little") for frame in frames], dtype=np.uint64)


@st.composite
def fields(draw):
    width = draw(st.integers(1, 32))
    return Field(draw(st.integers(0, 64 - width)), width, draw(st.booleans()), draw(st.booleans()))


@given(fields(), st.binary(min_size=8, max_size=8), st.integers(0, 2**32))
def test_a_field_reads_what_was_written_and_spares_the_rest(field, frame, number):
    value = number % 2**field.width - (2 ** (field.width - 1) if field.signed else 0)
    written = field.write(payloads(frame), np.array([value]))
    assert field.read(written)[0] == value
    assert int(written[0]) & ~field.mask == int(payloads(frame)[0]) & ~field.mask


@pytest.mark.parametrize(
    ("field", "words"),
    [
        (Field(18, 1), "bit 18"),
        (Field(32, 8), "byte 4"),
        (Field(24, 8, big_endian=True), "byte 4"),
        (Field(16, 16), "bytes 2-3"),
        (Field(32, 16, big_endian=True), "bytes 2-3"),
        (Field(4, 12), "bits 4-15"),
        (Field(52, 12, big_endian=True), "12 bits of bytes 0-1"),
        (Field(0, 8, name="Speed"), "Speed"),
    ],
)
def test_a_field_is_described_in_plain_words(field, words):
    assert field.describe() == words


def test_crc8_matches_the_published_examples():
    # AUTOSAR's examples for SAE J1850, whose initial and final 0xFF the constant absorbs
    constant = 0x59  # the CRC of four zero bytes
    checksum = Checksum(Field(32, 8), "crc8", constant, 0x1D)
    assert checksum.compute(payloads(b"\x0f\xaa\x00\x55", b"\x00\xff\x55\x11"), 5).tolist() == [0x79, 0xB8]


@given(st.binary(min_size=8, max_size=8), st.integers(0, 15))
def test_sums_follow_their_definitions(frame, constant):
    def compute(field, method):
        return Checksum(field, method, constant).compute(payloads(frame), 8)[0]

    nibbles = sum(byte // 16 + byte % 16 for byte in frame) - frame[7] % 16
    assert compute(Field(56, 8), "sum") == (sum(frame[:7]) + constant) % 256
    assert compute(Field(0, 8), "xor") == reduce(xor, frame[1:], constant)
    assert compute(Field(56, 4), "negated_sum") == (constant - nibbles) % 16


@given(st.binary(min_size=6, max_size=6), st.sampled_from(["sum", "negated_sum", "xor", "crc8"]))
def test_mending_makes_a_payload_valid(frame, method):
    checksum = Checksum(Field(8, 8), method, 0x21, 0x2F)
    mended = checksum.mend(payloads(frame), 6)
    assert checksum.compute(mended, 6) == checksum.field.read(mended)
