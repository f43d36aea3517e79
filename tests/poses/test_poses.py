import numpy as np
import pytest
from numpy.testing import assert_array_equal

from posekin import InputError, Poses
from posekin.poses.joining import concatenate, merge


def chain(**fields):
    return Poses(np.arange(24.0).reshape(3, 4, 2), "abcd", **fields)


def test_selected_keypoints_keep_their_links():
    poses = chain(edges=[(0, 1), (0, 3)], parents=[-1, 0, 1, 2], confidence=np.eye(3, 4))
    chosen = poses.select(["d", "a"])
    assert_array_equal(chosen.positions, poses.positions[:, [3, 0]])
    assert_array_equal(chosen.confidence, poses.confidence[:, [3, 0]])
    assert (chosen.edges.tolist(), chosen.parents.tolist()) == ([[1, 0]], [1, -1])
    with pytest.raises(InputError, match="a, b, c, d"):
        poses.select(["e"])


@pytest.mark.parametrize(
    "fields",
    [{"edges": [(0, 4)]}, {"parents": [0, 1]}, {"clip": [0]}, {"fps": -1}, {"keypoints": "aabc"},
     {"positions": np.full((3, 4, 2), np.inf)}],
)  # fmt: skip
def test_a_replacement_is_checked_like_the_original(fields):
    with pytest.raises(InputError):
        chain().replace(**fields)


def test_pieces_join_into_the_whole():
    poses = chain(frame=[4, 5, 6], fps=10)
    np.testing.assert_equal(concatenate([poses[0], poses[1:]]).row_arrays(), poses.row_arrays())


def test_recordings_stay_apart_and_keypoints_meet_by_name():
    first, second = chain(fps=10), chain(fps=20).replace(keypoints="baec")
    both = merge([first, second])
    assert both.keypoints == tuple("abcde") and len(both.tracks()) == 2 and both.fps is None
    assert_array_equal(both.positions[3, :, 0], [2, 0, 6, np.nan, 4])
    assert_array_equal(both.time, [0, 0.1, 0.2, 0, 0.05, 0.1])
    with pytest.raises(InputError, match="units"):
        merge([first, second.replace(units="mm")])
