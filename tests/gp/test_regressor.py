"""What the regressor achieves."""

import copy

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from posekin import InputError, LocalGPRegressor
from posekin.gp.model import copies


def rmse(gp, X, Y):
    return np.sqrt(np.mean((gp.predict(X) - Y) ** 2))


def coverage(gp, X, Y):
    low, high = gp.predict_mixture(X).interval(0.9)
    return np.mean((low < Y) & (high > Y))


def test_the_default_nears_the_noise_with_honest_intervals(fitted, waves):
    X, Y = waves(2000, 1)
    assert rmse(fitted, X, Y) < 0.06
    assert 0.87 < coverage(fitted, X, Y) < 0.93
    assert fitted.choices_["neighbourhood"] == "query"


def test_two_branches_are_kept_apart():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 3000)
    y = np.sin(x) + rng.choice([-1, 1], 3000) + 0.05 * rng.normal(size=3000)
    gp = LocalGPRegressor(trend=False, metric="standard").fit(x[:2000, None], y[:2000])
    mixture = gp.predict_mixture(x[2000:, None])
    true = -np.log(2) - np.log(2 * np.pi * np.e * 0.05**2) / 2
    assert mixture.log_prob(y[2000:]).mean() > true - 0.3
    assert np.median(np.abs(np.abs(mixture.mode()[:, 0] - np.sin(x[2000:])) - 1)) < 0.05


