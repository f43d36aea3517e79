import itertools

import numpy as np
import pytest

from posekin.numerics.medians import median, quantile, quantiles_within

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((40, 5)) < 0.4, np.nan, rng.normal(size=(40, 5)))
    values[:, 2] = np.nan
    return values


@pytest.mark.parametrize(("share", "axis"), [(0.5, 0), (0.5, -1), (0.83, 0), (0, 1), (1, 0)])
def test_quantiles_agree_with_numpy(values, share, axis):
    np.testing.assert_allclose(quantile(values, share, axis), np.nanquantile(values, share, axis))


def test_medians_of_nothing_and_of_infinities():
    assert np.isnan(median(np.empty((0, 3)))).tolist() == [True] * 3
    assert median(np.array([1, np.inf, np.inf])) == np.inf


def test_each_run_has_its_own_medians(values):
    bounds = np.array([0, 1, 12, 40])
    within = quantiles_within(values, bounds, [0.5])[0]
    for a, b in itertools.pairwise(bounds):
        expected = np.nanquantile(values[a:b], 0.5, axis=0, method="higher")
        np.testing.assert_array_equal(within[a:b], np.tile(expected, (b - a, 1)))
