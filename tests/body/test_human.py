import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin.body.camera import unit
from posekin.body.human import anatomy, footing
from posekin.body.human.actions import human_routine
from posekin.body.human.anatomy import index
from posekin.body.human.joints import articulate
from posekin.body.human.library import STATISTICS, human_library, human_movements, performed

pytestmark = pytest.mark.filterwarnings("error")

SCRIPT = Path(__file__).parents[2] / "scripts/exercises.py"


def stature(build):
    return np.ptp(articulate({}, build)[0, :, 1])


def slip(points, fps):
    """The speeds of the heels and toes that are on the floor in two frames running."""
    soles = points[:, index("heel", "big_toe")]
    down = np.maximum(soles[1:, :, 1], soles[:-1, :, 1]) < 0.003
    return fps * np.linalg.norm(np.diff(soles, axis=0), axis=2)[down]


@pytest.mark.parametrize(
    "make",
    [lambda seed: human_library(6000, seed), lambda seed: human_routine(4, seed, n_clips=10)],
)
def test_humans_are_seeded_and_move_as_bodies_can(make):
    library = make(0)
    assert (library.positions == make(0).positions).all()
    assert (library.positions != make(1).positions).any()
    assert (library.fps, library.units, library.up) == (30, "m", "y")
    clips = [library.positions[rows] for rows in library.tracks()]
    a, b = index("left_hip", "left_knee", "left_heel", "nose", "left_elbow"), [9, 11, 24, 16, 5]
    for clip in clips:
        assert np.ptp(np.linalg.norm(clip[:, a] - clip[:, b], axis=2), axis=0).max() < 1e-3
    lowest = library.positions[..., 1].min(axis=1)
    assert lowest.min() >= 0 and np.median(lowest) < 0.005
    hip, knee, ankle = (library.positions[:, index(name)] for name in ("hip", "knee", "ankle"))
    hinge = np.cross(unit(knee - hip), unit(ankle - knee))
    assert ((hinge * unit(hip[:, :1] - hip[:, 1:])).sum(axis=2) < -0.17).mean() < 0.005
    speed = 30 * np.concatenate([np.linalg.norm(np.diff(c, axis=0), axis=2) for c in clips])
    assert 0.1 < np.median(speed) < 0.9 and speed.max() < 25
    assert np.median(np.concatenate([slip(clip, 30) for clip in clips])) < 0.04
    assert max(np.ptp(clip[:, 7, ::2], axis=0).max() for clip in clips) > 2


def test_a_library_has_the_rows_asked_for():
    assert [len(human_library(n)) for n in (1, 121)] == [1, 121]


def test_builds_are_mostly_adults_and_a_child_has_a_large_head_and_short_legs():
    statures = np.array([stature(b) for b in anatomy.random_builds(np.random.default_rng(0), 300)])
    assert np.median(statures) == pytest.approx(1.72, abs=0.03)
    assert 0.03 < (statures < 1.35).mean() < 0.15 and statures.max() > 1.95
    child, adult = anatomy.build(np.array([1.0, 1.72]), np.ones(2))
    assert [stature(child), stature(adult)] == pytest.approx([1.0, 1.72], abs=0.02)
    assert anatomy.leg_length(child) < 0.93 / 1.72 and child[18, 1] / adult[18, 1] > 1.3 / 1.72


def test_retargeting_keeps_the_joint_angles():
    angles = {"lean": 20, "curl": 15, "twist": 30, "look": -40, "shoulder": 70, "elbow": (30, 90),
              "hip": (50, -10), "knee": (80, 5), "turnout": 20, "ankle": 10}  # fmt: skip
    first, second = anatomy.random_builds(np.random.default_rng(0), 2)
    turned = Rotation.random(random_state=0).as_matrix()
    moved = anatomy.retarget(articulate(angles, first) @ turned + 3, second)
    assert moved == pytest.approx(articulate(angles, second) @ turned, abs=0.003)


def test_a_child_falls_at_g_too():
    time = np.arange(24)[:, None, None] / 30
    falling = articulate({}, anatomy.ADULT) + (6 - 9.81 / 2 * time**2) * [0, 1, 0]
    height = performed(falling[None], anatomy.build(np.array([1.0]), np.ones(1)))[0, 1:-2, 7, 1]
    assert np.diff(height, 2) * 30**2 == pytest.approx(-9.81, abs=0.05)


def test_pinning_stops_a_creeping_foot_and_leaves_a_straight_knee_straight():
    creep = np.linspace(0, 4, 30)[:, None]
    points = articulate({"spread": creep, "knee": 2, "hip": 1, "flat": 1}, anatomy.ADULT)
    planted = np.ones((30, 2))
    pinned = footing.pin(footing.carry(points, planted), planted, 30)
    assert np.ptp(points[:, 11], axis=0).max() > 0.05 > 10 * np.ptp(pinned[:, 11], axis=0).max()
    thigh, shin = unit(pinned[:, 9] - pinned[:, 7]), unit(pinned[:, 11] - pinned[:, 9])
    assert (thigh * shin).sum(axis=1).min() > np.cos(np.radians(3))


def test_the_statistics_are_small_and_each_sums_up_many_moments():
    assert STATISTICS.stat().st_size < 4_000_000
    assert human_movements().counts.min() >= 24


def test_made_up_exercises_keep_to_the_floor_and_fly_at_g():
    script, rng = runpy.run_path(str(SCRIPT)), np.random.default_rng(0)
    for kind in ("standing", "squat", "sit_to_stand", "lunge", "throwing", "running", "jump"):
        clip = script[kind](anatomy.ADULT, rng)
        assert clip[..., 1].min() >= 0 and np.median(slip(clip, script["RATE"])) < 0.1
    airborne = np.convolve(clip[..., 1].min(axis=1) > 0.03, np.ones(3), "valid") == 3
    falling = np.diff(clip[..., 1] @ script["MASS"], 2)[airborne] * script["RATE"] ** 2
    assert np.median(falling) == pytest.approx(-9.81, abs=0.05)
