import re

import numpy as np
import pytest

from posekin import OrderConstraints, read, write
from posekin.cli.lift import _recordings


def test_the_demo_prints_errors_that_repair_and_lifting_earned(demo):
    before, after = map(int, re.findall(r"(\d+) mm off", demo.printed))
    assert after < min(before, 60)
    assert {"report.html", "story.png", "lifted.trc"} <= {p.name for p in demo.folder.iterdir()}


def test_the_demo_leaves_other_files_alone(cli, tmp_path):
    (tmp_path / "library.npz").write_text("mine")
    assert cli("demo", "-o", tmp_path).status == 2
    assert (tmp_path / "library.npz").read_text() == "mine"


def test_lift_writes_poses_angles_and_a_report(cli, demo, tmp_path):
    extras = "--angles", tmp_path / "a.csv", "--report", tmp_path / "r.html", "--no-hypotheses"
    outcome = cli("lift", demo.folder / "keypoints.npz", "-o", tmp_path / "o.npz", *extras)
    assert "Lifted 360 poses in 1 track." in outcome.out + outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "o.npz", "r.html"]
    lifted, known = read(tmp_path / "o.npz"), read(demo.folder / "lifted.npz")
    assert lifted.hypotheses is None
    assert np.median(np.abs(lifted.positions - known.positions)) < 0.02


def test_one_command_gives_the_motion_the_events_and_their_summary(cli, demo, tmp_path):
    extras = "--events", tmp_path / "e.csv", "--no-hypotheses"
    outcome = cli("lift", demo.folder / "keypoints.npz", "-o", tmp_path / "walk.mot", *extras)
    assert "knee_angle_r" in (tmp_path / "walk.mot").read_text()
    assert (tmp_path / "e.csv").read_text().count("foot_strike") >= 4
    assert re.search(r"cadence: \d+ steps/min", outcome.out + outcome.err)
    assert re.search(r"range of knee flexion: left \d+°", outcome.out + outcome.err)


@pytest.mark.parametrize(
    ("case", "message"),
    [("missing", "in.npz"), ("empty", "empty"), ("cut", "damaged"), ("few", "knows 2")],
)
def test_bad_input_gets_a_short_message_and_no_output(cli, demo, tmp_path, case, message):
    good, path = demo.folder / "keypoints.npz", tmp_path / "in.npz"
    if case == "few":
        write(read(good).select([1, 2]), path)
    elif case != "missing":
        path.write_bytes(good.read_bytes()[: 2000 * (case == "cut")])
    outcome = cli("lift", path, "-o", tmp_path / "out.trc")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
    assert set(tmp_path.iterdir()) <= {path}


def test_another_kind_of_model_is_refused(cli, demo, tmp_path):
    path, keypoints = tmp_path / "m.posekin", demo.folder / "keypoints.npz"
    OrderConstraints(strict=True).fit(read(demo.folder / "repaired.npz").positions[:3]).save(path)
    outcome = cli("lift", keypoints, "-o", tmp_path / "o.npz", "--model", path)
    assert outcome.status == 2
    assert "OrderConstraints" in outcome.err


def test_a_real_recording_stands_upright_with_the_others_beside_it(cli, shared, tmp_path):
    recording = shared / "samples/openpose/body25b_balancing_cam01"
    options = "--layout", "body25b", "--fps", 60, "--image-size", "1080x1920"
    assert cli("lift", recording, *options, "-o", tmp_path / "out.trc").status == 0
    heights = read(tmp_path / "out.trc").select(["head", "left_ankle"]).positions[:20, :, 1]
    assert heights.mean(axis=0) == pytest.approx([1.55, 0.1], abs=0.15)
    assert (tmp_path / "out_person2.trc").exists()


def test_a_format_that_needs_seconds_is_refused_before_lifting(cli, demo, tmp_path, monkeypatch):
    write(read(demo.folder / "keypoints.npz").replace(fps=None), tmp_path / "in.npz")
    monkeypatch.delattr("posekin.lifting.lifter.Lifter.lift")
    outcome = cli("lift", tmp_path / "in.npz", "-o", tmp_path / "o.trc", "--model", "human")
    assert (outcome.status, "--fps" in outcome.err) == (2, True)


def test_a_body_that_could_not_be_lifted_gets_no_file(cli, demo, tmp_path):
    poses = read(demo.folder / "keypoints.npz")[:40]
    positions, second = poses.positions.copy(), np.arange(40) >= 30
    positions[second, 2:] = np.nan
    write(poses.replace(positions=positions, clip=1 * second), tmp_path / "in.npz")
    assert cli("lift", tmp_path / "in.npz", "-o", tmp_path / "o.bvh").status == 0
    assert [path.name for path in tmp_path.glob("*.bvh")] == ["o.bvh"]


def test_each_video_in_a_folder_is_a_recording(tmp_path):
    for name in ("a.mp4", "b.MOV", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in _recordings(None, tmp_path)] == ["a.mp4", "b.MOV"]
