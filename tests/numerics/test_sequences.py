import numpy as np
import pytest

from posekin.numerics.sequences import smooth


def steps(n, fps):
    return np.r_[np.inf, np.full(n - 1, 1 / fps)]


def test_it_equals_the_dense_least_squares_solution():
    rng = np.random.default_rng(0)
    values, precision = rng.normal(size=(12, 2)), rng.uniform(0.5, 2, 12)
    bend = np.diff(np.eye(12), 2, axis=0) * (0.1 * 30) ** 2
    expected = np.linalg.solve(np.diag(precision) + bend.T @ bend, precision[:, None] * values)
    np.testing.assert_allclose(smooth(values, steps(12, 30), 0.1, precision), expected)


def test_steady_motion_is_kept_across_uneven_steps():
    step = np.r_[np.inf, np.random.default_rng(0).uniform(0.01, 0.2, 30)]
    values = 3 * np.r_[0, step[1:].cumsum()]
    np.testing.assert_allclose(smooth(values, step, 0.3), values, atol=1e-8)


def test_tracks_do_not_touch():
    values = np.repeat([0.0, 5.0], 10)
    np.testing.assert_allclose(smooth(values, np.tile(steps(10, 30), 2), 1.0), values, atol=1e-6)


@pytest.mark.parametrize("fps", [60, 240])
def test_the_frame_rate_does_not_change_what_is_removed(fps):
    wave = np.sin(np.arange(10 * fps) / fps / 0.1)
    kept = smooth(wave, steps(len(wave), fps), 0.1)[2 * fps : -2 * fps]
    assert kept.max() == pytest.approx(0.5, abs=0.01)
