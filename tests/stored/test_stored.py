"""Files of format version 1 must keep opening, and do at least as well as they did.

Never make these files again: when a model's state changes, write a migration, and add files of the
new version beside them. All were fitted to made-up data, the lifters with tiny networks and few
examples so that the files stay small.
"""

from pathlib import Path

import numpy as np

from posekin import load, read
from posekin.body.camera import project
from posekin.storage import archive

FOLDER = Path(__file__).parent / "version-1"


def test_a_stored_lifter_opens_whole():
    then, now = archive.load(FOLDER / "lifter.posekin")[1], load(FOLDER / "lifter.posekin")
    proposer, weights = now.model_.proposer, then["model"]["trend"]["network"]["weights"]
    np.testing.assert_array_equal(now.library_.positions, then["library"]["positions"])
    np.testing.assert_array_equal(proposer.metric, then["model"]["experts"]["metric"])
    for old, new in zip(weights, proposer.trend.network.weights, strict=True):
        np.testing.assert_array_equal(new[new != 0], old[old != 0])


def test_a_stored_lifter_stays_near_its_answer_and_fits_the_picture_no_worse(tmp_path):
    poses, then = read(FOLDER / "keypoints.npz"), np.load(FOLDER / "answers.npz")["lifter"]
    load(FOLDER / "lifter.posekin").save(tmp_path / "again.posekin")
    now = load(tmp_path / "again.posekin").lift(poses).positions
    shapes = [points - points.mean(axis=1, keepdims=True) for points in (then, now)]
    assert np.abs(shapes[0] - shapes[1]).mean() < 0.12 * shapes[0].std()
    misses = [np.abs(project(p, 1536, poses.image_size) - poses.positions) for p in (then, now)]
    assert np.median(misses[1]) <= np.median(misses[0])


def test_a_stored_pose_file_keeps_every_field():
    poses = read(FOLDER / "lifted.npz")
    assert (poses.fps, poses.units, poses.image_size) == (30, "m", (1920, 1080))
    assert (poses.hypotheses.shape, poses.weights.shape) == ((20, 10, 4, 3), (20, 10))
    assert (poses.std.shape, poses.vertical.shape, poses.unfamiliar.shape) == (
        (20, 4, 3),
        (20, 3),
        (20,),
    )
    np.testing.assert_array_equal(poses.positions, np.load(FOLDER / "answers.npz")["lifter"])
