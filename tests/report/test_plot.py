import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from mpl_toolkits.mplot3d.proj3d import proj_transform

from posekin import InputError, Poses
from posekin.report import figure
from posekin.report.picture import save_story


def test_a_row_is_drawn_with_y_down_and_its_repairs_ringed(story):
    ax = story.repaired.plot(301, ax=Figure().add_subplot())
    points, marked = (
        story.repaired.positions[301],
        [line for line in ax.lines if line.get_ls() == "None"],
    )
    joints = np.concatenate([line.get_xydata() for line in marked[:-1]])
    assert sorted(map(tuple, joints)) == sorted(map(tuple, points))
    np.testing.assert_array_equal(marked[-1].get_xydata(), points[story.repaired.changed[301]])
    assert ax.yaxis_inverted()


@pytest.mark.parametrize("row", [0, None])
def test_a_lifted_pose_stands_upright(story, row):
    ax = story.lifted.plot(row, ax=Figure().add_subplot(projection="3d"))
    head, ankle = story.lifted.select(["head", "left_ankle"]).positions[0]
    assert proj_transform(*head, ax.get_proj())[1] > proj_transform(*ankle, ax.get_proj())[1]


def test_the_wrong_row_or_axes_get_a_message(story):
    with pytest.raises(InputError, match="no row 720"):
        story.lifted.plot(720)
    with pytest.raises(InputError, match='projection="3d"'):
        story.lifted.plot(ax=Figure().add_subplot())


def test_unnamed_points_are_joined_by_their_steadiest_links():
    angles = np.random.default_rng(0).uniform(-1.5, 1.5, (200, 5)).cumsum(axis=1)
    chain = np.stack([np.cos(angles), np.sin(angles)], axis=2).cumsum(axis=1)
    edges = figure.edges(Poses(chain[:, [2, 0, 4, 1, 3]], "caebd"))
    assert {"".join(sorted("caebd"[k] for k in edge)) for edge in edges} == {"ab", "bc", "cd", "de"}


def test_the_story_has_a_body_in_each_panel(story, tmp_path):
    save_story(tmp_path / "story.png", **vars(story), truth=story.lifted.positions)
    for panel in np.array_split(imread(tmp_path / "story.png")[:-60], 3, axis=1):
        assert (panel[..., 2] - panel[..., 0] > 0.6).sum() > 500  # the left side's blue


def test_a_notebook_keeps_only_the_first_rows(story):
    assert "first 600 rows" in story.lifted._repr_html_()
    assert "iframe" not in story.lifted[:0]._repr_html_()
