import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin import Poses
from posekin.body.angles import joint_angles
from posekin.body.segments import coordinates, ground_frames, points_of


def turn(order, *degrees):
    return Rotation.from_euler(order, np.squeeze(degrees), degrees=True)


def rajagopal(pelvis=(0, 0, 0), lumbar=(0, 0, 0), neck=(0, 0, 0), hip=(0, 0, 0), knee=0, ankle=0):
    """One pose by the model's forward kinematics, with both legs at the same coordinates."""
    base = turn("ZXY", *pelvis)
    torso, back = base * turn("ZXY", *lumbar), base.apply([-0.1007, 0.0815, 0])
    head, ears = torso * turn("ZXY", *neck), back + torso.apply([0, 0.55, 0])
    points = {"sacrum": base.apply([-0.1622, -0.0084, 0]), "nose": ears + head.apply([0.1, 0, 0])}
    for side, z in (("left", -1), ("right", 1)):
        femur = base * turn("ZXY", hip[0], z * hip[1], z * hip[2])
        tibia = femur * turn("Z", -knee)
        foot = tibia * turn("Z", ankle)
        top = base.apply([-0.0563, -0.0785, z * 0.0773])
        middle = top + femur.apply([-0.0081, -0.408, 0])
        end = middle + tibia.apply([-0.002, -0.396, 0])
        limb = {"hip": top, "knee": middle, "ankle": end,
                "ear": ears + head.apply([0, 0, z * 0.07]),
                "heel": end + foot.apply([-0.04, -0.04, 0]),
                "big_toe": end + foot.apply([0.17, -0.04, 0]),
                "shoulder": back + torso.apply([0.003, 0.3715, z * 0.17])}  # fmt: skip
        points |= {f"{side}_{name}": point for name, point in limb.items()}
    return Poses(np.array([list(points.values())]), list(points), fps=30, up="y", units="m")


def named(angles, values):
    return dict(zip(angles.names, values, strict=True))


@pytest.mark.parametrize("knee", [0, 8, 75])
def test_coordinates_are_those_that_posed_the_model(knee):
    poses = rajagopal((-12, 5, 20), (-15, 8, -10), (20, -5, 30), (35, -8, 15), knee, -20)
    found = coordinates(points_of(poses, poses.positions), for_model=True)
    expected = {"pelvis_tilt": -12, "pelvis_list": 5, "pelvis_rotation": 20,
                "lumbar_extension": -15, "lumbar_bending": 8, "lumbar_rotation": -10,
                "neck_extension": 20, "neck_bending": -5, "neck_rotation": 30}  # fmt: skip
    leg = {"hip_flexion": 35, "hip_adduction": -8, "hip_rotation": 15, "knee_angle": knee}
    expected |= {f"{k}_{s}": v for k, v in (leg | {"ankle_angle": -20}).items() for s in "lr"}
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, abs=1.0)
    assert [found[f"pelvis_t{axis}"][0] for axis in "xyz"] == pytest.approx([0, 0, 0], abs=0.003)


def test_the_pelvis_keeps_its_tilt_through_a_turn_and_under_any_camera():
    pose, camera = rajagopal(pelvis=(-12, 0, 0)), Rotation.random(random_state=1).as_matrix()
    there_and_back = [pose.positions[0] @ turn("Y", a).as_matrix().T for a in (5, -5, 0, 180)]
    vertical = np.tile(camera[1], (4, 1))
    angles = joint_angles(Poses(there_and_back @ camera, pose.keypoints, fps=1, vertical=vertical))
    found = named(angles, angles.degrees.T)
    assert found["pelvis_tilt"] == pytest.approx(-12, abs=0.1)
    assert found["pelvis_list"] == pytest.approx(0, abs=0.1)
    assert np.abs(found["pelvis_rotation"]) == pytest.approx([5, 5, 0, 180], abs=0.1)
    wavering = camera[1] + np.random.default_rng(0).normal(0, 0.01, (300, 3))
    still = Poses(np.tile(pose.positions @ camera, (300, 1, 1)), pose.keypoints, fps=1)
    forward = ground_frames(still.replace(vertical=wavering))[..., 0]
    np.testing.assert_allclose(forward, np.tile(camera[0], (300, 1)), atol=0.05)
    assert "pelvis_tilt" not in joint_angles(pose.replace(up=None)).names


@pytest.mark.parametrize(
    ("travel", "forward"),
    [
        ((3, 0, 1), (3, 0, 1)),
        ((-3, 0, -1), (3, 0, 1)),
        ((0, 0, 3), (1, 0, 0)),
        ((0.2, 0, 0.1), (1, 0, 0)),
    ],
)
def test_forward_is_the_line_of_travel_unless_one_stays_or_steps_sideways(travel, forward):
    pose = rajagopal()
    poses = pose.replace(positions=pose.positions + np.linspace(0, travel, 5)[:, None])
    assert ground_frames(poses)[2, :, 0] == pytest.approx(forward / np.linalg.norm(forward))


def test_an_angle_that_no_keypoint_shows_is_wide_or_absent():
    poses = rajagopal(knee=5)
    few = poses.select([k for k in poses.keypoints if k != "sacrum" and "toe" not in k])
    unseen = ("pelvis_tilt", "lumbar_extension", "left_hip_flexion_pelvis", "right_hip_rotation")
    for some, is_wide in ((poses, False), (few, True)):
        angles = joint_angles(some.replace(std=np.full_like(some.positions, 0.001)))
        assert [named(angles, angles.std[0])[name] > 8 for name in unseen] == [is_wide] * 4
    assert not {*unseen, "left_ankle_dorsiflexion"} & set(joint_angles(few).names)
