"""The built-in vehicle's messages: who sends what, how often, and where each quantity lies."""

from dataclasses import dataclass
from typing import Literal

from canwarden.capture.frames import EXTENDED
from canwarden.fields.layout import Checksum, Counter, Field


@dataclass(frozen=True)
class Signal:
    """A field that carries the quantity of `journey` that it is named for, as `raw * scale + offset`."""

    field: Field
    scale: float = 1.0
    offset: float = 0.0
    noise: float = 0.0  # the sensor's standard deviation, in raw counts


@dataclass(frozen=True)
class Message:
    can_id: int
    sender: str
    period_ms: int | None  # None for a message that is sent when its content changes
    length: int
    signals: tuple[Signal, ...] = ()
    counter: Counter | None = None
    checksum: Checksum | None = None
    fixed_bits: int = 0


@dataclass(frozen=True)
class Sender:
    clock_error_ppm: int
    jitter_us: int  # the most by which its tasks run late
    delay_ms: int  # the age of the values that it sends


SENDERS = {
    "engine": Sender(40, 150, 0),
    "brakes": Sender(-75, 100, 0),
    "steering": Sender(110, 200, 0),
    "gearbox": Sender(-20, 300, 20),
    "camera": Sender(-130, 500, 40),
    "cluster": Sender(180, 900, 80),
    "body": Sender(-210, 1200, 50),
}


def _big(name: str, byte: int, width: int, scale: float = 1, offset: float = 0, noise: float = 0) -> Signal:
    """An unsigned big-endian number that starts at the top of `byte`."""
    return Signal(Field(64 - 8 * byte - width, width, big_endian=True, name=name), scale, offset, noise)


def _little(name: str, bit: int, width: int, scale: float = 1, offset: float = 0, noise: float = 0) -> Signal:
    return Signal(Field(bit, width, name=name), scale, offset, noise)


def _signed(name: str, byte: int, scale: float, noise: float = 0) -> Signal:
    """A 16-bit big-endian number in two's complement."""
    return Signal(Field(48 - 8 * byte, 16, big_endian=True, signed=True, name=name), scale, noise=noise)


def _counter(bit: int, width: int = 4, modulus: int | None = None) -> Counter:
    return Counter(Field(bit, width), 1, modulus or 1 << width)


def _check(byte: int, method: Literal["sum", "negated_sum", "xor", "crc8"], constant: int) -> Checksum:
    return Checksum(Field(8 * byte, 8), method, constant, 0x1D if method == "crc8" else 0)


_BRAKING, _REVERSE = _little("braking", 40, 1), _little("reverse", 42, 1)
_WHEELS = tuple(
    _big(f"wheel_{wheel}_kmh", 2 * place, 16, 0.01, noise=2)
    for place, wheel in enumerate(["fl", "fr", "rl", "rr"])
)

