"""A real `dask scheduler` with two `dask worker` processes, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from posekin import InputError, write
from posekin.body.camera import film
from posekin.body.human.actions import human_routine
from posekin.repair.faults import add_faults

distributed = pytest.importorskip("distributed")


def until(found, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    card = home / "scheduler.json"
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])
    }
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *shared, "--scheduler-file", card]
        processes.append(
            subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", home)
        until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, workers={each.pid for each in processes[1:]})
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_one_input_and_its_error_go_through_the_cluster(lab, cluster):
    lab.make({"a.csv": 1, "b.csv": "2 bad"})
    assert lab.run(["a.csv"], "out/a.npz", scheduler=cluster.address) == 0
    with pytest.raises(InputError, match=r"out/b\.npz cannot hold it"):
        lab.run(["b.csv"], "out/b.npz", scheduler=cluster.address)
    assert lab.results() == {"a.npz": "2.0"}
    assert {pid for pid, _ in lab.events()} <= cluster.workers


def test_workers_with_another_posekin_are_refused(lab, cluster, monkeypatch):
    monkeypatch.setattr("posekin.batch.fingerprints.of_posekin", lambda: "next")
    with pytest.raises(InputError, match="another version"):
        lab.run(lab.make({"a.csv": 1, "b.csv": 2}), scheduler=cluster.address)
    assert lab.started() == []


def test_a_real_repair_gives_the_same_bytes_as_a_local_one(lab, cluster, cli):
    rng = np.random.default_rng(0)
    sound = film(human_routine(20).select(range(15)), rng).poses
    write(sound, "examples.npz")
    for name in ("in/a.npz", "in/day/b.csv"):
        write(add_faults(sound[:120], rng).poses, name)
    lab.make({"in/cut.npz": "PK"})
    for folder, *where in [("local", "--jobs", 1), ("remote", "--scheduler", cluster.address)]:
        outcome = cli("repair", "in", "-o", folder, "--examples", "examples.npz", *where)
        assert (outcome.status, "cut.npz is damaged" in outcome.err) == (2, True)
    for name in ("a.npz", "day/b.csv", "day/b.changes.csv"):
        assert Path("remote", name).read_bytes() == Path("local", name).read_bytes()
    again = cli("repair", "in", "-o", "remote", "--examples", "examples.npz", "--jobs", 1)
    assert "(2 by an earlier run)" in again.out


def test_killing_a_worker_midway_changes_nothing(lab, cluster):
    inputs = lab.make({f"in/{i}.csv": i for i in range(12)} | {"in/slow.csv": "5 hang-once"})

    def kill_whoever_hangs():
        [pid] = until(lambda: [pid for pid, event in lab.events() if event == "started slow.csv"])
        assert pid in cluster.workers
        os.kill(pid, signal.SIGKILL)

    killer = threading.Thread(target=kill_whoever_hangs, daemon=True)
    killer.start()
    assert lab.run(inputs, "remote", scheduler=cluster.address) == 0
    killer.join()
    assert {pid for pid, event in lab.events() if event == "started slow.csv"} == cluster.workers
    receivers = [pid for pid, event in lab.events() if event == "received"]
    assert sorted(receivers) == sorted(cluster.workers)
    assert lab.run(inputs, "local") == 0
    assert lab.results("remote") == lab.results("local")
    assert len(lab.results("remote")) == 13


def test_an_address_where_nothing_answers_gets_a_message(lab, monkeypatch):
    monkeypatch.setattr("posekin.batch.cluster.SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            lab.run(lab.make({"a.csv": 1, "b.csv": 2}), scheduler=address)
    assert lab.results() == {}
