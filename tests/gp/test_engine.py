import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from posekin.gp.engine import Engine
from posekin.gp.fitting import fit_engine, fold_masks
from posekin.gp.settings import Settings
from posekin.storage import archive


def test_prepared_experts_answer_as_those_found_on_demand(waves):
    engine, queries = fit_engine(*waves(400), Settings()), waves(50, 1)[0]
    lazy = engine.take(np.arange(400))
    engine.prepare()
    np.testing.assert_array_equal(lazy.predict(queries).means, engine.predict(queries).means)


@pytest.mark.parametrize("distance", [None, cdist])
@pytest.mark.parametrize("size", [21, 60])
def test_lapack_and_the_compiled_solver_agree(waves, monkeypatch, distance, size):
    noise = np.linspace(0.5, 2, 60)
    engine = fit_engine(*waves(60), Settings.paper(3, size, 2, distance=distance), noise=noise)
    compiled = engine.predict(waves(7, 1)[0])
    monkeypatch.setattr("posekin.gp.database.LARGE", 4)
    for a, b in zip(compiled.arrays(), engine.predict(waves(7, 1)[0]).arrays(), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("half", [False, True])
def test_an_indexed_engine_answers_the_same_after_saving(waves, tmp_path, half):
    engine = fit_engine(*waves(5000), Settings(half=half, n_experts=3)).extended(*waves(50, 2))
    archive.save(tmp_path / "e", "Engine", engine.state())
    again, queries = Engine.from_state(archive.load(tmp_path / "e")[1]), waves(40, 1)[0]
    for a, b in zip(engine.predict(queries).arrays(), again.predict(queries).arrays(), strict=True):
        np.testing.assert_array_equal(a, b)


def test_spread_centres_find_a_rare_mode_that_the_nearest_miss():
    X = np.linspace(0, 1, 2000)[:, None]
    Y = (np.arange(2000) % 20 == 0)[:, None] * 5.0 + np.random.default_rng(0).normal(
        0, 0.05, X.shape
    )
    engines = [fit_engine(X, Y, Settings(spread=s, pose_weight=20)) for s in (True, False)]
    spread, nearest = (engine.predict(X[110::100]) for engine in engines)
    assert (spread.means > 4).any(1).all()
    assert (spread.weights * (spread.means[..., 0] > 4)).sum(1).mean() == pytest.approx(
        0.05, abs=0.03
    )
    assert (nearest.means < 4).all()


@pytest.mark.parametrize("neighbourhood", ["query", "pose", "joint"])
def test_a_users_euclidean_distance_gives_the_built_in_answer(waves, neighbourhood):
    (X, Y), queries = waves(100), waves(10, 1)[0]
    options = {"neighbourhood": neighbourhood}
    built_in, own = (
        fit_engine(X, Y, Settings.paper(3, 50, 2, distance=d, **options)) for d in (None, cdist)
    )
    np.testing.assert_allclose(
        own.predict(queries).means, built_in.predict(queries).means, atol=1e-4
    )


def test_an_engine_that_outgrows_exact_search_gets_an_index(waves):
    engine = fit_engine(*waves(100), Settings()).extended(*waves(5000, 1))
    assert engine.database.space.index.centres is not None
    assert engine.database.index.centres is not None


def test_groups_are_held_out_whole_and_once():
    groups = np.random.default_rng(0).integers(23, size=900)
    masks = fold_masks(groups, 900, Settings(), np.random.default_rng(0))
    assert (np.sum(masks, axis=0) == 1).all()
    for mask in masks:
        assert 0.1 < mask.mean() < 0.3
        assert not set(groups[mask]) & set(groups[~mask])


def test_the_engine_imports_no_scikit_learn():
    code = "import sys, posekin.gp.fitting, posekin.gp.pruning; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
