"""Files of format version 1 must keep opening, and keep giving the answers that they gave.

Never make these files again: when a model's state changes, write a migration, and add files of the
new version beside them. All were fitted to made-up data, the
lifters with tiny networks and few examples so that the files stay small.
"""

from pathlib import Path

import numpy as np
import pytest

from posekin import load, read

FOLDER = Path(__file__).parent / "version-1"
ANSWERS = {
    "regressor": lambda model, _: model.predict(np.linspace(0, 1, 12).reshape(6, 2)),
    "constraints": lambda model, poses: model.scores(poses.positions[:, [1, 0, 2, 3]]),
    "repairer": lambda model, poses: model.repair(poses).positions,
    "lifter": lambda model, poses: model.lift(poses).positions,
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_gives_its_answer(name):
    found = ANSWERS[name](load(FOLDER / f"{name}.posekin"), read(FOLDER / "keypoints.npz"))
    stored = np.load(FOLDER / "answers.npz")[name]
    assert np.abs(found - stored).mean() < 0.01 * stored.std()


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
