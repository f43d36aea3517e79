import numpy as np
from scipy.spatial.transform import Rotation

from posekin.numerics.procrustes import complete, standardise, turn


def test_turning_in_3d_matches_scipy_and_never_mirrors():
    rng = np.random.default_rng(0)
    shapes, targets = standardise(rng.normal(size=(2, 20, 7, 3)))[0]
    targets[:10] = shapes[:10] * [1, 1, -1]
    for shape, target, turned in zip(shapes, targets, turn(shapes, targets), strict=True):
        expected = Rotation.align_vectors(target, shape)[0].apply(shape)
        np.testing.assert_allclose(turned, expected, atol=1e-6)


def test_a_displaced_copy_is_completed_exactly(family, displace):
    templates = family(10)
    whole = displace(templates)
    gapped = whole.copy()
    gapped[:, [1, 4]] = np.nan
    np.testing.assert_allclose(complete(gapped, templates), whole, atol=1e-6)
