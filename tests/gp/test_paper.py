"""The paper's equations and algorithms, against slow and literal versions."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from posekin import LocalGPRegressor
from posekin.gp import bound, pruning, solver
from posekin.gp.fitting import fit_engine
from posekin.gp.hyperparameters import anisotropic_loss, equation_3
from posekin.gp.settings import Settings

SHAPES = {
    "rbf": RBF,
    "matern12": lambda length: Matern(length, nu=0.5),
    "matern32": lambda length: Matern(length, nu=1.5),
    "matern52": lambda length: Matern(length, nu=2.5),
}


def covariance(hyper, name="rbf"):
    length, amplitude, bias, noise = hyper
    return amplitude * (SHAPES[name](length) + ConstantKernel(bias) + WhiteKernel(noise))


def exact(hyper, X, Y, queries, name="rbf"):
    """scikit-learn's mean and variance, noise included, for centred outputs."""
    gp = GaussianProcessRegressor(covariance(hyper, name), alpha=0, optimizer=None)
    mean, std = gp.fit(X, Y - Y.mean(0)).predict(queries, return_std=True)
    return mean + Y.mean(0), std[:, 0] ** 2


def nearest(points, point, k):
    return cdist(points, point[None])[:, 0].argsort(kind="stable")[:k]


def hyper_near(engine, row):
    return engine.hyper.table[nearest(engine.hyper.poses, engine.database.pose[row], 1)[0]]


def test_the_mixture_is_algorithm_1(waves):
    (X, Y), queries = waves(150), waves(8, 1)[0]
    engine = fit_engine(X, Y, Settings.paper(4, 20, 6))
    mixture = engine.predict(queries)
    assert len(np.unique(engine.hyper.table[:, 0])) == 6
    for i, query in enumerate(queries):
        experts = []
        for centre in nearest(X, query, 4):
            rows = nearest(Y, Y[centre], 20)
            experts.append(exact(hyper_near(engine, centre), X[rows], Y[rows], query[None]))
        means, variances = (np.concatenate(part) for part in zip(*experts, strict=True))
        np.testing.assert_allclose(mixture.means[i], means, atol=1e-7)
        np.testing.assert_allclose(mixture.variances[i, :, 1], variances, rtol=1e-6)
        np.testing.assert_allclose(mixture.weights[i], 1 / variances / sum(1 / variances), 1e-6)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("double", "tolerance"), [(True, 1e-7), (False, 5e-3)])
@pytest.mark.parametrize("n", [53, 54])
def test_an_expert_is_the_exact_gp_on_its_rows(waves, name, double, tolerance, n):
    (X, Y), queries = waves(n, noise=0.3), waves(10, 1)[0]
    settings = Settings.paper(1, 53, 1, kernel=name, neighbourhood="query", double=double)
    engine = fit_engine(X, Y, settings)
    own = ((nearest(X, query, 53), query[None]) for query in queries)
    answers = [exact(engine.hyper.table[0], X[rows], Y[rows], query, name) for rows, query in own]
    mean, variance = map(np.concatenate, zip(*answers, strict=True))
    mixture = engine.predict(queries)
    np.testing.assert_allclose(mixture.mean(), mean, atol=tolerance)
    np.testing.assert_allclose(mixture.variance()[:, 0], variance, rtol=tolerance)


def test_the_preset_is_that_engine_in_the_users_units(waves):
    (X, Y), queries = waves(120), waves(8, 1)[0]
    gp = LocalGPRegressor.paper(3, 120, 1).fit(50 * X + 7, Y / 100 - 3)
    hyper = gp.model_.engine.hyper.table[0] * [np.sqrt(X.var(0).mean()), Y.var(0).mean(), 1, 1]
    mean, variance = exact(hyper, X, Y, queries)
    ours, std = gp.predict(50 * queries + 7, return_std=True)
    np.testing.assert_allclose(100 * (ours + 3), mean, atol=1e-5)
    np.testing.assert_allclose((100 * std[:, 0]) ** 2, variance, rtol=1e-4)


@pytest.mark.parametrize("name", SHAPES)
def test_equation_3_is_the_marginal_likelihood_and_its_gradient_is_right(waves, name):
    (X, Y), logs = waves(15), np.log([1.3, 0.7, 0.2, 0.1])
    data = solver.KERNELS.index(name), cdist(X, X)[None] ** 2, (Y @ Y.T / 2)[None], np.ones((1, 15))
    value, gradient = equation_3(logs[None], *data)
    density = multivariate_normal(cov=covariance(np.exp(logs), name)(X)).logpdf(Y.T).mean()
    assert value[0] == pytest.approx(-density - 15 / 2 * np.log(2 * np.pi))
    numerical = approx_fprime(logs, lambda x: equation_3(x[None], *data)[0][0])
    np.testing.assert_allclose(gradient[0], numerical, atol=1e-4)


