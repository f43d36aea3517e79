import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from posekin.body.human.actions import human_routine
from posekin.errors import InputError
from posekin.vision import drawing, hand
from posekin.vision.crops import crops_of
from posekin.vision.footage import open_footage
from posekin.vision.rendering import Rendering
from posekin.vision.studio import Studio, boxes_around, framed


@pytest.fixture(scope="module")
def movement():
    return human_routine()


def test_a_capsule_covers_its_geometric_area():
    capsule = np.array([[[[20.3, 15.0, 0, 6], [50.3, 55.0, 0, 6]]]])
    area = drawing.draw(capsule, 80).sum() / 255
    assert area == pytest.approx(np.pi * 36 + 12 * 50, rel=0.005)


def test_capsules_beyond_the_picture_are_cut_off():
    capsules = np.array([[[[-9, 4, 0, 2], [1e9, 4, 0, 2]], [[99, 99, 0, 2], [-5, 99, 0, 2]]]])
    picture = drawing.draw(capsules, 16)[0]
    assert (picture[3:6] == 255).all() and not picture[7:].any()


def test_the_nearer_surface_hides_the_farther_in_any_order():
    near, far = [[20, 16, -30, 8]] * 2, [[14, 16, 0, 8]] * 2
    light = np.array([[0, 0, -1]])
    both = [drawing.draw(np.array([pair]), 32, light)[0] for pair in ([near, far], [far, near])]
    np.testing.assert_array_equal(*both)
    assert both[0][16, 14] == drawing.draw(np.array([[near]]), 32, light)[0, 16, 14] < 230


@pytest.mark.parametrize("kind", ["person", "hand", "creature"])
def test_rendered_keypoints_lie_inside_a_silhouette_that_fits_its_picture(kind, movement):
    library = hand.hand_library(200) if kind == "hand" else movement
    if kind == "creature":
        library = library.replace(keypoints=[f"point{i}" for i in range(29)], edges=None)
    assert Studio(library).skeleton.is_human == (kind == "person")
    rendering = Rendering(library, size=160, variety=0)
    pictures, (x, y) = rendering.pictures(), np.rint(rendering.keypoints.positions).astype(int).T
    outside = np.array([distance_transform_edt(picture < 128) for picture in pictures])
    outside = outside[np.arange(len(pictures)), y, x]
    n_joints = 15 if kind == "person" else len(outside)  # a person's others are on the skin
    assert outside[:n_joints].max() == 0 and outside.max() < 3
    assert max(pictures[:, [0, -1]].max(), pictures[:, :, [0, -1]].max()) == 0


def test_a_small_body_is_as_slender_as_a_large_one(movement):
    points = np.tile(movement.positions[:30], (3, 1, 1))
    points[:30] *= 0.5
    library = movement[:90].replace(positions=points, clip=np.arange(90) // 30)
    pictures = Rendering(library, yaw=0, distance=100, variety=0).pictures()
    assert pictures[:30].mean() == pytest.approx(pictures[30:60].mean(), rel=0.02)


def test_the_camera_is_where_it_was_asked_to_be(movement):
    above = Rendering(movement, yaw=0, elevation=90, distance=6, variety=0).poses.positions
    world = movement.positions - movement.positions[:, 7:9].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(above[..., 2], 6 - world[..., 1], atol=1e-4)


def test_examples_are_framed_as_a_users_masks_are(movement):
    studio, rng = Studio(movement), np.random.default_rng(0)
    capsules = studio.figure.capsules(studio.poses[::40], studio.figure.builds(rng, 8))
    direct = drawing.draw(framed(capsules, boxes_around(capsules), 64), 64)
    large = drawing.draw(framed(capsules, np.tile([0.2, 0.1, 3.0], (8, 1)), 500), 500)
    cut = crops_of(open_footage(large > 127), "plain", grey=False).pictures
    assert np.abs(cut - direct.astype(float)).sum() < 0.1 * direct.sum()


def test_a_hand_keeps_its_bones_and_its_limits():
    angles = hand.hand_angles(2000, np.random.default_rng(0))
    low, high = hand.LIMITS.transpose(2, 0, 1)
    assert (np.ptp(angles[:, :, 1:], axis=0) > 0.7 * (high - low)[:, 1:]).all()
    poses = hand.hand_poses(angles)
    bones = (poses - poses[:, hand.PARENTS])[:, 1:].reshape(-1, 5, 4, 3)
    lengths = np.linalg.norm(bones, axis=3)
    assert lengths.std(axis=0).max() < 1e-9
    cosines = (bones[:, :, 1:-1] * bones[:, :, 2:]).sum(3) / lengths[..., 1:-1] / lengths[..., 2:]
    np.testing.assert_allclose(cosines, np.cos(np.radians(angles[..., 2:])), atol=1e-9)
    with pytest.raises(InputError, match="LIMITS"):
        hand.hand_poses(angles - 40)
