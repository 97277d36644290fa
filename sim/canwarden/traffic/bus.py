"""The timing of a classic CAN bus: how long frames are, and when each gets the wire.

A frame's time is the moment at which it ends, since that is when a receiver sees it.
"""

import heapq
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import EXTENDED, US_PER_S, Capture
from canwarden.errors import InputError

BITRATE = 500_000  # bit/s, as on most powertrain buses
MAX_BITRATE = 1_000_000  # the limit of classic CAN

_STANDARD_HEADER_BITS = 19  # start, ID, RTR, IDE, r0 and length
_EXTENDED_HEADER_BITS = 39  # also SRR, 18 more bits of ID, and r1
_HEADER_BYTES = 5  # holds either header
_CRC_BITS = 15
_CRC_POLYNOMIAL = 0x4599
_TAIL_BITS = 13  # never stuffed: CRC delimiter, ACK slot and delimiter, 7 of end of frame, 3 of intermission
_STUFF_RUN = 5  # equal bits in a row, after which the sender inserts the opposite one
_CHUNK_FRAMES = 1 << 15  # keeps the temporary arrays in the processor's cache


def frame_bits(capture: Capture) -> NDArray[np.int64]:
    """The bit times that each frame takes, with its stuff bits and the 3 bits of intermission."""
    bits = np.empty(len(capture), np.int64)
    for start in range(0, len(capture), _CHUNK_FRAMES):
        rows = slice(start, start + _CHUNK_FRAMES)
        bits[rows] = _count_bits(capture[rows])
    return bits


def queue(capture: Capture, bitrate: int = BITRATE) -> Capture:
    """The same frames in the same order, each delayed just enough to follow the one before it on the wire."""
    return replace(capture, t_us=_earliest_ends(capture.t_us, _durations_us(capture, bitrate)))


def pack(capture: Capture, load: float = 1.0, bitrate: int = BITRATE) -> Capture:
    """The same frames in the same order, spaced to keep the bus at a steady load: 1 is back to back."""
    if not 0 < load <= 1:
        raise InputError(f"the bus load must be above 0% and at most 100%, not {100 * load:g}%")
    ends_us = np.rint(np.cumsum(_durations_us(capture, bitrate)) / load).astype(np.int64)
    return replace(capture, t_us=capture.t_us[:1] + ends_us - ends_us[:1])


def arbitrate(requests: Capture, bitrate: int = BITRATE) -> Capture:
    """Send frames that become ready at the given times: whenever the wire is free, the lowest ID wins it."""
    durations_us = _durations_us(requests, bitrate)
    # The wire is busy for the same stretches whatever the order, so only frames that share one can swap.
    ends_us = _earliest_ends(requests.t_us + durations_us, durations_us)
    waits = ends_us - durations_us > requests.t_us
    contended = np.flatnonzero(waits | np.roll(waits, -1))
    winners = _contest(requests.t_us[contended], durations_us[contended], _priorities(requests[contended]))
    order = np.arange(len(requests))
    order[contended] = contended[winners]
    sent = requests[order]
    return replace(sent, t_us=_earliest_ends(sent.t_us + durations_us[order], durations_us[order]))


def load_over_time(capture: Capture, window_s: float = 1.0, bitrate: int = BITRATE) -> NDArray[np.float64]:
    """The share of the wire's time that is taken, in each window from the first frame on.

    A frame counts in the window in which it ends. The last window is only partly covered by the capture.
    """
    windows = (capture.t_us - capture.t_us[:1]) // max(round(window_s * US_PER_S), 1)
    bits = np.bincount(windows, weights=frame_bits(capture))
    return np.asarray(bits / (_checked(bitrate) * window_s), np.float64)


def mean_load(capture: Capture, bitrate: int = BITRATE) -> float:
    """The share of the wire's time that is taken, from the end of the first frame to the end of the last."""
    if not capture.duration_s:
        return 0.0
    return float(frame_bits(capture[1:]).sum() / (_checked(bitrate) * capture.duration_s))


def _checked(bitrate: int) -> int:
    if not 0 < bitrate <= MAX_BITRATE:
        raise InputError(f"the bit rate must be above 0 and at most {MAX_BITRATE} bit/s, not {bitrate}")
    return bitrate


