import errno
import os
import subprocess
import sys

import numpy as np
import pytest

import posekin
from posekin import InputError
from posekin.storage import atomic
from posekin.storage.atomic import staged


def write_people(path, height):
    positions = np.tile([[0, 0, 0], [0, height, 0.0]], (4, 1, 1))
    who = ["person1", "person2"] * 2
    poses = posekin.Poses(positions, "ab", frame=[0, 0, 1, 1], individual=who, fps=30, units="m")
    posekin.write(poses, path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_second_persons_file_replaces_only_our_own(tmp_path):
    write_people(tmp_path / "a/walk.trc", 1)
    folder = (tmp_path / "a").rename(tmp_path / "moved")
    first = contents(folder)
    write_people(folder / "walk.trc", 2)
    assert first.keys() == {"walk.trc", "walk_person2.trc"}
    assert all(contents(folder)[name] != first[name] for name in first)


@pytest.mark.parametrize(("was_ours", "reason"), [(True, "been changed"), (False, "no record")])
def test_a_file_that_was_never_named_is_kept_and_nothing_is_written(tmp_path, was_ours, reason):
    if was_ours:
        write_people(tmp_path / "walk.trc", 1)
    (tmp_path / "walk_person2.trc").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=rf"walk_person2\.trc .*{reason}"):
        write_people(tmp_path / "walk.trc", 2)
    assert contents(tmp_path) == before


def test_the_same_result_again_needs_no_record(tmp_path):
    write_people(tmp_path / "a/walk.trc", 1)
    for name, data in contents(tmp_path / "a").items():
        (tmp_path / name).write_bytes(data)
    write_people(tmp_path / "walk.trc", 1)
    assert contents(tmp_path) == contents(tmp_path / "a")


def test_the_next_write_removes_a_killed_runs_stage_but_not_a_live_one(tmp_path, monkeypatch):
    code = (
        "import sys; from posekin.storage.atomic import staged\n"
        "with staged(sys.argv[1]) as path: path.write_text('half'); print(flush=True); input()"
    )
    command = [sys.executable, "-c", code, tmp_path / "other.csv"]

    def stages_after_a_write():
        monkeypatch.setattr(atomic, "_next_sweep", {})
        with staged(tmp_path / "out.csv") as path:
            path.write_text("whole")
        return len(list(tmp_path.glob(".posekin*")))

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert stages_after_a_write() == 1
        other.kill()
    assert stages_after_a_write() == 0


@pytest.mark.parametrize("said", [(errno.ENOSPC, "its own words"), ("54 requested and 6 written",)])
def test_a_full_disk_names_the_output_and_keeps_the_old_one(tmp_path, said):
    (target := tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError, match="No space") as caught, staged(target) as path, staged(path):
        raise OSError(*said)
    assert caught.value.filename == str(target)
    assert (os.listdir(tmp_path), target.read_text()) == (["out.csv"], "old")  # noqa: PTH208
