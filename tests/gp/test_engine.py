import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from posekin.gp import splits
from posekin.gp.engine import Engine
from posekin.gp.experts import Experts
from posekin.gp.fitting import fit_engine
from posekin.gp.settings import Settings
from posekin.storage import archive


def test_prepared_experts_answer_as_those_solved_on_demand(waves):
    engine, queries = fit_engine(*waves(400), Settings()), waves(50, 1)[0]
    engine.prepare()
    assert engine.experts.ready.all()
    selection = engine.database.select(engine.database.space.accept(queries))
    wanted = engine.experts.answer(selection)
    for memory in (0, 100_000):
        answers = Experts(engine.database, engine.hyper, memory).answer(selection)
        np.testing.assert_array_equal(answers.means, wanted.means)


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
    masks = splits.folds(groups, 900, np.random.default_rng(0))
    assert (np.sum(masks, axis=0) == 1).all()
    for mask in masks:
        assert 0.1 < mask.mean() < 0.3
        assert not set(groups[mask]) & set(groups[~mask])


def test_the_engine_imports_no_scikit_learn():
    code = "import sys, posekin.gp.fitting, posekin.gp.pruning; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
