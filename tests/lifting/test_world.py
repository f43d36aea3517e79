"""The built-in human in a room: the floor, gravity, the camera and the people in it."""

import numpy as np
import pytest

from posekin import InputError, Poses, write
from posekin.body.camera import project, view
from posekin.body.human.actions import human_routine
from posekin.body.human.anatomy import index
from posekin.body.upright import stand_upright
from posekin.lifting.input.lens import Lens
from posekin.poses.joining import concatenate

SIZE, FOCAL = (1920, 1080), 1536
FEET = [*index("heel"), *index("big_toe")]


def filmed(body, yaw=60, tilt=10, noise=0.008, distance=6, centre=None):
    """2D poses of a y-up `body`, and its truth in the camera's frame."""
    centre = body.positions.mean(axis=(0, 1)) if centre is None else centre
    truth = (body.positions - centre) @ view(*np.radians([[yaw], [tilt], [0]]))[0].T + [
        0,
        0,
        distance,
    ]
    seen = truth + np.random.default_rng(0).normal(0, noise, truth.shape)
    return Poses(project(seen, FOCAL, SIZE), body.keypoints, fps=body.fps, image_size=SIZE), truth


def error(lifted, truth):
    """Millimetres about the hips."""
    apart = lifted.positions - truth
    return 1000 * np.linalg.norm(apart - apart[:, 7:9].mean(axis=1, keepdims=True), axis=2).mean()


def speeds(points):
    return 30 * np.linalg.norm(np.diff(points[:, FEET], axis=0), axis=2)


@pytest.fixture(scope="module")
def person():
    return human_routine(10)


@pytest.fixture(scope="module")
def walk(person):
    return person[:90]


def test_planted_feet_stay_put_and_nothing_goes_under_the_floor(human, person):
    lifted = human.lift(filmed(person)[0])
    planted = (speeds(person.positions) < 0.02) & (person.positions[1:, FEET, 1] < 0.01)
    contact, raised = lifted.contact[1:, FEET], person.positions[1:, FEET, 1] > 0.05
    assert contact[planted].mean() > 0.8 and contact[raised].mean() < 0.2
    standing = stand_upright(lifted).positions
    assert np.median(speeds(standing)[planted]) < 0.03
    assert np.mean(standing[..., 1].min(axis=1) < -0.01) < 0.01
    assert np.median(speeds(lifted.hypotheses[:, -1])[planted]) < 0.08


def test_a_treadmill_does_not_hold_the_feet(human, walk):
    hips = walk.positions[:, 7:9].mean(axis=1, keepdims=True)
    assert np.ptp(hips, axis=0).max() > 1.5
    poses, truth = filmed(walk.replace(positions=walk.positions - hips * [1, 0, 1]))
    lifted = human.lift(poses)
    assert error(lifted, truth) < 50
    assert np.ptp(lifted.positions[:, 7:9].mean(axis=1), axis=0).max() < 0.4


def test_stairs_are_not_flattened(human, walk):
    travel = np.linalg.norm((walk.positions[:, 7] - walk.positions[0, 7])[:, ::2], axis=1)
    climb = walk.replace(positions=walk.positions + 0.5 * travel[:, None, None] * [0, 1, 0])
    rise = np.ptp(stand_upright(human.lift(filmed(climb)[0])).positions[:, 7, 1])
    assert rise == pytest.approx(0.5 * travel.max(), rel=0.3)


def test_a_jump_keeps_its_flight_time(human, person):
    squat = np.sin(np.linspace(0, np.pi, 14)) ** 2
    low, stand = (
        person.positions[f(person.positions[150:, 7, 1]) + 150] for f in (np.argmin, np.argmax)
    )
    t = np.arange(1, 12) / 30  # 0.4 s in the air
    flight = stand + (9.81 / 2 * t * (0.4 - t))[:, None, None] * [0, 1, 0]
    low = low - (low[FEET] - stand[FEET]).mean(axis=0)
    dip = stand + 0.5 * squat[:, None, None] * (low - stand)
    jump = Poses(np.r_[[stand] * 20, dip, flight, dip, [stand] * 20], person.keypoints, fps=30)
    standing = stand_upright(human.lift(filmed(jump)[0]))
    for_over = [np.sum(p.positions[..., 1].min(axis=1) > 0.03) / 30 for p in (standing, jump)]
    assert for_over[0] == pytest.approx(for_over[1], abs=0.035)