# fmt: off
MESSAGES = (
    Message(0x080, "steering", 10, 8, (_signed("steering_deg", 0, 0.1), _signed("steering_rate_deg_s", 2, 1)),
            _counter(48), _check(7, "crc8", 0x5A)),
    Message(0x0A0, "engine", 10, 8, (_big("engine_rpm", 0, 16, 0.25), _big("torque_nm", 2, 12, 0.25, -100),
            _little("pedal_percent", 32, 8, 0.4), _BRAKING), _counter(48), _check(7, "sum", 0xA8)),
    Message(0x0B0, "brakes", 10, 8, _WHEELS),
    Message(0x0B4, "brakes", 20, 8, (_big("speed_kmh", 0, 16, 0.01), _big("brake_bar", 2, 12, 0.05),
            _BRAKING, _REVERSE), _counter(48), _check(7, "sum", 0xBC)),
    Message(0x0C4, "brakes", 20, 8, (_signed("yaw_rate_deg_s", 0, 0.05, 1.5),
            _signed("lateral_m_s2", 2, 0.01, 2), _signed("acceleration_m_s2", 4, 0.01, 2)),
            _counter(48, modulus=15), _check(7, "xor", 0)),
    Message(0x0D0, "gearbox", 20, 8, (_little("engine_rpm", 0, 14), _little("speed_kmh", 16, 12, 0.1),
            _little("gear", 32, 3), _REVERSE), _counter(52), _check(7, "negated_sum", 0xFF)),
    Message(0x0E2, "steering", 20, 5, (_signed("steering_torque_nm", 0, 0.01, 2),
            _big("steering_deg", 2, 12, 0.5, -1024)), _counter(32, 2)),
    Message(0x110, "engine", 20, 6, (_little("throttle_percent", 0, 10, 0.1),
            _little("manifold_kpa", 16, 8, noise=0.4), _little("pedal_percent", 24, 8, 0.5))),
    Message(0x120, "engine", 20, 4, (_big("torque_nm", 0, 16, 0.1),),
            _counter(16, 8), _check(3, "xor", 0x21)),
    Message(0x140, "brakes", 20, 3, (_little("brake_bar", 0, 8, 0.5),
            _little("braking", 9, 1)), _counter(16)),
    Message(0x164, "camera", 40, 8, (_big("headway_m", 0, 12, 0.1, noise=1),
            _signed("lane_offset_m", 2, 0.01)),
            _counter(48), _check(7, "crc8", 0x17)),
    Message(0x17C, "camera", 50, 8, (_big("speed_kmh", 0, 12, 0.1), _little("indicator", 24, 2)),
            _counter(48), _check(7, "sum", 0x85)),
    Message(0x1A0, "gearbox", 50, 4, (_little("gear", 0, 4), _little("reverse", 7, 1),
            _little("torque_nm", 8, 8, 2))),
    Message(0x1C8, "steering", 50, 2, (), _counter(0), fixed_bits=0x4000),
    Message(0x1F0, "brakes", 50, 8, (), _counter(56), fixed_bits=0x0080_0000_0011),
    Message(0x210, "engine", 50, 6, (_big("fuel_rate_l_h", 0, 16, 0.02), _little("compressor", 19, 1))),
    Message(0x244, "cluster", 50, 6, (_little("speed_kmh", 0, 8), _little("engine_rpm", 8, 8, 32), _REVERSE)),
    Message(0x260, "body", 50, 8, (_little("braking", 2, 1), _little("reverse", 5, 1),
            _little("indicator", 8, 2), _little("headlights", 16, 1))),
    Message(0x280, "engine", 100, 8, (_little("coolant_c", 0, 8, 1, -40), _little("oil_c", 8, 8, 1, -40),
            _little("battery_v", 24, 8, 0.1, noise=0.3))),
    Message(0x2A0, "gearbox", 100, 5, (_little("oil_c", 0, 8, 1, -50),), _counter(32), fixed_bits=0x1200),
    Message(0x2C4, "camera", 100, 8, (_little("headlights", 3, 1), _little("wipers", 8, 2), _REVERSE)),
    Message(0x2F0, "brakes", 100, 2, fixed_bits=0x0001),
    Message(0x310, "cluster", 100, 8, (_big("odometer_km", 0, 24, 0.01),
            _little("fuel_level_l", 32, 8, 0.25))),
    Message(0x320, "cluster", 100, 4, (_little("indicator", 0, 2), _little("headlights", 4, 1),
            _little("gear", 8, 3))),
    Message(0x344, "body", 100, 8, (_little("wipers", 0, 2), _little("battery_v", 16, 12, 0.01, noise=1))),
    Message(0x380, "body", 200, 6, (_little("compressor", 0, 1), _little("fan_level", 8, 3),
            _little("cabin_c", 16, 8, 0.25))),
    Message(0x3A0, "engine", 200, 8, (_little("compressor", 12, 1),), fixed_bits=0x0C00_0000_0083),
    Message(0x3D0, "steering", 200, 1, fixed_bits=0x02),
    Message(0x410, "cluster", 250, 8, (_little("outside_c", 0, 8, 0.5, -40), _little("coolant_c", 8, 8))),
    Message(0x440, "camera", 500, 8, (), _counter(0, 8), fixed_bits=0x0301_0000),
    Message(0x480, "body", 500, 4, tuple(_little("tyre_kpa", 8 * tyre, 8, 2, -tyre) for tyre in range(4))),
    Message(0x4C0, "gearbox", 500, 8, fixed_bits=0x01C0),
    Message(0x520, "cluster", 1000, 4, (_big("uptime_s", 0, 24),)),
    Message(0x580, "engine", 1000, 8, fixed_bits=0x4E45_4452_4157_4E43),
    Message(0x5C0, "body", 1000, 2, fixed_bits=0x0140),
    Message(0x18FE_F100 | EXTENDED, "body", 100, 8, (_little("speed_kmh", 8, 16, 1 / 256),
            _little("braking", 28, 1)), fixed_bits=0xFFFF_FFFF_0000_00FF),
    Message(0x18FE_EE00 | EXTENDED, "body", 1000, 8, (_little("coolant_c", 0, 8, 1, -40),),
            fixed_bits=0xFFFF_FFFF_FFFF_FF00),
    Message(0x610, "cluster", None, 2, (_little("audio_button", 0, 3),)),
    Message(0x624, "body", None, 3, (_little("window", 0, 2), _little("fan_level", 8, 3))),
    Message(0x640, "body", None, 1, (_little("indicator", 0, 2), _little("wipers", 4, 2))),
)
# fmt: on
