"""The regressor's contract: scikit-learn, files, threads, awkward and bad input."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import posekin
from posekin import InputError, LocalGPRegressor
from posekin.storage import archive


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    reason = "a weight is a row's precision, and a repeated row also takes a neighbour's place"
    failing = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(LocalGPRegressor(), expected_failed_checks=failing)


def test_a_grid_search_over_a_pipeline_of_data_frames(plain, waves):
    X, Y = waves(200)
    grid = {"localgpregressor__expert_size": [1, 24]}
    search = GridSearchCV(make_pipeline(StandardScaler(), plain()), grid, cv=2)
    search.fit(pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y))
    assert search.best_params_ == {"localgpregressor__expert_size": 24}


def test_a_saved_or_pickled_model_answers_the_same(fitted, waves, tmp_path):
    X = waves(30, 1)[0]
    X[0, 0] = np.nan
    fitted.save(tmp_path / "m.posekin")
    for again in (posekin.load(tmp_path / "m.posekin"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(again.predict(X, True), fitted.predict(X, True))
        np.testing.assert_array_equal(again.trust(X), fitted.trust(X))


def test_a_saved_model_knows_its_columns(plain, waves, tmp_path):
    X, Y = waves(50)
    frame = pd.DataFrame(X, columns=list("abc"))
    plain().fit(frame, Y).save(tmp_path / "m.posekin")
    with pytest.raises(InputError, match="same order"):
        posekin.load(tmp_path / "m.posekin").predict(frame[list("bac")])


def test_columns_are_checked_under_a_users_distance_too(plain, waves):
    X, Y = waves(50)
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(InputError, match="same order"):
        plain(distance=cdist).fit(frame, Y).predict(frame[list("bac")])


def test_a_users_function_is_passed_again_on_loading(plain, waves, tmp_path):
    X, Y = waves(50)
    gp = plain(distance=cdist).fit(X, Y)
    gp.save(path := tmp_path / "m.posekin")
    with pytest.raises(InputError, match=r"load\(path, distance="):
        posekin.load(path)
    np.testing.assert_array_equal(
        LocalGPRegressor.load(path, distance=cdist).predict(X), gp.predict(X)
    )


def arrays_in(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, np.ndarray):
            yield node, key, value
        elif isinstance(value, dict | list):
            yield from arrays_in(value)


def test_a_model_file_with_any_array_damaged_is_refused(fitted, tmp_path):
    fitted.save(path := tmp_path / "m.posekin")
    kind, state, _ = archive.load(path)
    for node, key, array in arrays_in(state):
        for node[key] in (array[:0], array[None], array * np.nan):
            archive.save(path, kind, state)
            with pytest.raises(InputError, match="damaged"):
                posekin.load(path)
        node[key] = array


def test_threads_and_chunks_change_nothing(plain, waves, monkeypatch):
    queries, answers = waves(1500, 1)[0], []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        gp = plain(neighbourhood="joint").fit(*waves(4200))
        answers.append(gp.predict(queries))
    lazy = pickle.loads(pickle.dumps(gp))  # its experts are prepared as the threads race
    with ThreadPoolExecutor(4) as pool:
        answers.append(np.vstack(list(pool.map(lazy.predict, np.split(queries, 20)))))
    np.testing.assert_array_equal(answers[0], answers[1])
    np.testing.assert_allclose(answers[0], answers[2], atol=1e-6)


AWKWARD = {
    "one row": lambda X, Y: (X[:1], Y[:1]),
    "fewer rows than an expert": lambda X, Y: (X[:7], Y[:7]),
    "one row many times": lambda X, Y: (X[[0] * 30], Y[[0] * 30]),
    "one input with many outputs": lambda X, Y: (X[[0] * 30], Y),
    "constant columns": lambda X, Y: (X * [1, 0, 0] + 0.1, Y * [1, 0] + 0.1),
    "an unknown column": lambda X, Y: (X * [1, np.nan, 1], Y),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("gp", [LocalGPRegressor(), LocalGPRegressor.paper(n_models=2)])
def test_awkward_data_gets_finite_answers_and_positive_variances(waves, gp, case):
    X, Y = AWKWARD[case](*waves(30))
    queries = np.vstack([X, [[1e300, 0, -1e30], [np.nan] * 3]])
    mixture = gp.fit(X, Y).predict_mixture(queries)
    assert all(np.isfinite(array).all() for array in mixture.arrays())
    assert (mixture.variances > 0).all()
    assert np.abs(mixture.mean()[: len(Y)] - Y).mean() <= np.abs(Y - Y.mean(0)).mean() * 1.2 + 1e-6
    assert np.isfinite(gp.trust(queries)).all()
    assert gp.prune(0.5).n_examples_ == len(X) - round(len(X) / 2)


X, y = np.arange(20.0).reshape(10, 2), np.arange(10.0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda gp: gp.fit(X + np.inf, y), "infinity"),
        (lambda gp: gp.fit(X, y * np.nan), "y contains NaN"),
        (lambda gp: gp.fit(X, y[:9]), "10 rows and y has 9"),
        (lambda gp: gp.fit(X, y, groups=[1, 2]), "groups needs a value per row"),
        (lambda gp: gp.fit(X, y, sample_weight=-y), "negative"),
        (lambda gp: gp.fit(X, y).predict(X + np.inf), "infinity"),
        (lambda gp: gp.fit(X, y).predict(X[:, :1]), "expecting 2 features"),
        (lambda gp: gp.fit(X, y).partial_fit(X, X), "y has 2 outputs"),
        (lambda gp: gp.fit(X, y).prune(50), "share to remove"),
        (lambda gp: gp.fit(X, y).prune(), "either a fraction"),
        (lambda gp: gp.set_params(kernel="gauss").fit(X, y), "kernel must be one of"),
        (lambda gp: gp.set_params(expert_size=0).fit(X, y), "expert_size must be"),
        (lambda gp: gp.set_params(n_models="auto").fit(X, y), "n_models must be"),
        (lambda gp: gp.set_params(distance=lambda a, b: 1).fit(X, y), "each pair"),
        (lambda gp: gp.set_params(distance=cdist, trend=True).fit(X, y), "your own kernel"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(LocalGPRegressor())


def test_a_refit_that_fails_leaves_the_model_as_it_was(plain):
    gp = plain().fit(X, y)
    before = gp.predict(X)
    with pytest.raises(InputError):
        gp.fit(pd.DataFrame({"a": y}), y * np.nan)
    assert (gp.n_features_in_, hasattr(gp, "feature_names_in_")) == (2, False)
    np.testing.assert_array_equal(gp.predict(X), before)


def test_the_prune_command_writes_a_smaller_model(fitted, cli, tmp_path):
    whole, half = tmp_path / "whole.posekin", tmp_path / "half.posekin"
    fitted.save(whole)
    assert "500 of 1,000 examples" in cli("prune", whole, "-o", half).out
    assert posekin.load(half).n_examples_ == 500
    assert half.stat().st_size < whole.stat().st_size
    half.unlink()
    assert cli("prune", whole, "-o", half, "--fraction", 1).status == 2
    assert cli("prune", whole, "-o", whole).status == 2
    assert list(tmp_path.iterdir()) == [whole]
