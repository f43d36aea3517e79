"""Order constraints of format version 1 give the very answers that they gave."""

from pathlib import Path

import numpy as np

from posekin import load, read

FOLDER = Path(__file__).parent / "version-1"


def test_they_score_as_before_and_after_saving_again(tmp_path):
    prior = load(FOLDER / "constraints.posekin")
    prior.save(tmp_path / "again.posekin")
    shapes = read(FOLDER / "keypoints.npz").positions[:, [1, 0, 2, 3]]
    stored = np.load(FOLDER / "answers.npz")["constraints"]
    for model in (prior, load(tmp_path / "again.posekin")):
        np.testing.assert_allclose(model.scores(shapes), stored, rtol=1e-5)
