from datetime import datetime, timedelta

import numpy as np
import pytest

from canwarden import InputError
from canwarden.bursts import explain_bursts
from canwarden.bursts.listed import read_listed
from canwarden.bursts.states import read_states

ONSETS_S = 20 + 30 * np.arange(14) + np.random.default_rng(0).uniform(0, 20, 14).round(2)


def state_rows():
    """A burst follows 0.8 s after the gateway starts flashing."""
    rng = np.random.default_rng(1)
    rows = [(0.0, "gateway", "idle"), (450.0, "gateway", "idle")]
    for index, onset in enumerate(ONSETS_S):
        rows += [(onset, "gateway", ["Flashing", "FLASHING"][index % 2]), (onset + 2, "gateway", "null")]
    for name, values in ("door", ["open", "shut", ""]), ("volts", ["12.5", "13.25", "NaN", "inf", "SNA"]):
        rows += [(round(time, 2), name, rng.choice(values)) for time in rng.uniform(0, 450, 60)]
    return [*rows, (3.0, "unused", "N/A")]


def as_date(seconds):
    return (datetime(2024, 5, 31, 23, 58) + timedelta(seconds=seconds)).isoformat(" ")


@pytest.mark.parametrize(
    ("header", "start", "separator", "spell"),
    [
        ("time,name,value", "start", ",", "{:.2f}".format),
        ("Export\n\nTimestamp;Signal;Value", "Start (s)", ";", lambda s: f"{s:.2f}".replace(".", ",")),
        ("time_ms\tvariable\tvalue", "start_ms", "\t", lambda s: f"{1.7e12 + 1000 * s:.0f}"),
        ("time,name,value", "time", ",", as_date),
    ],
)
def test_a_table_as_exported(tmp_path, header, start, separator, spell):
    states, bursts = tmp_path / "states.csv", tmp_path / "bursts.csv"
    states.write_text("\n".join([header, *(separator.join([spell(t), *rest]) for t, *rest in state_rows())]))
    bursts.write_text("\n".join([f"{start}{separator}note", *(spell(each + 0.8) for each in ONSETS_S)]))
    result = explain_bursts(states=states, bursts=bursts, models="tree")
    assert [burst.start_s for burst in result.bursts] == pytest.approx(ONSETS_S + 0.8)
    assert [(cause.arbitration_id, cause.name) for cause in result.causes] == [(None, "gateway")]
    assert "Flashing" in result.rules[0].text
    assert (result.rules[0].followed, result.rules[0].cases, result.variables) == (14, 14, 3)
    assert result.test.balanced_accuracy > 0.9


def test_a_value_going_missing_can_be_the_cause(tmp_path):
    states = tmp_path / "states.csv"
    states.write_text("time,name,value\n" + "".join(f"{t},{name},{v}\n" for t, name, v in state_rows()))
    result = explain_bursts(states=states, bursts=ONSETS_S + 2.7, models="tree")
    assert result.causes[0].name == "gateway"
    assert result.rules[0].followed == 14


def test_rows_without_a_time_or_a_name_are_counted(cli, tmp_path):
    (tmp_path / "states.csv").write_text("time,name,value\n1,a,2\nNaN,b,3\n2,,3\n3,a,4\n")
    (tmp_path / "bursts.csv").write_text("2.5\n")
    outcome = cli("bursts", "--states", tmp_path / "states.csv", "--bursts", tmp_path / "bursts.csv")
    assert "2 row(s) with no time or name left out, first at line 3" in outcome.err
    assert outcome.out.startswith("1 burst: too few")


def test_a_table_in_which_nothing_changes(tmp_path):
    (tmp_path / "states.csv").write_text("time,name,value\n0,door,shut\n450,door,shut\n")
    result = explain_bursts(states=tmp_path / "states.csv", bursts=ONSETS_S)
    assert not result.causes
    assert [scores.balanced_accuracy for scores in result.models] == [0.5] * 3


