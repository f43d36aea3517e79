import csv

import numpy as np
import pytest

from posekin import read, write
from posekin.cli.spreading import spread
from posekin.repair.faults import add_faults


@pytest.fixture
def files(tmp_path, critter, labels):
    """A DeepLabCut track with a swap, a jump and a gap, a sound one, and labels."""
    truth = critter().replace(confidence=np.full((300, 9), 0.9))
    positions = truth.positions.copy()
    positions[50:60, [6, 7]] = positions[50:60, [7, 6]]
    positions[120, 0] += 30
    positions[200:203, 3] = np.nan
    write(truth.replace(positions=positions), tmp_path / "faulty.csv", format="dlc-csv")
    write(truth, tmp_path / "sound.csv", format="dlc-csv")
    write(labels, tmp_path / "labels.npz")
    return tmp_path


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_repair_gives_the_file_back_with_only_the_faults_changed(cli, files):
    outcome = cli(
        "repair", files / "faulty.csv", "-o", files / "out.csv", "--examples", files / "labels.npz"
    )
    assert outcome.status == 0
    assert "Repaired 24 of 2,700 points: 20 side swap, 1 jump, 3 gap." in outcome.out
    assert "hindL/hindR" in outcome.out
    before, after = ((files / name).read_text().splitlines() for name in ("faulty.csv", "out.csv"))
    differing = [i - 3 for i, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]
    assert differing == [*range(50, 60), 120, 200, 201, 202]
    changes = table(files / "out.changes.csv")
    jump = next(change for change in changes if change["reason"] == "jump")
    assert (len(changes), jump["frame"], jump["keypoint"]) == (24, "120", "snout")
    assert float(jump["old_x_value"]) == pytest.approx(
        read(files / "faulty.csv").positions[120, 0, 0]
    )
    assert changes[-1]["old_x_value"] == ""


def test_check_ranks_one_frame_of_each_episode_first(cli, files):
    outcome = cli(
        "check", files / "faulty.csv", "--from-track", "--top", 3, "-o", files / "all.csv"
    )
    assert outcome.status == 1
    whys = [line.split(": ", 1)[1] for line in outcome.out.splitlines() if "  frame " in line]
    assert whys == ["side swap: hindL, hindR", "jump: snout", "gap: neck"]
    assert len(table(files / "all.csv")) == 14


def test_check_passes_a_sound_track(cli, files):
    outcome = cli("check", files / "sound.csv", "--examples", files / "labels.npz")
    assert (outcome.status, outcome.out.splitlines()[0]) == (0, "Found no faults in 2,700 points.")


def test_the_list_of_suspects_does_not_replace_a_pose_file(cli, files):
    outcome = cli("check", files / "faulty.csv", "--from-track", "-o", files / "labels.npz")
    assert outcome.status == 2
    assert "will be CSV" in outcome.err
    assert len(read(files / "labels.npz")) == 40


def test_options_reach_the_repair(cli, files, repairer):
    repairer.save(files / "model.posekin")
    outcome = cli(
        "repair",
        files / "faulty.csv",
        "-o",
        files / "out.npz",
        "--model",
        files / "model.posekin",
        "--ignore",
        "snout",
        "--max-gap",
        0,
        "--changes",
        files / "list.csv",
        "--report",
        files / "r.html",
    )
    assert outcome.status == 0
    assert {change["reason"] for change in table(files / "list.csv")} == {"side swap"}
    assert (files / "r.html").stat().st_size > 1000


def test_a_person_needs_no_examples(cli, tmp_path, filmed):
    faulty = add_faults(filmed, np.random.default_rng(0))
    write(faulty.poses, tmp_path / "in.npz")
    assert cli("repair", tmp_path / "in.npz", "-o", tmp_path / "out.npz").status == 0
    assert read(tmp_path / "out.npz").changed[faulty.fault > 0].mean() > 0.8


def test_an_animal_without_examples_gets_a_message_and_no_output(cli, files):
    outcome = cli("repair", files / "faulty.csv", "-o", files / "out.csv")
    assert outcome.status == 2
    assert "--examples" in outcome.err
    assert not list(files.glob("out*"))


def test_examples_are_never_overwritten(cli, files):
    before = (files / "sound.csv").read_bytes()
    outcome = cli(
        "repair", files / "faulty.csv", "-o", files / "sound.csv", "--examples", files / "sound.csv"
    )
    assert (outcome.status, (files / "sound.csv").read_bytes()) == (2, before)


def test_a_folder_of_results_can_be_read_as_recordings(cli, files):
    inputs = files / "faulty.csv", files / "sound.csv"
    assert cli("repair", *inputs, "-o", files / "out", "--from-track", "--jobs", 1).status == 0
    assert (files / "out" / "faulty.changes.csv").exists()
    assert cli("check", files / "out", "--from-track", "--jobs", 1).status == 0


def test_several_examples_may_follow_one_flag():
    several = spread(["check", "in", "--examples", "a", "b", "c", "--top", "3"], "--examples")
    assert " ".join(several) == "check in --examples a --examples b --examples c --top 3"
    first = ["check", "--examples", "a", "in"]
    assert spread(first, "--examples") == first


def test_real_mixed_up_mice_get_their_tails_back(cli, shared, tmp_path):
    source = shared / "samples/dlc/pred_multianimal.csv"
    assert cli("repair", source, "-o", tmp_path / "out.csv", "--from-track").status == 0

    def stretched(poses):
        tail = poses.select(["Tail_base", "Tail_1", "Tail_2", "Tail_tip"]).usable()
        return np.sum(np.linalg.norm(np.diff(tail, axis=1), axis=-1) > 100)

    assert stretched(read(tmp_path / "out.csv")) < stretched(read(source)) / 10


def test_real_clean_tracks_are_hardly_touched(cli, shared, tmp_path):
    folder = shared / "samples/dlc"
    outcome = cli("repair", folder / "pred_mirror_mouse_lp.csv", "-o", tmp_path / "out.npz",
                  "--examples", folder / "CollectedData_mirror_mouse.csv")  # fmt: skip
    assert "paw1LH_top/paw4RH_top" in outcome.out
    assert 0 < read(tmp_path / "out.npz").changed.mean() < 0.01