@pytest.mark.parametrize("kind", range(4))
def test_the_gradient_by_each_inputs_length_is_right(waves, kind):
    logs, data = np.array([-0.3, 0.2, -1, -2, -1.5]), (kind, *waves(20), np.linspace(0.5, 2, 20))
    numerical = approx_fprime(logs, lambda x: anisotropic_loss(x, *data)[0], 1e-6)
    np.testing.assert_allclose(anisotropic_loss(logs, *data)[1], numerical, atol=1e-3)


def test_learning_reaches_the_minimum_of_equation_3(waves):
    X, Y = waves(60, noise=0.2)
    logs = np.log(fit_engine(X, Y, Settings.paper(1, 60, 1)).hyper.table[0])
    Y -= Y.mean(0)

    def loss(x):
        data = cdist(X, X)[None] ** 2, (Y @ Y.T / 2)[None], np.ones((1, 60))
        return equation_3(x[None], solver.RBF, *data)[0][0]

    assert loss(logs) < minimize(loss, [0, 0, -2, -2], bounds=[(-12, 6)] * 4).fun + 0.02


def test_clustered_models_reach_a_rare_kind_of_pose(waves):
    X, Y = waves(300)
    Y[:15] += 40
    poses = fit_engine(X, Y, Settings.paper(2, 10, 4, model_centres="clusters")).hyper.poses
    assert np.ptp(poses[:, 0]) > 5 * np.median(np.abs(poses[:, 0] - np.median(poses[:, 0])))


def test_pruning_is_algorithm_2(waves):
    X, Y = waves(70, noise=0.5)
    engine = fit_engine(X, Y, Settings.paper(3, 10, 4))

    def divergence(i, centre, others):
        hyper = hyper_near(engine, centre)
        without = others[nearest(Y[others], Y[centre], 10)]
        sets = (without, np.append(without[:-1], i))
        (p, vp), (q, vq) = (exact(hyper, X[rows], Y[rows], X[i : i + 1]) for rows in sets)
        vp, vq = vp - hyper[1] * hyper[3], vq - hyper[1] * hyper[3]
        return np.sum(np.log(vq / vp) + (vp + (p - q) ** 2) / vq - 1) / 2

    kept = np.arange(70)
    threshold = 1.01 * np.median(pruning.Redundancy(engine).divergence(kept))
    for i in np.random.default_rng(5).permutation(70):
        others = kept[kept != i]
        if min(divergence(i, j, others) for j in others[nearest(X[others], X[i], 3)]) < threshold:
            kept = others
    assert 15 < len(kept) < 58  # enough go to need more than one look-up of the neighbours
    assert pruning.survivors(engine, threshold=threshold, random_state=5).tolist() == kept.tolist()


@pytest.mark.parametrize("name", ["rbf", "matern12"])
def test_the_bound_holds_against_the_exact_gp_and_shrinks_to_nothing(waves, name):
    (X, Y), queries = waves(120, noise=0.3), waves(10, 1)[0]
    engine = fit_engine(X, Y, Settings.paper(1, 40, 1, kernel=name, neighbourhood="query"))
    hyper = engine.hyper.table[0]
    full = exact(hyper, X, Y, queries, name)[1]
    for size in (5, 40, 119):
        rows = [nearest(X, query, size) for query in queries]
        local = [
            exact(hyper, X[r], Y[r], q[None], name)[1][0]
            for r, q in zip(rows, queries, strict=True)
        ]
        limit = bound.variance_bound(engine, queries, size)
        assert np.all(local - full <= limit + 1e-12)
    assert name != "rbf" or np.all(limit < 1e-3 * full)  # it is loose for a rough kernel
    assert not bound.variance_bound(engine, queries, 120).any()


@pytest.mark.parametrize("distance", [None, cdist])
def test_the_bound_is_its_formula_or_a_twentieth_more(waves, distance):
    (X, Y), queries = waves(1300, noise=0.3), waves(6, 1)[0]
    settings = Settings.paper(1, 20, 1, neighbourhood="query", distance=distance)
    engine = fit_engine(X, Y, settings, held_out=np.arange(1300) < 5)
    engine.hyper.table[0] = 0.25, 2, 0.01, 1
    for query, found in zip(queries, bound.variance_bound(engine, queries, 20), strict=True):
        rows = nearest(X, query, 1300)
        K = RBF(0.25)(np.vstack([query, X[rows[:20]]]), np.vstack([query, X[rows]])) + 0.01
        left = K[0] - np.linalg.solve(K[1:, 1:21] + np.eye(20), K[0, 1:21]) @ K[1:]
        v, q = left[0], left[21:] @ left[21:]
        assert 0.99999 < found / (2 * q * v / (q + v)) < (1.00001 if q < 19 * v else 1.06)
