import sys
from types import SimpleNamespace

import numpy as np
import pytest

from posekin import InputError, detect
from posekin.vision import pretrained

RED_THEN_BLUE = np.uint8([[[[255, 0, 0]]], [[[0, 0, 255]]]])


@pytest.fixture
def rtmlib(monkeypatch):
    """A stand-in that sees a person in red, and is sure of the points if they come as RGB."""
    models = SimpleNamespace(
        det_model=lambda bgr: [[0, 0, 4, 4]] if bgr[0, 0, 2] else [],
        pose_model=lambda rgb, bboxes: (
            np.arange(2.0, 54).reshape(1, 26, 2),
            np.full((1, 26), rgb[0, 0, 0] / 255),
        ),
    )
    module = SimpleNamespace(BodyWithFeet=lambda mode: models)
    monkeypatch.setitem(sys.modules, "rtmlib", module)
    monkeypatch.setattr(pretrained.util, "find_spec", lambda name: name == "rtmlib")
    monkeypatch.setattr(pretrained, "_mediapipe", lambda is_video: lambda _: {"nose": (5, 5)})
    return module


def test_rtmpose_is_preferred_and_each_network_gets_its_own_colour_order(rtmlib):
    poses = detect(RED_THEN_BLUE)
    np.testing.assert_array_equal(poses.select(["left_heel"]).confidence, [[1], [0]])
    assert poses.select(["left_heel"]).positions[0].tolist() == [[50, 51]]  # Halpe's 24th
    assert "RTMPose" in poses.notes[0]
    assert "MediaPipe" in detect(RED_THEN_BLUE, "mediapipe").notes[0]


def test_without_its_weights_mediapipe_runs_unless_rtmpose_was_named(rtmlib):
    def offline(mode):
        raise OSError("no route")

    rtmlib.BodyWithFeet = offline
    (note,) = detect(RED_THEN_BLUE).notes
    assert "found by MediaPipe" in note and "no route" in note
    with pytest.raises(InputError, match="weights"):
        detect(RED_THEN_BLUE, "rtmpose")


def test_without_a_detector_the_message_names_the_extras(monkeypatch):
    monkeypatch.setattr(pretrained.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"posekin\[video\].*posekin\[rtmpose\]"):
        detect(RED_THEN_BLUE)


def test_mediapipe_agrees_with_openpose_on_a_real_video(shared):
    if not pretrained.util.find_spec("mediapipe"):
        pytest.skip("needs the video extra")
    poses = detect(shared / "samples/video/balancing_cam01.mp4", "mediapipe")
    other = np.load(shared / "data/tasks/lift_balancing.npz")
    for name in ("left_wrist", "right_knee"):
        theirs = other["positions"][poses.frame, list(other["keypoints"]).index(name)]
        apart = np.linalg.norm(poses.select([name]).positions[:, 0] - theirs, axis=1)
        assert np.sum(apart < 40) > 70
