import numpy as np
import pytest

from posekin import Poses
from posekin.report.matching import with_rows
from posekin.report.moments import moments_of


def rows(n, **fields):
    """Poses whose every coordinate is the row's number."""
    arrays = {name: np.array(list(value)) for name, value in fields.items()}
    return Poses(np.ones((n, 1, 2)) * np.arange(n)[:, None, None], "a", **arrays)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [[0], [1], [2], [3]]),
        ({"image": "baba"}, [[0, 2], [1, 3]]),
        ({"clip": [7, 3, 7, 3]}, [[0], [2], [1], [3]]),
        ({"clip": [0, 0, 1, 1], "frame": [1, 0, 0, 1]}, [[1], [0], [2], [3]]),
        ({"clip": [0, 0, 1, 1], "frame": [4, 5, 5, 6], "individual": "aabb"}, [[0], [1, 2], [3]]),
        ({"clip": [0, 0, 0, 0], "individual": "aabb"}, [[0, 2], [1, 3]]),
        ({"clip": [0, 0, 1, 1], "frame": [0, 0, 0, 0], "individual": "abab"}, [[0, 1], [2, 3]]),
    ],
)
def test_rows_that_were_seen_together_share_a_moment(fields, expected):
    moments = moments_of(rows(4, **fields))
    assert [part.tolist() for part in np.split(moments.order, moments.bounds[1:-1])] == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (rows(4), [0, 1, 2, 3]),
        (rows(4, frame=[0, 1, 0, 1], individual="aabb"), [0, 2, 1, 3]),
        (rows(1, frame=[1], individual="b"), [np.nan, np.nan, np.nan, 0]),
        (rows(2, frame=[0, 1]), [0, np.nan, 1, np.nan]),
    ],
)
def test_another_file_is_lined_up_by_frame_and_individual(other, expected):
    like = rows(4, frame=[0, 0, 1, 1], individual="abab")
    np.testing.assert_array_equal(with_rows(other, like).positions[:, 0, 0], expected)
