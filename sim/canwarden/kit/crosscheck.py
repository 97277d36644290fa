"""The bit-exact check on the target: frames go in over the UART, and verdicts and features come back."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.detector import Detector
from canwarden.kit.link import Kit, KitError
from canwarden.kit.messages import FRAMES_PER_MESSAGE, JUDGEMENT_DTYPE, WORD, BusRole, Kind, pack_frames
from canwarden.model import Model
from canwarden.progress import progress


@dataclass(frozen=True)
class Crosscheck:
    frames: int
    mismatched_rows: NDArray[
        np.intp
    ]  # where any part of the verdict, or any feature, differs from the host's
    mean_core_cycles: float  # by the kit's own counter
    max_core_cycles: int


def crosscheck(kit: Kit, model: Model, capture: Capture, *, timing_only: bool = False) -> Crosscheck:
    """Have the kit and the host core judge the same frames with the same times. The kit leaves its bus."""
    before = kit.ask_status()
    if before.model_hash != model.hash:
        raise KitError(f"{kit.name}: {other_model(before.model_hash, model)}")
    kit.start(replace(before.settings, timing_only=timing_only, bus=BusRole.OFF))
    judged = _judge(kit, capture)
    counters = kit.ask_status().counters
    kit.start(replace(before.settings, bus=BusRole.LISTEN))

    host = Detector(model, baseline=timing_only).scan(capture, features=True)
    assert host.features is not None
    features_differ = (judged["features"][:, : host.features.shape[1]] != host.features).any(axis=1)
    rows = np.flatnonzero((judged["verdict"] != host.verdicts) | features_differ)
    return Crosscheck(len(capture), rows, counters.mean_core_cycles, counters.max_core_cycles)


def other_model(kit_hash: int, model: Model) -> str:
    return f"the kit holds model {kit_hash:08X}, not {model.hash:08X}; `canwarden flash` writes this one"


def _judge(kit: Kit, capture: Capture) -> NDArray[np.void]:
    frames, run = pack_frames(capture), kit.status.settings.run
    answers = bytearray()
    with progress("checking over the UART", len(frames)) as advance:
        for first in range(0, len(frames), FRAMES_PER_MESSAGE):
            index, batch = WORD.pack(first), frames[first : first + FRAMES_PER_MESSAGE]
            try:
                answers += kit.request(Kind.JUDGE, index + batch.tobytes(), Kind.VERDICTS, index)[WORD.size :]
            except KitError as error:
                if kit.status.settings.run != run:
                    raise KitError(f"{kit.name}: the kit was reset during the check") from error
                raise
            kit.receive()  # marks and alarms, which the verdicts repeat
            advance(len(batch))
    return np.frombuffer(answers, JUDGEMENT_DTYPE)
