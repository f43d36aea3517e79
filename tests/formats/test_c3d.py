import struct
import warnings

import c3d
import numpy as np
import pytest

from posekin import Poses, read, write
from posekin.errors import InputError
from posekin.formats.mocap.c3d_parameters import packed

WORDS = np.random.default_rng(0).integers(1, 3000, (5, 3 * 4 + 2))  # 3 points, 2 analog samples
WORDS[2, 7] = -1
ENCODINGS = [(kind, scale) for kind in ("intel", "dec", "mips") for scale in (0.5, -0.5)]


def made_by_hand(kind="intel", scale=-0.5, words=WORDS, last=None):
    """The bytes of a small file, assembled as c3d.org describes them."""
    order = ">" if kind == "mips" else "<"

    def integers(*values):
        return np.array(values).astype(order + "i2").tobytes()

    def floats(*values):
        stored = np.array(values, order + "f4")
        return (
            (stored * 4).view("<u2").reshape(-1, 2)[:, ::-1].tobytes()
            if kind == "dec"
            else stored.tobytes()
        )

    def record(group, name, content=b""):
        head = struct.pack("bb", len(name), group) + name.encode()
        return head + integers(len(content) + 3) + content + b"\0"

    def parameter(group, name, size, shape, data):
        return record(group, name, struct.pack("bB", size, len(shape)) + bytes(shape) + data)

    last = last or 227 + len(words)
    section = [
        bytes([0, 0, 1, 84 + ["intel", "dec", "mips"].index(kind)]),
        record(-1, "POINT"),
        parameter(1, "USED", 2, [], integers(3)),
        parameter(1, "FRAMES", 2, [], integers(last - 227)),
        parameter(1, "DATA_START", 2, [], integers(3)),
        parameter(1, "SCALE", 4, [], floats(scale)),
        parameter(1, "RATE", 4, [], floats(59.94)),
        parameter(1, "UNITS", -1, [4], b"mm  "),
        parameter(1, "Y_SCREEN", -1, [2], b"+Z"),
        parameter(1, "LABELS", -1, [5, 3], b"LASI RASI Angle"),
        parameter(1, "ANGLES", -1, [5, 1], b"Angle"),
        parameter(2, "USED", 2, [], integers(1)),
        parameter(2, "RATE", 4, [], floats(2 * 59.94)),
        record(-2, "ANALOG"),
    ]
    header = b"\x02\x50" + integers(3, 2, 228, last, 0) + floats(scale) + integers(3, 2)
    frames = (floats if scale < 0 else integers)(*words.ravel())
    parts = header + floats(59.94), b"".join(section), frames
    return b"".join(part + bytes(-len(part) % 512) for part in parts)


