import numpy as np
import pytest
from trc import TRCData

from posekin import read, write
from posekin.errors import InputError

TEXT = """PathFileType|4|(X/Y/Z)|C:\\José\\take.trc
DataRate|CameraRate|NumFrames|NumMarkers|Units|OrigDataRate|OrigDataStartFrame|OrigNumFrames
50.00|100|   4|3|mm|100|1|900
Frame#|Time|R Heel|||Toe|||Knee
||X1|Y1|Z1|X2|Y2|Z2|X3|Y3|Z3

11|-0.020|1.50|2.50|3.50|0|0|0|7.25|8.25|9.25
12|0.000||||4.50|5.50|6.50|7.00|8.00|9.00|70.0|80.0|90.0
13|0.020
14|0.040|1.00|2.00|3.00
""".replace("|", "\t")
GAP = [np.nan] * 3
POSITIONS = np.array([
    [[1.5, 2.5, 3.5], [0, 0, 0], [7.25, 8.25, 9.25]],
    [GAP, [4.5, 5.5, 6.5], [7, 8, 9]],
    [GAP, GAP, GAP],
    [[1, 2, 3], GAP, GAP],
])  # fmt: skip


@pytest.fixture(params=["short", "long"])
def any_length(request, monkeypatch):
    if request.param == "long":
        monkeypatch.setattr("posekin.formats.blocks._NUMBERS_AT_ONCE", 0)


def independently(path):
    data = TRCData()
    data.load(path)
    return data, np.array([data[name] for name in data["Markers"]]).swapaxes(0, 1)


@pytest.mark.parametrize(
    "respell",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\r\n"),
        lambda text: "Session 4\n\n" + text.replace("\n\n", "\n\t\t\t\n").replace("\n1", "\n 1"),
        lambda text: text.replace("\n", "\t\t\n").replace("Frame#\tTime", "FRAME#\tTIME"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace(".", ",").replace("\t", ";"),
        lambda text: text.replace("\t", ",").replace("R Heel", '"R Heel"'),
        lambda text: text.replace("0.000\t\t\t", "0.000\tNaN\tnan\t-nan"),
        lambda text: text.replace("3.50\t0\t0\t0\t", "3.50\t\t0\t0\t0\t\t"),
        lambda text: text.replace("\t1.50\t2.50\t3.50\t0", "  +1.50 2.50 3.5E+0 .0"),
        lambda text: text.replace("Heel\t\t\tToe\t\t\t", "Heel\tToe\t").replace("mm", "MM"),
    ],
)
def test_gaps_stay_with_their_markers_however_the_file_is_spelled(saved, respell, any_length):
    poses = read(saved("a.trc", respell(TEXT)))
    np.testing.assert_array_equal(poses.positions, POSITIONS)
    assert (poses.keypoints, poses.fps, poses.units) == (("R Heel", "Toe", "Knee"), 50, "mm")
    assert (poses.frame.tolist(), poses.time[0]) == ([11, 12, 13, 14], -0.02)


def test_blank_and_repeated_names_keep_their_columns(saved):
    assert read(saved("a.trc", TEXT.replace("Toe", ""))).keypoints[1:] == ("marker2", "Knee")
    assert read(saved("a.trc", TEXT.replace("Toe", "Knee"))).keypoints[1:] == ("Knee", "Knee_2")


def test_times_overrule_a_rate_that_contradicts_them(saved):
    poses = read(saved("a.trc", TEXT.replace("50.00", "200")))
    assert poses.fps == 50 and "DataRate is 200" in " ".join(poses.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:60], "cut short"),
        (TEXT[:-3], "Line 10 is cut short"),
        (TEXT[:-6] + "\n", "Line 10 has 4 numbers"),
        (TEXT.replace("   4", "9" * 15), "ends after 4 frames"),
        (TEXT.replace("\t3\tmm", "\t999999999\tmm"), "999,999,999 markers"),
        (TEXT.replace("5.50", "#REF!"), "Line 8 has '#REF!'"),
        (TEXT.replace("50.00", "fast"), "Line 3 has 'fast' for DataRate"),
    ],
    ids=lambda value: value[-12:],
)
def test_damage_is_named_with_its_line(saved, text, message, any_length):
    with pytest.raises(InputError, match=rf"a\.trc.*{message}"):
        read(saved("a.trc", text))


def test_an_edit_changes_nothing_but_its_cells(tmp_path):
    before = TEXT.replace("\n", "\r\n").encode("cp1252")
    (tmp_path / "a.trc").write_bytes(before)
    poses = read(tmp_path / "a.trc")
    poses.positions[1, 0], poses.positions[0, 2] = (0.1, 0.2, 0.3), np.nan
    write(poses, tmp_path / "out.trc")
    after = before.replace(b"0.000\t\t\t", b"0.000\t0.1\t0.2\t0.3")
    after = after.replace(b"7.25\t8.25\t9.25", b"NaN\tNaN\tNaN")
    assert (tmp_path / "out.trc").read_bytes() == after


def test_a_stretch_keeps_the_header_but_for_its_count(saved, tmp_path):
    write(read(saved("a.trc", TEXT), start=12, end=13), tmp_path / "out.trc")
    lines = TEXT.replace("   4", "   2").splitlines()
    assert (tmp_path / "out.trc").read_text("utf-8").splitlines() == lines[:6] + lines[7:9]


def test_frames_that_skip_go_back_as_they_were(saved, tmp_path):
    path = saved("a.trc", TEXT.replace("14\t0.040", "19\t0.140"))
    write(read(path), tmp_path / "out.trc")
    assert (tmp_path / "out.trc").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("seed", range(4))
def test_new_files_agree_with_an_independent_reader(random_poses, tmp_path, seed):
    poses = random_poses(seed, n_dims=3, scored=False)
    poses = poses[poses.clip == 0].replace(fps=59.94, units="mm", up="y")
    poses = poses.replace(keypoints=["a\tb\nc", *poses.keypoints[1:]])
    write(poses, tmp_path / "out.trc")
    data, positions = independently(tmp_path / "out.trc")
    np.testing.assert_allclose(positions, poses.positions, atol=1e-6)
    np.testing.assert_allclose(data["Time"], poses.frame / 59.94, atol=1e-8)
    assert (data["DataRate"], data["NumFrames"], data["Units"]) == (59.94, len(poses), "mm")
    assert data["Markers"][0] == "a_b_c" and not any(x[0] == "=" for x in data["Markers"])
    np.testing.assert_array_equal(read(tmp_path / "out.trc").positions, positions)


def test_a_header_with_seven_keys_goes_back_with_eight(saved, tmp_path):
    path = saved("a.trc", TEXT.replace("\tOrigNumFrames", "").replace("\t900", ""))
    write(read(path), tmp_path / "out.trc")
    lines = (tmp_path / "out.trc").read_text("utf-8").splitlines()
    assert lines[1] == TEXT.splitlines()[1]
    assert lines[2].split() == ["50.00", "100", "4", "3", "mm", "100", "1", "4"]


def test_an_unnamed_marker_does_not_slide_into_a_gap(saved):
    lines = TEXT.replace("   4", "1").splitlines(keepends=True)
    np.testing.assert_array_equal(
        read(saved("a.trc", "".join(lines[:6] + lines[7:8]))).positions, POSITIONS[1:2]
    )