def test_groups_keep_intervals_honest_among_near_copies(plain, waves):
    (X, Y), test = waves(400, noise=0.3), waves(1000, 1, noise=0.3)
    X, Y = X.repeat(4, 0) + 1e-3 * waves(1600, 2)[0], Y.repeat(4, 0)
    assert coverage(plain().fit(X, Y, groups=np.arange(1600) // 4), *test) > 0.84
    assert coverage(plain().fit(X, Y), *test) < 0.7


def test_a_constant_output_stays_exact_and_leaves_the_others_honest(plain, waves):
    (X, Y), (queries, truth) = waves(400), waves(1000, 1)
    gp = plain(trend=True).fit(X, Y * [1, 0] + [0, 1e-9])
    low, high = gp.predict_mixture(queries).interval(0.9)
    assert (gp.predict(queries)[:, 1] == 1e-9).all()
    assert 0.85 < np.mean((low < truth) & (high > truth), axis=0)[0] < 0.95


def test_units_do_not_matter(plain, waves):
    (X, Y), queries = waves(300), waves(20, 1)[0]
    unit, y_unit = np.array([1e-9, 1, 1e12]), np.array([1e20, 1e-20])
    wanted = plain().fit(X, Y).predict(queries, return_std=True)
    gp = plain().fit((X + 1e4) * unit, Y * y_unit)
    np.testing.assert_allclose(
        gp.predict((queries + 1e4) * unit, return_std=True) / y_unit, wanted, atol=1e-3
    )


def test_outliers_are_flagged_and_ordinary_queries_rarely(fitted, waves):
    X = waves(2000, 1)[0]
    assert 0.001 < fitted.is_outlier(X).mean() < 0.025
    assert fitted.is_outlier(X + np.array([8, 0, 0])).all()


def test_a_line_is_followed_beyond_the_examples_with_wider_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    gp = LocalGPRegressor().fit(X, X @ [1, 2] + rng.normal(0, 0.1, 200))
    mean, std = gp.predict([[0, 0], [20, 0]], return_std=True)
    assert mean == pytest.approx([0, 20], abs=0.5)
    assert std[1] > 5 * std[0]


def test_error_falls_as_trust_rises(plain, waves):
    gp, (X, Y) = plain().fit(*waves(300, noise=0.01)), waves(900, 1, noise=0)
    errors = np.abs(gp.predict(X) - Y).mean(1)[gp.trust(X).argsort()]
    assert (np.diff(errors.reshape(3, -1).mean(1)) < 0).all()


def test_examples_are_asked_for_in_each_hole(plain):
    x = np.linspace(0, 10, 500)[:, None]
    seen = ((np.abs(x - 2) > 0.8) & (np.abs(x - 7) > 0.5))[:, 0]
    picks = plain().fit(x[seen], np.sin(x[seen])).where_to_add(x, 2)
    np.testing.assert_allclose(x[picks, 0], [2, 7], atol=0.2)


def test_partial_fit_learns_a_new_region(fitted, waves):
    gp, (X, Y) = copy.copy(fitted), waves(600, 1)
    X[:, 0] += 5
    assert rmse(gp, X[500:], Y[500:]) > 0.5
    assert rmse(gp.partial_fit(X[:500], Y[:500]), X[500:], Y[500:]) < 0.3
    assert (gp.n_examples_, fitted.n_examples_) == (1500, 1000)


def test_an_unknown_input_widens_the_answer_as_far_as_it_matters(fitted, waves):
    X, Y = waves(300, 1)
    known = fitted.predict(X, return_std=True)[1][:, 0]
    needed, idle = (np.where(np.arange(3) == column, np.nan, X) for column in (1, 2))
    assert (fitted.predict(needed, return_std=True)[1][:, 0] > 5 * known).all()
    assert coverage(fitted, needed, Y) > 0.85
    assert rmse(fitted, idle, Y) < 0.065


def test_fit_uses_rows_with_unknown_inputs(plain, waves):
    X, Y = waves(800)
    X = np.column_stack([X[:, :2], -X[:, :2]])  # each input has a twin
    X[np.arange(800), np.arange(800) % 4] = np.nan
    queries, truth = waves(200, 1)
    assert rmse(plain().fit(X, Y), np.column_stack([queries[:, :2], -queries[:, :2]]), truth) < 0.12


@pytest.mark.parametrize("neighbourhood", ["query", "joint"])
def test_rows_of_little_weight_do_little_harm(plain, waves, neighbourhood):
    (X, Y), test = waves(900), waves(200, 1)
    Y[::3] += np.random.default_rng(0).normal(0, 5, (300, 2))
    gp, weight = plain(neighbourhood=neighbourhood), np.where(np.arange(900) % 3, 1, 1e-4)
    assert rmse(gp.fit(X, Y, sample_weight=weight), *test) < 0.3 * rmse(gp.fit(X, Y), *test)


def test_pruning_removes_copies_before_lone_examples(plain, waves):
    (X, Y), test = waves(300, noise=0.01), waves(300, 1, noise=0)
    rows = np.append(np.arange(300), np.arange(30).repeat(10))
    gp = plain().fit(X[rows], Y[rows], groups=rows)
    smaller = gp.prune(fraction=0.5)
    assert (smaller.n_examples_, gp.n_examples_) == (300, 600)
    assert len(np.unique(smaller.model_.engine.database.outputs, axis=0)) > 270  # by chance: 165
    assert rmse(smaller, *test) < 1.05 * rmse(gp, *test)


def test_the_bound_chooses_an_expert_size(plain):
    x = np.linspace(0, 60, 600)[:, None]
    y = np.sin(3 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 600)
    gp, queries = plain().fit(x, y), x[::100] + 0.03
    size = gp.expert_size_for(queries, 1e-4)
    assert (
        gp.variance_bound(queries, size).max() <= 1e-4 < gp.variance_bound(queries, size // 2).max()
    )


def jaccard(A, B):
    return np.array([[len(a & b) / len(a | b) for b in B] for a in A])


def test_a_kernel_over_sets():
    starts = np.random.default_rng(0).integers(0, 60, 50)
    sets = [set(range(start, start + 12)) for start in starts]
    gp = LocalGPRegressor.paper(2, 10, 3, kernel=jaccard).fit(sets[:40], starts[:40])
    assert np.abs(gp.predict(sets[40:]) - starts[40:]).mean() < 1
    assert gp.is_outlier([{1000}], 0.2).all()


def test_a_distance_and_a_search_over_ragged_items(tmp_path):
    def distance(A, B):
        return cdist([[a.mean()] for a in A], [[b.mean()] for b in B])

    def search(examples):
        asked.append(len(examples))
        return lambda queries, k: distance(queries, examples).argsort()[:, :k]

    asked, t = [], np.linspace(0, 6, 60)
    items = [np.full(2 + i % 3, value) for i, value in enumerate(t)]
    gp = LocalGPRegressor(distance=distance, search=search, expert_size=8).fit(items, np.sin(t))
    assert gp.predict([np.array([1.0, 2.0])]) == pytest.approx(np.sin(1.5), abs=0.01)
    assert 60 in asked
    with pytest.raises(InputError, match="pickle"):
        gp.save(tmp_path / "m.posekin")


def test_a_distance_that_is_no_metric_gives_sound_variances(waves):
    gp = LocalGPRegressor.paper(3, 20, 3, distance=lambda A, B: cdist(A, B, "chebyshev") ** 2)
    mean, std = gp.fit(*waves(100)).predict(waves(50, 1)[0], return_std=True)
    assert np.abs(mean).max() < 20
    assert (std > 0).all()


def test_copied_rows_do_not_shrink_the_intervals(plain, waves):
    X, Y = (np.repeat(array, 12, axis=0) for array in waves(150))
    assert 0.8 < coverage(plain().fit(X, Y), *waves(500, 1)) < 0.97


def test_a_mixture_is_sure_of_a_query_that_repeats_an_example():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 4))
    y = X[:, 0] + rng.choice([-1, 1], 2000) + rng.normal(0, 0.2, 2000)
    rows = np.append(np.arange(2000), np.arange(180))  # too few copies to be held out together
    gp = LocalGPRegressor(n_experts=10, trend=False, metric="standard").fit(X[rows], y[rows])
    noise = np.log(2 * np.pi * np.e * 0.2**2) / 2
    assert gp.predict_mixture(X[200:]).log_prob(y[200:]).mean() > 2 - noise


def test_modes_that_are_close_beside_the_mean_are_kept_apart():
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (2500, 2))
    Y = 2 * np.sin(3 * X) + 0.15 * rng.choice([-1, 1], (2500, 1)) + rng.normal(0, 0.03, X.shape)
    mixture = LocalGPRegressor().fit(X[:2000], Y[:2000]).predict_mixture(X[2000:])
    one_gaussian = -np.log(2 * np.pi * np.e * (0.15**2 + 0.03**2)) / 2
    assert mixture.marginal_log_prob(Y[2000:]).mean() > one_gaussian + 0.2


