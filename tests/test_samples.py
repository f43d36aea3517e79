"""Real files from other tools give the answers that came with them."""

import json
import re

import numpy as np
import pytest

from posekin import read, write

# For each sample: the row and keypoint of its answer's coordinate, then its rows and keypoints.
SAMPLES = {
    "bvh/bvh_test3.bvh": (10, "LeftForeFoot", 100, 73),
    "bvh/cmu_12_01_walk.bvh": (10, "RThumb", 524, 38),
    "c3d/c3d_test_file_01.c3d": (0, 0, 8, 8),
    "c3d/c3d_test_file_03.c3d": (0, 0, 4, 8),
    "coco/fakekeypoints100_keypoints_val2014_results.json": (0, "nose", 125, 17),
    "coco/test_coco.json": (0, "nose", 14, 17),
    "dlc/CollectedData_Pranav.csv": (0, "snout", 116, 4),
    "dlc/CollectedData_Pranav.h5": (0, "snout", 116, 4),
    "dlc/CollectedData_mirror_mouse.csv": (0, "paw1LH_top", 90, 17),
    "dlc/CollectedData_multianimal_fixture.csv": (0, "A", 12, 5),
    "dlc/pred_mirror_mouse_lp.csv": (0, "paw1LH_top", 2000, 8),
    "dlc/pred_multianimal.csv": (0, "Nose", 194, 14),
    "dlc/pred_openfield.h5": (0, "snout", 2330, 4),
    "mediapipe/balancing_cam01.json": (0, "nose", 100, 33),
    "mediapipe/sports2d_demo.json": (3, "nose", 230, 33),
    "mmpose/demo_script_results.json": (0, "root", 77, 17),
    "mmpose/inferencer_wholebody133.json": (0, "nose", 41, 133),
    "openpose/body25b_balancing_cam01": (0, "nose", 201, 25),
    "sleap/centered_pair_standard.analysis.h5": (0, "head", 2304, 24),
    "sleap/demo-flies13-preds.slp": (0, "head", 2700, 13),
    "sleap/mouse.analysis.h5": (0, "Nose", 101, 14),
    "sleap/mouse.slp": (0, "Nose", 101, 14),
    "tps/trilobite_cephala.tps": (0, 0, 300, 16 + 72),
    "trc/pose2sim_balancing.trc": (0, "RHip", 100, 21),
    "trc/test_file_03.trc": (16, "HeadTop", 466, 46),
    "trc/test_file_06_2tab_one_space.trc": (0, "gu", 1091, 9),
}
FILES = [name for name in SAMPLES if not name.startswith("mediapipe")]


@pytest.fixture(scope="module")
def answers(shared):
    found = json.loads((shared / "samples/answers.json").read_text())
    assert found.keys() == SAMPLES.keys()
    return found


def from_mediapipe(path):
    content = json.loads(path.read_text())
    return read(content["frames"], image_size=(content["width"], content["height"]))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_its_answer(name, answers, shared, cli, tmp_path):
    path, answer, scale = shared / "samples" / name, answers[name], 1
    if name in FILES:
        assert cli("convert", path, "-o", tmp_path / "out.npz").status == 0
        poses = read(tmp_path / "out.npz")
    else:
        poses = from_mediapipe(path)
        scale = poses.image_size
    row, keypoint, n_rows, n_keypoints = SAMPLES[name]
    assert poses.positions.shape[:2] == (n_rows, n_keypoints)
    n_frames = len(poses) if poses.frame is None else len(set(poses.frame))
    assert n_frames == int(str(answer["frames"]).split()[0])
    if isinstance(answer["individuals"], int):
        assert answer["individuals"] == (
            1 if poses.individual is None else len(set(poses.individual))
        )
    expected = re.findall(r"-?[\d.]+", answer["value"].partition("=")[2])[: poses.n_dims]
    point = poses.select([keypoint]).positions[row, 0] / scale
    np.testing.assert_allclose(point, np.array(expected, float), atol=2e-4)


@pytest.mark.parametrize(
    ("name", "n_missing"),
    [("coco/test_coco.json", 57), ("dlc/CollectedData_mirror_mouse.csv", 134),
     ("dlc/pred_multianimal.csv", 679), ("openpose/body25b_balancing_cam01", 399)],
)  # fmt: skip
def test_each_formats_mark_for_a_missing_point_becomes_nan(name, n_missing, shared):
    assert np.isnan(read(shared / "samples" / name).positions[..., 0]).sum() == n_missing


@pytest.mark.parametrize("name", [name for name in FILES if not name.startswith("bvh")])
def test_a_sample_takes_an_edit_back(name, shared, tmp_path):
    poses = read(path := shared / "samples" / name)
    poses.positions[1, 1] = 7.5
    back = read(write(poses, tmp_path / path.name).paths[0])
    np.testing.assert_array_equal(back.positions, poses.positions)


def test_the_balancing_person_is_followed_throughout(shared):
    truth = np.load(shared / "data/tasks/lift_balancing.npz")
    poses = read(shared / "samples/openpose/body25b_balancing_cam01", person=1)
    found = poses.select(truth["keypoints"].tolist()).positions
    assert np.nanmax(np.abs(found - truth["positions"])) < 0.01


def test_mediapipe_is_split_where_it_changes_person(shared):
    poses = from_mediapipe(shared / "samples/mediapipe/sports2d_demo.json")
    assert sorted(poses.frame[rows[0]] for rows in poses.tracks()) == [0, 170, 202]
