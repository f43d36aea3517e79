import numpy as np
import pytest

from posekin.numerics.splits import folds, stretches


def test_folds_keep_groups_whole_and_come_near_the_share():
    groups = np.random.default_rng(0).integers(60, size=900)
    fold = folds(groups, 0.2, np.random.default_rng(0))
    assert len(set(zip(groups, fold, strict=True))) == 60
    assert np.bincount(fold) == pytest.approx([180] * 5, abs=25)


@pytest.mark.parametrize("seed", range(4))
def test_the_bulk_of_the_rows_is_not_the_first_fold(seed):
    groups = np.repeat(["bulk", "rest"], [95, 5])
    assert set(groups[folds(groups, 0.2, np.random.default_rng(seed)) == 0]) == {"rest"}


def test_stretches_end_with_their_tracks():
    groups = stretches(np.array([0, 2, 4, 1, 3]), np.array([0, 3, 5]), 2)
    assert groups.tolist() == [0, 2, 0, 2, 1]
