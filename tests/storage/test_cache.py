from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from posekin.storage import cache
from posekin.storage.archive import Saveable


@dataclass
class Number(Saveable):
    value: int

    def state(self):
        return {"value": np.full(1000, self.value)}

    @classmethod
    def from_state(cls, state):
        return cls(int(state["value"][-1]))


def fetch(value):
    return cache.cached("number", Number, lambda: Number(value)).value


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEKIN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_model_is_built_once():
    assert [fetch(1), fetch(2)] == [1, 1]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:999] + b"!" + b[1000:]]
)
def test_a_damaged_entry_is_rebuilt(folder, damage):
    fetch(1)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fetch(2), fetch(3)] == [2, 2]


def test_a_folder_that_cannot_be_made_only_costs_time(folder):
    folder.write_text("in the way")
    assert [fetch(1), fetch(2)] == [1, 2]


def test_an_upgrade_builds_anew_and_old_entries_go(folder, tmp_path, monkeypatch):
    (package := tmp_path / "package").mkdir()
    monkeypatch.setattr(cache, "_PACKAGE", package)
    for version in range(5):
        (package / "model.py").write_text(str(version))
        assert fetch(version) == version
    assert len(list(folder.iterdir())) == 3


def test_racing_builders_leave_one_whole_entry(folder):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(fetch, range(16)))
    assert fetch(99) in results and len(list(folder.iterdir())) == 1
