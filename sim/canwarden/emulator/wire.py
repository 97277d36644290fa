"""A log's times are those of its logger. The emulated bus needs times that a wire could carry."""

import logging

from canwarden.capture import US_PER_S, Capture
from canwarden.errors import InputError
from canwarden.traffic import bus

_LONGEST_HOURS = 48  # even an idle kit takes a few seconds an hour to emulate
_LEAST_LOAD = 0.001  # a few frames a second
_PLAUSIBLE_DELAY_US = 100_000  # loggers stamp frames in batches, but not in batches this long


def timed_for_wire(capture: Capture, bitrate: int, load: float | None) -> Capture:
    """The frames at their own times where the wire allows, or spaced for a load from 0 to 1."""
    if not len(capture):
        raise InputError(f"{capture.name}: there are no frames to emulate")
    if load is not None and 0 < load < _LEAST_LOAD:
        raise InputError(f"the bus load must be at least {_LEAST_LOAD:.1%}, not {100 * load:g}%")
    wire = _queued(capture, bitrate) if load is None else bus.pack(capture, load, bitrate)
    if wire.duration_s > _LONGEST_HOURS * 3600:
        raise InputError(
            f"{wire.name}: the run would cover {wire.duration_s / 3600:,.0f} hours, and the emulator takes "
            f"at most {_LONGEST_HOURS}; check the timestamps and the load"
        )
    return wire


def _queued(capture: Capture, bitrate: int) -> Capture:
    wire = bus.queue(capture, bitrate)
    delay_us = int((wire.t_us - capture.t_us).max())
    if delay_us > _PLAUSIBLE_DELAY_US:
        logging.getLogger(__name__).warning(
            f"{capture.name}: its frames do not fit on a {bitrate // 1000:,} kbit/s bus, and arrive up to "
            f"{delay_us / US_PER_S:.2f} s late, which can raise alarms; check the bit rate"
        )
    return wire
