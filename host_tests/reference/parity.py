"""Holding verdicts against the reference."""

from canwarden.detector import Detector
from host_tests.reference.detector import Reference


def assert_parity(model, capture, baseline=False):
    """Compare the host core with the reference on every frame's verdict and features; return the scan."""
    scan = Detector(model, baseline=baseline).scan(capture, features=True)
    reference = Reference(model, baseline)
    columns = capture.t_us, capture.ids, capture.lengths, capture.payloads, capture.remote
    frames = zip(*(column.tolist() for column in columns), strict=True)
    results = zip(scan.verdicts.tolist(), map(tuple, scan.features.tolist()), strict=True)
    for row, (frame, result) in enumerate(zip(frames, results, strict=True)):
        expected = reference.step(*frame)
        assert result == expected, f"frame {row} {frame}: the core gave {result}, the reference {expected}"
    return scan
