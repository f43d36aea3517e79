import os
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from posekin import InputError, Poses, read, write
from posekin.formats.detect import format_of, own_suffix, recordings
from posekin.formats.table import read_each, write_chunks
from posekin.poses.poses import ROW_FIELDS
from posekin.poses.rig import Rig

NAMED = {"npz": "a.npz", "csv": "a.csv", "dlc-csv": "a.csv", "dlc-h5": "a.h5", "sleap": "a.slp",
         "sleap-analysis": "a.h5", "coco": "a.json"}  # fmt: skip
EVERY = NAMED | {"openpose": "a"}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("format", EVERY)
def test_tracks_read_back_exactly(format, seed, random_poses, tmp_path):
    is_3d = seed % 2 and format not in ("sleap", "sleap-analysis", "coco")
    poses = random_poses(seed, n_dims=3 if is_3d else 2)
    write(poses, path := tmp_path / EVERY[format], format=format)
    back = read(path, layout=poses.keypoints if format == "openpose" else None)
    assert format_of(path).name == format
    assert back.keypoints == poses.keypoints
    assert_array_equal(back.positions, poses.positions)
    present = ~np.isnan(poses.positions[..., 0])
    assert_array_equal(back.confidence[present], poses.confidence[present])
    assert_array_equal(back.frame, poses.frame)
    assert len(back.tracks()) == len(poses.tracks())
    if format != "openpose" and not (format.startswith("dlc") and len(poses.tracks()) == 1):
        assert_array_equal(back.individual, poses.individual)


@pytest.mark.parametrize("format", sorted(NAMED.keys() - {"sleap-analysis"}))
def test_labelled_pictures_stay_stills(format, random_poses, tmp_path):
    poses = random_poses(1, scored=False).replace(clip=None, labelled=True)
    poses = poses.replace(image=np.array([f"day 1/img{i}.png" for i in poses.frame]))
    write(poses, path := tmp_path / NAMED[format], format=format)
    back = read(path)
    assert not back.is_video
    assert_array_equal(back.positions, poses.positions)
    assert_array_equal(back.image, poses.image)


@pytest.mark.parametrize("format", EVERY)
def test_an_edit_goes_back_into_its_own_format(format, random_poses, tmp_path):
    first = random_poses(3)
    first.confidence[np.isnan(first.positions[..., 0])] = 0
    write(first, path := tmp_path / EVERY[format], format=format)
    options = {"layout": first.keypoints} if format == "openpose" else {}
    poses = read(path, map={first.keypoints[0]: "renamed"}, **options)
    gap = tuple(np.argwhere(np.isnan(poses.positions[..., 0]))[0])
    poses.positions[gap], poses.positions[0, 0] = (1.5, 2.5), np.nan
    written = write(pickle.loads(pickle.dumps(poses)), tmp_path / "out" / path.name)
    back = read(written.paths[0], **options)
    assert written.format.name == format
    assert_array_equal(back.usable(), poses.positions)
    assert back.keypoints[0] == ("renamed" if format == "npz" else first.keypoints[0])


@pytest.mark.parametrize("format", NAMED)
def test_empty_and_cut_files_are_refused_by_name(format, random_poses, tmp_path):
    write(random_poses(0), path := tmp_path / NAMED[format], format=format)
    content = path.read_bytes()
    for length in (0, 9, len(content) // 2, len(content) - 40):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=path.name):
            read(path)
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "absent.csv")


def test_the_pose_file_keeps_every_field(tmp_path):
    rng = np.random.default_rng(0)
    sizes = {"n": 4, "K": 2, "C": 3, "T": 5}
    arrays = {name: rng.random([sizes[a] for a in axes]) for name, axes in ROW_FIELDS.items()}
    arrays |= {"frame": np.array([3, 1, 2, 0]), "individual": np.array(list("abab"), object)}
    arrays |= {name: arrays[name] > 0.5 for name in ("changed", "unfamiliar")}
    fields = {"fps": 29.97, "min_confidence": 0.25, "units": "m", "up": "-y", "labelled": True,
              "image_size": (4, 3), "notes": ("One.", "Two.")}  # fmt: skip
    links = {"edges": [[0, 1]], "pairs": [[1, 0]], "parents": [-1, 0]}
    poses = Poses(rng.random((4, 2, 3), np.float32), "ab", **arrays, **fields, **links)
    write(poses, tmp_path / "a.npz")
    back = read(tmp_path / "a.npz")
    assert back.positions.dtype == np.float32
    for name in ("positions", *arrays, *links):
        assert_array_equal(getattr(back, name), getattr(poses, name))
        assert_array_equal(np.load(tmp_path / "a.npz")[name], getattr(poses, name))
    assert {name: getattr(back, name) for name in fields} == fields


