"""The most modelled cycles that any frame can take, computed from the firmware's own instructions."""

from dataclasses import dataclass

from canwarden.codegen.firmware import build
from canwarden.codegen.image import RAM_START, Image
from canwarden.emulator.cycles import CPU_HZ, RUN_COSTS
from canwarden.emulator.paths import PathFinder, UnboundedError
from canwarden.emulator.pointers import Near
from canwarden.errors import InputError
from canwarden.model import Model

STEP_FUNCTION = "cw_step"
FRAME_FUNCTION = "judge_next_frame"  # takes one frame from the queue, judges it and books the verdict
MARGIN = 1.25  # for the error of the cycle model, which no board has checked

_RECEIVE_HANDLERS = ("can_rx0_handler", "can_rx1_handler")
_SHORTEST_FRAME_BITS = 47  # no data and no stuff bits, with the intermission
_BACKGROUND_SHARE = 0.05  # of the processor, for the main loop, the UART, the display and the event log


class TooSlowError(InputError):
    """At its worst, the firmware would fall behind a full bus."""


@dataclass(frozen=True)
class Bound:
    cycles: int  # a frame's interrupt, queueing and detector call
    core_cycles: int  # the detector call alone


def cycle_bound(firmware: Image | Model) -> Bound:
    """Raises UnboundedError if a frame's path has a loop, or a jump that cannot be followed."""
    image = firmware if isinstance(firmware, Image) else build(firmware)
    paths = PathFinder(image)

    def longest(function: str) -> int:
        if function not in image.symbols:
            raise UnboundedError(f"a frame's worst case cannot be computed: the firmware has no {function}")
        arguments = range(3 if function == STEP_FUNCTION else 0)
        return paths.longest(image.symbols[function].address, dict.fromkeys(arguments, Near(RAM_START)))

    entry_and_exit = RUN_COSTS["interrupt_entry"] + RUN_COSTS["interrupt_exit"]
    interrupt = entry_and_exit + max(map(longest, _RECEIVE_HANDLERS))
    return Bound(interrupt + longest(FRAME_FUNCTION), longest(STEP_FUNCTION))


def cycle_budget(bitrate: int) -> int:
    """The largest bound that keeps up with the shortest frames back to back, with the margin."""
    return int(_SHORTEST_FRAME_BITS * CPU_HZ / bitrate * (1 - _BACKGROUND_SHARE) / MARGIN)


def require_real_time(image: Image) -> Bound:
    """The image's bound, or TooSlowError if that is over the budget of its bus."""
    bound, budget = cycle_bound(image), cycle_budget(image.bitrate)
    if bound.cycles > budget:
        raise TooSlowError(
            f"the model is too slow for a full {image.bitrate // 1000:,} kbit/s bus: a frame can take "
            f"{bound.cycles:,} modelled cycles, and the limit is {budget:,}; "
            f"learn with --budget-cycles {budget}"
        )
    return bound
