"""A scan as a table with a row for each frame."""

import numpy as np

from canwarden.capture import US_PER_S, format_id
from canwarden.detector.scan import Scan
from canwarden.detector.verdicts import Reason
from canwarden.files import StrPath, atomic_path

_ROWS_AT_ONCE = 1_000_000  # bounds the memory for the text


def write_verdicts(scan: Scan, path: StrPath) -> None:
    """The rows follow the log's file, even where reading it put the frames in order of time."""
    import polars as pl

    capture = scan.capture
    reason_names = pl.Series(["" if reason == Reason.NONE else reason.name.lower() for reason in Reason])
    with atomic_path(path) as draft, draft.open("wb") as file:
        for start in range(0, max(len(capture), 1), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            rows = part if capture.file_order is None else capture.file_order[part]
            ids, which = np.unique(capture.ids[rows], return_inverse=True)
            columns = {
                "index": np.arange(start, start + len(which)),
                "timestamp": (capture.t_us[rows] - capture.t_us[:1]) / US_PER_S,
                "arbitration_id": pl.Series(map(format_id, ids.tolist()), dtype=pl.String).gather(which),
                "score": scan.scores[rows],
                "flag": scan.flags[rows].view(np.uint8),
                "reason": reason_names.gather(scan.reasons[rows]),
            }
            table = pl.DataFrame(columns)
            table.write_csv(file, include_header=start == 0, float_precision=6, quote_style="never")
