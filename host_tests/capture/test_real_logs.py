"""The real recordings, against other readers."""

import csv
import gzip
import json
import shutil
import zipfile
from decimal import Decimal

import can
import numpy as np
import pytest

from canwarden.capture import EXTENDED, read, read_all
from canwarden.capture.log import read_log
from canwarden.capture.options import ReadOptions
from canwarden.capture.source import Source, find_logs
from canwarden.errors import InputError


def frames_of(capture):
    columns = (capture.ids & (EXTENDED - 1)).tolist(), capture.payloads.tolist(), capture.lengths.tolist()
    return [(can_id, data.to_bytes(length, "little")) for can_id, data, length in zip(*columns, strict=True)]


def test_every_line_of_every_recording_is_understood(shared_data):
    sources = [each for name in ("attacks", "clean", "vehicles") for each in find_logs(shared_data / name)]
    assert len(sources) > 40
    for source in sources:
        has_two_buses = "kona" in str(source) or "rav4_2019" in str(source)
        log = read_log(source, ReadOptions("0" if has_two_buses else None))
        lines = len(source.read_bytes(1 << 28).splitlines())
        assert len(log.capture) + log.other_channels + log.other_lines == lines, source
        assert log.other_lines < 20, source


@pytest.mark.parametrize(
    "name", ["attacks/road/fuzzing_attack_3.log.gz", "vehicles/honda_civic_8th/40mph.trc.gz"]
)
def test_python_can_agrees_on_recordings(shared_data, name):
    capture, messages = read(shared_data / name), list(can.LogReader(shared_data / name))
    assert frames_of(capture) == [(message.arbitration_id, message.data) for message in messages]
    seconds = np.array([message.timestamp - messages[0].timestamp for message in messages])
    assert np.abs(capture.seconds - seconds).max() < 1e-6


def test_python_can_agrees_on_vendors_files(shared_data):
    for path in sorted((shared_data / "formats" / "python-can").iterdir()):
        if path.name in ("single_frame.asc", "issue_1299.asc"):
            continue  # python-can cuts the first's 64 bytes to 8, and takes a length code of 13 for CAN FD
        theirs = [m for m in can.LogReader(path) if not (m.is_error_frame or m.is_fd)]
        for channel in {message.channel for message in theirs} or {None}:
            number = channel if channel is None or path.suffix == ".trc" else channel + 1
            log = read_log(Source(path), ReadOptions(number))
            assert not len(log.skipped_lines), path
            expected = [(m.arbitration_id, m.data) for m in theirs if m.channel == channel and m.data]
            assert frames_of(log.capture[~log.capture.remote]) == expected, path


def spaced(cells):
    return bytes.fromhex("".join(cells))


@pytest.mark.parametrize(
    ("name", "header_lines", "parse"),
    [
        ("attacks/can_train_and_test/DoS-1.csv.gz", 1, lambda r: (r[0], int(r[1], 16), spaced(r[2]))),
        (
            "attacks/hcrl_survival/spark_fuzzy.csv.gz",
            1,
            lambda r: (r[0], int(r[1], 16), spaced(r[3:][: int(r[2])])),
        ),
        (
            "vehicles/alfa_giulia/drive_3.csv.gz",
            0,
            lambda r: (r[0], int(r[2], 16), int(r[4], 2).to_bytes(int(r[3]))),
        ),
    ],
)
def test_a_plain_csv_reader_agrees(shared_data, name, header_lines, parse):
    with gzip.open(shared_data / name, "rt") as file:
        rows = [parse(row) for row in list(csv.reader(file))[header_lines:]]
    capture = read(shared_data / name)
    assert frames_of(capture) == [row[1:] for row in rows]
    assert capture.t_us.tolist() == [int(Decimal(row[0]) * 10**6 + Decimal("0.5")) for row in rows]


@pytest.mark.parametrize("folder", ["road", "j1939"])
def test_labels_from_metadata_have_the_stated_counts(shared_data, folder):
    metadata = json.loads((shared_data / "attacks" / folder / "capture_metadata.json").read_text())
    for name, entry in metadata.items():
        assert (
            read(shared_data / "attacks" / folder / f"{name}.log.gz").labels.sum() == entry["attack_frames"]
        )


@pytest.fixture
def road(tmp_path):
    """A folder laid out as ROAD is."""
    injection = {"injection_id": "0xd0", "injection_data_str": "XX0X", "injection_interval": [1, 2]}
    files = {
        "attacks/capture_metadata.json": json.dumps({"light_attack": injection}),
        "attacks/light_attack.log": "".join(f"({9 + n}.0) can0 0D0#11{n // 2}4\n" for n in range(4)),
        "ambient/drive.log": "(5.0) can0 0D0#1100\n",
        "signal_extractions/ambient/drive.csv": "Label,Time,ID,Signal_1\n",
        "readme.txt": "About the data\n",
    }
    for name, content in files.items():
        (tmp_path / "road" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "road" / name).write_text(content)
    return tmp_path / "road"


def test_road_is_read_as_a_folder_or_a_zip(road, tmp_path):
    archive = shutil.make_archive(tmp_path / "road", "zip", tmp_path, "road")
    for path in road, archive:
        ambient, attack = read_all([path])
        assert ambient.labels is None
        assert attack.labels.tolist() == [False, True, False, False]
        assert read(path).seconds.tolist() == [0, 1, 2, 3, 4]
    assert read(f"{archive}/road/attacks/light_attack.log").labels.sum() == 1
    assert len(read(f"{archive}/road/ambient")) == 1


def test_damaged_metadata_is_refused(road):
    (road / "attacks" / "capture_metadata.json").write_text('{"light_attack": {"injection_interval": 3}}')
    with pytest.raises(InputError, match=r"capture_metadata\.json: is damaged"):
        read(road / "attacks")


def test_a_workbook_is_told_from_a_zip_of_logs(tmp_path):
    with zipfile.ZipFile(tmp_path / "drive.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    with pytest.raises(InputError, match="as CSV"):
        read(tmp_path / "drive.xlsx")
