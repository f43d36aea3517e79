import numpy as np
import pytest
from numpy.testing import assert_array_equal

from posekin import InputError, read, write

TEXT = (
    "LM=2\n1.5 -2\n-1 -1\nCURVES=1\nPOINTS=1\n5 6\nID=a\nSCALE=2\n\n"
    "lm=2\n7 8\nnan nan\ncurves=1\npoints=1\n9\t10\nID=b\nIMAGE=b.jpg\nSCALE=0.5\n"
)


def test_landmarks_and_curves_are_scaled_only_if_every_specimen_is(saved):
    poses = read(saved("a.tps", TEXT))
    assert poses.keypoints == ("landmark1", "landmark2", "curve1_1") and not poses.is_video
    assert_array_equal(poses.positions[..., 0], [[3, -2, 10], [3.5, np.nan, 4.5]])
    assert poses.individual.tolist() == ["a", "b"]
    assert read(saved("b.tps", TEXT.replace("SCALE=2\n", ""))).positions[1, 0, 0] == 7


def test_negatives_are_missing_only_when_asked(saved):
    poses = read(saved("a.tps", TEXT), negative_missing=True)
    assert_array_equal(np.isnan(poses.positions[0, :, 0]), [1, 1, 0])


def test_only_the_edited_line_changes(saved, tmp_path):
    poses = read(saved("a.tps", TEXT.replace("\n", "\r\n")), negative_missing=True)
    poses.positions[1, 0] = (1, 2)
    write(poses, tmp_path / "b.tps")
    expected = TEXT.replace("7 8", "2 4").replace("\n", "\r\n")
    assert (tmp_path / "b.tps").read_bytes().decode() == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("LM=2", "LM=99999999999", "Line 1 announces"), ("7 8", "7", "Line 11"),
     ("lm=2\n7 8\n", "lm=1\n", "line 10 has 1 landmarks"), ("5 6\n", "5 6\n7 7\n", "Line 7")],
)  # fmt: skip
def test_damage_is_named_with_its_line(old, new, message, saved):
    with pytest.raises(InputError, match=message):
        read(saved("a.tps", TEXT.replace(old, new)))


def test_tpsdigs_mark_is_missing_where_no_real_point_is_negative(saved):
    poses = read(saved("a.tps", "LM=2\n-1 -1\n3 4\nSCALE=2\n"))
    assert_array_equal(poses.positions[0], [[np.nan, np.nan], [6, 8]])
