import csv

import numpy as np
import pytest

from posekin import read, write
from posekin.body.angles import joint_angles
from posekin.body.human.actions import human_routine
from posekin.errors import InputError
from posekin.formats.mocap.angles import write_angles


def test_the_table_has_time_names_as_text_and_error_bars(tmp_path):
    poses = human_routine(1)
    poses.positions[1] = np.nan
    who = np.full(len(poses), "=cmd(),x")
    poses = poses.replace(std=np.full_like(poses.positions, 0.02), individual=who)
    write_angles(poses, tmp_path / "angles.csv")
    with (tmp_path / "angles.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    angles = joint_angles(poses)
    assert len(rows) == len(poses) and float(rows[15]["time"]) == 0.5
    assert rows[0]["individual"].endswith("=cmd(),x") and rows[0]["individual"][0] != "="
    assert rows[1]["left_knee_flexion"] == ""
    for ending, values in (("", angles.degrees), ("_std", angles.std), ("_high", angles.high)):
        written = [float(rows[9][name + ending]) for name in angles.names]
        np.testing.assert_allclose(written, values[9], atol=0.006)


def test_no_table_is_written_without_limbs_or_over_an_input(tmp_path):
    with pytest.raises(InputError, match="--map"):
        write_angles(human_routine(1).select(["head", "left_hip"]), tmp_path / "angles.csv")
    assert not list(tmp_path.iterdir())
    write(human_routine(1), tmp_path / "poses.csv")
    with pytest.raises(InputError, match="is an input"):
        write_angles(read(tmp_path / "poses.csv"), tmp_path / "poses.csv")
