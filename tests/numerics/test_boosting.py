import numpy as np
import pytest

from posekin.numerics.boosting import Forest


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.integers(10, size=(300, 3)).astype(float)
    return X, (X[:, 1] > 6) * 2.0 + X[:, 0] * (X[:, 2] > 4) / 5 - 1, np.ones(300)


def test_votes_are_those_of_walking_down_each_tree(data):
    forest = Forest.boost(*data, np.random.default_rng(0), 5)
    for x, votes in zip(data[0][:20], forest.votes(data[0][:20]), strict=True):
        for inputs, thresholds, leaves, vote in zip(*vars(forest).values(), votes, strict=True):
            node = 1
            while node < len(leaves):
                node = 2 * node + int(x[inputs[node]] > thresholds[node])
            assert vote == leaves[node - len(leaves)]


def test_the_first_split_leaves_the_least_squared_error(data):
    X, y, _ = data

    def left(split):
        high = X[:, split[0]] > split[1]
        return y[high].var() * high.sum() + y[~high].var() * (~high).sum()

    forest = Forest.boost(*data, np.random.default_rng(0), 1)
    splits = [(j, cut + 0.5) for j in range(3) for cut in range(9)]
    assert (forest.inputs[0, 1], forest.thresholds[0, 1]) == min(splits, key=left)


def test_steps_are_learned_and_rows_of_no_weight_are_not(data):
    X, y, weight = data
    wrong = np.arange(300) % 10 == 0
    forest = Forest.boost(X, y + 50 * wrong, weight * ~wrong, np.random.default_rng(0))
    assert np.abs(forest.votes(X).sum(1) - y).mean() < 0.03