def test_rows_that_are_equal_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(1000, 2)).astype(float)
    assert copies(X, X[:, :1] + rng.integers(2, size=(1000, 1))) is None


def test_replicated_inputs_leave_sane_intervals_between_them(plain, waves):
    X, Y = (np.repeat(array, 15, axis=0) for array in waves(150, noise=0))
    gp = plain().fit(X, np.random.default_rng(0).normal(Y, 0.1))
    assert 0.05 < np.median(gp.predict(waves(100, 1)[0], return_std=True)[1]) < 0.5


def test_one_stray_group_does_not_calibrate_the_model(plain, waves):
    gp = plain().fit(*waves(300), groups=[0] * 299 + [1])
    assert 0.8 < coverage(gp, *waves(500, 1)) < 0.97


@pytest.mark.parametrize("metric", ["auto", "euclidean"])
def test_a_column_that_was_never_known_is_ignored(metric):
    X = np.random.default_rng(0).random((300, 3))
    gp = LocalGPRegressor(metric=metric).fit(X * [1, 1, np.nan], np.sin(6 * X[:, 0]) + X[:, 1])
    np.testing.assert_allclose(gp.predict(X * [1, 1, 50]), gp.predict(X * [1, 1, 0]), atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_on_small_data_the_default_is_as_good_as_an_exact_gp_with_a_length_for_each_input():
    rng = np.random.default_rng(0)
    X = rng.random((1150, 6))
    y = np.exp(4 * X[:, 0]) * (1 + 0.2 * X[:, 1]) + np.sin(9 * X[:, 0]) + rng.normal(0, 0.05, 1150)
    kernel = 1.0 * Matern(np.ones(6), nu=2.5) + WhiteKernel(0.01, (1e-8, 1))
    exact = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:150], y[:150])
    gp = LocalGPRegressor().fit(X[:150], y[:150])
    assert rmse(gp, X[150:], y[150:]) < 1.05 * rmse(exact, X[150:], y[150:])
    assert 0.83 < coverage(gp, X[150:], y[150:, None]) < 0.96


def test_an_exact_gp_that_outgrows_its_limit_turns_to_local_experts(waves):
    gp = LocalGPRegressor().fit(*waves(100))
    assert gp.partial_fit(*waves(50, 1)).choices_["expert_size"] == 150
    assert gp.partial_fit(*waves(4000, 2)).choices_["expert_size"] < 200
    assert rmse(gp, *waves(100, 3)) < 0.06


def test_steps_are_predicted_as_well_as_by_boosted_trees(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((1300, 4))
    y = 3.0 * (X[:, 0] > 0.5) + 2 * (X[:, 1] > 0.3) * (X[:, 2] > 0.6) + rng.normal(0, 0.2, 1300)
    gp, trees = (m.fit(X[:300], y[:300]) for m in (LocalGPRegressor(), GradientBoostingRegressor()))
    assert rmse(gp, X[300:], y[300:]) < 1.1 * rmse(trees, X[300:], y[300:])
    assert 0.85 < coverage(gp, X[300:], y[300:, None]) < 0.96
    gp.save(tmp_path / "m.posekin")
    np.testing.assert_array_equal(gp.load(tmp_path / "m.posekin").predict(X), gp.predict(X))
    gp.partial_fit(X[:100] + 3, np.full(100, -4.0))
    assert rmse(gp, X[:100] + 3, -4) < 0.5


@pytest.mark.parametrize("gp", [LocalGPRegressor(), LocalGPRegressor.paper()])
def test_one_row_leaves_the_answer_in_doubt(gp):
    mean, std = gp.fit([[1.0, 2.0]], [50.0]).predict([[1, 2], [9, 30]], return_std=True)
    assert mean == pytest.approx(50)
    assert 25 < std[0] < std[1]


def test_a_handful_of_rows_give_wide_enough_intervals(plain, waves):
    inside = [coverage(plain().fit(*waves(4, seed)), *waves(100, 99)) for seed in range(20)]
    assert np.mean(inside) > 0.85


@pytest.mark.parametrize("times", [2, 12])
def test_queries_between_replicated_inputs_are_ordinary(plain, waves, times):
    X, Y = (np.repeat(array, times, axis=0) for array in waves(150, noise=0))
    gp, queries = plain().fit(X, np.random.default_rng(0).normal(Y, 0.1)), waves(1000, 1)[0]
    assert gp.is_outlier(queries).mean() < 0.04
    assert gp.is_outlier(queries + 9).all()
