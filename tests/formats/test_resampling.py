import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from posekin import Poses, read, write
from posekin.formats.mocap.resampling import evenly


def gliding(seconds, **fields):
    """Three points whose x is the time."""
    positions = np.eye(3)[[1, 2, 1]] * [[1], [1], [2]] + np.multiply.outer(seconds, [[1, 0, 0]])
    return Poses(positions, "abc", units="m", up="y", **fields)


@pytest.mark.parametrize("name", ["out.trc", "out.c3d", "out.bvh"])
@pytest.mark.parametrize("kind", ["variable rate", "uneven skips", "every fourth"])
def test_motion_plays_at_its_true_speed(name, kind, tmp_path):
    if kind == "variable rate":
        time = np.r_[np.arange(20) / 30, 0.7 + np.arange(10) / 9]
        poses = gliding(time, time=time, frame=np.arange(30), fps=30)
    else:
        frame = (np.arange(30) * (4 if kind == "every fourth" else 2.5)).astype(int)
        poses = gliding(frame / 120, frame=frame, fps=120)
    write(poses, tmp_path / name)
    back = read(tmp_path / name)
    x = back.select(["a"]).positions[:, 0, 0]
    assert_allclose(x, np.arange(len(back)) / back.fps, atol=2e-3)
    assert x[-1] == pytest.approx(poses.positions[-1, 0, 0], abs=1e-3)


def test_absent_frames_are_gaps_and_the_others_are_untouched():
    frame = np.array([8, 12, 16, 28, 32, 36])
    poses = gliding(frame / 120, frame=frame, fps=120)
    even, notes = evenly(poses)
    assert (even.fps, even.frame.tolist(), notes) == (30, list(range(8, 40, 4)), [])
    assert np.isnan(even.positions[3:5]).all()
    assert_array_equal(even.positions[[0, 1, 2, 5, 6, 7]], poses.positions)


def test_rounded_times_are_no_variable_rate():
    time = np.arange(50) / 60
    poses = gliding(time, time=time.round(2), fps=60)
    even, notes = evenly(poses)
    assert (even.fps, notes) == (60, [])
    assert_array_equal(even.positions, poses.positions)


def test_a_long_wait_between_unnumbered_rows_is_a_gap():
    time = np.r_[0:5, 25:30] / 10
    even, _ = evenly(gliding(time, time=time, fps=10))
    assert np.flatnonzero(np.isnan(even.positions[:, 0, 0])).tolist() == list(range(5, 25))
