import os
import signal
import struct
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import posekin
from posekin.errors import InputError
from posekin.vision import detectors
from posekin.vision.background import shows_masks
from posekin.vision.footage import numbers_named, open_footage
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


def test_a_percent_sign_in_a_name_and_metadata_that_is_no_text_do_no_harm(video):
    odd = video.with_name("take %d.mp4")
    assert b"Lavf" in video.read_bytes()
    odd.write_bytes(video.read_bytes().replace(b"Lavf", b"L\xe9\xff\xfe"))
    assert len(detectors.detect(odd, red_square)) == 10


def test_a_detector_sees_rgb_frames_and_the_file_gives_size_and_times(video):
    poses = detectors.detect(video, red_square)
    assert (poses.fps, poses.image_size, poses.keypoints) == (25, (96, 64), ("nose",))
    np.testing.assert_allclose(poses.time, np.arange(10) / 25)
    np.testing.assert_allclose(poses.positions[:, 0, 0], 11.5 + 4 * np.arange(10), atol=0.6)


@pytest.mark.parametrize(
    ("cos", "sin", "size", "place"),
    [
        (0, 1, (64, 96), (51.5, 11.5)),
        (0, -1, (64, 96), (11.5, 83.5)),
        (-1, 0, (96, 64), (83.5, 51.5)),
    ],
)
def test_a_phones_rotation_is_applied(video, cos, sin, size, place):
    data, one = video.read_bytes(), 1 << 16
    upright = struct.pack(">9i", one, 0, 0, 0, one, 0, 0, 0, 1 << 30)
    clockwise = struct.pack(">9i", cos * one, sin * one, 0, -sin * one, cos * one, 0, 0, 0, 1 << 30)
    at = data.index(upright, data.index(b"tkhd"))
    video.write_bytes(data[:at] + clockwise + data[at + 36 :])
    poses = detectors.detect(video, red_square)
    assert poses.image_size == size
    np.testing.assert_allclose(poses.positions[0, 0], place, atol=0.6)


