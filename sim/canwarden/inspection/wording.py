"""A log's summary in words and tables, for the terminal and the report alike."""

from typing import NamedTuple

from canwarden.inspection.summary import LogSummary, Summary

_MAX_TABLE_ROWS = 300  # a fuzzed log has thousands of IDs
_LISTED = 3
_IMPOSSIBLE_LOAD = 1.02  # a logger's delays can crowd a little more than a full bus into one window


class Table(NamedTuple):
    caption: str
    headings: list[str]
    rows: list[list[str]]


def size(summary: Summary | LogSummary) -> str:
    return f"{summary.frames:,} classic frames of {summary.ids:,} IDs in {summary.duration_s:,.3f} s"


def facts(log: LogSummary) -> dict[str, str]:
    counts = {
        "remote frames": log.remote_frames,
        "bus errors": log.bus_errors,
        "CAN FD frames (left out)": log.fd_frames,
        "frames on other channels": log.other_channel_frames,
        "skipped lines": log.skipped_lines,
        "steps back in time": log.backward_steps,
    }
    found = {"Format": log.format + (f", channel {log.channel}" if log.channel else ""), "Holds": size(log)}
    if any(counts.values()):
        found["Also"] = ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
    if log.frames:
        found["Load"] = _load(log)
        found["Gaps"] = _gaps(log)
        found["Dropped"] = (
            f"about {log.dropped_frames:,}, outside gaps" if log.dropped_frames else "none seen"
        )
        found["Labels"] = (
            f"{log.attack_frames:,} attack frames, marked {log.labels}" if log.labels else "none"
        )
    return found


def tables(log: LogSummary) -> list[Table]:
    return [table for table in (_messages(log), _attacks(log)) if table.rows]


def _load(log: LogSummary) -> str:
    peak = max([log.bus_load, *log.bus_load_over_time])
    doubt = "; over 100%, so the times or --bitrate are wrong" if peak > _IMPOSSIBLE_LOAD else ""
    return f"{log.bus_load:.1%} of {log.bitrate / 1000:g} kbit/s, {peak:.1%} at most{doubt}"


def _gaps(log: LogSummary) -> str:
    if not log.gaps:
        return "none"
    longest = sorted(log.gaps, key=lambda gap: -gap.duration_s)[:_LISTED]
    listed = ", ".join(f"{gap.duration_s:.2f} s at {gap.start_s:.1f} s" for gap in longest)
    return f"{len(log.gaps)}, {sum(gap.duration_s for gap in log.gaps):.2f} s in all; longest {listed}"


def _messages(log: LogSummary) -> Table:
    busiest = sorted(log.messages, key=lambda message: -message.frames)[:_MAX_TABLE_ROWS]
    rows = [
        [
            message.arbitration_id,
            f"{message.frames:,}",
            "-" if message.period_ms is None else f"{message.period_ms:.1f}",
            "-" if message.jitter_ms is None else f"{message.jitter_ms:.2f}",
            f"{message.dropped_frames:,}" if message.dropped_frames else "",
            ",".join(map(str, message.lengths)),
            str(message.changing_bits),
            message.changing_mask.replace("0", "."),
        ]
        for message in sorted(
            busiest, key=lambda message: (len(message.arbitration_id), message.arbitration_id)
        )
    ]
    caption = "IDs" if len(rows) == log.ids else f"The {len(rows)} busiest IDs; --json lists all"
    headings = ["ID", "frames", "period ms", "jitter ms", "dropped", "lengths", "changing bits", "which"]
    return Table(caption, headings, rows)


def _attacks(log: LogSummary) -> Table:
    rows = []
    for attack in log.attacks[:_MAX_TABLE_ROWS]:
        ids = attack.arbitration_ids
        shares = attack.unknown_id, attack.fixed_payload, attack.rate_rule, attack.any_shortcut
        when = f"{attack.start_s:.1f}-{attack.end_s:.1f}"
        named = " ".join(ids) if len(ids) <= _LISTED else f"{len(ids):,} IDs"
        rows.append([when, named, f"{attack.frames:,}", *(f"{share:.0%}" for share in shares)])
    caption = "Shortcuts: the share of each attack that a trivial rule catches"
    if len(rows) < len(log.attacks):
        caption += f" (the first {len(rows)}; --json lists all)"
    return Table(
        caption, ["seconds", "IDs", "frames", "unknown ID", "fixed payload", "rate rule", "any"], rows
    )
