from types import SimpleNamespace as Object

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from posekin import InputError, read


def scored(points):
    return np.concatenate(
        [points, np.linspace(0.6, 1, points[..., 0].size).reshape(*points.shape[:-1], 1)], -1
    )


def test_an_arrays_third_number_is_confidence_only_beside_pixels(walker):
    poses = read(scored(walker()))
    assert poses.n_dims == 2 and poses.confidence[0, 0] == 0.6 and poses.is_video
    assert read(scored(walker() / 300), layout="coco17").n_dims == 3
    assert read(scored(walker()), units="mm").n_dims == 3


def test_an_array_of_several_individuals_is_left_untouched(walker):
    points = np.stack([walker(), walker(x=900)], axis=1)
    poses = read(points, fps=30)
    assert [poses.positions[rows[0], 0, 0] for rows in poses.tracks()] == [300, 900]
    assert not np.shares_memory(points, poses.positions)


def test_unrelated_rows_are_stills():
    assert not read(np.random.default_rng(0).random((50, 2, 2)), layout=["a", "b"]).is_video


def test_a_long_data_frame_with_an_index_and_nullable_numbers():
    table = pd.DataFrame({"frame": [0, 0, 1, 1], "joint": list("abab"), "x": [10, 20, None, 40],
                          "y": [50, 60, None, 80]}).convert_dtypes().set_index("frame")  # fmt: skip
    assert_array_equal(read(table).positions[..., 0], [[10, 20], [np.nan, 40]])


@pytest.mark.parametrize("source", [7, {"a": 1}, [], [[1, 2], [3]], np.zeros((4, 5)), ["a", 1]])
def test_what_is_not_poses_is_refused(source):
    with pytest.raises(InputError):
        read(source)


@pytest.mark.parametrize("api", ["legacy", "tasks"])
def test_mediapipe_results_keep_gaps_and_split_at_a_jump(api, walker):
    points = walker("mediapipe")
    points[8:] += (600, 0)

    def result(i):
        marks = [Object(x=x / 1000, y=y / 800, z=0.5, visibility=0.9) for x, y in points[i]]
        found, absent = (Object(landmark=marks), None) if api == "legacy" else ([marks], [])
        found = absent if i in (0, 4) else found
        return Object(pose_landmarks=found, pose_world_landmarks=found)

    with pytest.raises(InputError, match="image-size"):
        read(map(result, range(12)))
    poses = read(map(result, range(12)), image_size=(1000, 800), fps=8)
    assert read(result(1), world=True).positions[0, 0, 2] == 0.5
    points[[0, 4]] = np.nan
    assert_allclose(poses.positions, points)
    assert [len(rows) for rows in poses.tracks()] == [8, 4]


@pytest.mark.parametrize("ids", [None, np.array([7.0])])
def test_ultralytics_results_of_a_video(ids, walker):
    points = scored(walker())
    points[2, 0] = (0, 0, 0.1)
    frames = [np.empty((1, 0, 3)), *points[:, None]]
    poses = read(
        Object(
            keypoints=Object(data=data), boxes=Object(id=ids), orig_shape=(800, 1000), path="v.mp4"
        )
        for data in frames
    )
    assert (poses.image_size, poses.frame[0], len(poses.tracks())) == ((1000, 800), 1, 1)
    assert poses.individual[0] == ("person1" if ids is None else "7")
    assert np.isnan(poses.positions[2, 0]).all()
    assert_array_equal(poses.positions[3], points[3, :, :2])
