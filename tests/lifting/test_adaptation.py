"""A lab here defines the hips wider and higher than the model does, and films a small person."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import posekin
from posekin import InputError, Lifter, Poses
from posekin.body.camera import project
from posekin.body.human.actions import human_routine
from posekin.body.human.library import human_library
from posekin.cli import main

LIMBS = range(1, 13)
HIPS = [6, 7]  # among the limbs
ROOM = Rotation.from_rotvec([0.9, -1.7, 0.4]).as_matrix()
SIZE = (1280, 720)


def recorded(motion, yaw=0.4, noise=1.5, seed=0):
    """The keypoints that a camera sees, and the lab's own joints in that camera's frame."""
    turn = Rotation.from_euler("yx", [yaw, np.pi + 0.1]).as_matrix()
    points = 0.9 * (motion.positions - motion.positions.mean(axis=(0, 1))) @ turn.T + [0, 0, 5]
    pixels = project(points, 900, SIZE)
    pixels += np.random.default_rng(seed).normal(0, noise, pixels.shape)
    joints = points[:, LIMBS]
    across, up = joints[:, 6] - joints[:, 7], joints[:, :2].mean(1) - joints[:, HIPS].mean(1)
    joints[:, HIPS] += 0.08 * up[:, None] + np.array([[0.2], [-0.2]]) * across[:, None]
    seen = Poses(pixels, motion.keypoints, fps=motion.fps, image_size=SIZE)
    return seen, Poses(joints, [motion.keypoints[k] for k in LIMBS], fps=motion.fps, units="m")


def centred(points):
    return points - points[..., HIPS, :].mean(axis=-2, keepdims=True)


def misses(lifted, truth):
    return centred(lifted.positions[:, LIMBS]) - centred(truth.positions)


def error(lifted, truth):
    return np.linalg.norm(misses(lifted, truth), axis=2).mean()


def length(poses, a, b):
    points = poses.select([a, b]).positions
    return np.median(np.linalg.norm(points[:, 0] - points[:, 1], axis=1))


@pytest.fixture(scope="module")
def routine():
    return human_routine(12)


@pytest.fixture(scope="module")
def pair(routine):
    """Three repeats of a routine, each with noise of its own."""
    there_and_back = np.r_[routine.positions, routine.positions[::-1], routine.positions]
    return recorded(Poses(there_and_back, routine.keypoints, fps=routine.fps))


@pytest.fixture(scope="module")
def later(routine):
    return recorded(routine, seed=1)


@pytest.fixture(scope="module")
def adapted(human, pair):
    return human.adapt(*pair)


def test_the_error_falls_as_reported_and_the_bars_stay_honest(human, adapted, later):
    before, after = (model.lift(later[0]) for model in (human, adapted))
    assert error(after, later[1]) < 0.4 * error(before, later[1])
    assert adapted.gain_.error[0] == pytest.approx(error(before, later[1]), rel=0.25)
    assert adapted.gain_.error[1] < 0.7 * adapted.gain_.error[0]
    inside = np.abs(misses(after, later[1])) < 1.645 * after.std[:, LIMBS]
    assert np.delete(inside, HIPS, axis=1).mean() > 0.85
    assert np.median(after.std[:, LIMBS] / before.std[:, LIMBS]) < 0.7
    assert "camera's frame, lag +0.00 s" in adapted.notes_[0]
    assert human.adaptation_ is None


def test_hypotheses_follow_the_answer_and_its_bars(human, adapted, later):
    ratios = []
    for lifted in (model.lift(later[0]) for model in (human, adapted)):
        apart = centred((lifted.hypotheses - lifted.positions[:, None])[:, :, LIMBS])
        ratios.append(np.sqrt(np.mean(apart**2) / np.mean(lifted.std[:, LIMBS] ** 2)))
    assert ratios[1] == pytest.approx(ratios[0], rel=0.25)


def test_planted_feet_stay_planted(human, adapted, later):
    before, after = (model.lift(later[0]) for model in (human, adapted))
    np.testing.assert_array_equal(after.contact, before.contact)
    planted = np.minimum(before.contact[1:], before.contact[:-1]) > 0.8
    speeds = [
        np.linalg.norm(np.diff(p.positions, axis=0), axis=2)[planted] for p in (before, after)
    ]
    assert planted.sum() > 100 and speeds[1].mean() < 1.2 * speeds[0].mean()


def test_far_from_the_examples_only_joints_and_size_carry_over(human, adapted):
    other = human_library(600, 5)
    seen = recorded(other[other.clip == other.clip[0]], yaw=2.6)[0]
    before, after = human.lift(seen), adapted.lift(seen)
    hips, thigh = ("left_hip", "right_hip"), ("left_knee", "left_ankle")
    assert length(after, *hips) / length(after, *thigh) > 1.15 * length(before, *hips) / length(
        before, *thigh
    )
    assert length(after, *thigh) < 0.97 * length(before, *thigh)
    assert np.median(after.std / before.std) > 0.8
    both = Poses(
        np.r_[recorded(human_routine(12))[0].positions, seen.positions],
        seen.keypoints,
        fps=seen.fps,
        image_size=SIZE,
    )
    assert adapted.where_to_add(both, 1)[0] >= len(both) - len(seen)


def test_a_stated_height_overrules_the_examples(human, adapted, later):
    shank = [
        length(m.lift(later[0], height=2.0), "left_knee", "left_ankle") for m in (human, adapted)
    ]
    assert shank[1] == pytest.approx(shank[0], rel=0.06)


@pytest.mark.parametrize("handed", [1, -1])
def test_the_truths_frame_units_rate_clock_and_gaps_do_not_matter(
    human, pair, later, adapted, handed
):
    seen, truth = pair[0][:500], pair[1][:500]
    seconds, clock = np.arange(500) / truth.fps, np.arange(0, 500 / truth.fps - 0.1, 0.01)
    points = np.apply_along_axis(lambda v: np.interp(clock, seconds, v), 0, truth.positions)
    points = 1000 * points @ ROOM * [handed, 1, 1] + [900, 0, -300]
    points[300:350], points[500:600, 4] = np.nan, np.nan
    names = [name.title().replace("Left_", "L").replace("Right_", "R") for name in truth.keypoints]
    model = human.adapt(seen, Poses(points[130:], names, fps=100))
    assert float(model.notes_[0].split("lag ")[1].split()[0]) == pytest.approx(-1.3, abs=0.02)
    assert error(model.lift(later[0]), later[1]) < 0.6 * error(human.lift(later[0]), later[1])


def test_cameras_share_a_truth_and_adapting_again_keeps_the_first(human, adapted, routine, later):
    views = [recorded(routine, yaw) for yaw in (1.9, 3.5)]
    twice = [np.r_[p.positions, p.positions[::-1]] for p in (*(v[0] for v in views), later[1])]
    seen = [views[0][0].replace(positions=points) for points in twice[:2]]
    more = adapted.adapt(seen, later[1].replace(positions=twice[2]))
    assert more.n_examples_ > adapted.n_examples_
    for keypoints, truth in (*views, later):
        assert error(more.lift(keypoints), truth) < 0.6 * error(human.lift(keypoints), truth)


def test_stills_pair_row_by_row(human, pair, later):
    rows = np.random.default_rng(0).permutation(len(pair[0]))[:200]
    model = human.adapt(*(poses[rows].replace(fps=None) for poses in pair))
    assert model.n_examples_ == 200
    stills = later[0].replace(fps=None)
    assert error(model.lift(stills), later[1]) < 0.7 * error(human.lift(stills), later[1])


def test_a_stream_is_adapted_too(human, adapted, later):
    seen, errors = later[0][:90], []
    for model in (human, adapted):
        stream = model.stream(seen.keypoints, fps=seen.fps, image_size=SIZE)
        points = np.concatenate([stream.push(frame).positions for frame in seen.positions])
        errors.append(error(Poses(points, seen.keypoints), later[1][:90]))
    assert errors[1] < 0.7 * errors[0]


def test_too_little_or_nothing_to_learn_changes_nothing(human, pair):
    brief = human.adapt(pair[0][:20], pair[1][:20])
    assert brief.adaptation_ is None and "too few" in brief.notes_[-1]
    own = human.lift(pair[0][:300], hypotheses=False).select(LIMBS)
    noise = np.random.default_rng(0).normal(0, 0.005, own.positions.shape)
    same = human.adapt(pair[0][:300], own.replace(positions=own.positions + noise))
    assert same.adaptation_ is None and "no clear gain" in same.notes_[-1]


def test_what_cannot_be_paired_is_refused_with_the_reason(human, adapted, pair):
    seen, truth = pair[0][:300], pair[1][:300]
    other = human_library(600, 5)
    for given, reason in [
        (recorded(other[other.clip == other.clip[0]])[1], "not of this recording"),
        (seen, "must be 3D"),
        ([truth, truth], "1 clip of keypoints and 2"),
        (truth.replace(keypoints=[f"m{i}" for i in LIMBS]), "--truth-map"),
        (truth.positions[0, 0], "needs Poses"),
    ]:
        with pytest.raises(InputError, match=reason):
            human.adapt(seen, given)
    with pytest.raises(InputError, match="base model"):
        adapted.partial_fit(other)


def test_the_commands_adapt_prune_and_say_where_examples_lack(
    tmp_path, monkeypatch, capsys, human, pair, later
):
    monkeypatch.chdir(tmp_path)
    for i, rows in enumerate([slice(0, 400), slice(400, 800)]):
        posekin.write(pair[0][rows], f"{i}.npz")
        posekin.write(pair[1][rows].replace(positions=pair[1].positions[rows] @ ROOM), f"{i}.trc")
    for command, said in [
        ("adapt --model human 0.npz 1.npz --truth 0.trc 1.trc -o a.posekin", "holds its examples"),
        ("prune a.posekin -o b.posekin", "holds its examples"),
        ("adapt 0.npz --model b.posekin", "most needs examples"),
    ]:
        with pytest.raises(SystemExit, match="0"):
            main(command.split())
        assert said in capsys.readouterr().out
    whole, pruned = Lifter.load("a.posekin"), Lifter.load("b.posekin")
    assert pruned.n_examples_ == pytest.approx(whole.n_examples_ / 2, abs=1)
    assert error(pruned.lift(later[0]), later[1]) < 0.6 * error(human.lift(later[0]), later[1])
