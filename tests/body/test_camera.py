import numpy as np
import pytest
from scipy.spatial.distance import pdist

from posekin.body.camera import body_size, facing, film, random_views, view
from posekin.body.human.actions import human_routine


@pytest.mark.parametrize("upright", [True, False])
def test_views_are_rotations(upright):
    views = random_views(np.random.default_rng(0), 50, upright=upright)
    np.testing.assert_allclose(views @ views.transpose(0, 2, 1), [np.eye(3)] * 50, atol=1e-12)
    np.testing.assert_allclose(np.linalg.det(views), 1)


def test_from_above_the_head_is_higher_in_the_picture_and_nearer():
    _, y, z = view(np.ones(1), np.radians([30]), np.zeros(1))[0] @ [0, 1, 0]
    assert (y, z) == pytest.approx((-np.cos(np.radians(30)), -0.5))


def test_facing_turns_a_direction_onto_the_axis():
    directions = np.random.default_rng(0).uniform([-1, -1, 0.5], 1, (20, 3))
    turned = np.einsum("nij,nj->ni", facing(directions), directions)
    np.testing.assert_allclose(turned[:, :2], 0, atol=1e-12)
    np.testing.assert_allclose(turned[:, 2], np.linalg.norm(directions, axis=1))


def test_footage_is_a_pinhole_view_of_the_same_rows():
    library = human_routine(4, n_clips=2)
    library = library.replace(frame=np.arange(len(library)))[np.arange(len(library))[::-1]]
    footage = film(library, np.random.default_rng(0), take=50)
    for row in (0, 100, 239):
        np.testing.assert_allclose(pdist(footage.truth[row]), pdist(library.positions[row]), 1e-4)
        rays = footage.truth[row, :, :2] / footage.truth[row, :, 2:]
        focal = (footage.poses.positions[row] - [960, 540]) / rays
        np.testing.assert_allclose(focal, focal[0, 0], 1e-6)
    assert len(np.unique(footage.poses.clip)) == 6


def test_noise_has_the_size_that_was_asked_for():
    library = human_routine(20)
    clean, noisy = (film(library, np.random.default_rng(0), noise=n) for n in (0, 0.04))
    centre = np.divide(clean.poses.image_size, 2)
    metres_per_pixel = clean.truth[..., :2] / (clean.poses.positions - centre)
    errors = (noisy.poses.positions - clean.poses.positions) * metres_per_pixel
    assert errors.std() == pytest.approx(0.04 * body_size(library.positions), rel=0.05)
