import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from posekin import InputError, Poses, read, write
from posekin.formats.tables import sheet

WIDE = "frame,time,nose_x,nose_y,tail_x,tail_y\n3,0.1,1.5,2.25,3,4\n4,0.133,,,7.5,-8\n"
LONG = "frame,keypoint,x,y\n3,nose,1.5,2.25\n3,tail,3,4\n4,tail,7.5,-8\n"
DLC = ("scorer,me,me,me,me\nbodyparts,nose,nose,tail,tail\ncoords,x,y,x,y\n"
       "3,1.5,2.25,3,4\n4,,,7.5,-8\n")  # fmt: skip
POINTS = [[[1.5, 2.25], [3, 4]], [[np.nan, np.nan], [7.5, -8]]]

SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "capitals": str.upper,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "Trial 7, left camera\n\n" + text,
    "quoted title": lambda text: '"Trial 7,\nleft camera"\n' + text,
    "title and CR": lambda text: ("Trial 7\n\n" + text).replace("\n", "\r"),
    "a row of spaces": lambda text: text + " ," * text.splitlines()[0].count(",") + " \n",
    "minus signs": lambda text: text.replace("-", "−"),
    "spaces": lambda text: text.replace(",", " , "),
    "quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "margins": lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    "no last newline": str.rstrip,
    "NaN": lambda text: text.replace(",,,", ",NaN,NA,"),
}


@pytest.fixture(params=["short", "long"])
def any_block_size(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1" if request.param == "short" else "999")
    if request.param == "long":
        monkeypatch.setattr(sheet, "_BLOCK", 8)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_reads_like_the_clean_one(form, saved, any_block_size):
    for text in (WIDE, LONG, DLC):
        poses = read(saved("a.csv", SAVED_AS[form](text)))
        assert [name.lower() for name in poses.keypoints] == ["nose", "tail"]
        assert_array_equal(poses.positions, POINTS)
        assert_array_equal(poses.frame, [3, 4])
        assert poses.fps == (30 if text is WIDE else None)


@pytest.mark.parametrize("form", ["clean", "semicolons", "mark and CRLF", "title", "empty rows"])
@pytest.mark.parametrize("text", [WIDE, LONG, DLC], ids=["wide", "long", "dlc"])
def test_only_the_edited_cells_change(form, text, saved, tmp_path):
    poses = read(saved("a.csv", SAVED_AS[form](text)))
    poses.positions[0, 0] = (9.75, 2.25)
    write(poses, tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_bytes().decode() == SAVED_AS[form](text.replace("1.5", "9.75"))


def test_a_point_with_no_row_in_a_long_table_is_not_lost(saved, tmp_path):
    poses = read(saved("a.csv", LONG))
    poses.positions[1, 0] = (5, 6)
    write(poses, tmp_path / "b.csv")
    assert_array_equal(read(tmp_path / "b.csv").positions, poses.positions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIDE.replace("7.5", "seven"), "line 3, 'seven' is not a number"),
        (WIDE.replace("7.5", "1e999"), "line 3"),
        (WIDE.replace("1.5,", ""), "line 2, has 5 cells"),
        (WIDE.replace("1.5", "1,5"), "line 2, has 7 cells"),
        (WIDE.replace("1.5", "1,5").replace(",-8", ""), "line 2, has 7 cells"),
        (WIDE.replace("1.5,", "").replace("7.5", "7,5"), "line 2, has 5 cells"),
        (WIDE + "5,0.2,1,2,3\n6,0.3,1,2,3,4,5\n", "line 5"),
        (WIDE[:-8], "line 3.*cut short"),
        (WIDE.replace("7.5", '"7,500"'), "line 3, '7,500'.*thousands"),
        (WIDE.replace("\n4,", "\n,"), "line 3 is missing"),
        (WIDE.replace("tail_y", "size"), "tail has no y"),
        (WIDE.replace("tail", "nose"), "Two columns"),
        (WIDE.partition("\n")[0], "no rows"),
        (WIDE.partition("\n")[2], "no header"),
        (LONG + "4,tail,1,1\n", "Lines 4 and 5"),
        (LONG.replace("4,tail", "4,Tail"), "'tail' and 'Tail' seem to be one"),
        ("track,frame,a_x,a_y\nm,0,1,2\nm,1,1,2\nTotal,1,2,4\n", "a total"),
        (DLC + "4,1,1,1,1\n", "Frame 4 is there twice"),
        (DLC.replace("\n3,", "\n,"), "line 4 is missing"),
    ],
)
def test_damage_is_named_with_its_line(text, message, saved, any_block_size):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        read(saved("a.csv", text))


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(WIDE, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "header",
    ["paw.x,paw.y,paw.score", "x_paw,y_paw,c_paw", "pawX,pawY,pawConfidence",
     "paw x (px),paw y (px),paw likelihood", "paw[x],paw[y],paw[p]"],
)  # fmt: skip
def test_columns_are_known_by_their_usual_spellings(header, saved):
    poses = read(saved("a.csv", f"index,Frame #,{header}\n9,0,10,20,0.5\n9,1,0,0,0\n"))
    assert poses.keypoints == ("paw",)
    assert_array_equal(poses.positions[:, 0], [[10, 20], [np.nan, np.nan]])
    assert_array_equal(poses.confidence[:, 0], [0.5, 0])
    assert "Columns not used: index." in poses.notes


