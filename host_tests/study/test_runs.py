"""Whole runs of `study` and of `scan` over many logs, here and on a Dask cluster."""

import csv
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from canwarden.capture import write
from canwarden.cli._main import main
from canwarden.study import tasks
from canwarden.traffic import Attacker, drive

START_LIMIT_S = 120
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """A real Dask scheduler and its workers, each a process on loopback."""

    def __init__(self, folder):
        import distributed

        self.processes = {}
        address_file = folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", address_file)
        self.client = distributed.Client(
            scheduler_file=address_file, timeout=START_LIMIT_S, set_as_default=False
        )
        self.address = json.loads(address_file.read_text())["address"]
        self._folder = folder

    def _start(self, name, program, *options):
        command = [sys.executable, "-m", "dask", program, *LOOPBACK, *options]
        self.processes[name] = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def _add_workers(self):
        while len(self.processes) < 3:
            name = f"worker-{time.monotonic_ns()}"
            options = ["--name", name, "--no-nanny", "--nthreads", "1", "--local-directory", self._folder]
            self._start(name, "worker", self.address, *options)
        self.client.wait_for_workers(2, START_LIMIT_S)

    @contextmanager
    def losing_a_worker(self):
        """Two workers, one of which is killed as soon as it has tasks in hand."""
        self._add_workers()
        address, worker = next(iter(self.client.scheduler_info()["workers"].items()))
        victim, over = self.processes[worker["name"]], threading.Event()

        def kill_when_busy():
            while not over.wait(0.01):
                if len(self.client.processing().get(address, ())) > 1:
                    victim.kill()
                    return

        killer = threading.Thread(target=kill_when_busy)
        killer.start()
        try:
            yield
        finally:
            over.set()
            killer.join()
        assert victim.poll() is not None, "the worker was never busy"
        del self.processes[worker["name"]]

    def close(self):
        self.client.close()
        for process in self.processes.values():
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


STUDY = """
title = "<i>Small</i>"
train = [{ drive = 1, seconds = 30 }]
test = [
    { path = "clean.log" },
    { path = "damaged.log" },
    { drive = 11, seconds = 20, inject = "flood" },
    { drive = 12, seconds = 20, inject = "suspension" },
]
masquerade_trials = 6
training_minutes = [0.25]
sweep = { depths = [], trees = [], hidden_units = [4] }
"""
DETECTION = {"f1": 0.5, "false_positives": 1, "false_alarms": 2}
LOAD = {"cpu_load": 0.25, "core_cycles": {"mean": 300}}
LIVE = {
    "capture": "a.log",
    "offline": DETECTION,
    "modelled": LOAD,
    "runs": [{"detection": DETECTION, "cost": LOAD}],
}


def table(report, name):
    with (report / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder of a study that has been run here, into report/."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(STUDY)
    (folder / "damaged.log").write_bytes(b"\x1f\x8b not gzip")
    write(drive(20, seed=10), folder / "clean.log")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):  # noqa: PT012
        patch.setattr(tasks, "cache_dir", lambda: folder / "cache")
        main(["study", str(folder / "study.toml"), "-o", str(folder / "report"), "--jobs", "1"])
    return folder


def test_the_report_has_every_section_and_export(study):
    html = (study / "report/index.html").read_text(encoding="utf-8")
    assert re.findall(r"<h2[^>]*>(\d)", html) == list("1234567")
    assert "<i>" not in html
    links = re.findall('href="([^#"]+)"', html)
    assert all((study / "report" / link).stat().st_size for link in links)
    assert sum(link.endswith(".pdf") for link in links) == html.count("<img") == 4
    assert sum(link.endswith(".csv") for link in links) == html.count("<table")
    assert "No figure in this report comes from hardware" in html


def test_the_figures_are_those_of_the_attacks(study):
    by_attack = {(row["attack"], row["model"]): row for row in table(study / "report", "by-attack")}
    assert (
        float(by_attack["flood", "timing"]["recall"]) == float(by_attack["flood", "default"]["recall"]) == 1
    )
    only = {row["attack"]: row["default only"] for row in table(study / "report", "against-timing")}
    assert only == {"flood": "0", "suspension": "1"}
    assert [row["lost"] for row in table(study / "report", "full-load")] == ["0", "0"]
    assert {"PC model", "float network", "int8 network"} <= {
        row["model"] for row in table(study / "report", "compression")
    }
    (failure,) = table(study / "report", "failures")
    assert "damaged.log" in failure["failure"]


def test_a_second_run_computes_nothing_and_says_which_kit_is_real(cli, study, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "cache_dir", lambda: study / "cache")
    options = []
    for name, kit in {"a.json": "EMULATED KIT", "b.json": "0670FF"}.items():
        (tmp_path / name).write_text(json.dumps(LIVE | {"kit": kit}), encoding="utf-16")
        options += ["--live", tmp_path / name]
    outcome = cli("study", study / "study.toml", "-o", tmp_path, "--jobs", 1, "--json", *options)
    assert re.search(r"(\d+) of \1 tasks came from the cache", outcome.err)
    assert [row["mean F1"] for row in table(study / "report", "models")] == [
        str(row["mean_f1"]) for row in outcome.json["models"]
    ]
    places = [row["where"] for row in table(tmp_path, "live")]
    assert places[:3] + places[5:] == ["offline", "emulated", "emulated kit, run 1", "real kit 0670FF, run 1"]


def test_a_cluster_that_loses_a_worker_writes_the_same_report(cli, study, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "cache_dir", lambda: tmp_path / "cache")
    with cluster.losing_a_worker():
        outcome = cli("study", study / "study.toml", "-o", tmp_path, "--scheduler", cluster.address)
    assert outcome.status == 0, outcome.err
    for path in (study / "report").rglob("*.*"):
        assert (tmp_path / path.relative_to(study / "report")).read_bytes() == path.read_bytes(), path.name


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, model):
    """A model, and a folder of logs, of which the odd ones are flooded."""
    folder = tmp_path_factory.mktemp("fleet")
    model.save(folder / "model.json")
    for number in range(8):
        attacker = Attacker(drive(6, seed=20 + number))
        write(
            attacker.apply([attacker.plan("flood", 3, 1)] * (number % 2)), folder / "logs" / f"{number}.log"
        )
    return folder / "model.json", folder / "logs"


def test_many_logs_give_what_each_gives_alone(cli, fleet, tmp_path):
    model, logs = fleet
    together = cli("scan", model, logs, "--json", "--report", tmp_path / "fleet.html").json
    alone = [cli("scan", model, log, "--json").json for log in sorted(logs.iterdir())]
    assert together["alarms"] == [alarm for each in alone for alarm in each["alarms"]]
    assert together["frames"] == sum(each["frames"] for each in alone)
    assert (tmp_path / "fleet.html").read_text(encoding="utf-8").count("unknown ID") == 4


def test_an_unreadable_log_is_reported_and_the_rest_are_scanned_here_or_on_a_cluster(
    cli, fleet, cluster, tmp_path
):
    (tmp_path / "empty.log").touch()
    command = ["scan", *fleet, tmp_path / "empty.log", "--json"]
    local = cli(*command, "--jobs", 2)
    assert "1 of 9 logs could not be read" in local.refusal
    assert [bool(log["error"]) for log in json.loads(local.out)["logs"]] == [False] * 8 + [True]
    with cluster.losing_a_worker():
        assert cli(*command, "--scheduler", cluster.address) == local
