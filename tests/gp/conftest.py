import numpy as np
import pytest

from posekin import LocalGPRegressor


def _waves(n, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    Y = np.column_stack([np.sin(2 * X[:, 0]) + X[:, 1], np.cos(X[:, 0] * X[:, 1])])
    return X, Y + noise * rng.normal(size=Y.shape)


@pytest.fixture(scope="session")
def waves():
    """Makes X (n, 3), of which the last column is irrelevant, and a smooth, noisy Y (n, 2)."""
    return _waves


@pytest.fixture(scope="session")
def fitted():
    """The default regressor on 1,000 rows of waves. Tests leave it unchanged."""
    return LocalGPRegressor().fit(*_waves(1000))


@pytest.fixture(scope="session")
def plain():
    """Makes a regressor with nothing left to choose, which fits at once."""
    options = {"neighbourhood": "query", "expert_size": 24, "n_experts": 5, "kernel": "matern32"}
    return lambda **more: LocalGPRegressor(
        **options | {"trend": False, "metric": "standard"} | more
    )