def _durations_us(capture: Capture, bitrate: int) -> NDArray[np.int64]:
    """Rounded up, which changes nothing at the rates whose bit is a whole number of microseconds."""
    return -(-frame_bits(capture) * US_PER_S // _checked(bitrate))


def _earliest_ends(not_before_us: NDArray[np.int64], durations_us: NDArray[np.int64]) -> NDArray[np.int64]:
    """Solve `end[i] = max(not_before[i], end[i - 1] + duration[i])` without a loop."""
    busy_us = np.cumsum(durations_us)
    ends_us: NDArray[np.int64] = busy_us + np.maximum.accumulate(not_before_us - busy_us)
    return ends_us


def _priorities(frames: Capture) -> NDArray[np.int64]:
    """The arbitration field as a number, which is lowest for the frame that wins."""
    ids = frames.ids.astype(np.int64) & ~EXTENDED
    remote = frames.remote.astype(np.int64)
    extended = (ids >> 18) << 21 | 0b11 << 19 | (ids & 0x3FFFF) << 1 | remote
    return np.where(frames.ids >= EXTENDED, extended, ids << 21 | remote << 20)


def _contest(
    ready_us: NDArray[np.int64], durations_us: NDArray[np.int64], priorities: NDArray[np.int64]
) -> NDArray[np.intp]:
    """The order in which the frames get the wire."""
    by_rank = np.argsort(priorities, kind="stable")
    ranks = np.empty_like(by_rank)
    ranks[by_rank] = np.arange(len(by_rank))
    duration_of_rank = durations_us[by_rank].tolist()
    waiting: list[int] = []
    sent: list[int] = []
    free_us = int(ready_us.min(initial=0))
    for ready, rank in zip(ready_us.tolist(), ranks.tolist(), strict=True):
        while waiting and free_us < ready:
            winner = heapq.heappop(waiting)
            sent.append(winner)
            free_us += duration_of_rank[winner]
        if free_us < ready:
            free_us = ready
        heapq.heappush(waiting, rank)
    return by_rank[sent + sorted(waiting)]


def _count_bits(frames: Capture) -> NDArray[np.int64]:
    """Run the CRC and the stuffing rule over all frames at once, a byte at a time."""
    extended = frames.ids >= EXTENDED
    header_bits = np.where(extended, _EXTENDED_HEADER_BITS, _STANDARD_HEADER_BITS)
    arbitration = _priorities(frames)
    header = np.where(extended, arbitration << 6, arbitration >> 14) | frames.lengths
    # Lead in to whole bytes with bits that do nothing: zeros for the CRC, and ...0101 for stuffing.
    lead_in = 0x5555_5555 << header_bits
    crc = np.zeros(len(frames), np.int64)
    stuffing = np.zeros(len(frames), np.int64)
    for shift in range(8 * (_HEADER_BYTES - 1), -1, -8):
        crc = _next_crc(crc, header >> shift & 0xFF)
        stuffing = _next_stuffing(stuffing, (lead_in | header) >> shift & 0xFF)

    data_bytes = np.where(frames.remote, 0, frames.lengths).astype(np.int64)
    for index in range(int(data_bytes.max())):
        byte = frames.payloads.view(np.int64) >> 8 * index & 0xFF
        present = data_bytes > index
        crc = np.where(present, _next_crc(crc, byte), crc)
        stuffing = np.where(present, _next_stuffing(stuffing, byte), stuffing)

    padded_crc = crc << 1 | ~crc & 1  # a last bit that differs from the one before cannot complete a run
    stuffing = _next_stuffing(_next_stuffing(stuffing, padded_crc >> 8), padded_crc & 0xFF)
    bits: NDArray[np.int64] = header_bits + 8 * data_bytes + _CRC_BITS + (stuffing >> 12) + _TAIL_BITS
    return bits


def _next_crc(crc: NDArray[np.int64], byte: NDArray[np.int64]) -> NDArray[np.int64]:
    return (crc << 8 & 0x7FFF) ^ _crc_table().take(crc >> 7 ^ byte)


def _next_stuffing(state: NDArray[np.int64], byte: NDArray[np.int64]) -> NDArray[np.int64]:
    """A state is the count of stuff bits from bit 12 up, the run's length at bit 9 and its level at bit 8."""
    return state + _stuffing_table().take(state & 0xF00 | byte)


@cache
def _crc_table() -> NDArray[np.int64]:
    crc = np.arange(256, dtype=np.int64) << 7
    for _ in range(8):
        crc = (crc << 1 & 0x7FFF) ^ (crc >> 14) * _CRC_POLYNOMIAL
    return crc


@cache
def _stuffing_table() -> NDArray[np.int64]:
    """What to add to a state, for each run so far and each next byte."""
    index = np.arange(_STUFF_RUN << 9, dtype=np.int64)
    run, level, stuffed = index >> 9, index >> 8 & 1, np.zeros_like(index)
    for shift in range(7, -1, -1):
        bit = index >> shift & 1
        run = np.where(bit == level, run + 1, 1)
        complete = run == _STUFF_RUN
        stuffed += complete
        run, level = np.where(complete, 1, run), bit ^ complete
    return (stuffed << 12 | run << 9 | level << 8) - (index & 0xF00)
