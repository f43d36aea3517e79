from pathlib import Path

import numpy as np
import pytest

from posekin import InputError, Poses, write
from posekin.batch.plan import make_plan, spelling


def outputs(inputs, output="out", **options):
    plan = make_plan([Path(path) for path in inputs], Path(output), **options)
    return [job.output.as_posix() for job in plan.jobs]


def test_outputs_keep_relative_paths_and_formats(lab):
    poses = Poses(np.ones((3, 2, 2)), ["a", "b"], fps=30)
    write(poses, "data/day1/walk.npz")
    write(poses, "data/day2/walk.csv")
    write(poses, "data/day2/cam", format="openpose")
    lab.make({"data/notes.md": "not poses"})
    assert outputs(["data"]) == ["out/day1/walk.npz", "out/day2/cam", "out/day2/walk.csv"]
    assert outputs(["data/day2/walk.csv", "data/day1"], format="trc") == [
        "out/day2/walk.trc",
        "out/day1/walk.trc",
    ]
    assert outputs(["data/day2/cam"], "fixed") == ["fixed"]


def test_two_inputs_never_share_an_output(lab):
    pieces = ["a", "A", ".csv", ".h5", ".npz", "-2", ".report.html"]
    rng = np.random.default_rng(0)
    for trial in range(20):
        names = {f"in{trial}/a" + "".join(rng.choice(pieces, rng.integers(4))) for _ in range(30)}
        plan = make_plan(
            [Path(name) for name in lab.make(dict.fromkeys(sorted(names), 1))],
            Path("out"),
            extras={"report": Path("report.html")},
            suffix=lambda source: ".npz",
        )
        targets = [spelling(path) for job in plan.jobs for path in job.targets]
        assert len(set(targets)) == 2 * len(names)


def test_namesakes_keep_their_suffix_in_the_name(lab):
    inputs = lab.make({"a.csv": 1, "a.h5": 1, "a.npz": 1, "b.v2.csv": 1})
    assert outputs(inputs, suffix=lambda source: ".npz") == [
        "out/a.csv.npz",
        "out/a.h5.npz",
        "out/a.npz",
        "out/b.v2.npz",
    ]


def test_an_input_given_twice_is_done_once(lab):
    lab.make({"a.csv": 1, "b.csv": 1})
    Path("link.csv").symlink_to("a.csv")
    assert outputs(["a.csv", "./b.csv", "link.csv", Path("b.csv").absolute()]) == [
        "out/a.csv",
        "out/b.csv",
    ]


def test_one_file_goes_where_it_is_told_or_into_a_folder(lab):
    lab.make({"data/a.csv": 1})
    assert outputs(["data/a.csv"], "b.trc") == ["b.trc"]
    assert outputs(["data/a.csv"], "out") == ["out/a.csv"]


@pytest.mark.parametrize(
    ("inputs", "output", "options", "message"),
    [
        (["a.csv"], "a.csv", {}, "never overwritten"),
        (["a.csv", "b.csv"], ".", {}, "never overwritten"),
        (["a.csv"], "b.csv", {"protect": [Path("b.csv")]}, "never overwritten"),
        (["a.csv"], "c.csv", {"extras": {"angles": Path("a.csv")}}, "never overwritten"),
        (["a.csv"], "c.csv", {"extras": {"angles": Path("./c.csv")}}, "same name"),
        (["a.csv"], "c.csv", {"extras": {"report": Path()}}, "is a folder"),
        (["a.csv"], "c.csv", {"extras": {"report": Path("r.pdf")}}, "end r.pdf with .html"),
        (["a.csv", "b.csv"], "out", {"extras": {"angles": Path("ik.mot")}}, "mot with .csv"),
        (["a.csv", "b.csv"], "c.trc", {}, "Give -o a folder"),
        (["absent.csv"], "c.trc", {}, "does not exist"),
    ],
)
def test_what_cannot_be_written_is_refused_before_any_work(lab, inputs, output, options, message):
    lab.make({"a.csv": 1, "b.csv": 1})
    with pytest.raises(InputError, match=message):
        outputs(inputs, output, **options)