def test_a_straight_leg_reads_straight_from_any_side(human, person):
    knees = []
    pose = person.positions[np.argmax(person.positions[:, 7, 1])].copy()
    pose[9:11] = pose[7:9] + 0.505 * (pose[11:13] - pose[7:9])
    for yaw in range(0, 360, 45):
        still = Poses(np.array([pose] * 45), person.keypoints, fps=30)
        points = human.lift(filmed(still, yaw)[0].select(range(1, 20))).positions
        thigh, shank = points[:, 9:11] - points[:, 7:9], points[:, 11:13] - points[:, 9:11]
        knees.append(
            np.arctan2(np.linalg.norm(np.cross(thigh, shank), axis=2), np.sum(thigh * shank, 2))
        )
    assert np.degrees(np.mean(knees, axis=(1, 2))).max() < 8


def test_a_known_tilt_is_used(human, walk):
    poses, truth = filmed(walk, tilt=30)
    right, wrong = (human.lift(poses, tilt=tilt) for tilt in (30, 10))
    assert np.degrees(np.arcsin(-right.vertical[:, 2])) == pytest.approx(30, abs=1)
    assert error(right, truth) < 0.8 * error(wrong, truth)


def test_a_child_is_sized_by_the_floor_that_it_shares(human, walk):
    child = walk.replace(positions=0.65 * walk.positions + [1, 0, 0])
    parts = [filmed(body, centre=walk.positions.mean(axis=(0, 1)))[0] for body in (walk, child)]
    both = concatenate([
        part.replace(individual=np.full(90, name), frame=np.arange(90))
        for name, part in zip(["adult", "child"], parts, strict=True)
    ])  # fmt: skip
    points = human.lift(both, height=1.75).positions
    thighs = np.linalg.norm(points[:, 7] - points[:, 9], axis=1)
    assert thighs[-1] / thighs[0] == pytest.approx(0.65, abs=0.06)


def calibration(path, names, distortions, rotation=(0, 0, 0), fisheye=False):
    camera = (
        f"size = [1920, 1080]\nmatrix = [[900, 0, 940], [0, 910, 550], [0, 0, 1]]\nfisheye = "
        f"{str(fisheye).lower()}\ndistortions = {distortions}\nrotation = {list(rotation)}\n"
    )
    path.write_text(
        "".join(f'[{name}]\nname = "{name}"\n{camera}' for name in names) + "[metadata]"
    )
    return path


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_calibrated_lens_undoes_opencvs_distortion(tmp_path, fisheye):
    cv2 = pytest.importorskip("cv2")
    distortions = [-0.05, 0.01, 0.002, -0.001] if fisheye else [-0.2, 0.05, 0.003, -0.002, 0.01]
    rays = np.random.default_rng(0).uniform(-0.6, 0.6, (50, 1, 2))
    matrix, zero = np.array([[900.0, 0, 940], [0, 910, 550], [0, 0, 1]]), np.zeros(3)
    bend = (cv2.fisheye if fisheye else cv2).projectPoints
    pixels = bend(np.dstack([rays, np.ones((50, 1))]), zero, zero, matrix, np.array(distortions))[0]
    path = calibration(tmp_path / "c.toml", ["cam"], distortions, fisheye=fisheye)
    np.testing.assert_allclose(Lens.read(path, SIZE).rays(pixels), rays, atol=1e-4)
    np.testing.assert_allclose(Lens.read(path, (960, 540)).rays(pixels / 2), rays, atol=1e-4)


