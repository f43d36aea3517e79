"""The formats that are only read."""

import json
from datetime import UTC, datetime

import h5py
import ndx_pose
import numpy as np
import pynwb
import pytest
import sleap_io
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from posekin import InputError, read, write
from posekin.formats.detect import recordings
from posekin.poses.layouts import LAYOUTS

NAMES = ["nose", "tail", "ear"]
VICON = """Devices
1000
,,Plate,,
Frame,Sub Frame,Fx,Fy,Fz
,,N,N,N
7,0,1,2,3

Trajectories
100
,,S1:LKNE,,,,,,S1:RKNE,,
Frame,Sub Frame,X,Y,Z,X',Y',Z',X,Y,Z
,,mm,mm,mm,mm/s,mm/s,mm/s,mm,mm,mm
7,0,1.5,2,3,9,9,9,4,5,6
8,0,,,,,,,7,8,9.5
,,,
9,0,1,1,1,9,9,9

Joints
100
"""


@pytest.fixture
def points():
    """(frames, individuals, K, 3)"""
    return np.random.default_rng(0).uniform(30, 500, (6, 2, 3, 3))


def test_nwb_as_ndx_pose_writes_it(points, tmp_path):
    time = np.array([3, 4, 5, 6, 9, 10]) / 25
    file = pynwb.NWBFile("session", "id", datetime(2020, 1, 1, tzinfo=UTC))
    skeleton = ndx_pose.Skeleton(name="body", nodes=NAMES, edges=np.array([[0, 2]], "u1"))
    module = file.create_processing_module("behavior", "")
    module.add(ndx_pose.Skeletons(skeletons=[skeleton]))
    for i, who in enumerate(("ann", "bob")):
        series = []
        for k, name in enumerate(NAMES):
            when = {"timestamps": series[0] if series else time}
            rows = slice(4 if k == 2 else None)
            series.append(
                ndx_pose.PoseEstimationSeries(
                    name=name, data=points[rows, i, k], unit="meters", conversion=0.001,
                    reference_frame="arena", confidence=np.full(6, 0.5)[rows],
                    **({"rate": 25.0, "starting_time": time[0]} if k == 2 else when),
                )
            )  # fmt: skip
        module.add(
            ndx_pose.PoseEstimation(pose_estimation_series=series, name=who, skeleton=skeleton)
        )
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as io:
        io.write(file)
    poses = read(tmp_path, person="bob")
    points[4:, :, 2] = np.nan
    assert_allclose(poses.positions, points[:, 1] / 1000)
    assert (poses.keypoints, poses.fps, poses.units) == (tuple(NAMES), 25, "m")
    assert (poses.frame.tolist(), poses.edges.tolist()) == ([3, 4, 5, 6, 9, 10], [[0, 2]])


@pytest.mark.parametrize("plural", ["s", ""])
def test_movements_axes_are_found_by_name(plural, points, tmp_path):
    axes = {"time": np.arange(2, 8) / 25, "space": [*"xyz"], f"keypoint{plural}": NAMES,
            f"individual{plural}": ["ann", "bob"]}  # fmt: skip
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.update(axes, position=points.transpose(0, 3, 2, 1))
        file.attrs["fps"] = [25.0]
        for axis, name in zip(file["position"].dims, axes, strict=True):
            file[name].make_scale(name)
            axis.attach_scale(file[name])
    poses = read(tmp_path, person="bob")
    assert_array_equal(poses.positions, points[:, 1])
    assert (poses.keypoints, poses.fps, poses.frame[0]) == (tuple(NAMES), 25, 2)


def test_sleaps_triangulated_points(points, tmp_path):
    with h5py.File(tmp_path / "points3d.h5", "w") as file:
        file.update(tracks=points, frames=(10, 16))
    poses = read(tmp_path / "points3d.h5", layout=NAMES, person="individual2")
    assert_array_equal(poses.positions, points[:, 1])
    assert (poses.keypoints, poses.frame[0], poses.is_video) == (tuple(NAMES), 10, True)


def test_dannces_predictions_among_other_matlab_files(points, tmp_path):
    savemat(tmp_path / "a.mat", {"pred": points[:, 0].swapaxes(1, 2), "sampleID": range(6)})
    savemat(tmp_path / "cameras.mat", {"K": np.eye(3)})
    assert recordings(tmp_path) == [tmp_path / "a.mat"]
    assert_array_equal(read(tmp_path).positions, points[:, 0])
    with pytest.raises(InputError, match="no `pred`"):
        read(tmp_path / "cameras.mat")


@pytest.mark.parametrize("mark", [",", ";"])
def test_vicons_trajectories_among_its_other_sections(mark, saved):
    poses = read(saved("a.csv", "\ufeff" + VICON.replace(",", mark).replace("\n", "\r\n")))
    gap = [np.nan] * 3
    expected = [[[1.5, 2, 3], [4, 5, 6]], [gap, [7, 8, 9.5]], [[1, 1, 1], gap]]
    assert_array_equal(poses.positions, expected)
    assert (poses.keypoints, poses.fps, poses.units) == (("S1:LKNE", "S1:RKNE"), 100, "mm")
    assert poses.frame.tolist() == [7, 8, 9]


def test_vicons_trajectories_under_a_title(saved):
    assert len(read(saved("a.csv", "sep=,\nTrial 7\n" + VICON))) == 3


def test_label_studio_as_sleap_io_writes_it(points, tmp_path):
    skeleton, video = sleap_io.Skeleton([*NAMES]), sleap_io.Video("v.mp4", open_backend=False)
    frames = [
        sleap_io.LabeledFrame(video, i, [sleap_io.Instance.from_numpy(p, skeleton) for p in both])
        for i, both in enumerate(points[..., :2])
    ]
    sleap_io.save_labelstudio(sleap_io.Labels(frames), str(tmp_path / "a.json"))
    poses = read(tmp_path / "a.json")
    assert_allclose(poses.positions, points[..., :2].reshape(12, 3, 2))
    assert poses.labelled and poses.keypoints == tuple(NAMES)
    assert write(poses, tmp_path / "b.json").format.name == "coco"


def test_ultralytics_json_of_a_video(walker, saved):
    frames = [
        [{"track_id": 4, "keypoints": {"x": x, "y": y, "visible": [0.9] * 17}}]
        for x, y in walker().swapaxes(1, 2).tolist()
    ]
    poses = read(saved("a.json", json.dumps([[], *frames])))
    assert_array_equal(poses.positions, walker())
    assert (poses.frame[0], poses.individual[0], len(poses.tracks())) == (1, "4", 1)
    assert len(read(saved("b.json", json.dumps(frames[0])))) == 1


def test_alphaposes_file_for_each_frame_and_a_nan_as_c_prints_it(walker, saved):
    expected = walker("coco18")
    expected[2, 3] = np.nan
    for i, points in enumerate(expected):
        joints = np.c_[points, points[:, 0] * 0 + 0.9].ravel().tolist()
        text = json.dumps({"version": "AlphaPose v0.3", "bodies": [{"joints": joints}]})
        folder = saved(f"frames/{i}.json", text.replace("NaN", "-nan")).parent
    poses = read(folder)
    assert_array_equal(poses.positions, expected)
    assert poses.keypoints == LAYOUTS["coco18"].keypoints and poses.is_video
