import numpy as np
from scipy.spatial.transform import Rotation

from posekin.numerics.procrustes import best_rotation, complete, standardise, turn


def test_turning_in_3d_matches_scipy_and_never_mirrors():
    rng = np.random.default_rng(0)
    shapes, targets = standardise(rng.normal(size=(2, 20, 7, 3)))[0]
    targets[:10] = shapes[:10] * [1, 1, -1]
    for shape, target, turned in zip(shapes, targets, turn(shapes, targets), strict=True):
        expected = Rotation.align_vectors(target, shape)[0].apply(shape)
        np.testing.assert_allclose(turned, expected, atol=1e-6)


def test_a_displaced_copy_is_completed_exactly():
    templates = np.random.default_rng(0).normal(size=(10, 7, 3))
    whole = 3 * templates @ Rotation.random(10, random_state=0).as_matrix() + [5, -2, 1]
    gapped = whole.copy()
    gapped[:, [1, 4]] = np.nan
    np.testing.assert_allclose(complete(gapped, templates), whole, atol=1e-6)


def test_one_vector_is_swung_by_the_least_rotation():
    for start, end in np.random.default_rng(0).normal(size=(10, 2, 1, 3)):
        expected = Rotation.align_vectors(end, start)[0].as_matrix().T
        np.testing.assert_allclose(best_rotation(start.T @ end), expected, atol=1e-4)


def test_a_nearly_collinear_shape_still_finds_its_twist():
    thin = np.random.default_rng(0).normal(size=(5, 3)) * [1, 1e-3, 1e-3]
    rotation = Rotation.from_rotvec([2, 0.3, -1]).as_matrix()
    np.testing.assert_allclose(best_rotation(thin.T @ thin @ rotation), rotation, atol=1e-5)
