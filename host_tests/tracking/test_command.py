import csv
import random
from datetime import datetime, timedelta

import pytest

from host_tests.tracking.made_up import NAMES, PLACES, RANGE, line, watch

PATH = line(2 + 2j, 12 + 9j, 5, 30)
NOISY = 7
HEADER = "time,sensor,x,y,radius"
SENSORS = [
    "sensor,x,y,range",
    *(f"{n},{p.real},{p.imag},{RANGE}" for n, p in zip(NAMES, PLACES, strict=True)),
]


def rows(spell_time=str):
    rates = [0.9 if number == NOISY else 0.03 for number in range(len(PLACES))]
    return [
        f"{spell_time(time)},{NAMES[sensor]},{place.real:.4f},{place.imag:.4f},0.4"
        for time, sensors, places in watch([PATH], 40, false_alarms=rates)
        for sensor, place in zip(sensors, places, strict=True)
    ]


ROWS = rows()


@pytest.fixture
def track(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(readings, *options, sensors=SENSORS, header=HEADER):
        (tmp_path / "readings.csv").write_text("\n".join([header, *readings]))
        (tmp_path / "sensors.csv").write_text("\n".join(sensors))
        return cli("track", "readings.csv", "--sensors", "sensors.csv", "-o", "tracks.csv", *options)

    return run


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_it_writes_tracks_and_reliability(track, tmp_path):
    result = track(ROWS, "--json").json
    assert (result["readings"], result["snapshots"], result["points"]) == (len(ROWS), 40, 30)
    assert [(each["start"], each["end"]) for each in result["tracks"]] == [(5, 34)]
    assert result["distrusted"][0] == NAMES[NOISY]
    points = table(tmp_path / "tracks.csv")
    assert list(points[0]) == ["track", "time", "x", "y", "confidence"]
    assert all(abs(complex(float(p["x"]), float(p["y"])) - PATH[int(p["time"])]) < 0.4 for p in points)
    sensors = table(tmp_path / "tracks.reliability.csv")
    assert [each["sensor"] for each in sensors] == NAMES.tolist()
    assert min(sensors, key=lambda each: float(each["reliability"])) == sensors[NOISY]


def test_untidy_rows_in_any_order_give_the_same_tracks(track, tmp_path):
    track(ROWS)
    expected = (tmp_path / "tracks.csv").read_text()
    untidy = [row.replace(",", ";").replace(".", ",") for row in random.Random(0).sample(ROWS, len(ROWS))]
    assert track(untidy, header="Field trial\n\nTime (s);Sensor;X;Y;Radius").status == 0
    assert (tmp_path / "tracks.csv").read_text() == expected


@pytest.mark.parametrize("zone", ["", "+02:00"])
def test_dates_come_back_as_dates(track, tmp_path, zone):
    assert track(rows(lambda time: f"{datetime(2024, 3, 1) + timedelta(minutes=time)}{zone}")).status == 0
    assert table(tmp_path / "tracks.csv")[0]["time"] == f"2024-03-01T00:05:00{zone}"


def test_sensors_may_keep_their_own_time(track):
    jittered = [
        f"{int(row.split(',')[0]) + index % 97 / 500},{row.split(',', 1)[1]}"
        for index, row in enumerate(ROWS)
    ]
    outcome = track(jittered, "--json")
    assert (outcome.json["snapshots"], outcome.json["points"]) == (40, 30)
    assert "gathered in steps" in outcome.err


def test_rows_that_lack_a_value_are_counted(track):
    outcome = track(
        [ROWS[0], "3,s1,,1,1", ",s1,0,1,1", "3,,0,1,1", "3,s1,0,NaN,1", "3,s1,0", *ROWS[1:]], "--json"
    )
    assert (outcome.json["readings"], outcome.json["skipped_lines"], outcome.json["points"]) == (
        len(ROWS),
        5,
        30,
    )
    assert "5 row(s) lack a value, the first on line 3" in outcome.err


@pytest.mark.parametrize(
    ("readings", "sensors", "problem"),
    [
        (["1,s1,0,1,1", "1,s999,0,0,1"], SENSORS, "readings.csv: line 3: sensor 's999' is not in the table"),
        (["1,s1,east,1,1"], SENSORS, "line 2: x is 'east'"),
        (["1,s1,0,1,-1"], SENSORS, "line 2: the radius is negative"),
        (["01/02/2024,s1,0,1,1"], SENSORS, "line 2: time is '01/02/2024'"),
        (["05/06/2024 14:00,s1,0,1,1"], SENSORS, "not an ISO date like 2024-05-31"),
        (["2024-01-02,s1,0,1,1", "7,s1,0,1,1"], SENSORS, "line 3: time is '7', which is not an ISO date"),
        (["1,s1,0,1,"], SENSORS, "1 row(s) lack a value"),
        (["1,s1,0,1000,1"], SENSORS, "unit of length"),
        ([], SENSORS, "has no readings"),
        (ROWS, SENSORS[:1], "sensors.csv: there are no sensors"),
        (ROWS, [*SENSORS, "s1,5,5,1"], "sensor 's1' is listed twice"),
        (ROWS, [*SENSORS, "new,5,5,0"], "sensor 'new' has the range 0"),
        (ROWS, [*SENSORS, "new,5,,1"], "line 258: y is ''"),
        (ROWS, [*SENSORS, ",5,5,1"], "line 258: the sensor has no name"),
    ],
)
def test_bad_input_is_refused_and_the_old_tracks_stay(track, tmp_path, readings, sensors, problem):
    (tmp_path / "tracks.csv").write_text("old")
    assert problem in track(readings, sensors=sensors).refusal
    assert (tmp_path / "tracks.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--beta", "2"], "beta is 2"),
        (["--omega", "0"], "omega is 0"),
        (["--step", "-1"], "step is -1"),
        (["--reliability", "sensors.csv"], "is a file being read"),
        (["--report", "tracks.csv"], "a file of their own"),
    ],
)
def test_bad_options_are_refused(track, options, problem):
    assert problem in track(ROWS, *options).refusal


def test_a_sensors_name_stays_text(track, tmp_path):
    readings, sensors = ([row.replace(f"s{NOISY},", "=<b>,") for row in each] for each in (ROWS, SENSORS))
    assert "the worst: =<b>" in track(readings, "--report", "page.html", sensors=sensors).out
    assert "=&lt;b&gt;" in (tmp_path / "page.html").read_text()
    assert table(tmp_path / "tracks.reliability.csv")[NOISY]["sensor"] == "'=<b>"


def test_a_report_without_tracks(track, tmp_path):
    assert "0 track(s)" in track(ROWS[:1], "--report", "page.html").out
    assert "No candidate" in (tmp_path / "page.html").read_text()
    assert table(tmp_path / "tracks.csv") == []


def test_letter_case_counts_only_where_it_tells_sensors_apart(track):
    assert track([row.upper() for row in ROWS], "--json").json["points"] == 30
    twins = ["sensor,x,y,range", "ab,0,0,1", "AB,5,5,1"]
    assert track(["1,ab,0,0,1", "1,AB,5,5,1"], sensors=twins).status == 0
    assert "'Ab' is not in the table" in track(["1,Ab,0,0,1"], sensors=twins).refusal
