import json

import numpy as np
import pytest

from posekin import Lifter, read, write
from posekin.body.camera import film
from posekin.body.human.actions import human_routine
from posekin.lifting import evaluation


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(human_routine(8), "walk.npz")
    write(film(human_routine(2, 5), np.random.default_rng(0)).poses, "flat.npz")


def test_a_mixed_folder_trains_a_model_that_grows_and_is_evaluated(cli):
    write(human_routine(8, 1), "takes/a.npz")
    other = human_routine(3, 2, fps=60)
    write(other.replace(positions=other.positions * 1000, units="mm"), "takes/b.trc")
    done = cli("train", "takes", "-o", "m.posekin", "--effort", 0.02)
    assert done.status == 0 and "330 poses of 29 keypoints" in done.out
    assert "b.trc: Scaled by 0.001" in done.out and "b.trc: Resampled" in done.out
    assert Lifter.load("m.posekin").lift(read("flat.npz")).positions.shape == (60, 29, 3)

    scores = json.loads(cli("evaluate", "m.posekin", "walk.npz", "--json").out)
    assert not scores["refitted"] and 0 < scores["clean"]["best_error"] < 0.3
    added = cli("train", "walk.npz", "--add-to", "m.posekin", "-o", "more.posekin")
    assert "240 more poses" in added.out and Lifter.load("more.posekin").memory_.n_poses > 240
    table = cli("evaluate", "more.posekin", "walk.npz").out
    assert "has seen this library" in table and "Nearest neighbour" in table and " mm" in table


def test_a_model_of_masks_says_that_it_holds_its_examples_and_is_evaluated(cli, monkeypatch):
    monkeypatch.setattr(evaluation, "_FEWEST_TESTED", 1)
    done = cli(
        "train", "walk.npz", "-o", "m.posekin", "--features", "silhouette", "--examples", 200
    )
    assert done.status == 0 and "holds its examples" in done.out
    table = cli("evaluate", "m.posekin", "walk.npz").out
    assert "has seen this library" in table and "Varied builds" in table and " mm" in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train flat.npz -o m.posekin", "must be 3D"),
        ("train absent.bvh -o m.posekin", "absent.bvh"),
        ("train walk.npz -o walk.npz", "ends in .posekin"),
        ("train walk.npz -o m.posekin --end 9", "10 usable poses"),
        ("train walk.npz -o m.posekin --effort 0", "effort"),
        ("train walk.npz -o m.posekin --pose angles", "--pose is for models of pictures"),
        ("train walk.npz -o m.posekin --features sift --add-to human", "models of keypoints"),
        ("train walk.npz -o m.posekin --add-to flat.npz", "not a posekin model"),
        ("evaluate walk.npz walk.npz", "not a posekin model"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(cli, tmp_path, arguments, message):
    done = cli(*arguments.split())
    assert done.status == 2 and message in done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flat.npz", "walk.npz"]


def test_the_model_that_is_added_to_is_not_overwritten(cli, tmp_path):
    (tmp_path / "m.posekin").write_text("kept")
    done = cli("train", "walk.npz", "--add-to", "m.posekin", "-o", "m.posekin")
    assert "never overwritten" in done.err and (tmp_path / "m.posekin").read_text() == "kept"
