import json
import re

import numpy as np
import pytest

from posekin import Poses, read, write
from posekin.body.human.actions import human_routine
from posekin.report.matching import with_rows


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solid = np.random.default_rng(0).normal(size=(6, 3, 3))
    flat = Poses(100 * solid[..., :2], ["nose", "left_ear", "right_ear"], fps=30)
    moved = np.arange(18).reshape(6, 3) < 2
    write(flat, "before.csv")
    write(flat.replace(positions=flat.positions + 9 * moved[..., None]), "after.csv")
    write(flat.replace(positions=flat.positions + 9 * moved[..., None], changed=moved), "after.npz")
    write(flat.replace(positions=solid, units="m", up="y"), "solid.trc")


@pytest.mark.parametrize(("name", "first"), [("a.bvh", 7), ("a.c3d", 0), ("a.trc", 7)])
def test_a_one_body_file_keeps_time_with_its_track(cli, tmp_path, name, first):
    body = human_routine(1)[:20].replace(frame=first + np.arange(20))
    write(body, name)
    flat = Poses(
        np.concatenate([500 * body.positions[..., :2], body.positions[:3, :, :2]]),
        body.keypoints,
        frame=np.r_[body.frame, 0:3],
        individual=np.repeat(["near", "far"], [20, 3]),
        clip=np.repeat([0, 1], [20, 3]),
    )
    solid = read(name)
    np.testing.assert_array_equal(with_rows(solid, flat).positions[:20], solid.positions)
    write(flat, "flat.npz")
    assert cli("view", "flat.npz", name, "-o", "page.html").status == 0
    assert re.search(r'"fps": ?30', (tmp_path / "page.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "names", [["before.csv", "after.csv", "solid.trc"], ["solid.trc", "after.npz", "before.csv"]]
)
def test_files_take_their_places(cli, tmp_path, names):
    assert cli("view", *names, "-o", "page.html").status == 0
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    flat, solid = json.loads(re.search(r'id="about">(.*?)</script>', text)[1])["layers"]
    assert (flat["dims"], flat["byKeypoint"], solid["dims"]) == (2, [1, 1, 0], 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["before.csv", "-o", "before.csv"], "end before.csv with .html"),
        (["absent.csv", "-o", "page.html"], "does not exist"),
        (["before.csv", "after.csv", "after.npz", "-o", "page.html"], "one recording"),
        (["before.csv", "--video", "absent.mp4", "-o", "page.html"], "absent.mp4"),
        (["clip.mp4", "-o", "page.html"], "pose files"),
    ],
)
def test_a_mistake_gets_a_message_and_no_page(cli, tmp_path, arguments, message):
    outcome = cli("view", *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "page.html").exists()
