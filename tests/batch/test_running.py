import os
from pathlib import Path

import pytest

from posekin import InputError
from posekin.batch import fingerprints


def test_one_input_leaves_only_what_was_asked_for(lab, capsys):
    lab.make({"a.csv": "1 _twin"})
    assert lab.run(["a.csv"], "out/b.npz", extras={"report": "out/r.html"}) == 0
    assert sorted(lab.results()) == ["b.npz", "b_twin.npz", "r.html"]
    assert (
        capsys.readouterr().out
        == "Got 2.0.\nAssumed nothing.\nWrote out/b.npz, out/b_twin.npz, out/r.html.\n"
    )


def test_one_bad_input_raises_with_the_real_name_and_keeps_the_old_output(lab):
    lab.make({"a.csv": "1 bad", "out/b.npz": "old"})
    with pytest.raises(InputError, match=r"^out/b\.npz cannot hold it"):
        lab.run(["a.csv"], "out/b.npz")
    assert lab.results() == {"b.npz": "old"}


def test_a_file_written_beside_the_output_never_replaces_an_input(lab):
    lab.make({"a_x.npz": "1 _x", "c.csv": 5})
    with pytest.raises(InputError, match="never overwritten"):
        lab.run(["a_x.npz"], "a.npz")
    lab.make({"in/a.csv": "1 _x", "in/in/a_x.npz": 3})
    Path("out").mkdir()
    Path("in/in/a_x.npz").rename("out/a_x.npz")
    Path("in/in/a_x.npz").symlink_to(Path("out/a_x.npz").absolute())
    assert lab.run(["in"]) == 2
    assert (Path("a_x.npz").read_text(), Path("out/a_x.npz").read_text()) == ("1 _x", "3")


def test_a_file_written_beside_one_output_never_replaces_another(lab, capsys):
    assert lab.run(lab.make({"a.csv": "1 _x", "a_x.csv": 5})) == 2
    assert lab.results() == {"a_x.npz": "10.0"}
    assert "also a result of a_x.csv" in capsys.readouterr().err


def test_bad_files_are_listed_at_the_end_and_the_rest_are_done(lab, capsys):
    inputs = lab.make({"a.csv": "1 bad", "b.csv": 2, "c.csv": "3 bug", "d.csv": "", "e.csv": 4})
    assert lab.run([*inputs, "absent.csv"]) == 2
    assert lab.results() == {"b.npz": "4.0", "e.npz": "8.0"}
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "b.csv -> out/b.npz",
        "  Got 4.0.",
        "e.csv -> out/e.npz",
        "  Got 8.0.",
        "For all of them:",
        "  Assumed nothing.",
        "Finished 2 of 6 recordings.",
    ]
    for line in ("4 failed", "a.csv: out/a.npz cannot", "KeyError", "d.csv is empty", "absent.csv"):
        assert line in err


def test_a_folder_that_cannot_be_made_is_one_error_before_any_work(lab):
    lab.make({"a.csv": 1, "b.csv": 1, "taken": "a file"})
    with pytest.raises((InputError, OSError), match="taken"):
        lab.run(["a.csv", "b.csv"], "taken/out")
    assert lab.started() == []


def test_without_an_output_nothing_is_written(lab):
    assert lab.run(lab.make({"a.csv": 1, "b.csv": "2 faulty"}), None) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "b.csv", "log"]


def test_an_interrupted_run_resumes(lab, capsys):
    inputs = lab.make({"a.csv": "1 faulty and long", "b.csv": "2 interrupt", "c.csv": 3})
    with pytest.raises(KeyboardInterrupt):
        lab.run(inputs)
    assert (lab.started(), lab.results()) == (["a.csv", "b.csv"], {"a.npz": "2.0"})
    assert lab.run(inputs) == 1  # the skipped file's faults still count
    assert lab.started() == ["b.csv", "c.csv"]
    assert lab.results() == {"a.npz": "2.0", "b.npz": "4.0", "c.npz": "6.0"}
    assert "Finished 3 of 3 recordings (1 by an earlier run)." in capsys.readouterr().out


def edit_input_keeping_size_and_date():
    before = Path("a.csv").stat()
    Path("a.csv").write_text("7")
    os.utime("a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (edit_input_keeping_size_and_date, "14.0"),
        (lambda: Path("out/a.npz").write_text(""), "2.0"),
        (lambda: Path("out/a.npz").unlink(), "2.0"),
    ],
)
def test_a_stale_or_lost_result_is_made_again(lab, damage, expected):
    inputs = lab.make({"a.csv": 1, "b.csv": 2})
    lab.run(inputs)
    lab.started()
    damage()
    Path("b.csv").touch()
    assert lab.run(inputs) == 0
    assert (lab.started(), lab.results()) == (["a.csv"], {"a.npz": expected, "b.npz": "4.0"})