def encode(path, milliseconds, codec="mpeg4", frames=None, **options):
    """A video whose header says 60 Hz, with a frame at each of these times."""
    noise = np.random.default_rng(0).integers(256, size=(len(milliseconds), 32, 32, 3), dtype="u1")
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 60, width=32, height=32, time_base=Fraction(1, 1000))
        stream.codec_context.time_base = Fraction(1, 1000)
        for time, picture in zip(milliseconds, noise if frames is None else frames, strict=True):
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.time_base = int(time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def anywhere(frame):
    return {"nose": (5, 5)}


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libvpx"), ("a.mp4", "libx264")])
def test_variable_rate_video_has_its_true_times_and_length(tmp_path, name, codec):
    milliseconds = np.r_[np.arange(40) * 50 // 3, 700:1700:50]
    path = encode(tmp_path / name, milliseconds, codec)
    poses = detectors.detect(path, anywhere)
    np.testing.assert_allclose(poses.time, milliseconds / 1000, atol=1e-3)
    assert (len(open_footage(path)), round(poses.fps), poses.notes) == (60, 60, ())


def test_pixels_that_are_not_square_are_made_so(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=48, height=32)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        container.mux(stream.encode(av.VideoFrame(48, 32)) + stream.encode())
    assert detectors.detect(tmp_path / "a.mp4", anywhere).image_size == (64, 32)


def test_a_header_with_the_wrong_rate_is_overruled(tmp_path):
    path = encode(tmp_path / "a.webm", 40 * np.arange(30), "libvpx")
    assert detectors.detect(path, anywhere).fps == pytest.approx(25)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_video_that_was_cut_off_says_so(tmp_path, name):
    path = encode(tmp_path / name, 50 * np.arange(60), movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    poses = detectors.detect(path, anywhere)
    assert 5 < len(poses) < 40
    assert "ends after" in poses.notes[0]


@pytest.mark.parametrize("is_mask", [True, False])
def test_a_blank_first_frame_does_not_decide_what_a_video_shows(tmp_path, is_mask):
    frames = np.zeros((20, 32, 32, 3), np.uint8)
    frames[1:, 8:24, 8:24] = 255 if is_mask else np.arange(0, 256, 16)[:, None]
    path = encode(tmp_path / "a.mp4", 50 * np.arange(20), frames=frames)
    assert shows_masks(open_footage(path)) == is_mask


def test_convert_saves_a_videos_keypoints(video, tmp_path, cli):
    (tmp_path / "mine.py").write_text("def find(frame): return {'nose': (3, 4, 0.9)}")
    video = video.rename(tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    outcome = cli(
        "convert", video, "-o", tmp_path / "k.csv", "--detector", tmp_path / "mine.py:find"
    )
    assert outcome.status == 0
    poses = posekin.read(tmp_path / "k.csv")
    np.testing.assert_allclose(poses.positions, np.tile([3, 4], (10, 1, 1)))
    assert poses.fps == pytest.approx(25)


def test_video_is_read_where_opencv_does_not_load(video):
    code = (
        "import sys; sys.modules['cv2'] = None\n"
        "from pathlib import Path; from posekin import detect\n"
        "from posekin.vision import background, footage\n"
        "background.shows_masks(footage.open_footage(sys.argv[1]))\n"
        "print(len(detect(sys.argv[1], lambda frame: {'nose': (5, 5)})))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, video], text=True).strip() == "10"


def test_a_command_that_is_told_to_end_leaves_nothing(video, tmp_path, cli):
    mine = tmp_path / "mine.py"
    mine.write_text("import signal\ndef find(frame): signal.raise_signal(signal.SIGTERM)")
    outcome = cli("lift", video, "-o", tmp_path / "o.npz", "--detector", f"{mine}:find")
    assert (outcome.status, set(tmp_path.iterdir())) == (128 + signal.SIGTERM, {video, mine})


def test_a_passer_by_whom_a_one_person_detector_follows_is_another_person():
    def one(frame):
        x = 300 if 30 <= frame[0, 0, 0] < 45 else 100
        return {"head": (x, 50), "hip": (x + 10, 150), "foot": (x - 10, 250)}

    poses = detectors.detect(np.arange(90, dtype="u1").repeat(2).reshape(90, 1, 2), one, fps=30)
    np.testing.assert_array_equal(poses.frame[poses.individual == "person2"], range(30, 45))
    assert len(poses.tracks()) == 2


def test_a_photos_rotation_is_applied_and_a_deep_picture_keeps_its_depth(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4), "red").save(tmp_path / "1.jpg", exif=exif)
    cv2.imwrite(str(tmp_path / "2.png"), np.full((4, 4), 40_000, np.uint16))
    photo, deep = open_footage(tmp_path).pick([0, 1])
    assert (photo.shape, photo[0, 0].argmax(), deep.max()) == ((8, 4, 3), 0, 40_000)


def test_several_people_are_followed_and_an_empty_frame_is_missing():
    frames = np.arange(6, dtype=np.uint8).reshape(6, 1, 1)

    def two(frame):
        t = int(frame[0, 0, 0])
        people = [
            {"a": (x + t, 9, 0.9), "b": (x + t, size, 0.9)} for x, size in [(10, 90), (500, 50)]
        ]
        return people[:: 1 if t % 2 else -1]

    poses = detectors.detect(frames, two, fps=30)
    np.testing.assert_array_equal(
        poses.positions[poses.individual == "person1", 0, 0], range(10, 16)
    )
    poses = detectors.detect(frames, lambda frame: two(frame)[0] if frame.any() else None, fps=30)
    assert np.isnan(poses.positions[:, 0, 0]).tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    ("returned", "message"),
    [([[1, 2]], "must return"), (np.ones((17, 2)), "must return"), (None, "nobody")],
)
def test_a_detector_that_gives_no_named_points_is_explained(video, returned, message):
    with pytest.raises(InputError, match=message):
        detectors.detect(video, lambda frame: returned)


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


def test_a_label_finds_its_picture_from_any_folder_but_not_a_namesake_in_another():
    footage = open_footage(np.zeros((4, 2, 2)))
    footage.labels["image"] = np.array(["a.png", "day1/a.png", "day1/b.png", "day2/b.png"])
    names = ["a.png", "C:\\lab\\day1\\a.png", "lab/day2/b.png", "b.png", "day3/b.png", "c.png", ""]
    assert numbers_named(footage, np.array(names)).tolist() == [0, 1, 3, -1, -1, -1, -1]
    footage.labels["image"] = np.array(["day1/b.png"])
    assert numbers_named(footage, np.array(["b.png", "day2/b.png"])).tolist() == [0, -1]