def test_the_pose_file_keeps_a_rig(saved, tmp_path):
    bvh = saved("a.bvh", "HIERARCHY\nROOT hip\n{\nOFFSET 0 0 0\nCHANNELS 3 Zrotation Xrotation "
                "Yrotation\nEnd Site\n{\nOFFSET 0 2 0\n}\n}\nMOTION\nFrames: 1\nFrame Time: 0.1\n"
                "10 0 0\n")  # fmt: skip
    write(read(bvh), tmp_path / "a.npz")
    rig = read(tmp_path / "a.npz").rig
    assert isinstance(rig, Rig)
    assert_array_equal(rig.offsets, read(bvh).rig.offsets)


def test_unknown_keys_are_ignored_and_pickled_ones_refused(tmp_path):
    path, pickled = tmp_path / "a.npz", np.array(["a", None])
    np.savez(path, positions=np.ones((1, 2, 2)), keypoints=["a", "b"], other=pickled)
    assert read(path).keypoints == ("a", "b")
    np.savez(path, positions=np.ones((1, 2, 2)), keypoints=pickled)
    with pytest.raises(InputError, match="could run code"):
        read(path)


@pytest.mark.parametrize("name", ["a.npz", "a.csv", "a.h5"])
def test_chunks_give_the_same_file_as_the_whole(name, random_poses, tmp_path):
    poses = random_poses(2)
    write(poses, tmp_path / "whole" / name)
    write_chunks((poses[i : i + 4] for i in range(0, len(poses), 4)), tmp_path / name)
    whole, pieces = (read(folder / name).row_arrays() for folder in (tmp_path / "whole", tmp_path))
    np.testing.assert_equal(pieces, whole)


