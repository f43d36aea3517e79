"""Files of format version 2 must keep opening and giving their answers. Never make them again."""

from pathlib import Path

import numpy as np
import pytest

from posekin import load, read

FOLDER, INPUTS = (Path(__file__).parent / f"version-{number}" for number in (2, 1))


def shapes(poses):
    return poses.positions - poses.positions.mean(axis=1, keepdims=True)


ANSWERS = {
    "regressor": lambda model, _: model.predict(np.linspace(0, 1, 12).reshape(6, 2)),
    "constraints": lambda model, poses: model.scores(poses.positions[:, [1, 0, 2, 3]]),
    "repairer": lambda model, poses: model.repair(poses).positions - poses.positions,
    "lifter": lambda model, poses: shapes(model.lift(poses)),
    "adapted": lambda model, poses: shapes(model.lift(poses)),
    "image-lifter": lambda model, _: shapes(model.lift(np.load(INPUTS / "masks.npz")["masks"])),
}


def answer(name):
    return ANSWERS[name](load(FOLDER / f"{name}.posekin"), read(INPUTS / "keypoints.npz"))


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_gives_its_answer(name):
    stored = np.load(FOLDER / "answers.npz")[name]
    assert np.abs(answer(name) - stored).mean() < 0.02 * np.abs(stored).mean()
