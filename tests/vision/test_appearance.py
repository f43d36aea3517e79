import numpy as np
import pytest
from scipy.spatial.distance import cdist

from posekin.errors import InputError
from posekin.vision.appearance import Appearance
from posekin.vision.features import chamfer, descriptors, pyramid
from posekin.vision.features.gradients import hierarchical
from posekin.vision.jitter import jittered
from posekin.vision.rendering import Rendering


def test_chamfer_is_the_mean_distance_between_outlines(silhouettes):
    apart = cdist(*(np.argwhere(chamfer.outline(picture)) for picture in silhouettes[:2]))
    maps = chamfer.maps(silhouettes[:2])
    expected = (apart.min(axis=0).mean() + apart.min(axis=1).mean()) / 2
    np.testing.assert_allclose(chamfer.distances(maps, maps), [[0, expected], [expected, 0]], 1e-4)


def test_the_chamfer_kernel_is_positive_definite_where_the_plain_one_is_not(movement):
    pictures = Rendering(movement, size=64).pictures()
    maps = chamfer.maps(pictures)
    plain = chamfer.distances(maps, maps).astype(float)
    vectors = Appearance.fit("chamfer", pictures[::2], np.random.default_rng(0))(pictures)
    ours = cdist(vectors, vectors, "sqeuclidean")
    for scale in (30, 100):
        assert np.linalg.eigvalsh(np.exp(-plain / plain.mean() / scale))[0] < -1e-6  # past rounding
        assert np.linalg.eigvalsh(np.exp(-ours / ours.mean() / scale))[0] > -1e-10
    assert np.corrcoef(plain[1::2, 1::2].ravel(), ours[1::2, 1::2].ravel())[0, 1] > 0.98


def test_the_pyramid_match_weighs_new_matches_by_their_level(silhouettes):
    sets = descriptors.shape_context(silhouettes[:30])
    planes = pyramid.learn_bins(np.concatenate(sets))

    def leaf(descriptor, node=1):
        while node < len(planes):
            node = 2 * node + int(descriptor @ planes[node, :-1] > planes[node, -1])
        return node

    leaves, expected, before = np.array([[leaf(d) for d in s] for s in sets[:2]]), 0, 0
    for level in range(pyramid.LEVELS + 1):
        counts = [np.bincount(row >> (pyramid.SPLITS * level), minlength=2048) for row in leaves]
        matches = np.minimum(*counts).sum()
        expected, before = expected + (matches - before) / 2**level, matches
    pyramids = pyramid.pyramids(sets, planes)
    kernel = pyramid.match(pyramids, pyramids)
    assert kernel[0, 1] == pytest.approx(expected / descriptors.POINTS, abs=0.01)
    np.testing.assert_allclose(kernel.diagonal(), 1, 1e-5)
    assert np.linalg.eigvalsh(kernel)[0] > 0


@pytest.mark.parametrize("kind", ["silhouette", "chamfer", "sift", "steerable", "shape-context"])
def test_a_shifted_picture_finds_its_original_also_after_saving(kind, silhouettes):
    pictures = silhouettes[:40]
    fitted = Appearance.fit(kind, pictures, np.random.default_rng(0))
    shifted = Appearance.from_state(fitted.state())(np.roll(pictures, 1, axis=1))
    assert np.mean(cdist(shifted, fitted(pictures)).argmin(axis=1) == np.arange(40)) > 0.9
    assert np.isfinite(fitted(0 * pictures[:1])).all()


def test_hierarchical_features_tolerate_a_loose_box_better_than_pixels(silhouettes):
    def recall(describe):
        apart = cdist(describe(np.roll(silhouettes, (2, 2), axis=(1, 2))), describe(silhouettes))
        return np.mean(apart.argmin(axis=1) == np.arange(len(apart)))

    assert recall(hierarchical) > recall(lambda p: p.reshape(len(p), -1)) + 0.15


def test_a_feature_function_must_give_a_row_for_each_picture(silhouettes):
    with pytest.raises(InputError, match="one row"):
        Appearance.fit(lambda pictures: pictures, silhouettes, np.random.default_rng(0))


def test_keypoints_follow_a_jittered_picture():
    pictures = np.zeros((20, 64, 64), np.uint8)
    pictures[:, 9:14, 44:49] = 255
    points = np.tile((np.array([46, 11]) - 31.5) / 64, (20, 1, 1))
    changed, moved = jittered(pictures, points, np.random.default_rng(0), grey=True, roll=True)
    centres = np.array([np.argwhere(picture > 127).mean(axis=0)[::-1] for picture in changed])
    np.testing.assert_allclose(64 * moved[:, 0] + 31.5, centres, atol=0.6)
    assert centres.std(axis=0).min() > 1


def test_the_order_of_a_few_landmarks_does_not_matter(movement):
    pictures = Rendering(movement[:240], size=64).pictures()
    first, second = (
        Appearance.fit("chamfer", pictures, np.random.default_rng(seed))(pictures)
        for seed in (0, 1)
    )
    np.testing.assert_allclose(cdist(first, first), cdist(second, second), atol=0.01)
