from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden import traffic
from canwarden.capture import Capture
from canwarden.fields import Checksum, Counter, Field, Layout, find_layouts, history

FRAMES = 2000
TICKS = np.arange(FRAMES)
WAVE = np.sin(TICKS / 150) * np.cos(TICKS / 470)


def pack(*parts):
    payloads = np.zeros(len(parts[0][1]), dtype=np.uint64)
    for field, values in parts:
        payloads = field.write(payloads, np.asarray(values).astype(np.int64))
    return payloads


def capture_of(payloads, can_id=0x100, length=8):
    count = len(payloads)
    ids, lengths = np.full(count, can_id, np.uint32), np.full(count, length, np.uint8)
    return Capture(np.arange(count) * 10_000, ids, lengths, payloads, np.zeros(count, bool))


def layout_of(payloads):
    return find_layouts([capture_of(payloads)])[0x100]


@pytest.fixture(scope="module")
def drive():
    return traffic.drive(90)


def assert_finds_the_fast_messages(layouts):
    for message in traffic.MESSAGES:
        if not message.period_ms or message.period_ms > 20:
            continue
        layout = layouts[message.can_id]
        assert layout.checksum == message.checksum
        assert layout.counters == ((message.counter,) if message.counter else ())
        true_masks = [signal.field.mask for signal in message.signals]
        for field in layout.signals + layout.codes:
            assert sum(bool(field.mask & mask) for mask in true_masks) <= 1, (hex(message.can_id), field)
        for signal in message.signals:
            if signal.field.width >= 8:
                (found,) = [field for field in layout.signals if field.mask & signal.field.mask]
                assert (found.shift, found.signed) == (signal.field.shift, signal.field.signed)


def test_the_built_in_vehicle_is_understood(drive):
    assert_finds_the_fast_messages(find_layouts([drive]))


def test_a_logger_may_drop_frames(drive):
    assert_finds_the_fast_messages(find_layouts([drive[np.random.default_rng(1).random(len(drive)) > 0.2]]))


def test_a_few_forged_frames_change_nothing(drive):
    rng = np.random.default_rng(2)
    rows = np.flatnonzero(rng.random(len(drive)) < 0.003)
    payloads = drive.payloads.copy()
    spare_bits = (64 - 8 * drive.lengths[rows]).astype(np.uint64)
    payloads[rows] = rng.integers(0, 2**64, len(rows), dtype=np.uint64) >> spare_bits
    assert_finds_the_fast_messages(find_layouts([replace(drive, payloads=payloads)]))


def test_a_long_log_is_sampled_in_runs(drive, monkeypatch):
    monkeypatch.setattr(history, "MAX_FRAMES", 40_000)
    monkeypatch.setattr(history, "RUN_FRAMES", 4_000)
    assert sum(len(one.payloads) for one in history.histories([drive]).values()) <= 44_000
    assert_finds_the_fast_messages(find_layouts([drive]))


@given(st.integers(9, 16), st.integers(1, 40), st.booleans(), st.booleans())
def test_a_signal_is_told_from_the_flags_beside_it(width, shift, big_endian, signed):
    signal = Field(shift, width, big_endian, signed)
    above, below = Field(shift + width, 1, big_endian), Field(shift - 1, 1, big_endian)
    values = (WAVE * 0.99 + (not signed)) * 2 ** (width - 1)
    layout = layout_of(pack((signal, values), (above, TICKS // 333 % 2), (below, TICKS // 211 % 2)))
    assert layout.signals == (signal,)
    assert {code.mask for code in layout.codes} == {above.mask, below.mask}


def test_a_signal_gets_the_resting_bits_at_the_top_of_its_byte():
    speed = Field(48, 16, big_endian=True)
    assert layout_of(pack((speed, 1000 + 900 * WAVE))).signals == (speed,)


def test_a_signal_that_moves_in_coarse_quanta_stays_whole():
    speed = Field(48, 16, big_endian=True)
    assert layout_of(pack((speed, 127 * np.round(250 + 200 * WAVE)))).signals == (speed,)


@pytest.mark.parametrize(("width", "step", "modulus"), [(2, 1, 4), (4, 1, 15), (4, 15, 16), (8, 3, 256)])
def test_counters(width, step, modulus):
    field = Field(8, width)
    layout = layout_of(pack((field, TICKS * step % modulus), (Field(8 + width, 1), TICKS // 700 % 2)))
    assert layout.counters == (Counter(field, step, modulus),)


def test_a_total_that_rises_steadily_is_a_signal_and_no_counter():
    total = Field(0, 16)
    assert layout_of(pack((total, TICKS))) == Layout(signals=(total,))


def test_a_few_frames_prove_no_counter():
    assert not layout_of(pack((Field(0, 2), TICKS[:12]))).counters


CHECKSUMS = [
    Checksum(Field(56, 8), "sum", 0x3C),
    Checksum(Field(56, 4), "negated_sum", 8),
    Checksum(Field(0, 8), "xor", 0x55),
    Checksum(Field(0, 8), "crc8", 0x71, 0x2F),
]
COUNTER = Counter(Field(8, 4), 1, 16)
BUSY = pack((COUNTER.field, TICKS), (Field(16, 16), 30_000 + 20_000 * WAVE))
RESTING = pack((COUNTER.field, TICKS), (Field(16, 16), np.full(FRAMES, 0x1234)))


@pytest.mark.parametrize("checksum", CHECKSUMS)
def test_checksums(checksum):
    assert layout_of(checksum.mend(BUSY, 8)).checksum == checksum


@pytest.mark.parametrize("checksum", CHECKSUMS[:2])
def test_resting_data_proves_no_checksum_and_makes_it_no_counter(checksum):
    layout = layout_of(checksum.mend(RESTING, 8))
    assert (layout.checksum, layout.counters) == (None, (COUNTER,))


def test_other_messages_vouch_for_a_checksum():
    checksum = CHECKSUMS[0]
    messages = enumerate([BUSY, BUSY, RESTING])
    layouts = find_layouts([capture_of(checksum.mend(data, 8), can_id) for can_id, data in messages])
    assert layouts[2].checksum == checksum


def test_copies_of_a_value_are_no_checksum():
    values = 30_000 + 20_000 * WAVE
    layout = layout_of(pack((Field(16, 16), values), (Field(32, 16), values)))
    assert (layout.checksum, len(layout.signals)) == (None, 2)


def test_a_sum_that_leaves_out_a_rare_flag_is_not_claimed():
    payloads = Field(40, 1).write(CHECKSUMS[0].mend(BUSY, 8), (TICKS // 10 == 50).astype(np.int64))
    assert layout_of(payloads).checksum is None


def test_no_step_crosses_captures_or_long_gaps():
    capture = capture_of(pack((Field(0, 8), TICKS[:100])))
    paused = replace(capture, t_us=capture.t_us + 5_000_000 * (TICKS[:100] >= 50))
    assert len(history.histories([capture, paused])[0x100].steps) == 99 + 98


@given(st.lists(st.integers(0, 2**64 - 1), max_size=40), st.integers(0, 8))
def test_any_payloads_get_fields_that_fit_and_do_not_overlap(numbers, length):
    payloads = np.array([number % 256**length for number in numbers], dtype=np.uint64)
    for layout in find_layouts([capture_of(payloads, length=length)]).values():
        assert layout.mask < 256**length
        assert layout.mask.bit_count() == sum(field.width for _, field in layout.parts)
