"""The right picture behind each frame, and no footage of another recording."""

import re

import numpy as np
import pytest

from posekin import InputError, Poses, write
from posekin.report.page import write_report

cv2 = pytest.importorskip("cv2")


def grey_of(number):
    return 20 + 90 * number % 220


@pytest.fixture
def video(tmp_path):
    """24 frames of 64 x 48. Frame i has the grey level `grey_of(i)`."""
    path = tmp_path / "clip.webm"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"VP80"), 25, (64, 48))
    for i in range(24):
        writer.write(np.full((48, 64, 3), grey_of(i), np.uint8))
    writer.release()
    return path


def corners(n, scale=1, **fields):
    points = scale * np.tile([[2.0, 2], [60, 4], [4, 44]], (n, 1, 1))
    return Poses(points, "abc", fps=25, edges=np.array([[0, 1]]), **fields)


def backdrop(report):
    """The grey level near the middle of the 2D view, and its opacity."""
    pixels = report.picture(0)
    grey, _, _, opacity = pixels[len(pixels) // 2 + 25, pixels.shape[1] // 2 + 25]
    return 255 * grey, opacity


@pytest.mark.parametrize(
    ("poses", "first"),
    [
        (corners(10, frame=np.arange(5, 24, 2)), 0),
        (corners(24, frame=np.arange(1, 25)), 1),
        (corners(24, scale=2, image_size=(128, 96)), 0),
    ],
)
def test_each_frame_is_over_its_own_picture(show, video, poses, first):
    report = show(observed=poses, footage=video)
    for number in (17, 7):
        report.go(number)
        assert backdrop(report)[0] == pytest.approx(grey_of(number - first), abs=9)


def test_a_stretch_of_a_file_without_frame_numbers_keeps_its_pictures(show, cli, video, tmp_path):
    write(corners(24), poses := tmp_path / "poses.npz")
    page = tmp_path / "page.html"
    assert cli("view", poses, video, "--start", 10, "--end", 15, "-o", page).status == 0
    report = show(page.read_text(encoding="utf-8"))
    assert report.frame == 10
    assert backdrop(report)[0] == pytest.approx(grey_of(10), abs=9)


def test_a_long_video_is_sampled_until_the_reader_opens_it(show, video, monkeypatch):
    monkeypatch.setattr("posekin.report.backdrops.MOST_PICTURES", 3)
    report = show(observed=corners(19, frame=np.arange(5, 24)), footage=video)
    report.go(20)
    assert backdrop(report) == (pytest.approx(grey_of(23), abs=9), pytest.approx(0.3, abs=0.01))
    with report.page.expect_file_chooser() as chooser:
        report.click("Open video")
    chooser.value.set_files(video)
    report.value(
        "async () => { while (!player.footage.last.image.src) await new Promise(setTimeout); }"
    )
    assert backdrop(report) == (pytest.approx(grey_of(20), abs=9), pytest.approx(0.72, abs=0.01))


def test_photographs_are_found_by_name(show, tmp_path):
    for name, grey in [("one/a.png", 50), ("two/a.png", 100), ("two/b.png", 150)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), np.full((48, 64), grey, np.uint8))
    poses = corners(3, image=np.array(["labels\\two\\a.png", "b.png", "a.png"])).replace(fps=None)
    report = show(observed=poses, footage=tmp_path)
    for number, grey in enumerate([100, 150]):
        report.go(number)
        assert backdrop(report)[0] == pytest.approx(grey, abs=3)
    report.go(2)  # either folder's, so neither is shown
    assert backdrop(report)[1] < 0.5
    with pytest.raises(InputError, match="none of the pictures"):
        write_report(tmp_path / "other.html", observed=poses[2], footage=tmp_path)


@pytest.mark.parametrize(
    ("poses", "message"),
    [
        (corners(48), "has 24 frames, and the poses run over 48"),
        (corners(12), "has 24 frames, and the poses run over 12.*--end 11"),
        (corners(24, image_size=(48, 64)), "is 64 x 48 pixels, and the poses are from 48 x 64"),
        (corners(24, scale=2), "is 64 x 48 pixels, and the poses reach 120 x 88"),
        (corners(24, scale=1 / 64), "fractions"),
        (Poses(np.ones((24, 1, 3)), "a"), "only behind 2D"),
    ],
)
def test_footage_of_another_size_or_length_is_refused(cli, video, tmp_path, poses, message):
    write(poses, path := tmp_path / "poses.npz")
    outcome = cli("view", path, "--video", video, "-o", tmp_path / "page.html")
    assert outcome.status == 2
    assert re.search(message, " ".join(outcome.err.split()))
    assert set(tmp_path.iterdir()) == {path, video}
