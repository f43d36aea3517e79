import numpy as np
import pytest
from numpy.testing import assert_array_equal

import posekin
from posekin.poses.takeovers import split_takeovers

METRE = 200  # pixels


def filmed(x, fps=30, scale=1.0):
    """A figure 1.7 m tall at each `x`, in metres, and `scale` times as near."""
    rng = np.random.default_rng(0)
    shape = np.c_[rng.uniform(-0.25, 0.25, 17), np.linspace(-0.85, 0.85, 17)]
    points = shape * np.reshape(scale, (-1, 1, 1)) + np.multiply.outer(x, [[1, 0]])
    points = METRE * (points + rng.normal(0, 0.015, points.shape))
    confidence = np.full(points.shape[:2], 0.9)
    return posekin.Poses(points, range(17), fps=fps, confidence=confidence, min_confidence=0.3)


@pytest.mark.parametrize("fps", [15, 30, 120])
@pytest.mark.parametrize(("away", "scale"), [(1.0, 1.0), (0.1, 1.8), (4.0, 1.0)])
def test_a_passer_by_gets_a_track_and_the_subject_gets_theirs_back(fps, away, scale):
    seconds = np.arange(6 * fps) / fps
    other = (seconds >= 2) & (seconds < 3)
    x = np.where(other, 2 - away - 0.3 * (seconds - 2), seconds)
    split = split_takeovers(filmed(x, fps, np.where(other, scale, 1)))
    assert_array_equal(split.clip, other)
    assert split.confidence.all()


def test_a_brief_stray_is_doubted_and_starts_no_track():
    x = np.zeros(90)
    x[40:44] = 1
    split = split_takeovers(filmed(x))
    assert split.clip is None
    assert_array_equal(np.isnan(split.usable()).all(axis=(1, 2)), x == 1)


@pytest.mark.parametrize(("speed", "fps"), [(0, 30), (1.4, 30), (9, 30), (6, 5)])
def test_one_person_stays_one_at_any_pace_and_behind_a_pillar(speed, fps):
    poses = filmed(speed * np.arange(6 * fps) / fps, fps)
    poses.positions[2 * fps : 4 * fps] = np.nan
    poses.positions[5 * fps :, 8:] = np.nan  # the legs leave the picture
    assert split_takeovers(poses) is poses


@pytest.mark.parametrize("name", ["repair_opencap_lab", "repair_pose2sim_mediapipe"])
def test_a_real_person_whom_a_post_hides_stays_one(shared, name):
    poses = posekin.read(shared / f"data/real/{name}.npz", min_confidence=0.3)
    assert len(split_takeovers(poses).tracks()) == len(poses.tracks())
