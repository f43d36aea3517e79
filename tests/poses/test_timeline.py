import numpy as np

from posekin import Poses


def timeline(n, **fields):
    return Poses(np.zeros((n, 1, 2)), ["a"], **fields).tracks()


def test_rows_that_skip_frames_keep_their_true_times():
    tracks = timeline(4, fps=120, frame=[0, 4, 8, 12])
    assert np.allclose(tracks.seconds, np.arange(4) / 30) and np.isclose(tracks.period, 1 / 30)


def test_an_absent_row_is_a_gap_and_not_a_new_body():
    tracks = timeline(5, fps=10, frame=[0, 1, 3, 4, 5])
    assert len(tracks) == len(tracks.split(0.25)) == 1
    assert [list(rows) for rows in tracks.split()] == [[0, 1], [2, 3, 4]]


def test_stated_times_count_unless_they_fail_to_rise():
    assert list(timeline(3, fps=10, time=[0, 0.1, 0.5]).seconds) == [0, 0.1, 0.5]
    assert list(timeline(3, fps=10, time=[0, 0, 1]).seconds) == [0, 0.1, 0.2]


def test_interleaved_individuals_are_timed_by_their_own_rows():
    tracks = timeline(4, fps=1, individual=["b", "a", "b", "a"])
    assert [list(rows) for rows in tracks] == [[1, 3], [0, 2]]
    assert list(tracks.step) == [np.inf, 1, np.inf, 1]
    assert [list(rows) for rows in tracks.keeping(slice(2, 4))] == [[0, 2]]
    assert len(tracks.keeping(np.zeros(4, bool))) == 0
