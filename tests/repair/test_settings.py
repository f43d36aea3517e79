"""The defaults are the chosen ones, and a choice never sees the source that it leaves out."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from posekin import Repairer
from posekin.repair.faults import add_faults
from posekin.repair.settings import Settings
from posekin.simulation.error_model import ErrorModel

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "scripts/choose_repair_settings.py"))


def test_the_defaults_are_those_chosen_with_every_source(script):
    folds = json.loads((ROOT / "benchmarks/repair_settings.json").read_text())
    assert Settings(**folds["all"]) == Settings()
    assert all(list(numbers) == list(script["RANGES"]) for numbers in folds.values())


def test_a_fold_weighs_the_other_sources_alike_and_its_own_not_at_all(script):
    sets = {"a": "one", "b": "two", "c": "two", "d": "three"}
    assert script["weights_without"]("two", sets) == {"a": 0.5, "d": 0.5}
    assert script["weights_without"]("one", sets) == {"b": 0.25, "c": 0.25, "d": 0.5}


def test_learning_from_a_track_uses_no_error_model_but_the_given_one(critter, monkeypatch):
    faulty, errors = (
        add_faults(critter(), np.random.default_rng(0)).poses,
        ErrorModel.typical("rat"),
    )
    monkeypatch.delattr(ErrorModel, "typical")
    assert Repairer(errors=errors).fit(faulty).repair(faulty).changed.any()
