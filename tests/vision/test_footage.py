import struct
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from posekin.errors import InputError
from posekin.vision import detectors
from posekin.vision.footage import open_footage
from posekin.vision.sources import is_footage


@pytest.fixture
def video(tmp_path):
    """Ten frames at 25 Hz, 96 by 64, with a red square that moves right along the top."""
    path = tmp_path / "clip é.mp4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (96, 64))
    for i in range(10):
        frame = np.zeros((64, 96, 3), np.uint8)
        frame[8:16, 8 + 4 * i : 16 + 4 * i, 2] = 255
        writer.write(frame)
    writer.release()
    return path


def red_square(frame):
    rows, columns = np.nonzero(frame[..., 0] > 128)
    return {"nose": (columns.mean(), rows.mean())}


def test_a_detector_sees_rgb_frames_and_the_file_gives_size_and_times(video):
    poses = detectors.detect(video, red_square)
    assert (poses.fps, poses.image_size, poses.keypoints) == (25, (96, 64), ("nose",))
    np.testing.assert_allclose(poses.time, np.arange(10) / 25)
    np.testing.assert_allclose(poses.positions[:, 0, 0], 11.5 + 4 * np.arange(10), atol=0.6)


def test_a_phones_rotation_is_applied(video):
    data, one = video.read_bytes(), 1 << 16
    upright = struct.pack(">9i", one, 0, 0, 0, one, 0, 0, 0, 1 << 30)
    clockwise = struct.pack(">9i", 0, one, 0, -one, 0, 0, 0, 0, 1 << 30)
    at = data.index(upright, data.index(b"tkhd"))
    video.write_bytes(data[:at] + clockwise + data[at + 36 :])
    poses = detectors.detect(video, red_square)
    assert poses.image_size == (64, 96)
    np.testing.assert_allclose(poses.positions[0, 0], [63 - 11.5, 11.5], atol=0.6)


def test_several_people_are_followed_and_an_empty_frame_is_missing():
    frames = np.arange(6, dtype=np.uint8).reshape(6, 1, 1)

    def two(frame):
        t = int(frame[0, 0, 0])
        people = [
            {"a": (x + t, 0, 0.9), "b": (x + t, size, 0.9)} for x, size in [(0, 90), (500, 50)]
        ]
        return people[:: 1 if t % 2 else -1]

    poses = detectors.detect(frames, two, fps=30)
    np.testing.assert_array_equal(poses.positions[poses.individual == "person1", 0, 0], range(6))
    poses = detectors.detect(frames, lambda frame: two(frame)[0] if frame.any() else None, fps=30)
    assert np.isnan(poses.positions[:, 0, 0]).tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("returned", "message"),
    [([[1, 2]], "must return"), (np.ones((17, 2)), "must return"), (None, "nobody")],
)
def test_a_detector_that_gives_no_named_points_is_explained(video, returned, message):
    with pytest.raises(InputError, match=message):
        detectors.detect(video, lambda frame: returned)


def test_without_a_detector_the_message_names_the_extra(video, monkeypatch):
    monkeypatch.setattr(detectors.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"posekin\[video\]"):
        detectors.detect(video)


def test_rtmlib_is_given_bgr_and_no_frame_without_a_person(monkeypatch):
    models = SimpleNamespace(
        det_model=lambda bgr: [[0, 0, 4, 4]] if bgr[0, 0, 2] else [],
        pose_model=lambda bgr, bboxes: (np.full((1, 17, 2), 3.0), np.full((1, 17), 0.8)),
    )
    monkeypatch.setitem(sys.modules, "rtmlib", SimpleNamespace(Body=lambda mode: models))
    monkeypatch.setattr(detectors.util, "find_spec", lambda name: name == "rtmlib")
    poses = detectors.detect(np.uint8([[[[255, 0, 0]]], [[[0, 0, 255]]]]))
    np.testing.assert_array_equal(poses.select(["left_knee"]).confidence, [[0.8], [0]])


def test_the_installed_detector_agrees_with_openpose_on_a_real_video(shared):
    try:
        detector = detectors.installed_detector()
    except InputError:
        pytest.skip("needs the video extra")
    poses = detectors.detect(shared / "samples/video/balancing_cam01.mp4", detector)
    other = np.load(shared / "data/tasks/lift_balancing.npz")
    for name in ("left_wrist", "right_knee"):
        theirs = other["positions"][poses.frame, list(other["keypoints"]).index(name)]
        apart = np.linalg.norm(poses.select([name]).positions[:, 0] - theirs, axis=1)
        assert np.sum(apart < 40) > 70


def test_pictures_come_in_numeric_order_with_a_clip_for_each_folder(tmp_path):
    names = ["b2/9.png", "b2/10.PNG", "b10/1.bmp"]
    for shade, name in enumerate([*names, ".cache/0.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), np.full((4, 4), shade, np.uint8))
    footage = open_footage(tmp_path)
    assert footage.each(lambda _, frame: frame[0, 0], "") == [0, 1, 2]
    assert (list(footage.labels["image"]), list(footage.labels["clip"])) == (names, [0, 0, 1])
    assert is_footage(tmp_path)
    (tmp_path / "CollectedData.csv").touch()
    assert not is_footage(tmp_path)


@pytest.mark.parametrize("name", ["a.mp4", "a.png", "a.npz"])
@pytest.mark.parametrize("content", [b"", b"no picture"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        next(open_footage(tmp_path / name).pick([0]))


def test_frames_may_come_from_a_generator():
    footage = open_footage(np.full((8, 8), tone, np.uint8) for tone in range(3))
    assert [frame.max() for frame in footage.pick([2, 0])] == [2, 0]
