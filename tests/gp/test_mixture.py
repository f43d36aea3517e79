import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm

from posekin import InputError
from posekin.gp.calibration import marginal_loss
from posekin.gp.mixture import Mixture
from posekin.gp.model import pooled


@pytest.fixture
def mixture():
    rng = np.random.default_rng(0)
    means, variances = 3 * rng.normal(size=(6, 4, 2)), rng.lognormal(-1, 2, (6, 4, 2))
    return Mixture(means, variances, rng.dirichlet(np.ones(4), 6), np.ones(6))


def experts(mixture):
    return norm(mixture.means, np.sqrt(mixture.variances))


def test_densities_are_joint_and_marginal(mixture):
    Y = mixture.means[:, 0] + 0.1
    each, weights = experts(mixture).pdf(Y[:, None]), mixture.weights
    np.testing.assert_allclose(np.exp(mixture.log_prob(Y)), (weights * each.prod(2)).sum(1))
    marginal = (weights[:, :, None] * each).sum(1)
    np.testing.assert_allclose(np.exp(mixture.marginal_log_prob(Y)), marginal)


def test_an_interval_ends_at_the_marginal_quantiles(mixture):
    for end, level in zip(mixture.interval(0.8), (0.1, 0.9), strict=True):
        below = (mixture.weights[:, :, None] * experts(mixture).cdf(end[:, None])).sum(1)
        np.testing.assert_allclose(below, level, atol=1e-5)


def test_samples_have_the_moments(mixture):
    draws = mixture.sample(50_000, random_state=0)
    np.testing.assert_allclose(draws.mean(1), mixture.mean(), atol=0.1)
    np.testing.assert_allclose(draws.var(1), mixture.variance(), rtol=0.1)


def test_the_mode_is_the_peak_even_between_experts():
    means, variances = np.array([[[-0.3], [0.3], [9.0]]]), np.array([[[1.0], [1.0], [0.9]]])
    mixture = Mixture(means, variances, np.array([[0.3, 0.3, 0.4]]), np.ones(1))
    assert mixture.mode() == pytest.approx(0, abs=1e-6)
    assert mixture.least_variance() == 9


def test_pooling_keeps_the_mean_and_variance(mixture):
    means, variances = (a.reshape(2, 12, 2) for a in (mixture.means, mixture.variances))
    every = Mixture(means, variances, mixture.weights.reshape(2, 12) / 3, np.ones(2))
    joined = pooled(mixture, 2)
    assert joined.means.shape == (2, 4, 2)
    np.testing.assert_allclose(joined.mean(), every.mean())
    np.testing.assert_allclose(joined.variance(), every.variance())


def test_calibration_has_the_right_gradient():
    rng = np.random.default_rng(0)
    x, data = 0.2 * rng.normal(size=12), [rng.random((9, 3, size)) for size in (5, 2, 2)]
    numerical = approx_fprime(x, lambda x: marginal_loss(x, *data)[0])
    np.testing.assert_allclose(marginal_loss(x, *data)[1], numerical, atol=1e-6)


def test_bad_arguments_are_named(mixture):
    with pytest.raises(InputError, match=r"shape \(6, 2\)"):
        mixture.log_prob(np.zeros(6))
    with pytest.raises(InputError, match="between 0 and 1"):
        mixture.interval(90)
