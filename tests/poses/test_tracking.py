import numpy as np
import pytest
from numpy.testing import assert_array_equal

from posekin import InputError, Poses
from posekin.poses import tracking
from posekin.poses.tracking import bodies, follow


def crowd(seed, n_people=6, n_frames=60):
    """People who cross each other's paths, each unseen now and then, in shuffled rows."""
    rng = np.random.default_rng(seed)
    frame, who = np.divmod(np.arange(n_frames * n_people), n_people)
    shapes = rng.uniform(0, 1, (n_people, 12, 2)) * (80, 200)
    start, speed = rng.uniform(0, 500, (n_people, 1, 2)), rng.uniform(-5, 5, (n_people, 1, 2))
    points = shapes[who] + start[who] + speed[who] * frame[:, None, None]
    points += rng.normal(0, 2, points.shape)
    points[rng.random(points.shape[:2]) < 0.1] = np.nan
    points[rng.random(points.shape[:2]) < 0.01] += 3000
    rows = rng.permutation(np.flatnonzero(rng.random(len(who)) > 0.05))
    return points[rows], frame[rows], who[rows]


@pytest.mark.parametrize("seed", range(5))
def test_each_person_in_a_crowd_gets_one_track(seed, monkeypatch):
    points, frame, who = crowd(seed)
    track = follow(points, frame).track
    assert len(set(zip(track, who, strict=True))) == len(set(track)) == 6
    monkeypatch.setattr(tracking, "_PAIRS_AT_ONCE", 50)
    assert_array_equal(follow(points * 0.001, frame * 5 + 7, fps=150).track, track)


def test_a_jump_or_a_long_absence_starts_a_new_track():
    points = np.tile(np.array([[0.0, 0], [0, 100]]), (9, 1, 1))
    points[3:] += (90, 0)
    track = follow(points, np.array([0, 1, 2, 3, 4, 8, 9, 60, 61])).track
    assert track.tolist() == [1, 1, 1, 0, 0, 0, 0, 2, 2]


def test_an_absurd_crowd_is_refused():
    with pytest.raises(InputError, match="at most 1,000"):
        follow(np.zeros((1001, 2, 2)), np.zeros(1001, int))


def test_bodies_are_ranked_by_size_unless_they_were_ranked_in_the_picture():
    points = np.array([1, 5, 1, 5])[:, None, None] * np.eye(2)
    poses = Poses(points, "ab", frame=[1, 1, 0, 0], fps=1, individual=list("xyxy"))
    assert [(name, rows.tolist()) for name, rows in bodies(poses)] == [("y", [3, 1]), ("x", [2, 0])]
    assert bodies(poses.replace(individual=["person2", "person10"] * 2))[0][0] == "person2"


@pytest.mark.parametrize("hidden", [(0, 1), (0,)], ids=["both", "one"])
@pytest.mark.parametrize("speed", [4, 20])
def test_lookalikes_who_pass_unseen_keep_their_tracks(hidden, speed):
    rng = np.random.default_rng(0)
    frame, who = np.divmod(np.arange(80), 2)
    points = rng.uniform(0, 1, (12, 2)) * (80, 200) + rng.normal(0, 2, (80, 12, 2))
    points[..., 0] += (speed * (frame - 19.5) * (1 - 2 * who))[:, None]
    points[who == 1, :, 1] += 10
    seen = ~(np.isin(who, hidden) & (abs(frame - 19.5) < 6))
    track = follow(points[seen], frame[seen]).track
    assert len(set(zip(track, who[seen], strict=True))) == len(set(track)) == 2


def test_somebody_who_turns_back_unseen_keeps_their_track():
    frame = np.r_[0:15, 25:40]
    points = np.array([[0.0, 0], [40, 200]]) + (10 * abs(frame - 19.5))[:, None, None] * [1, 0]
    assert not follow(points, frame).track.any()
