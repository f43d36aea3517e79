import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin import Poses
from posekin.body.gait import analyse
from posekin.body.human.actions import human_routine

PARTS = ("shoulder", "hip", "knee", "ankle", "heel", "big_toe")
NAMES = [f"{side}_{part}" for side in ("left", "right") for part in PARTS]


def person(hips, ankles, fps):
    """Facing +x, from the hips' middle (n, 3) and the two ankles' paths. Knees bend to reach."""
    points = []
    for ankle, z in zip(ankles, (-0.1, 0.1), strict=True):
        hip, ankle = hips + np.array([0, 0, z]), ankle + np.array([0, 0.05, z])
        half = (ankle - hip) / 2
        bulge = np.sqrt(np.maximum(0.42**2 / (half**2).sum(axis=1, keepdims=True) - 1, 0))
        knee = hip + half + bulge * np.cross([0, 0, 1], half)
        offsets = np.array([[0, 0.5, 0.8 * z], [-0.04, -0.05, 0], [0.17, -0.05, 0]])
        points += [hip + offsets[0], hip, knee, ankle, *(ankle + offsets[1:, None])]
    return Poses(np.stack(points, axis=1), NAMES, fps=fps, up="y", units="m")


def walk(stride=1.2, period=1.1, stance=0.6, belt=0.0, climb=0.0, fps=30):
    """The left foot strikes at whole periods, and the right one midway between."""
    time, ankles = np.arange(0.2, 6, 1 / fps), []
    step = np.array([stride, climb, 0])
    for lag in (0, 0.5):
        cycle, phase = np.divmod(time / period - lag, 1)
        swing = np.clip((phase - stance) / (1 - stance), 0, 1)
        lift = np.outer(0.08 * np.sin(np.pi * swing), [0, 1, 0])
        ankles.append(np.outer(cycle + lag + swing, step) + lift)
    hips = np.outer(time / period - stance / 2, step) + np.array([0, 0.8, 0])
    drift = np.outer(time, [belt, 0, 0])
    poses = person(hips - drift, [ankle - drift for ankle in ankles], fps)
    return poses.replace(time=time)


def jump(flight, drop=0.0, fps=30):
    """Takes off at one second, and lands lower by `drop`."""
    time = np.arange(0, 3, 1 / fps)
    aloft = np.clip(time - 1, 0, flight)
    feet = np.outer((9.81 * flight / 2 - drop / flight) * aloft - 9.81 * aloft**2 / 2, [0, 1, 0])
    return person(feet + np.array([0, 0.85, 0]), [feet, feet], fps)


def times(analysis, kind, side):
    return np.array([e.time for e in analysis.events if (e.kind, e.side) == (kind, side)])


@pytest.mark.parametrize(
    "how",
    [{}, {"fps": 120}, {"belt": 1.2 / 1.1}, {"stride": 0.6, "climb": 0.34},
     {"stride": 2.0, "period": 0.7, "stance": 0.3}, {"stride": 0.4, "period": 0.33, "fps": 120},
     {"stride": 2.0, "period": 0.7, "stance": 0.3, "belt": 2 / 0.7}],
)  # fmt: skip
def test_steps_are_timed_and_measured_on_floors_belts_and_stairs(how):
    stride, period, stance = how.get("stride", 1.2), how.get("period", 1.1), how.get("stance", 0.6)
    poses = walk(**how)
    (found,) = analyse(poses)
    for kind, side, phase in (("foot_strike", "left", 0), ("foot_off", "right", 0.5 + stance)):
        expected = np.arange(-1, 20) * period + phase * period
        some = times(found, kind, side)
        expected = expected[(expected > 0.4) & (expected < 5.8)]
        assert some[(some > 0.4) & (some < 5.8)] == pytest.approx(expected, abs=0.03)
    assert {event.kind for event in found.events} == {"foot_strike", "foot_off"}
    assert all(abs(poses.time[e.row] - e.time) < 0.51 / poses.fps for e in found.events)
    summary = {name: measure.value for name, measure in found.summary.items()}
    assert summary["speed"] == pytest.approx(stride / period, rel=0.02)
    assert summary["cadence"] == pytest.approx(120 / period, rel=0.01)
    assert summary["stance_share"] * period == pytest.approx(stance * period, abs=0.03)
    flight = max(0.5 - stance, 0) * period
    assert summary.get("flight_time", 0) == pytest.approx(flight, abs=0.03)


def test_units_axes_and_short_gaps_do_not_matter_and_a_long_gap_ends_a_stride():
    poses = walk()
    (plain,) = analyse(poses)
    turned = (
        1000 * poses.positions @ Rotation.from_euler("yx", [40, 90], degrees=True).as_matrix().T
    )
    turned[[50, 80]] = np.nan
    (other,) = analyse(poses.replace(positions=turned, units="mm", up=None))
    assert [e.time for e in other.events] == pytest.approx(
        [e.time for e in plain.events], abs=0.025
    )
    assert other.summary["stride_length"].value == pytest.approx(1.2, abs=0.01)
    (cut,) = analyse(poses[(poses.time < 2.4) | (poses.time > 3.5)])
    assert not [event for event in cut.events if 2.4 < event.time < 3.5]
    assert cut.summary["stride_time"].value == pytest.approx(1.1, abs=0.02)


