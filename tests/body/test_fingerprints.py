import numpy as np
import pytest

from posekin.body.fingerprints import fingerprints, is_among, row_hashes
from posekin.poses.poses import Poses


def cloud(seed, n_keypoints, n=500):
    points = np.random.default_rng(seed).normal(size=(n, n_keypoints, 3))
    return Poses(points, [f"p{i}" for i in range(n_keypoints)])


@pytest.mark.parametrize("n_shown", [0, 2, 3])
def test_rows_that_show_next_to_nothing_match_nothing(n_shown):
    ours, theirs = cloud(0, 34), cloud(1, 34)
    ours.positions[:50, n_shown:] = theirs.positions[:, n_shown:] = np.nan
    assert not is_among(row_hashes(theirs.positions), fingerprints(ours)).any()
    assert not is_among(row_hashes(theirs.positions), row_hashes(ours.positions)).any()


@pytest.mark.parametrize("n_keypoints", [3, 8, 34])
def test_poses_with_gaps_are_recognised_in_other_units(n_keypoints):
    library = cloud(0, n_keypoints)
    library.positions[np.random.default_rng(0).random((500, n_keypoints)) < 0.15] = np.nan
    moved = library.positions[..., [2, 0, 1]] * 1000 + 5
    assert is_among(row_hashes(moved), fingerprints(library)).mean() > 0.9


def test_guessing_a_pose_of_few_keypoints_does_not_confirm_it():
    library = cloud(0, 3)
    guesses = library.positions[np.random.default_rng(0).permutation(500)]
    assert not is_among(row_hashes(guesses), fingerprints(library)).any()
