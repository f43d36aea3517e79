import numpy as np
import pytest

from posekin import InputError
from posekin.order.sampling import resample, stack


def test_points_are_evenly_spaced_whatever_the_pens_speed():
    quick = [[0, 0], [2, 0], [2, 2]]
    halting = [[0, 0], [0, 0], [0.1, 0], [2, 0], [2, 1.9], [2, 2], [2, 2]]
    expected = [[0, 0], [1, 0], [2, 0], [2, 1], [2, 2]]
    np.testing.assert_allclose(resample([quick, halting], 5), [expected] * 2, atol=1e-12)


def test_a_lifted_pen_draws_nothing():
    strokes = [[0, 0], [3, 0], [np.nan, np.nan], [0, 9], [3, 9]]
    np.testing.assert_allclose(resample([strokes], 4)[0], [[0, 0], [2, 0], [1, 9], [3, 9]])


def test_sequences_of_any_length_stack_alike(rng):
    first, last = rng.normal(size=(2, 4, 2))
    stacked = stack([np.linspace(first, last, n) for n in (2, 7, 30)], 3)
    np.testing.assert_allclose(stacked, [np.r_[first, (first + last) / 2, last]] * 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resample([[[1, 1], [1, 1]]], 5), "no length"),
        (lambda: resample(np.eye(2), 5), "list of curves"),
        (lambda: resample([np.eye(2)], 2.5), "whole number"),
        (lambda: stack([np.ones((5, 4, 2)), np.ones((5, 3, 2))], 2), "Number 1"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()
