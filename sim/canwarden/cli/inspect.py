"""canwarden inspect"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._logs import LogsArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from canwarden.inspection import LogSummary

_BARS = " ▁▂▃▄▅▆▇█"
_MAX_TABLE_ROWS = 300  # a fuzzed log has thousands of IDs; --json gives them all
_LISTED = 3


@reads_logs
def command(
    logs: LogsArgument,
    reader: Reader,
    bitrate: Annotated[int, typer.Option(help="The bus's rate in bit/s, for its load.")] = 500_000,
    as_json: JsonFlag = False,
) -> None:
    """Show what logs hold: IDs, periods, load, gaps, labels, and shortcuts to their attacks."""
    from canwarden.capture.options import ReadOptions
    from canwarden.inspection import summarise

    summary = summarise(logs, ReadOptions(**asdict(reader)), bitrate)
    if as_json:
        print_json(summary)
        return
    for log in summary.logs:
        _print_overview(log, bitrate)
        _print_messages(log)
        _print_attacks(log)
        print()
    if len(summary.logs) > 1:
        print(f"In all: {summary.frames:,} frames of {summary.ids:,} IDs in {summary.duration_s:,.1f} s")


def _print_overview(log: "LogSummary", bitrate: int) -> None:
    print(f"{log.name}: {log.format}" + (f", channel {log.channel}" if log.channel else ""))
    counts = {
        "remote frames": log.remote_frames,
        "bus errors": log.bus_errors,
        "CAN FD frames (left out)": log.fd_frames,
        "frames on other channels": log.other_channel_frames,
        "skipped lines": log.skipped_lines,
        "steps back in time": log.backward_steps,
    }
    facts = {
        "Frames": f"{log.frames:,} classic, of {log.ids:,} IDs, in {log.duration_s:,.3f} s",
        "Also": ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count),
    }
    if log.frames:
        facts |= _describe_load(log, bitrate)
        facts["Gaps"] = _describe_gaps(log)
        facts["Dropped"] = f"about {log.dropped_frames:,} frames of periodic IDs, outside gaps"
        facts["Labels"] = (
            f"{log.attack_frames:,} attack frames, marked {log.labels}" if log.labels else "none"
        )
    for heading, fact in facts.items():
        if fact:
            print(f"  {heading:9}{fact}")


def _describe_load(log: "LogSummary", bitrate: int) -> dict[str, str]:
    peak = max([log.bus_load, *log.bus_load_over_time])
    doubt = "; over 100%, so the times or --bitrate are wrong" if peak > 1.02 else ""
    bars = "".join(_BARS[round(load / (peak or 1) * (len(_BARS) - 1))] for load in log.bus_load_over_time)
    return {"Load": f"{log.bus_load:.1%} of {bitrate / 1000:g} kbit/s, {peak:.1%} at most{doubt}", "": bars}


def _describe_gaps(log: "LogSummary") -> str:
    if not log.gaps:
        return "none"
    longest = sorted(log.gaps, key=lambda gap: -gap.duration_s)[:_LISTED]
    listed = ", ".join(f"{gap.duration_s:.2f} s at {gap.start_s:.1f} s" for gap in longest)
    return f"{len(log.gaps)}, {sum(gap.duration_s for gap in log.gaps):.2f} s in all; longest {listed}"


def _print_messages(log: "LogSummary") -> None:
    if not log.messages:
        return
    busiest = sorted(log.messages, key=lambda message: -message.frames)[:_MAX_TABLE_ROWS]
    shown = {message.arbitration_id for message in busiest}
    headings = ["ID", "frames", "period ms", "jitter ms", "dropped", "lengths", "changing bits"]
    rows = [
        [
            message.arbitration_id,
            message.frames,
            "-" if message.period_ms is None else f"{message.period_ms:.1f}",
            "-" if message.jitter_ms is None else f"{message.jitter_ms:.2f}",
            message.dropped_frames or "",
            ",".join(map(str, message.lengths)),
            f"{message.changing_bits:2} {message.changing_mask.replace('0', '.')}",
        ]
        for message in log.messages
        if message.arbitration_id in shown
    ]
    print()
    print_table(headings, rows)
    if len(shown) < log.ids:
        print(f"and {log.ids - len(shown):,} rarer IDs, which --json lists")


def _print_attacks(log: "LogSummary") -> None:
    if not log.attacks:
        return
    print("\nShortcuts: the share of each attack that a trivial rule catches")
    rows = []
    for attack in log.attacks[:_MAX_TABLE_ROWS]:
        ids = attack.arbitration_ids
        shares = attack.unknown_id, attack.fixed_payload, attack.rate_rule, attack.any_shortcut
        when = f"{attack.start_s:.1f}-{attack.end_s:.1f}"
        named = " ".join(ids) if len(ids) <= _LISTED else f"{len(ids)} IDs"
        rows.append([when, named, attack.frames, *(f"{share:.0%}" for share in shares)])
    print_table(["seconds", "IDs", "frames", "unknown ID", "fixed payload", "rate rule", "any"], rows)
    if len(rows) < len(log.attacks):
        print(f"and {len(log.attacks) - len(rows):,} more attacks, which --json lists")
