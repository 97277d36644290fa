"""The compiled core, with one model in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import EXTENDED, Capture
from canwarden.codegen.bindings import load_ffi
from canwarden.codegen.source import detector_sources
from canwarden.codegen.toolchain import C_ROOT, compile_host_library, read_sources
from canwarden.detector.scan import Scan
from canwarden.detector.verdicts import VERDICT_DTYPE, Verdicts
from canwarden.errors import InputError
from canwarden.model import FEATURES, Model


class Detector:
    """The same C that runs on the kit. With `baseline`, it applies the plain timing rule alone.

    `state` is the core's `cw_detector`: its members read and write as attributes.
    """

    def __init__(self, model: Model, *, baseline: bool = False) -> None:
        sources = detector_sources(model) | read_sources([C_ROOT / "firmware" / "host"])
        self.model = model
        self.ffi = load_ffi(sources, "cw_host.h")
        self.lib = self.ffi.dlopen(str(compile_host_library(sources, "detector")))
        self._mode = self.lib.CW_MODE_TIMING if baseline else self.lib.CW_MODE_LEARNED
        self._step = self.lib.cw_host_step
        self.state = self._fresh_state()

    def reset(self) -> None:
        """Forget the frames given to `step` and `feed`."""
        self.lib.cw_init(self.state, self._mode)

    def step(self, t_us: int, can_id: int, data: bytes, remote: bool = False) -> Any:
        """Judge the next frame, and return its `cw_verdict`. An ID above 0x7FF has 29 bits."""
        if len(data) > 8:
            raise InputError(f"a classic CAN frame has at most 8 bytes, not {len(data)}")
        if not 0 <= can_id <= 0x7FF:
            if not 0 <= int(can_id) & ~EXTENDED < 1 << 29:
                raise InputError(f"{can_id:#x} is no CAN ID of 11 or 29 bits")
            can_id |= EXTENDED
        return self._step(self.state, t_us, can_id, bytes(data), len(data), remote)

    @property
    def features(self) -> dict[str, int]:
        """The features of the last frame given to `step`; those that the model does not read are zero."""
        values = self.lib.cw_features(self.state)
        return {name: values[index] for index, name in enumerate(FEATURES)}

    def feed(self, capture: Capture) -> Verdicts:
        """Judge the next frames, going on from those before."""
        return self._run(self.state, capture, None)

    def scan(self, capture: Capture, *, features: bool = False) -> Scan:
        """Judge a whole capture from a fresh start, and keep each frame's features if asked."""
        width = len(self.state.bus.features.values)
        table = np.empty((len(capture), width), dtype=np.uint8) if features else None
        verdicts = self._run(self._fresh_state(), capture, table)
        return Scan(self.model, capture, verdicts, None if table is None else table[:, : len(FEATURES)])

    def _fresh_state(self) -> Any:
        state = self.ffi.new("cw_detector *")
        self.lib.cw_init(state, self._mode)
        return state

    def _run(self, state: Any, capture: Capture, features: NDArray[np.uint8] | None) -> Verdicts:
        def column(values: NDArray[Any], dtype: str) -> Any:
            if values.shape != (len(capture),):
                raise InputError(f"{capture.name}: its columns differ in length")
            return self.ffi.from_buffer(f"{dtype}_t[]", np.ascontiguousarray(values, dtype=dtype))

        verdicts = np.empty(len(capture), dtype=VERDICT_DTYPE)
        self.lib.cw_host_scan(
            state,
            len(capture),
            column(capture.t_us, "int64"),
            column(capture.ids, "uint32"),
            column(capture.lengths, "uint8"),
            column(capture.payloads, "uint64"),
            column(capture.remote, "uint8"),
            self.ffi.from_buffer("cw_verdict[]", verdicts),
            self.ffi.NULL if features is None else self.ffi.from_buffer("uint8_t[]", features),
        )
        return verdicts
