import numpy as np
import pytest

from posekin import InputError
from posekin.body.human.actions import human_routine
from posekin.poses.layouts import LAYOUTS, named, recognise
from posekin.poses.names import match


def filmed(layout, angle):
    """A moving human from one side, with only the points that it shares with the layout."""
    poses = human_routine(4, random_state=1).select(range(15))
    index = match(poses.keypoints, LAYOUTS[layout].keypoints)
    points = np.where(index[:, None] >= 0, poses.positions[:, index], np.nan)
    return points @ [[np.cos(angle), 0], [0, -1], [np.sin(angle), 0]]


@pytest.mark.parametrize("angle", [0, 0.8, 1.57])
@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"hand", "ap10k"}))
def test_a_layout_is_recognised_or_asked_for_but_never_mistaken(layout, angle):
    try:
        found = recognise(filmed(layout, angle)).name
    except InputError:
        found = "asked"
    assert found == layout or (found == "asked" and len(LAYOUTS[layout].keypoints) == 14)


@pytest.mark.parametrize("n_points", [14, 15, 16, 17, 18, 21, 25, 26, 33, 133])
def test_a_count_alone_identifies_nothing(n_points):
    for seed in range(20):
        shape = np.random.default_rng(seed).random((3, n_points, 2))
        with pytest.raises(InputError, match="--layout"):
            recognise(shape)


def test_layouts_by_name_or_by_their_keypoints():
    assert named("BODY_25B", 25).keypoints[17:19] == ("neck", "head_top")
    assert named("body-25", 25).keypoints[8:10] == ("pelvis", "right_hip")
    assert named("a, b", 2).keypoints == ("a", "b")
    assert [len(LAYOUTS[name].keypoints) for name in ("wholebody133", "halpe136")] == [133, 136]
    with pytest.raises(InputError, match="coco17, h36m, ap10k"):
        named("kinect", 17)
