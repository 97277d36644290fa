import numpy as np
import pytest


def periodic(can_id, period_ms, start_ms=0, end_ms=10_000, data=lambda n: f"{n % 4:02X}", label=0):
    times = np.arange(start_ms, end_ms, period_ms)
    return [(time, can_id, data(n), label) for n, time in enumerate(times)]


@pytest.fixture
def inspect(cli, saved):
    def run(frames, *options):
        lines = [
            f"({time / 1000:.6f}) can0 {can_id}#{data} {label}\n"
            for time, can_id, data, label in sorted(frames)
        ]
        outcome = cli("inspect", saved("".join(lines)), *options)
        return outcome.json["logs"][0] if "--json" in options else outcome.out

    return run


def test_periods_jitter_lengths_and_bits(inspect):
    random = np.random.default_rng(0)
    jittery = [(time + random.normal(0, 0.2), *rest) for time, *rest in periodic("100", 10, start_ms=5)]
    events = [(time, "200", "0000", 0) for time in random.uniform(0, 10_000, 200)]
    first, second = inspect(jittery + events, "--json")["messages"]
    assert first["period_ms"] == pytest.approx(10, abs=0.01)
    assert first["jitter_ms"] == pytest.approx(0.2 * 2**0.5, rel=0.1)
    assert (first["lengths"], first["changing_bits"], first["changing_mask"]) == ([1], 2, "03")
    assert (second["period_ms"], second["changing_bits"], first["dropped_frames"]) == (None, 0, 0)


def test_dropped_frames_are_told_from_gaps_and_late_frames(inspect):
    frames = [frame for frame in periodic("100", 10) if not 4000 < frame[0] < 6000]
    frames[50] = (frames[50][0] + 7, *frames[50][1:])
    del frames[100:102], frames[20]
    log = inspect(frames, "--json")
    assert log["gaps"] == [{"start_s": 4.0, "duration_s": 2.0}]
    assert log["dropped_frames"] == 3


def test_an_id_that_changes_its_rate_drops_nothing(inspect):
    frames = periodic("100", 10) + periodic("200", 20, end_ms=7000) + periodic("200", 100, start_ms=7000)
    assert inspect(frames, "--json")["dropped_frames"] == 0


def test_load_follows_the_bit_rate(inspect):
    frames = periodic("555", 1, end_ms=3000, data=lambda n: "55" * 8)
    assert inspect(frames, "--json")["bus_load"] == pytest.approx(112 / 500, rel=0.02)
    assert inspect(frames, "--json", "--bitrate", "250000")["bus_load"] == pytest.approx(112 / 250, rel=0.02)


def test_each_attack_has_its_own_shortcuts(inspect):
    def varied(n):
        return f"{n + 16:02X}"

    genuine = periodic("100", 10, end_ms=20_000)
    frames = [
        *(frame for frame in genuine if not 15_000 <= frame[0] < 16_000),
        *periodic("000", 10, 1, 1000, varied, label=1),
        *periodic("100", 10, 5001, 6000, varied, label=1),
        *periodic("100", 10, 10_001, 11_000, lambda n: "FF", label=1),
        *periodic("100", 10, 15_000, 16_000, varied, label=1),
    ]
    log = inspect(frames, "--json")
    shares = [
        [attack[rule] for rule in ("unknown_id", "fixed_payload", "rate_rule")] for attack in log["attacks"]
    ]
    assert shares == [[1, 0, 0], [0, 0, 1], [0, 1, 1], [0, 0, 0]]
    assert (log["labels"], log["attack_frames"]) == ("per frame", 400)
    assert "fixed payload" in inspect(frames)


def test_labels_that_cover_all_traffic_are_per_interval(inspect):
    frames = [frame for can_id in ("100", "200", "300") for frame in periodic(can_id, 10)]
    marked = [(time, can_id, data, int(2000 < time < 4000)) for time, can_id, data, _ in frames]
    assert inspect(marked, "--json")["labels"] == "per interval"


def test_a_file_of_can_fd_alone_is_described_here_and_refused_elsewhere(cli, saved, tmp_path):
    log = saved("(1.0) can0 100##100\n")
    assert "CAN FD frames (left out): 1" in cli("inspect", log).out
    assert "no classic CAN frame" in cli("convert", log, tmp_path / "out.csv").refusal


def test_the_report_shows_the_load_and_the_attacks(inspect, tmp_path):
    inspect(periodic("100", 10) + periodic("0AB", 10, 1, 1000, label=1), "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(words in page for words in ("Bus load", "0x0AB", "fixed payload"))


def test_several_logs_are_added_up(cli, saved):
    first, second = saved("(1.0) can0 100#\n(3.0) can0 200#\n", "a"), saved("(7.0) can0 100#\n", "b")
    result = cli("inspect", first, second, "--json").json
    assert (result["frames"], result["ids"], result["duration_s"]) == (3, 2, 2.0)


@pytest.mark.parametrize("through_its_folder", [False, True])
def test_no_output_replaces_a_log_being_read(cli, saved, through_its_folder):
    content = "(1.0) can0 100#00\n"
    log = saved(content, "drive.log")
    given = log.parent if through_its_folder else log
    assert "being read" in cli("inspect", given, "--report", log).refusal
    assert "being read" in cli("convert", given, log).refusal
    assert log.read_text() == content