def test_a_calibration_names_its_camera_and_gives_the_rooms_vertical(human, walk, tmp_path):
    path = calibration(tmp_path / "c.toml", ["cam_01", "cam_02"], [0] * 4, (np.pi / 2 + 0.35, 0, 0))
    truth = filmed(walk, tilt=np.degrees(0.35))[1]
    poses = Poses(truth[..., :2] / truth[..., 2:] * [900, 910] + [940, 550], walk.keypoints, fps=30)
    with pytest.raises(InputError, match="cameras cam_01"):
        human.lift(poses, calibration=path)
    with pytest.raises(InputError, match="another shape"):
        human.lift(poses.replace(image_size=(1080, 1920)), calibration=f"{path}:cam_02")
    lifted = human.lift(poses.replace(files=(tmp_path / "cam02_json",)), calibration=path)
    assert "Used the calibration of cam_02." in lifted.notes
    assert np.arcsin(-lifted.vertical[0, 2]) == pytest.approx(0.35, abs=0.015)
    assert lifted.positions[..., 2].mean() == pytest.approx(6, rel=0.1)


def renamed(poses):
    swap = {"left": "right", "right": "left"}
    return poses.replace(
        keypoints=["_".join(swap.get(w, w) for w in k.split("_")) for k in poses.keypoints]
    )


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_picture_is_lifted_in_its_own_frame(human, walk, quarters):
    poses, truth = filmed(walk)
    turn = np.linalg.matrix_power([[0, -1, 0], [1, 0, 0], [0, 0, 1]], quarters)
    turned = poses.replace(positions=(poses.positions - [960, 540]) @ turn[:2, :2] + [960, 540])
    lifted = human.lift(turned)
    assert error(lifted, truth @ turn) < 50
    assert lifted.vertical[0] @ (np.array([0, -1, 0]) @ turn) > 0.95
    assert "(--up)" in " ".join(lifted.notes)


@pytest.mark.parametrize(
    "spoil", [renamed, lambda poses: poses.replace(positions=poses.positions * [1, -1] + [0, 1080])]
)
def test_exchanged_sides_and_a_y_axis_that_points_up_are_undone(human, person, spoil):
    poses, truth = filmed(person)
    spoiled = spoil(poses)
    assert (
        error(human.lift(spoiled), truth)
        < 50
        < error(human.lift(spoiled, force=True, repair=False), truth)
    )
    stream = human.stream(spoiled.keypoints, image_size=SIZE)
    assert (
        error(concatenate([stream.push(points) for points in spoiled.positions])[200:], truth[200:])
        < 65
    )


def test_a_body_that_is_said_to_be_upside_down_is_left_so(human, walk):
    poses = filmed(walk)[0]
    lifted = human.lift(poses.replace(positions=SIZE - poses.positions, up="-y"))
    assert "--up" not in " ".join(lifted.notes)


def test_an_unstated_rate_is_judged_from_the_movement(human, person):
    poses, truth = filmed(person)
    slow = poses[::6].replace(fps=None, clip=np.zeros(50, int))
    lifted = human.lift(slow)
    assert "Judged from the movement" in " ".join(lifted.notes) and lifted.fps is None
    assert error(lifted, truth[::6]) < 1.15 * error(human.lift(slow.replace(fps=5)), truth[::6])


def test_slow_motion_is_asked_about(human):
    slowed = filmed(human_routine(10, fps=240)[:720])[0].replace(fps=30)
    with pytest.raises(InputError, match="slow motion"):
        human.lift(slowed)
    assert np.isfinite(human.lift(slowed, force=True).positions).all()


def test_unfamiliar_poses_are_not_written_where_that_mark_is_lost(human, tmp_path):
    nonsense = np.random.default_rng(0).uniform(300, 700, (40, 29, 2))
    lifted = human.lift(Poses(nonsense, human.keypoints_, fps=30, image_size=SIZE), force=True)
    with pytest.raises(InputError, match="--force"):
        write(lifted, tmp_path / "out.trc")
    assert write(lifted, tmp_path / "out.trc", force=True).paths[0].exists()