def test_a_table_beside_a_log(plant, onsets_s, tmp_path):
    rows = "".join(f"{each},heater,on\n{each + 1},heater,off\n" for each in onsets_s)
    (tmp_path / "states.csv").write_text("time,name,value\n" + rows)
    result = explain_bursts(plant(onsets_s + 0.7), states=tmp_path / "states.csv", models="tree")
    assert result.causes[0].name == "heater"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,name,value\n", "no rows"),
        ("time,name\n1,a\n", "no column 'value'"),
        ("time,name,value\n1,a,2\nsoon,a,3\n", "line 3: time is 'soon'"),
        ("time,name,value\n,a,2\n2,,3\n", "no rows with a time and a name"),
        ("time,name,value\n1700000000000,a,2\n", "line 2: .* time_ms"),
        ("time,name,value\n05/06/2024 10:00:00,a,2\n", "line 2: .* not a date like 2024-05-31"),
        ("time,name,value\n10:00:00,a,2\n", "line 2: .* not a date like 2024-05-31"),
        ("time,name,value\n2024-05-31 10:00:00,a,2\n31/05/2024,a,3\n", "line 3: .* not a date"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (tmp_path / "states.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_states(tmp_path / "states.csv")


@pytest.mark.parametrize(
    "text", ["1.5,2.0\n7,7.25\n", "start_s,end_s\n1.5,2\n7,7.25\n", "Time;Duration [ms]\n1,5;500\n7;250\n"]
)
def test_a_list_of_bursts_as_typed(tmp_path, text):
    (tmp_path / "bursts.csv").write_text(text)
    listed = read_listed(tmp_path / "bursts.csv")
    assert (listed.starts_us.tolist(), listed.ends_us.tolist()) == ([1.5e6, 7e6], [2e6, 7.25e6])


def test_a_list_may_use_the_logs_own_clock_and_must_fit_it():
    first_us = 1_700_000_000_000_000
    none_seen = np.empty((0, 2), np.int64)
    for start_s in 5, 1_700_000_005:
        spans = read_listed([(start_s, start_s + 1)]).spans("a.log", first_us, first_us + 10**7, none_seen)
        assert (spans - first_us).tolist() == [[5_000_000, 6_000_000]]
    with pytest.raises(InputError, match=r"burst at 11\.000 s is outside a\.log"):
        read_listed([5, 11]).spans("a.log", first_us, first_us + 10**7, none_seen)


def test_a_list_for_several_logs_says_where_each_burst_is(tmp_path):
    (tmp_path / "bursts.csv").write_text("log,start\nb,1\nx/a.log,2\nb.log.gz,3\n")
    listed = read_listed(tmp_path / "bursts.csv")
    parts = listed.shared_out(["x/a.log", "y/a.log", "x/b.log.gz"])
    assert [part.starts_us.tolist() for part in parts] == [[2e6], [], [1e6, 3e6]]
    with pytest.raises(InputError, match="'b' names none"):
        listed.shared_out(["x/a.log"])
    with pytest.raises(InputError, match="needs a column 'log'"):
        read_listed([1]).shared_out(["a.log", "b.log"])


def test_a_single_column_may_have_decimal_commas(tmp_path):
    (tmp_path / "bursts.csv").write_text("Start\n64,636\n\n70\n")
    assert read_listed(tmp_path / "bursts.csv").starts_us.tolist() == [64_636_000, 70_000_000]


@pytest.mark.parametrize("date", ["2024/06/05 09:05:07.25", "05.06.2024 09:05:07.25", "5.6.2024 9:05:07,25"])
def test_other_spellings_of_a_date(tmp_path, date):
    (tmp_path / "states.csv").write_text(f"time;name;value\n2024-06-05T09:05:07;a;1\n{date};a;2\n")
    assert np.diff(read_states(tmp_path / "states.csv").t_us).tolist() == [250_000]


def test_a_name_in_another_case_is_the_same_variable(tmp_path):
    (tmp_path / "states.csv").write_text("time,name,value\n1,Gear,P\n2,door,open\n3,GEAR,R\n")
    states = read_states(tmp_path / "states.csv")
    assert (states.names, states.owners.tolist()) == (["Gear", "door"], [0, 1, 0])


def test_a_copy_of_a_table_cannot_confirm_it(tmp_path):
    tables = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for table in tables:
        table.write_text("time,name,value\n0,door,shut\n9,door,open\n")
    (tmp_path / "bursts.csv").write_text("log,start\na,5\nb,5\n")
    with pytest.raises(InputError, match=r"b\.csv: repeats a burst of"):
        explain_bursts(states=tables, bursts=tmp_path / "bursts.csv")


def test_the_report_of_a_table_lists_only_what_is_known(cli, tmp_path):
    states, bursts, page = (tmp_path / name for name in ("states.csv", "bursts.csv", "page.html"))
    states.write_text("time,name,value\n1,a,2\n3,a,4\n")
    bursts.write_text("2.5\n")
    assert cli("bursts", "--states", states, "--bursts", bursts, "--report", page).status == 0
    assert "start s" in page.read_text()
    assert "most delayed" not in page.read_text()
