import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[2, 3], ids=["2D", "3D"])
def n_dims(request):
    return request.param


@pytest.fixture
def family(rng, n_dims):
    """Draw variations of one shape of 9 points."""
    base = rng.normal(size=(9, n_dims))
    return lambda n, noise=0.1: base + rng.normal(0, noise, (n, *base.shape))


@pytest.fixture
def displace(rng):
    """Turn, scale and move each shape at random."""

    def apply(shapes):
        n, _, d = shapes.shape
        turns = rng.normal(0, 3, (n, 3)) * [d == 3, d == 3, 1]
        rotations = Rotation.from_rotvec(turns).as_matrix()[:, :d, :d]
        return shapes @ rotations * rng.lognormal(0, 2, (n, 1, 1)) + rng.normal(0, 50, (n, 1, d))

    return apply


@pytest.fixture
def slow_determinants():
    def compute(shapes, rows):
        points = np.asarray(shapes)[..., np.asarray(rows, int), :]
        return np.linalg.det(points[..., 1:, :] - points[..., :1, :])

    return compute


@pytest.fixture
def every_row(n_dims):
    return np.array(list(itertools.combinations(range(9), n_dims + 1)))
