import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from posekin import InputError, Poses, read, write
from posekin.poses.layouts import LAYOUTS

PORTRAIT = (1080, 1920)


def table_of(points, names, quantities="xyzv"):
    columns = [f"{name}_{q}" for name in names for q in quantities[: points.shape[2]]]
    return pd.DataFrame(points.reshape(len(points), -1), columns=columns).rename_axis("frame")


def with_more(points, *values):
    return np.dstack([points, *(np.broadcast_to(v, points.shape[:2]) for v in values)])


@pytest.mark.parametrize("kind", ["array", "npy", "csv", "frame", "openpose", "npz", "ultralytics"])
def test_hidden_points_at_the_origin_are_missing_whatever_holds_them(kind, walker, tmp_path):
    expected, names = walker(), LAYOUTS["coco17"].keypoints
    expected[:, [1, 3]] = expected[4:7, 9] = np.nan
    data = with_more(np.nan_to_num(expected), np.where(np.isnan(expected[..., 0]), 0.4, 0.9))
    source = {"array": data, "frame": table_of(data, names, "xyc")}.get(
        kind, tmp_path / f"a.{kind}"
    )
    if kind == "npy":
        np.save(source, data)
    elif kind == "csv":
        table_of(data, names, "xyc").to_csv(source)
    elif kind == "npz":
        np.savez(source, positions=data[..., :2], keypoints=names)
    elif kind in ("openpose", "ultralytics"):
        source.mkdir()
        for i, one in enumerate(data):
            people = {"people": [{"pose_keypoints_2d": one.ravel().tolist()}]}
            bodies = [{"keypoints": dict(zip(("x", "y", "visible"), one.T.tolist(), strict=True))}]
            (source / f"{i}.json").write_text(json.dumps(people if kind == "openpose" else bodies))
    poses = read(source)
    assert poses.keypoints == names
    assert_array_equal(poses.positions, expected)


def test_legs_piled_on_the_edge_are_missing_and_go_back_untouched(walker, tmp_path):
    points = np.minimum(walker(), (640, 398))
    table_of(points, LAYOUTS["coco17"].keypoints).to_csv(path := tmp_path / "a.csv")
    poses = read(path, image_size="640x400")
    assert np.isnan(poses.positions[:, 13:]).all() and not np.isnan(poses.positions[:, :13]).any()
    assert write(poses, tmp_path / "b.csv").paths[0].read_text() == path.read_text()


@pytest.mark.parametrize("extras", [(), (-0.1,), (-0.1, 0.9)], ids=["xy", "xyz", "xyzv"])
@pytest.mark.parametrize("kind", ["wide", "long", "npy"])
def test_mediapipes_fractions_are_named_and_edited_in_pixels(kind, extras, walker, tmp_path):
    expected = walker("mediapipe")
    data = with_more(expected / PORTRAIT, *extras)
    path = tmp_path / ("a.npy" if kind == "npy" else "a.csv")
    if kind == "wide":
        table_of(data, [f"landmark_{k}" for k in range(33)]).to_csv(path)
    elif kind == "long":
        index = pd.MultiIndex.from_product([range(12), range(33)], names=["frame", "id"])
        pd.DataFrame(data.reshape(396, -1), index, [*"xyzv"[: data.shape[2]]]).to_csv(path)
    else:
        np.save(path, data)
    poses = read(path, image_size=PORTRAIT)
    assert poses.keypoints == LAYOUTS["mediapipe"].keypoints
    assert_allclose(poses.positions, expected)
    poses.positions[2, 3] = expected[2, 3] = 123
    write(poses, edited := path.with_stem("b"))
    assert_allclose(read(edited, image_size=PORTRAIT).positions, expected)
    if extras:
        with pytest.raises(InputError, match="--image-size"):
            read(path)


def test_a_passer_by_in_mediapipes_table_gets_a_track_of_their_own(walker):
    points = walker("mediapipe", 30)
    points[20:] += (600, 0)
    poses = read(table_of(points, LAYOUTS["mediapipe"].keypoints))
    assert [len(rows) for rows in poses.tracks()] == [20, 10]


def test_mediapipes_world_landmarks_stay_3d(walker):
    points = with_more((walker("mediapipe") - (320, 300)) / 300, -0.1, 0.9)
    assert read(points, layout="mediapipe", image_size=PORTRAIT).n_dims == 3


def test_a_trc_of_pixels_is_2d_and_takes_an_edit_back(walker, tmp_path):
    flat = Poses(with_more(walker(), 0), LAYOUTS["coco17"].keypoints, fps=30, units="m", up="y")
    write(flat, tmp_path / "px.trc")
    poses = read(tmp_path / "px.trc")
    assert poses.units == "px"
    assert_array_equal(poses.positions, walker())
    poses.positions[1, 1] = 123
    write(poses, tmp_path / "edited.trc")
    assert_array_equal(read(tmp_path / "edited.trc").positions, poses.positions)
    write(flat.replace(positions=flat.positions / 300), tmp_path / "m.trc")
    assert read(tmp_path / "m.trc").n_dims == 3


@pytest.mark.parametrize("name", ["a.trc", "a.c3d"])
def test_markers_that_drop_to_the_origin_are_gaps(name, walker, tmp_path):
    points = with_more(walker(), 700)
    points[3:6, 2] = 0
    write(Poses(points, LAYOUTS["coco17"].keypoints, fps=30, units="mm", up="y"), tmp_path / name)
    points[3:6, 2] = np.nan
    assert_allclose(read(tmp_path / name).positions, points)


def test_an_array_may_have_its_coordinates_before_its_points():
    points = np.random.default_rng(0).normal(size=(10, 3, 12))
    assert_array_equal(read(points).positions, points.swapaxes(1, 2))
