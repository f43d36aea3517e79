import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin import Lifter, Poses
from posekin.body.angles import joint_angles
from posekin.body.camera import film
from posekin.body.human.library import human_library

PARTS = ("Hip", "Knee", "Ankle", "Shoulder", "Elbow", "Wrist")
NAMES = [side + part for side in "LR" for part in PARTS]


def figure(flexion=0, abduction=0, bend=0):
    """One pose facing +z, with the same angles in all four limbs."""
    points = []
    for outward in (1, -1):
        limb = Rotation.from_euler("XZ", [-flexion, outward * abduction], degrees=True)
        for top, way in (([0.1 * outward, 1, 0], 1), ([0.2 * outward, 1.5, 0], -1)):
            lower = limb * Rotation.from_euler("x", way * bend, degrees=True)
            bones = [top, limb.apply([0, -0.4, 0]), lower.apply([0, -0.3, 0])]
            points += list(np.cumsum(bones, axis=0))
    return np.array(points)[None]


@pytest.mark.parametrize(
    ("flexion", "abduction", "bend"), [(0, 0, 0), (40, 15, 70), (-25, -10, 140), (190, 0, 5)]
)
def test_angles_are_as_defined_wherever_the_body_is(flexion, abduction, bend):
    turn = Rotation.random(random_state=0).as_matrix()
    angles = joint_angles(Poses(figure(flexion, abduction, bend) @ turn * 1000 + 1e7, NAMES))
    elevation = np.degrees(np.arccos(np.prod(np.cos(np.radians([flexion, abduction])))))
    expected = {"flexion": flexion, "abduction": abduction, "elevation": elevation}
    assert angles.std is None
    for name, degrees in zip(angles.names[:14], angles.degrees[0, :14], strict=True):
        _, joint, kind = name.split("_")
        assert degrees == pytest.approx(
            bend if joint in ("knee", "elbow") else expected[kind], abs=0.01
        )


def test_only_the_angles_that_the_points_define_are_given():
    assert joint_angles(Poses(figure()[:, :3], NAMES[:3])).names == ("left_knee_flexion",)
    assert joint_angles(Poses(figure()[..., :2], NAMES)).names == ()
    positions = figure()
    positions[0, 2] = np.nan
    angles = joint_angles(Poses(positions, NAMES, std=np.full_like(positions, 0.01)))
    assert np.array(angles.names[:14])[np.isnan(angles.low[0, :14])] == ["left_knee_flexion"]
    assert angles.low[0, angles.names.index("right_knee_flexion")] == 0


def test_doubt_about_one_point_gives_its_lever_arms_angle():
    std = np.zeros((1, 12, 3))
    std[0, 2] = 0.003
    angles = joint_angles(Poses(figure(bend=60), NAMES, std=std))
    assert angles.std[0, 0] == pytest.approx(np.degrees(0.003 / 0.3), rel=0.02)
    assert not angles.std[0, 1:14].any()


def test_hypotheses_that_agree_on_an_angle_leave_no_doubt_about_it():
    hypotheses = np.stack([figure(flexion, bend=60) for flexion in (-10, 10)], axis=1)
    std = np.sqrt(((hypotheses - figure(bend=60)) ** 2).mean(axis=1))
    poses = Poses(figure(bend=60), NAMES, std=std, hypotheses=hypotheses, weights=[[0.5, 0.5]])
    found = dict(zip(joint_angles(poses).names, joint_angles(poses).std[0], strict=True))
    assert found["left_knee_flexion"] < 0.1
    assert found["left_hip_flexion"] == pytest.approx(10, abs=0.1)


def test_the_intervals_cover_about_nine_in_ten_true_angles():
    footage = film(human_library(1500, 7), np.random.default_rng(0), noise=0.036)
    found = joint_angles(Lifter.human().lift(footage.poses))
    true = joint_angles(Poses(footage.truth, footage.poses.keypoints))
    truth, same = true.degrees, [found.names.index(name) for name in true.names]
    assert 0.83 < np.mean((found.low[:, same] <= truth) & (truth <= found.high[:, same])) < 0.96
