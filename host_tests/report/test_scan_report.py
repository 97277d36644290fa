import base64
import re
from dataclasses import replace

import numpy as np
import pytest

from canwarden.capture import write
from canwarden.detector import Detector, Reason
from canwarden.fields import Field
from canwarden.report.evidence import draw_evidence
from canwarden.report.figures import styled_figure
from canwarden.traffic import Attacker, Kind, true_signals

SPEED_ID, SPEED = true_signals("speed_kmh")[0]


def figures(path):
    images = re.findall('src="data:image/svg\\+xml;base64,([^"]*)"', path.read_text(encoding="utf-8"))
    return [base64.b64decode(image).decode() for image in images]


def spoiled(capture, cause):
    """The capture with one ID misbehaving from 10 to 15 s."""
    attacker = Attacker(capture)
    hit = (capture.ids == SPEED_ID) & (capture.seconds > 10) & (capture.seconds < 15)
    if cause == Reason.LENGTH:
        return replace(capture, lengths=np.where(hit, 7, capture.lengths).astype(np.uint8))
    if cause == Reason.CHECKSUM:
        return replace(capture, payloads=capture.payloads ^ hit.astype(np.uint64) << np.uint64(56))
    kind, aim = {
        Reason.UNKNOWN_ID: (Kind.FUZZING, {"can_id": 0x7AA}),
        Reason.EARLY: (Kind.FABRICATION, {"can_id": 0x0B0}),
        Reason.LINK: (Kind.FLAG, {"can_id": SPEED_ID, "field": Field(40, 1)}),
        Reason.SILENT: (Kind.SUSPENSION, {"can_id": SPEED_ID}),
        Reason.COUNTER: (Kind.CONSTANT, {"can_id": SPEED_ID, "field": Field(48, 4), "amount": 3}),
    }.get(cause, (Kind.OFFSET, {"can_id": SPEED_ID, "field": SPEED.field, "amount": 9000}))
    return attacker.apply([attacker.plan(kind, 10, 5, **aim)])


@pytest.mark.parametrize(
    "cause", ["UNKNOWN_ID", "LENGTH", "EARLY", "COUNTER", "CHECKSUM", "SILENT", "RELATION", "LINK"]
)
def test_each_kind_of_alarm_is_drawn_beside_what_was_expected(model, drive, cause):
    scan = Detector(model).scan(spoiled(drive, Reason[cause]))
    alarm = next(alarm for alarm in scan.alarms if 10 <= alarm.start_s < 15)
    with styled_figure(2) as figure:
        axes = figure.subplots()
        draw_evidence(axes, scan, alarm)
    labels = axes.get_legend_handles_labels()[1]
    assert {"flagged", "seen"} & set(labels)
    assert cause == "UNKNOWN_ID" or any("expected" in label for label in labels)
    assert axes.get_xlim()[0] < 10 < alarm.end_s <= axes.get_xlim()[1]


@pytest.mark.parametrize(("command", "pictures"), [("scan", 2), ("emulate", 3)])
def test_a_report_has_a_timeline_the_evidence_and_any_cycles(cli, model, drive, tmp_path, command, pictures):
    model.save(tmp_path / "model.json")
    log, report = tmp_path / "<b>.log", tmp_path / "report.html"
    write(spoiled(drive, Reason.UNKNOWN_ID), log)
    (alarm,) = cli(command, tmp_path / "model.json", log, "--report", report, "--json").json["alarms"]
    html = report.read_text(encoding="utf-8")
    assert alarm["reason"] in html
    assert "&lt;b&gt;.log" in html
    assert len(figures(report)) == pictures
    assert ("cycles (modelled)" in figures(report)[-1]) == (command == "emulate")
    assert "being read" in cli(command, tmp_path / "model.json", log, "--report", log).refusal


def test_a_log_of_one_frame_has_a_report(cli, model, drive, tmp_path):
    model.save(tmp_path / "model.json")
    write(drive[:1], tmp_path / "a.log")
    assert (
        cli("scan", tmp_path / "model.json", tmp_path / "a.log", "--report", tmp_path / "a.html").status == 0
    )
    assert "There were no alarms" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_the_demo_ends_with_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("demo").out.strip().endswith((tmp_path / "canwarden-demo.html").as_uri())
    assert len(figures(tmp_path / "canwarden-demo.html")) >= 5
