"""A regressor of format version 1 gives the very answers that it gave."""

from pathlib import Path

import numpy as np

from posekin import load

FOLDER = Path(__file__).parent / "version-1"
STD = [0.00054675, 3.3988e-05, 1.6753e-05]  # by posekin 0.1.0


def test_it_answers_as_before_and_after_saving_again(tmp_path):
    gp, X = load(FOLDER / "regressor.posekin"), np.linspace(0, 1, 12).reshape(6, 2)
    gp.save(tmp_path / "again.posekin")
    for model in (gp, load(tmp_path / "again.posekin")):
        mean, std = model.predict(X, return_std=True)
        np.testing.assert_allclose(mean, np.load(FOLDER / "answers.npz")["regressor"], atol=2e-5)
        np.testing.assert_allclose(std.ravel()[:3], STD, rtol=1e-3)
