"""An ImageLifter of format version 1 opens whole, and does at least as well as it did."""

from pathlib import Path

import numpy as np

from posekin import load
from posekin.storage import archive

FOLDER = Path(__file__).parent / "version-1"
FILE = FOLDER / "image-lifter.posekin"


def lifted(model):
    return model.lift(np.load(FOLDER / "masks.npz")["masks"])


def test_but_for_its_steady_bones_it_gives_the_answer_that_it_gave():
    model = load(FILE)
    model.model_.skeleton.steady[:] = False
    stored = np.load(FOLDER / "answers.npz")["image-lifter"]
    np.testing.assert_allclose(lifted(model).positions, stored, atol=1e-3)


def test_its_limbs_come_nearer_to_their_true_lengths():
    model, stored = load(FILE), np.load(FOLDER / "answers.npz")["image-lifter"]
    examples = archive.load(FILE)[1]["model"]["engine"]["database"]["outputs"].astype(float)
    examples = examples.reshape(-1, 15, 3) * archive.load(FILE)[1]["subject"]["code"]["scale"]
    true, before, after = (
        np.linalg.norm(p[:, [3, 4, 5, 6, 9, 10, 11, 12]] - p[:, [1, 2, 3, 4, 7, 8, 9, 10]], axis=2)
        for p in (examples, stored, lifted(model).positions)
    )
    assert abs(after - true.mean(axis=0)).mean() < 0.7 * abs(before - true.mean(axis=0)).mean()


def test_it_is_saved_again_unchanged(tmp_path):
    load(FILE).save(tmp_path / "a.posekin")
    again = load(tmp_path / "a.posekin")
    np.testing.assert_array_equal(lifted(again).hypotheses, lifted(load(FILE)).hypotheses)
    assert again.seen_ is None and again.like_.units == "m" and len(again.like_.edges) == 16