@pytest.mark.parametrize(
    "change", [{"factor": 3}, {"offset": 1}, {"extras": {"report": "r.html"}}, {"redo": True}]
)
def test_another_model_or_option_does_everything_again(lab, change):
    inputs = lab.make({"a.csv": 1, "b.csv": 2})
    lab.run(inputs)
    lab.started()
    lab.run(inputs, **change)
    assert lab.started() == inputs


def test_another_posekin_or_a_damaged_receipt_does_everything_again(lab, monkeypatch):
    inputs = lab.make({"a.csv": 1, "b.csv": 2})
    lab.run(inputs)
    lab.started()
    monkeypatch.setattr(fingerprints, "of_posekin", lambda: "next")
    lab.run(inputs)
    assert lab.started() == inputs
    for receipt, text in zip(Path("out").glob(".posekin/*.json"), ['{"in', "[]"], strict=True):
        receipt.write_text(text)
    lab.run(inputs)
    assert lab.started() == inputs


@pytest.mark.parametrize(("source", "part"), [("02_01.amc", "02.asf"), ("masks", "masks/a/1.png")])
def test_an_input_changes_with_any_file_that_is_read_for_it(lab, source, part):
    lab.make({part: "one", "02_01.amc": 1})
    before = fingerprints.of_input(Path(source))
    lab.make({part: "two"})
    assert fingerprints.of_input(Path(source)) != before


def test_a_changed_file_that_an_option_names_does_everything_again(lab):
    inputs = lab.make({"a.csv": 1, "b.csv": 2})
    for background in ("one", "two"):
        lab.make({"background.png": background})
        lab.run(inputs)
        assert lab.started() == inputs


@pytest.mark.parametrize("inputs", [["a.csv", "b.csv"], ["a.csv"]])
def test_a_file_that_posekin_did_not_write_is_kept(lab, capsys, inputs):
    lab.make({"a.csv": 1, "b.csv": 2, "out/a.npz": "mine"})
    try:
        assert lab.run(inputs, redo=True) == 2
        said = capsys.readouterr().err
    except InputError as error:
        said = str(error)
    assert "out/a.npz is there already" in said
    assert lab.results() == {"a.npz": "mine"} | ({"b.npz": "4.0"} if inputs[1:] else {})


def test_a_result_corrected_by_hand_is_kept(lab, capsys):
    inputs = lab.make({"a.csv": "1 _x", "b.csv": 2})
    lab.run(inputs)
    lab.make({"out/a.npz": "corrected"})
    assert lab.run(inputs) == 0
    assert "out/a.npz has been changed" in capsys.readouterr().out
    assert lab.run(inputs, factor=3) == 2
    assert "out/a.npz has been changed" in capsys.readouterr().err
    assert lab.results() == {"a.npz": "corrected", "a_x.npz": "2.0", "b.npz": "6.0"}


def test_one_file_and_many_replace_each_others_results(lab):
    inputs = lab.make({"a.csv": 1, "b.csv": 2})
    for chosen, factor in (inputs, 2), (inputs[:1], 3), (inputs, 2):
        assert lab.run(chosen, factor=factor) == 0
        assert lab.results()["a.npz"] == f"{factor}.0"


def test_results_that_a_new_run_no_longer_makes_go_unless_edited(lab):
    lab.run(lab.make({"a.csv": "1 _x _y", "b.csv": 2}))
    lab.make({"a.csv": 3, "out/a_y.npz": "mine"})
    lab.run(["a.csv", "b.csv"])
    assert lab.results() == {"a.npz": "6.0", "a_y.npz": "mine", "b.npz": "4.0"}


@pytest.mark.parametrize("output", ["data", "data/out"])
def test_results_among_the_inputs_are_not_taken_for_inputs(lab, output):
    lab.make({"data/a.csv": 1, "data/b.csv": 2})
    for _ in range(2):
        assert lab.run(["data"], output, extras={"angles": "angles.csv"}) == 0
    assert lab.started() == ["a.csv", "b.csv"]


def test_processes_give_the_same_results_and_outlive_a_crash(lab, capsys):
    files = {f"{i}.csv": i for i in range(6)} | {"x.csv": "7 crash-once", "y.csv": "8 crash"}
    assert lab.run(lab.make(files), jobs=2) == 2
    assert lab.results() == {f"{i}.npz": str(2.0 * i) for i in range(6)} | {"x.npz": "14.0"}
    assert "y.csv: Its process died" in capsys.readouterr().err
    receivers = [pid for pid, event in lab.events() if event == "received"]
    assert len(receivers) == len(set(receivers))
    assert os.getpid() not in receivers