def test_a_foot_that_skims_below_the_planted_one_is_no_belt():
    poses = walk()
    feet = [NAMES.index(f"{side}_{part}") for side in ("left", "right") for part in PARTS[3:]]
    lift = poses.positions[:, feet, 1] - poses.positions[:, feet, 1].min(axis=0)
    poses.positions[:, feet, 1] -= 1.1 * lift
    (found,) = analyse(poses)
    assert times(found, "foot_strike", "left") == pytest.approx(1.1 * np.arange(1, 6), abs=0.03)


def test_a_path_that_wanders_neither_hides_steps_nor_makes_them():
    poses = walk()
    wander = np.outer(0.3 * np.sin(7 * poses.time), [0, 0, 1])[:, None]
    (found,) = analyse(poses.replace(positions=poses.positions + wander))
    assert times(found, "foot_strike", "left") == pytest.approx(1.1 * np.arange(1, 6), abs=0.03)
    assert not analyse(poses.replace(positions=poses.positions[:1] + wander))[0].events


@pytest.mark.parametrize(("flight", "drop"), [(0.3, 0), (0.55, 0), (0.45, 0.3)])
def test_a_jump_has_its_flight_and_height_and_no_steps(flight, drop):
    (found,) = analyse(jump(flight, drop))
    assert [(e.kind, e.side) for e in found.events] == [("take_off", "both"), ("landing", "both")]
    assert [event.time for event in found.events] == pytest.approx([1, 1 + flight], abs=0.02)
    height = (9.81 * flight / 2 - drop / flight) ** 2 / (2 * 9.81)
    assert found.summary["flight_time"].value == pytest.approx(flight, abs=0.025)
    assert found.summary["jump_height"].value == pytest.approx(height, abs=0.025)


@pytest.mark.parametrize("doing", ["standing", "squatting", "kicking on a seat", "cycling"])
def test_one_who_stands_or_sits_has_no_events(doing):
    phase = np.arange(300)[:, None] / 30 * 2 * np.pi
    x, y, _ = np.eye(3)
    planted, both = [0 * phase * x] * 2, (phase, phase + np.pi)
    pedals = [0.2 * x + 0.17 * (np.sin(p) * x + np.cos(p) * y) for p in both]
    hips, ankles = {
        "standing": (0.88 * y + 0 * phase, planted),
        "squatting": (0.65 * y + np.sin(phase / 2) * (0.2 * y + 0.1 * x), planted),
        "kicking on a seat": (0.5 * y + 0 * phase, [(0.45 + 0.2 * np.sin(p)) * x for p in both]),
        "cycling": (0.66 * y + 0 * phase, pedals),
    }[doing]
    poses = person(hips, ankles, 30)
    noise = np.random.default_rng(0).normal(0, 0.01, poses.positions.shape)
    (found,) = analyse(poses.replace(positions=poses.positions + noise))
    assert not found.events and "cadence" not in found.summary
    assert "left_knee_flexion_range" in found.summary


def test_doubt_about_size_widens_lengths_but_not_angles_or_cadence():
    poses, sizes = walk(), np.tile([0.95, 1.05], 5)
    (found,) = analyse(
        poses.replace(
            hypotheses=poses.positions[:, None] * sizes[:, None, None],
            weights=np.full((len(poses), 10), 0.1),
            std=np.full_like(poses.positions, 0.03),
        )
    )
    speed, cadence = found.summary["speed"], found.summary["cadence"]
    assert speed.std / speed.value == pytest.approx(0.05, abs=0.01)
    assert speed.low < 0.92 * speed.value and speed.high > 1.08 * speed.value
    assert 0 < cadence.std < 1 and found.summary["left_knee_flexion_range"].std < 0.01
    assert analyse(poses)[0].summary["speed"].low is None


def test_there_is_nothing_to_say_of_stills_pictures_or_other_skeletons():
    poses = walk()
    assert analyse(poses.replace(fps=None, time=None)) == []
    assert analyse(poses.replace(positions=poses.positions[..., :2])) == []
    assert analyse(poses.select(NAMES[:6])) == []
    assert [analysis.events for analysis in analyse(poses[:3])] == [[]]
    assert analyse(poses[:0]) == []
    clip = np.r_[0, 1, 1, np.full(len(poses) - 3, 2)]
    poses.positions[clip == 1] = np.nan
    assert [bool(a.events) for a in analyse(poses.replace(clip=clip))] == [False, False, True]


def test_an_arm_that_swings_through_overhead_has_the_range_that_it_swept():
    body = human_routine(2)[[0] * 30]
    points, angles = body.positions.copy(), np.radians(np.linspace(30, 330, 30))[:, None]
    down = points[0, 7:9].mean(axis=0) - points[0, 1:3].mean(axis=0)
    forward = np.cross(down, points[0, 1] - points[0, 2])
    arm = np.cos(angles) * down / np.linalg.norm(down)
    arm += np.sin(angles) * forward / np.linalg.norm(forward)
    points[:, 3], points[:, 5] = points[:, 1] + 0.3 * arm, points[:, 1] + 0.55 * arm
    summary = analyse(body.replace(positions=points))[0].summary
    assert summary["left_shoulder_flexion_range"].value == pytest.approx(300, abs=5)