def test_times_alone_give_frames_gaps_and_a_rate(saved):
    rows = "".join(f"{1000 * i / 30:.0f},{i + 10},20\n" for i in (0, 1, 2, 3, 7, 8, 9))
    poses = read(saved("a.csv", "time (ms),a_x,a_y\n" + rows))
    assert (poses.fps, poses.frame.tolist()) == (30, [0, 1, 2, 3, 7, 8, 9])


def test_unnamed_bodies_in_one_frame_are_followed(saved):
    rows = [f"{f},{x + f},0,{x + f},90\n" for f in range(4) for x in (10, 500)[:: (-1) ** f]]
    poses = read(saved("a.csv", "frame,a_x,a_y,b_x,b_y\n" + "".join(rows)))
    assert sorted(np.ptp(poses.positions[rows, 0, 0]) for rows in poses.tracks()) == [3, 3]


def test_mediapipe_columns_need_the_image_size(saved, walker):
    points = np.pad(
        walker("mediapipe") / (1000, 800), ((0, 0), (0, 0), (0, 2)), constant_values=0.9
    )
    names = [f"{axis}{k}" for k in range(33) for axis in ("x", "y", "z", "v")]
    path = saved("a.csv", pd.DataFrame(points.reshape(12, -1), columns=names).to_csv(index=False))
    with pytest.raises(InputError, match="--image-size"):
        read(path, layout="mediapipe")
    poses = read(path, layout="mediapipe", image_size="1000x800")
    np.testing.assert_allclose(poses.positions, walker("mediapipe"))
    assert poses.is_video and poses.keypoints[11] == "left_shoulder"


@pytest.mark.parametrize("format", ["csv", "dlc-csv"])
def test_names_stay_text_in_a_spreadsheet(format, tmp_path):
    names = ["=cmd()", "+1", "-x", "@a", "'=b", "two\nlines"]
    poses = Poses(np.full((1, 6, 2), 7), names, individual=["=who"], image=["@file"])
    write(poses, tmp_path / "a.csv", format=format)
    with (tmp_path / "a.csv").open(newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]
    assert read(tmp_path / "a.csv").keypoints == tuple(names)