def independently(path):
    """Frame numbers, points (n, K, 5) and analog samples, by the c3d package."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [np.array(part) for part in zip(*c3d.Reader(file).read_frames(), strict=True)]


@pytest.mark.parametrize(("kind", "scale"), ENCODINGS)
def test_every_encoding_agrees_with_an_independent_reader(tmp_path, kind, scale):
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand(kind, scale))
    poses, (frames, points, _) = read(path), independently(path)
    expected = np.where(points[:, :2, 3:4] < 0, np.nan, points[:, :2, :3])
    np.testing.assert_array_equal(poses.positions, expected)
    assert np.isnan(poses.positions[2, 1]).all() and poses.frame.tolist() == frames.tolist()
    assert (poses.keypoints, poses.fps, poses.units, poses.up) == (
        ("LASI", "RASI"),
        59.94,
        "mm",
        "z",
    )


@pytest.mark.parametrize(("kind", "scale"), ENCODINGS)
def test_an_edit_changes_nothing_but_its_points(tmp_path, kind, scale):
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand(kind, scale))
    poses = read(path)
    poses.positions[2, 1], poses.positions[0, 0] = (10, -20, 30), np.nan
    write(poses, tmp_path / "out.c3d")
    words = WORDS.copy()
    words[2, 4:8], words[0, :4] = np.multiply([10, -20, 30, 0], 1 + (scale > 0)), (0, 0, 0, -1)
    assert (tmp_path / "out.c3d").read_bytes() == made_by_hand(kind, scale, words)


def test_a_stretch_keeps_its_frame_numbers_and_analog_samples(tmp_path):
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand())
    write(read(path, start=229, end=231), tmp_path / "out.c3d")
    for whole, part in zip(independently(path), independently(tmp_path / "out.c3d"), strict=True):
        np.testing.assert_array_equal(part, whole[1:4])


def test_an_edit_too_large_for_integers_is_refused(tmp_path):
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand(scale=0.5))
    poses = read(path)
    poses.positions[0, 0] = 20000
    with pytest.raises(InputError, match="beyond"):
        write(poses, tmp_path / "out.c3d")


def test_a_header_that_stopped_counting_is_read_to_the_end(tmp_path):
    words = np.tile(WORDS, (13_100, 1))
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand(scale=0.5, words=words, last=65535))
    assert len(read(path)) == 65_500


@pytest.mark.parametrize(
    ("n", "k", "first"), [(7, 4, 5), (3, 300, 1), (70_000, 1, 1), (4, 2, 10**5)]
)
def test_new_files_agree_with_an_independent_reader(tmp_path, n, k, first):
    positions = np.random.default_rng(1).normal(size=(n, k, 3)).astype("f4")
    positions[1, 0], changed = np.nan, np.arange(n * k).reshape(n, k) == 0
    names = ["épaule gauche", *(f"p{i}" for i in range(1, k))]
    frame = first + np.arange(n)
    poses = Poses(positions, names, fps=60, frame=frame, units="m", up="y", changed=changed)
    write(poses, tmp_path / "out.c3d")
    back = read(tmp_path / "out.c3d")
    np.testing.assert_array_equal(back.positions, positions)
    assert (back.keypoints, back.fps, back.units, back.up) == (tuple(names), 60, "m", "y")
    assert back.frame.tolist() == frame.tolist()
    if frame[-1] > 2**16:
        return  # the c3d package miscounts there: its high word is worth 65,535
    frames, points, _ = independently(tmp_path / "out.c3d")
    assert frames.tolist() == frame.tolist()
    np.testing.assert_array_equal(points[..., :3], np.nan_to_num(positions))
    assert np.sign(points[:3, 0, 3]).tolist() == [0, -1, 1]


def test_a_file_cut_short_names_the_frame(tmp_path):
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand()[: 1024 + 130])
    with pytest.raises(InputError, match=r"a\.c3d.*cut short in frame 230 of 228 to 232"):
        read(path)


def test_damaged_headers_are_read_or_refused_but_never_crash(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for trial in range(300):
        data = np.frombuffer(made_by_hand(*ENCODINGS[trial % 6]), "u1").copy()
        data[rng.choice(np.r_[:24, 512:740], 3)] = rng.integers(256, size=3)
        data.tofile(tmp_path / "a.c3d")
        try:
            assert read(tmp_path / "a.c3d").positions.size <= len(data)
        except InputError as error:
            refused += "a.c3d" in str(error)
    assert refused > 50


@pytest.mark.parametrize(("stated", "up"), [(b"-Z", "z"), (b"+Y", None)])
def test_a_viewers_axis_does_not_turn_the_data_over(tmp_path, stated, up):
    (path := tmp_path / "a.c3d").write_bytes(made_by_hand().replace(b"+Z", stated, 1))
    assert read(path).up == up


def test_segments_without_markers_give_their_origins(tmp_path):
    matrices = np.tile(np.eye(4), (5, 3, 1, 1))
    matrices[..., :3, 3] = origins = np.arange(1.0, 46).reshape(5, 3, 3)
    words = np.dstack([matrices.swapaxes(2, 3).reshape(5, 3, 16), np.zeros((5, 3))])
    words[2, 1, 16], origins[2, 1] = -1, np.nan
    labels = ["worldbody_4X4", "l_thigh_4X4", "l_shank_4X4"]
    rotation = {"USED": 3, "DATA_START": 3, "RATIO": 1, "LABELS": labels}
    header = struct.pack("<BB5HfHHf", 2, 0x50, 0, 0, 1, 5, 0, -1, 3, 0, 30).ljust(512, b"\0")
    content = header + packed({"ROTATION": rotation}) + words.astype("<f4").tobytes()
    (path := tmp_path / "a.c3d").write_bytes(content)
    poses = read(path)
    assert poses.keypoints == ("l_thigh", "l_shank")
    np.testing.assert_array_equal(poses.positions, origins[:, 1:])
    write(poses, tmp_path / "b.c3d")
    np.testing.assert_array_equal(read(tmp_path / "b.c3d").positions, poses.positions)