@pytest.mark.parametrize("name", ["a.npz", "a.csv"])
def test_a_failed_write_leaves_what_was_there(name, random_poses, saved):
    path, poses = saved(name, "earlier"), random_poses(2)
    with pytest.raises(InputError, match="other keypoints"):
        write_chunks([poses, poses.select([0])], path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_an_input_is_never_overwritten_under_any_name(random_poses, tmp_path):
    write(random_poses(0), path := tmp_path / "a.csv")
    os.link(path, tmp_path / "link.csv")
    for output in (path, tmp_path / "link.csv", tmp_path / ".." / tmp_path.name / "a.csv"):
        with pytest.raises(InputError, match="never overwritten"):
            write(read(path)[:3], output)


def two_bodies():
    frame = np.array([5, 6, 9, 5, 6, 7, 8, 9])
    positions = np.random.default_rng(0).random((8, 3, 3))
    who = np.array(["../b"] * 3 + ["a"] * 5)
    return Poses(positions, "pqr", fps=10, frame=frame, individual=who, units="m", up="y")


def test_a_one_body_format_gets_a_file_for_each_body(tmp_path):
    poses = two_bodies()
    written = write(poses, tmp_path / "out.trc")
    assert [path.name for path in written.paths] == ["out.trc", "out_b.trc"]
    main, other = map(read, written.paths)
    np.testing.assert_allclose(main.positions, poses.positions[3:], atol=1e-5)
    assert_array_equal(np.isnan(other.positions[:, 0, 0]), [0, 0, 1, 1, 0])


def test_a_side_file_cannot_overwrite_an_input(saved, tmp_path):
    side = saved("out_b.trc", "precious")
    with pytest.raises(InputError, match="never overwritten"):
        write(two_bodies(), tmp_path / "out.trc", inputs=[side])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("n_dims", "name", "cure"),
    [(2, "a.trc", "posekin lift"), (3, "a.c3d", "--fps"), (3, "a.slp", "2D"),
     (2, "a.xyz", "--format"), (2, "a.tps", "only to give back")],
)  # fmt: skip
def test_a_format_that_cannot_hold_the_poses_says_why(n_dims, name, cure, random_poses, tmp_path):
    with pytest.raises(InputError, match=cure):
        write(random_poses(0, n_dims), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_what_is_lost_is_said(random_poses, tmp_path):
    poses = random_poses(0).replace(fps=30, image_size=(4, 3))
    assert "the frame rate, the image size" in write(poses, tmp_path / "a.h5").notes[-1]
    assert not write(poses, tmp_path / "a.npz").notes


def test_a_file_changed_since_reading_is_not_patched(random_poses, tmp_path):
    write(random_poses(0), path := tmp_path / "a.csv")
    poses = read(path)
    write(random_poses(1), path)
    assert "has changed" in write(poses, tmp_path / "b.csv").notes[0]
    assert_array_equal(read(tmp_path / "b.csv").positions, poses.positions)


def test_options_select_rows_and_the_output_has_only_those(tmp_path):
    write(two_bodies(), path := tmp_path / "a.csv")
    assert_array_equal(read(path, person=2).frame, [5, 6, 9])
    write(read(path, person="a", start=6, end=8), tmp_path / "b.csv")
    assert_array_equal(read(tmp_path / "b.csv").frame, [6, 7, 8])
    assert_array_equal(read(path, pairs="r:p").pairs, [[2, 0]])
    assert read(path, fps=25).fps == 25


@pytest.mark.parametrize(
    ("options", "message"),
    [({"person": 3}, "a, ../b"), ({"start": 20}, "5 to 9"), ({"map": "z=y"}, "p, q, r"),
     ({"map": "p=q"}, "Two keypoints"), ({"pairs": "p:p"}, "only once"), ({"fps": 0}, "positive"),
     ({"image_size": "big"}, "1920x1080"), ({"up": "w"}, "-z"), ({"frames": 1}, "not a reading")],
)  # fmt: skip
def test_a_wrong_option_is_told_the_right_ones(options, message, tmp_path):
    write(two_bodies(), path := tmp_path / "a.npz")
    with pytest.raises(InputError, match=message):
        read(path, **options)


def test_a_folder_is_its_recordings_with_twins_once(random_poses, saved, tmp_path):
    poses = random_poses(0)
    for name, format in [("v10.csv", "dlc"), ("v2.csv", "dlc"), ("v2.h5", "dlc"),
                         (".v3.csv", "dlc"), ("deep/frames", "openpose")]:  # fmt: skip
        write(poses, tmp_path / name, format=format)
    for name in ("notes.txt", "subjects.csv", "settings.json", "video.mp4"):
        saved(name, '{"name": 1}\n')
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    found = recordings(tmp_path)
    assert [path.name for path in found] == ["frames", "v2.h5", "v10.csv"]
    assert [own_suffix(path) for path in found] == ["", ".h5", ".csv"]
    assert own_suffix(found[1], n_dims=3) == ".npz"
    assert [len(each) for each in read_each(found[1:])] == [len(poses)] * 2
    assert len(read(found[1:]).tracks()) == 2 * len(poses.tracks())
    assert saved("broken.h5", "broken") in recordings(tmp_path)


@pytest.mark.parametrize("format", ["csv", "dlc-csv", "dlc-h5", "sleap", "sleap-analysis", "coco"])
def test_a_long_file_is_written_read_and_edited_like_a_short_one(
    format, random_poses, tmp_path, monkeypatch
):
    def edited(folder):
        first, second = (tmp_path / folder / step / NAMED[format] for step in ("new", "edited"))
        write(random_poses(3), first, format=format)
        poses = read(first, negative_missing=True)
        poses.positions[1, 0] = (7, 8)
        write(poses, second)
        return read(second)

    short = edited("short")
    monkeypatch.setattr("posekin.formats.blocks._NUMBERS_AT_ONCE", 20)
    monkeypatch.setattr("posekin.formats.tables.sheet._BLOCK", 300)
    monkeypatch.setattr("posekin.poses.source._MOST_COPIED", 0)
    long = edited("long")
    assert long.positions[1, 0].tolist() == [7, 8] and (long.positions < 0).any()
    for name, array in short.row_arrays().items():
        assert_array_equal(getattr(long, name), array)


def test_a_start_keeps_the_numbers_of_frames_that_had_none(tmp_path):
    np.savez(tmp_path / "a.npz", positions=np.ones((9, 1, 2)), keypoints=["a"], fps=30)
    assert read(tmp_path / "a.npz", start=5).frame.tolist() == [5, 6, 7, 8]


def test_the_pose_file_has_a_version(tmp_path):
    path, arrays = tmp_path / "a.npz", {"positions": np.ones((1, 2, 2)), "keypoints": ["a", "b"]}
    np.savez(path, **arrays, contact=[1, 0, 1])
    write(read(path), tmp_path / "b.npz")
    assert np.load(tmp_path / "b.npz")["format_version"] == 2
    np.savez(path, **arrays, format_version=3)
    with pytest.raises(InputError, match="Upgrade posekin"):
        read(path)


@pytest.mark.parametrize("name", ["a.npz", "a.csv"])
def test_suspicion_and_contact_are_kept(name, random_poses, tmp_path):
    poses = random_poses(0)
    write(
        poses.replace(suspicion=poses.confidence / 2, contact=poses.confidence / 3), tmp_path / name
    )
    back = read(tmp_path / name)
    assert_array_equal([back.suspicion, back.contact], [poses.confidence / 2, poses.confidence / 3])


def test_many_hypotheses_stay_on_disk_until_they_are_used(tmp_path, monkeypatch):
    monkeypatch.setattr("posekin.formats.containers.npz._MOST_LOADED", 0)
    hypotheses = np.random.default_rng(0).random((8, 2, 3, 3), np.float32)
    write(two_bodies().replace(hypotheses=hypotheses), tmp_path / "a.npz")
    mapped = read(tmp_path / "a.npz").hypotheses
    assert isinstance(mapped.base, np.memmap)
    mapped[0] = 0
    assert_array_equal(mapped[1:], hypotheses[1:])
    assert_array_equal(read(tmp_path / "a.npz").hypotheses, hypotheses)


@pytest.fixture
def fragments():
    """Two animals, each with a new track every 4 frames."""
    frame, who = np.divmod(np.arange(24_000), 2)
    track = frame // 4 * 2 + who
    positions = np.random.default_rng(0).uniform(30, 500, (len(frame), 2, 2))
    return Poses(positions, "ab", frame=frame, clip=track, individual=track.astype(str))


@pytest.mark.parametrize("format", ["dlc-h5", "dlc-csv", "sleap-analysis"])
def test_a_table_that_would_be_nearly_empty_is_refused(format, fragments, tmp_path):
    with pytest.raises(InputError, match=r"6,000 tracks.*\.slp.*--individuals"):
        write(fragments, tmp_path / "a.h5", format=format)


@pytest.mark.parametrize("name", ["a.slp", "a.json"])
def test_a_sparse_format_takes_memory_by_the_row(name, fragments, tmp_path):
    write(fragments[:4], tmp_path / name)
    tracemalloc.start()
    write(fragments, tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(fragments)  # a cell for each track in each frame would take 24,000
    assert_array_equal(read(tmp_path / name).positions, fragments.positions)


def test_a_full_disk_is_named_and_does_not_crash_hdf5(tmp_path):
    pytest.importorskip("resource")
    code = """if True:
        import resource, numpy, posekin
        poses = posekin.Poses(numpy.random.rand(5000, 2, 2), "ab", fps=30)
        for size in (0, 3000, 100_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
            for name in ("a.slp", "a.h5", "a.analysis.h5"):
                try:
                    posekin.write(poses, name)
                except (OSError, posekin.InputError) as error:
                    print(name in str(error))
    """
    done = subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [b"True"] * 9, b"")
    assert not list(tmp_path.iterdir())


def test_pose_files_of_each_released_version_open():
    stored = Path(__file__).parents[1] / "stored"
    for path in (stored / "version-1/lifted.npz", stored / "version-2/marked.npz"):
        poses, arrays = read(path), np.load(path)
        for name in {"positions", *ROW_FIELDS} & arrays.keys():
            assert_array_equal(getattr(poses, name), arrays[name])
    assert (poses.suspicion[1, 1], poses.contact[1, 1], poses.fps) == (3 / 8, 5 / 8, 25)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' names are always Unicode")
@pytest.mark.parametrize(
    "name", [*dict.fromkeys(NAMED.values()), "a.analysis.h5", "a.trc", "a.c3d"]
)
def test_a_name_need_not_be_utf8(name, tmp_path):
    poses = two_bodies()[3:]
    poses = (
        poses
        if name in ("a.trc", "a.c3d")
        else poses.replace(positions=poses.positions[..., :2], up=None)
    )
    written = write(poses, tmp_path / (os.fsdecode(b"caf\xe9") + name))
    np.testing.assert_allclose(read(written.paths[0]).positions[-5:], poses.positions, atol=1e-6)