def test_pandas_reads_a_lifted_table(tmp_path):
    rng = np.random.default_rng(0)
    poses = Poses(rng.random((5, 2, 3)), "ab", std=rng.random((5, 2, 3)), fps=29.97, units="mm",
                  unfamiliar=np.arange(5) == 2, changed=rng.random((5, 2)) > 0.5)  # fmt: skip
    write(poses, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(table["b_z (mm)"], poses.positions[:, 1, 2])
    np.testing.assert_allclose(table["a_std_y"], poses.std[:, 0, 1])
    back = read(tmp_path / "a.csv")
    assert (back.fps, back.units) == (29.97, "mm")
    for name in ("std", "unfamiliar", "changed"):
        assert_array_equal(getattr(back, name), getattr(poses, name))


@pytest.mark.parametrize(
    ("header", "keypoints"),
    [
        ("a_x,a_y,a_vx,a_vy,a_v", ("a",)),
        ("a_x,a_y,bbox_x,bbox_y,bbox_w", ("a",)),
        ("x_a,y_a,x_c,y_c,index", ("a", "c")),
    ],
)
def test_velocities_and_boxes_are_not_keypoints(header, keypoints, saved):
    poses = read(saved("a.csv", f"frame,{header}\n0,10,20,3,4,0.01\n"))
    assert poses.keypoints == keypoints and poses.confidence is None


def test_recordings_listed_one_after_another_are_clips_and_not_a_crowd(saved):
    rows = [f"{i % 5},{i},20,50,90" for i in range(15)]
    poses = read(saved("a.csv", "\n".join(["frame,a_x,a_y,b_x,b_y", *rows])))
    tracks = [poses.positions[rows, 0, 0].tolist() for rows in poses.tracks()]
    assert tracks == np.arange(15).reshape(3, 5).tolist() and poses.individual is None


@pytest.mark.parametrize(
    ("xs", "n_missing"), [((300, 0, 302), 1), ((2, 0, 5), 0), ((-300, 0, 300), 0), ((0, 0, 0), 3)]
)
def test_zeros_without_confidence_are_missing_only_far_from_real_points(xs, n_missing, saved):
    rows = [f"{i},{x},{x},400,500" for i, x in enumerate(xs)]
    poses = read(saved("a.csv", "\n".join(["frame,a_x,a_y,b_x,b_y", *rows])))
    assert np.isnan(poses.positions[..., 0]).sum() == n_missing and len(poses.notes) == bool(
        n_missing
    )


def test_a_time_column_with_gaps_is_not_dropped_in_silence(saved):
    poses = read(saved("a.csv", "frame,time,a_x,a_y\n0,0,1,2\n1,,1,2\n2,0.2,1,2\n"))
    assert poses.fps is None and "time column" in poses.notes[0]


@pytest.mark.parametrize(
    "stamp",
    [lambda t: t, lambda t: round(1000 * t), lambda t: 1.7e9 + t, lambda t: int(1e9 * (1.7e9 + t)),
     lambda t: f'"{t}"'.replace(".", ","), lambda t: f"2024-05-01 12:00:{t:09.6f}"],
    ids=["seconds", "ms", "epoch", "epoch ns", "comma", "date"],
)  # fmt: skip
def test_a_timestamp_gives_the_rate_in_any_unit(stamp, saved):
    rows = "".join(f"{i},{stamp(i / 30)},{i + 30},40\n" for i in range(31))
    assert read(saved("a.csv", "frame,timestamp,a_x,a_y\n" + rows)).fps == pytest.approx(30, 1e-5)


@pytest.mark.parametrize("stamps", [(0, 1), ("early", "late"), ("", "")])
def test_a_timestamp_that_shows_no_rate_gives_none(stamps, saved):
    text = "frame,timestamp,a_x,a_y\n0,{},30,40\n1,{},31,40\n".format(*stamps)
    assert read(saved("a.csv", text)).fps is None


def test_a_label_replaces_the_prediction_in_sleaps_table(saved, tmp_path):
    text = (
        "track,frame_idx,a.x,a.y,a.score\nm,0,30,40,0.9\nm,1,31,41,\nm,1,90,90,0.9\nm,2,32,42,0.9\n"
    )
    poses = read(saved("a.csv", text))
    assert poses.usable()[:, 0, 0].tolist() == [30, 31, 32] and len(poses.tracks()) == 1
    poses.positions[2, 0] = (7.5, 8.5)
    write(poses, tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text() == text.replace("32,42", "7.5,8.5")


@pytest.mark.parametrize(
    ("name", "second", "labelled"),
    [("CollectedData_me", "0.9", True), ("mine", "", True), ("predictions", "0.9", False)],
)
def test_refined_labels_have_no_floor(name, second, labelled, saved):
    text = "scorer,me,me,me\nbodyparts,a,a,a\ncoords,x,y,likelihood\na.png,30,40,0.01\nb.png,5,6,"
    poses = read(saved(f"{name}.csv", f"{text}{second}\n"))
    assert poses.labelled == labelled == (not np.isnan(poses.usable()).any())
