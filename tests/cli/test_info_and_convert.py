import json
import subprocess
import sys

import pytest

from posekin import read

TABLE = "frame,individual,LEar_x,LEar_y,REar_x,REar_y\n0,a,10,20,30,40\n1,a,11,20,,\n1,b,9,9,9,9\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    return tmp_path / "a.csv"


def test_info_says_what_a_file_holds(cli, table):
    facts = json.loads(cli("info", table, "--json", "--fps", 25).out)
    assert (facts["format"], facts["frames"], facts["fps"]) == ("CSV", 2, 25)
    assert (facts["individuals"], facts["missing_points"]) == (["a", "b"], 1)
    assert facts["pairs"] == [["LEar", "REar"]]
    text = cli("info", table).out
    assert "not stated (--fps)" in text and "a: 2 rows, frames 0 to 1" in text


def test_info_on_a_folder_describes_each_recording(cli, table):
    table.with_name("b.csv").write_text(TABLE.replace("Ear", "Paw"))
    found = json.loads(cli("info", table.parent, "--json").out)
    assert [facts["keypoints"][0] for facts in found] == ["LEar", "LPaw"]


def test_convert_applies_the_options_and_says_what_is_lost(cli, table, tmp_path):
    outcome = cli("convert", table, "-o", tmp_path / "b.csv", "--format", "dlc", "--fps", 25,
                  "--person", "a", "--map", "LEar=l", "--map", "REar=r",
                  "--input-format", "csv")  # fmt: skip
    assert outcome.status == 0 and "DeepLabCut CSV cannot keep the frame rate" in outcome.out
    poses = read(tmp_path / "b.csv")
    assert (poses.keypoints, len(poses)) == (("l", "r"), 2)


@pytest.mark.parametrize(("output", "cause"), [("a.csv", "never overwritten"), ("b.trc", "2D")])
def test_a_mistake_gets_one_line_and_leaves_nothing(output, cause, cli, table, tmp_path):
    outcome = cli("convert", table, "-o", tmp_path / output)
    assert outcome.status == 2 and cause in outcome.err and outcome.err.count("\n") == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == [TABLE]


def test_a_short_file_loads_nothing_heavy(table):
    code = (
        "import sys, posekin.cli.convert, posekin.cli.info; assert 'numpy' not in sys.modules\n"
        "posekin.write(posekin.read(sys.argv[1]), sys.argv[1] + '.npz')\n"
        "assert not {'numba', 'h5py', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, table], check=True)
