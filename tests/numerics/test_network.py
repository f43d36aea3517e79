import numpy as np
import pytest

from posekin.numerics.network import Network


def wavy(rng, n):
    X = rng.normal(size=(n, 3))
    return X, np.column_stack([np.sin(X[:, 0]) * X[:, 1], np.abs(X[:, 2]) - 0.8])


def trained(steps=150):
    rng = np.random.default_rng(0)
    network, (X, Y) = Network.untrained(3, 2, 16, 2, rng), wavy(rng, 2000)

    def draw(rng, n):
        rows = rng.integers(len(X), size=n)
        return X[rows], lambda output: output - Y[rows]

    return network.train(draw, rng, steps=steps, rate=0.02)


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    network, (X, Y) = trained(5), wavy(rng, 20)
    gradients = network.gradients(X, lambda output: output - Y)
    for matrix, gradient in zip(network.weights, gradients, strict=True):
        direction = (gradient / np.linalg.norm(gradient) + rng.normal(0, 0.02, matrix.shape)) * 1e-2
        losses = []
        for step in (1, -2):
            matrix += step * direction
            losses.append(np.sum((network.predict(X) - Y) ** 2) / 2)
        matrix += direction
        assert (losses[0] - losses[1]) / 2 == pytest.approx(np.sum(gradient * direction), rel=0.02)


def test_it_learns_a_function_that_no_line_fits():
    X, Y = wavy(np.random.default_rng(1), 500)
    assert np.std(trained(400).predict(X) - Y) < 0.15 * Y.std()


def test_the_number_of_threads_does_not_matter(monkeypatch):
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(trained(20).weights[0])
    np.testing.assert_array_equal(*found)


def test_output_stays_bounded_far_from_the_examples():
    assert np.abs(trained().predict(np.full((1, 3), 1e6))).max() < 50


def test_layers_that_do_not_fit_are_refused():
    weights = trained(1).weights
    with pytest.raises(ValueError, match="do not fit"):
        Network.from_state({"weights": [*weights[:2], weights[2][:-1], *weights[3:]]})
