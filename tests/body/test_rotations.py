from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin.body.rig import rotations as rot

ORDERS = ["".join(order) for order in permutations("XYZ")]


@pytest.mark.parametrize("order", ORDERS)
def test_euler_angles_agree_with_scipy_and_survive_gimbal_lock(order):
    degrees = np.random.default_rng(0).uniform(-180, 180, (3, 40))
    degrees[1, :4], degrees[:, 4] = [90, -90, 90, -90], 180
    matrices = rot.turned(rot.IDENTITY, order, degrees)
    expected = Rotation.from_euler(order, degrees.T, degrees=True).as_matrix()
    np.testing.assert_allclose(matrices.transpose(2, 0, 1), expected, atol=1e-12)
    again = rot.turned(rot.IDENTITY, order, rot.euler_angles(matrices, order))
    np.testing.assert_allclose(again, matrices, atol=1e-12)


def test_continuous_angles_pass_through_half_turns_and_beyond_the_pole():
    degrees = np.linspace([0, 0, 10], [700, 200, -400], 301).T
    principal = rot.euler_angles(rot.turned(rot.IDENTITY, "ZXY", degrees + 0.1), "ZXY")
    np.testing.assert_allclose(rot.continuous_angles(principal), degrees + 0.1, atol=1e-6)


def test_a_swing_is_the_least_rotation_even_between_opposites():
    start, end = rot.unit(np.random.default_rng(1).normal(size=(3, 2, 20))).swapaxes(0, 1)
    end[:, 0] = -start[:, 0]
    swing = rot.swing(start, end)
    np.testing.assert_allclose(rot.rotate(swing, start), end, atol=1e-5)
    angles = Rotation.from_matrix(swing.transpose(2, 0, 1)).magnitude()
    np.testing.assert_allclose(np.cos(angles), rot.dot(start, end), atol=1e-9)


def test_the_best_rotation_agrees_with_scipy():
    starts, ends = np.random.default_rng(2).normal(size=(2, 5, 3, 8))
    found = rot.best_rotation(starts, ends)
    for i in range(8):
        expected = Rotation.align_vectors(ends[..., i], starts[..., i])[0].as_matrix()
        np.testing.assert_allclose(found[..., i], expected, atol=1e-7)
