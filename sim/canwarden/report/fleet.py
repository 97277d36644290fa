"""The report of `scan` over many logs."""

from collections.abc import Sequence

from canwarden.files import StrPath
from canwarden.report.page import Page
from canwarden.report.scan import MAX_ALARM_ROWS, alarm_caption
from canwarden.study.fleet import LogScan


def write_fleet_report(scans: Sequence[LogScan], path: StrPath) -> None:
    page = Page("Scan", f"{len(scans):,} logs, offline")
    alarms = [(scan.log, alarm) for scan in scans for alarm in scan.alarms]
    page.facts(
        {
            "frames": sum(scan.frames for scan in scans),
            "alarms": len(alarms),
            "logs with an alarm": sum(bool(scan.alarms) for scan in scans),
            "logs not read": sum(bool(scan.error) for scan in scans),
        }
    )
    page.heading("Logs")
    page.table(
        ["log", ("seconds", ",.1f"), "frames", "flagged", "alarms"],
        (
            (scan.log, scan.seconds, scan.frames, scan.flagged, len(scan.alarms))
            for scan in sorted(scans, key=lambda scan: -len(scan.alarms))
            if not scan.error
        ),
        "The logs, those with the most alarms first. Scan one alone for its timeline and signals.",
    )
    if errors := [scan.error for scan in scans if scan.error]:
        page.heading("Not read")
        page.bullets(errors)
    if alarms:
        page.heading("Alarms")
        page.table(
            ["log", "from (s)", "to (s)", "class", "alarm"],
            (
                (log, alarm.start_s, alarm.end_s, alarm.kind, alarm.reason)
                for log, alarm in alarms[:MAX_ALARM_ROWS]
            ),
            alarm_caption(len(alarms)),
        )
    page.save(path)
