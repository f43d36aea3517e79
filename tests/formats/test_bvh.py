import re
import warnings

import numpy as np
import pybvh
import pytest
from scipy.spatial.transform import Rotation

from posekin import Poses, read, write
from posekin.body.human.actions import human_routine
from posekin.errors import InputError

HEAD = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Thigh
  {
    OFFSET 1 -0.5 0
    CHANNELS 3 Xrotation Yrotation Zrotation
    JOINT Shin
    {
      OFFSET 0 -4 0.2
      CHANNELS 3 Yrotation Zrotation Xrotation
      End Site
      {
        OFFSET 0 -3 1
      }
    }
  }
  JOINT Spine
  {
    OFFSET 0 2 0
    CHANNELS 3 Zrotation Yrotation Xrotation
    End Site
    {
      OFFSET 0 3 0
    }
  }
}
MOTION
Frames: 6
Frame Time: .0083333
"""
MOTION = np.random.default_rng(0).uniform(-80, 80, (6, 15)).round(3)


def rows(motion):
    return "".join(" ".join(f"{x:.4f}" for x in row) + "\n" for row in motion)


TEXT = HEAD + rows(MOTION)


def independently(path):
    """Names, positions (n, J, 3) and Euler angles in degrees, by pybvh."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        bvh = pybvh.read_bvh_file(path)
    return [node.name for node in bvh.nodes], bvh.node_positions(), np.degrees(bvh.joint_angles)


def miss(path, poses):
    names, positions, _ = independently(path)
    found = positions[:, [names.index(name) for name in poses.keypoints]]
    return np.linalg.norm(found - poses.positions, axis=2).max()


def channels(path):
    return np.loadtxt(path.read_text().split("Frame Time")[1].splitlines()[1:])


def test_positions_agree_with_an_independent_reader(saved):
    path = saved("a.bvh", TEXT)
    poses = read(path)
    np.testing.assert_allclose(poses.positions, independently(path)[1], atol=1e-9)
    assert poses.keypoints == ("Hips", "Thigh", "Shin", "Shin_End", "Spine", "Spine_End")
    assert (poses.fps, poses.parents.tolist(), len(poses.edges)) == (120, [-1, 0, 1, 2, 0, 4], 5)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n").replace(" ", " \t"),
        lambda text: "Take 3\n" + text.lower().replace("\n  {", " {"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("OFFSET 0 0 0", "OFFSET 5 90 5"),
        lambda text: text.replace("Thigh", "Bip01 L Thigh").replace("Spine", "Shin").rstrip(),
    ],
)
def test_other_spellings_read_the_same(saved, respell):
    clean, other = read(saved("a.bvh", TEXT)), read(saved("b.bvh", respell(TEXT)))
    np.testing.assert_array_equal(other.positions, clean.positions)
    assert other.fps == 120


@pytest.mark.parametrize("counts_from_offset", [False, True])
def test_position_channels_below_the_root_are_read_and_edited(saved, tmp_path, counts_from_offset):
    head = HEAD.replace("3 Xrot", "6 Xposition Yposition Zposition Xrot")
    offset = [0, 0, 0] if counts_from_offset else [1, -0.5, 0]
    poses = read(saved("a.bvh", head + rows(np.insert(MOTION, [6, 6, 6], offset, axis=1))))
    np.testing.assert_allclose(poses.positions, read(saved("b.bvh", TEXT)).positions)
    poses.positions[2, 1:4] += 0.7
    write(poses, tmp_path / "out.bvh")
    np.testing.assert_allclose(read(tmp_path / "out.bvh").positions, poses.positions, atol=1e-4)


@pytest.mark.parametrize(
    ("frame_time", "fps"),
    [("0.033333", 30), ("0.017", 60), ("0.0333667", 29.97), ("0.04", 25), ("0.008", 125)],
)
def test_a_rounded_frame_time_gives_the_round_rate(saved, frame_time, fps):
    assert read(saved("a.bvh", TEXT.replace(".0083333", frame_time))).fps == pytest.approx(fps)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:300], "no MOTION"),
        (TEXT[:-40], "Line 38 has 11 numbers.*cut short"),
        (HEAD + rows(MOTION[:3]), "ends after 3 frames, and line 31 promises 6"),
        (TEXT.replace("Frames: 6", "Frames: 99999999999999"), "promises 99,999,999,999,999"),
        (TEXT.replace(f"{MOTION[1, 2]:.4f}", "1.#QNAN"), "Line 34 has '1.#QNAN'"),
        (TEXT.replace(f"{MOTION[1, 2]:.4f}", "1e999"), "Line 34 has '1e999'"),
        (TEXT.replace("OFFSET 0 2 0", "OFFSET 0 2"), "Line 22 has 'OFFSET'"),
        (TEXT.replace("CHANNELS 3 Y", "CHANNELS 4 Y"), "Line 13 must list"),
        (TEXT.replace("}\nMOTION", "MOTION"), "not complete"),
        ("ROOT a {\n" + "JOINT b {\n" * 9000 + "MOTION\n", "Line 501 passes the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_damage_is_named_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=rf"a\.bvh.*{message}"):
        read(saved("a.bvh", text))


def test_unedited_poses_give_the_same_bytes_and_a_stretch_its_own_lines(saved, tmp_path):
    path = saved("a.bvh", TEXT.replace("\n", "\r\n"))
    write(read(path), tmp_path / "whole.bvh")
    write(read(path, start=2, end=4), tmp_path / "part.bvh")
    assert (tmp_path / "whole.bvh").read_bytes() == path.read_bytes()
    assert (tmp_path / "part.bvh").read_text() == HEAD.replace(": 6", ": 3") + rows(MOTION[2:5])


def test_an_edit_changes_only_the_channels_that_reach_it(saved, tmp_path):
    poses = read(saved("a.bvh", TEXT))
    knee, foot = poses.positions[3, 2:4]
    poses.positions[3, 3] = knee + Rotation.from_rotvec([0.3, 0.1, 0.2]).apply(foot - knee)
    assert write(poses, tmp_path / "out.bvh").notes == ()
    assert (tmp_path / "out.bvh").read_text().startswith(HEAD + rows(MOTION[:3]))
    changed = np.argwhere(channels(tmp_path / "out.bvh") != MOTION)
    assert changed.tolist() == [[3, 9], [3, 10], [3, 11]]
    np.testing.assert_allclose(independently(tmp_path / "out.bvh")[1], poses.positions, atol=1e-5)


def test_an_edit_that_the_rig_cannot_reach_is_reported(saved, tmp_path):
    poses = read(saved("a.bvh", TEXT))
    poses.positions[0, 5] += poses.positions[0, 5] - poses.positions[0, 4]
    poses.positions[1, 3] = np.nan
    notes = " ".join(write(poses, tmp_path / "out.bvh").notes)
    assert "at most 3 (Spine_End)" in notes and "1 removed point stayed" in notes


def test_a_frame_with_nan_is_a_gap_that_can_be_filled(saved, tmp_path):
    clean = read(saved("a.bvh", TEXT))
    poses = read(saved("b.bvh", TEXT.replace(f"{MOTION[1, 7]:.4f}", "nan")))
    assert np.argwhere(np.isnan(poses.usable()[..., 0])).tolist() == [[1, 2], [1, 3]]
    write(poses.replace(positions=clean.positions), tmp_path / "out.bvh")
    np.testing.assert_allclose(read(tmp_path / "out.bvh").positions, clean.positions, atol=1e-5)


def test_a_hinge_with_one_channel_is_edited_through_it(saved, tmp_path):
    head = HEAD.replace("3 Yrotation Zrotation Xrotation", "1 Xrotation")
    motion = np.delete(MOTION, [9, 10], axis=1)
    poses = read(saved("a.bvh", head.replace("0 -3 1", "0 -3 0") + rows(motion)))
    motion[2, 9] += 70
    bent = read(saved("b.bvh", head.replace("0 -3 1", "0 -3 0") + rows(motion)))
    write(poses.replace(positions=bent.positions), tmp_path / "out.bvh")
    np.testing.assert_allclose(channels(tmp_path / "out.bvh"), motion, atol=1e-4)


@pytest.fixture(scope="module")
def person():
    """A person who cartwheels through the movement, and whose trunk and shoulders flex."""
    poses = human_routine(10).select(range(15))
    time = np.arange(len(poses))[:, None] / poses.fps
    names = np.array(poses.keypoints)
    positions = poses.positions.copy()
    for words, sway in (("left_(sh|el|wr)", 0.03), ("head", -0.02), ("right_(sh|el|wr)", 0.01)):
        chosen = [bool(re.match(words, name)) for name in names]
        positions[:, chosen] += (sway * np.sin(time * [2, 3, 5]))[:, None]
    turns = Rotation.from_rotvec(time * [0.5, 0.2, 1.5]).as_matrix()
    return poses.replace(positions=positions @ turns.transpose(0, 2, 1))


def test_a_person_reads_back_within_a_millimetre_and_turns_continuously(person, tmp_path):
    path = tmp_path / "out.bvh"
    assert write(person, path).notes == ()
    names, _, degrees = independently(path)
    assert miss(path, person) < 1e-3
    assert {"Hips", "Spine", "Chest", "LeftCollar", "RightCollar", "Neck"} < set(names)
    assert path.read_text().count("Xposition") == 1
    assert np.abs(np.diff(degrees, axis=0)).max() < 35


def test_the_rest_pose_is_a_t_and_knees_are_hinges(person, tmp_path):
    write(person, tmp_path / "out.bvh")
    rig, motion = read(tmp_path / "out.bvh").rig, channels(tmp_path / "out.bvh")
    assert np.sign(rig.offsets[rig.joints.index("right_wrist")]).tolist() == [-1, 0, 0]
    assert np.sign(rig.offsets[rig.joints.index("left_ankle")]).tolist() == [0, -1, 0]
    order, columns = rig.rotation_channels[rig.joints.index("left_knee")]
    knee = dict(zip(order, motion.T[columns], strict=True))
    assert knee["X"].max() > 60 and knee["X"].min() > -10 and np.abs(knee["Z"]).max() < 10


def test_an_arm_that_circles_a_pole_does_not_spin_about_itself(tmp_path):
    poses = human_routine(1).select(range(15))[np.zeros(120, int)].replace(frame=None)
    at = poses.keypoints.index
    angle = np.linspace(0, 2 * np.pi, 120)[:, None]
    across = poses.positions[0, at("left_shoulder")] - poses.positions[0, at("right_shoulder")]
    way = np.cos(angle) * across / np.linalg.norm(across) + np.sin(angle) * [0, 1, 0]
    for name, length in (("left_elbow", 0.3), ("left_wrist", 0.55)):
        poses.positions[:, at(name)] = poses.positions[:, at("left_shoulder")] + length * way
    write(poses, tmp_path / "out.bvh")
    assert np.abs(np.diff(independently(tmp_path / "out.bvh")[2], axis=0)).max() < 20


@pytest.mark.parametrize("seed", range(6))
def test_any_skeleton_reads_back_even_with_a_link_that_stretches(tmp_path, seed):
    rng = np.random.default_rng(seed)
    n_points, time = rng.integers(1, 20) if seed else 1, np.linspace(0, 1, 50)[:, None]
    points = [time * rng.normal(size=3)]
    for k in range(1, n_points):
        bone = Rotation.from_rotvec(time * rng.normal(0, 2, 3)).apply(rng.normal(0, 0.1, 3))
        points.append(points[rng.integers(k)] + bone * (1 + 0.3 * time * (k == 6)))
    names = [f"p{k}" for k in range(n_points)]
    poses = Poses(np.stack(points, axis=1), names, fps=25, units="m", up="y")
    write(poses, tmp_path / "out.bvh")
    assert miss(tmp_path / "out.bvh", poses) < 1e-3


def test_gaps_are_filled_and_names_cannot_break_the_file(person, tmp_path):
    names = ["}\nMOTION\n", *person.keypoints[1:-2], "two words", "unseen"]
    positions = person.positions.copy()
    positions[40:42, 5] = positions[90] = positions[:, -1] = np.nan
    written = write(person.replace(positions=positions, keypoints=names), tmp_path / "out.bvh")
    found, places, _ = independently(tmp_path / "out.bvh")
    assert {"_MOTION_", "two_words"} < set(found) and "unseen" not in found
    filled = places[:, found.index(names[5])]
    assert np.linalg.norm(filled - person.positions[:, 5], axis=1).max() < 0.05
    assert "filled 16 missing points" in " ".join(written.notes)


@pytest.mark.parametrize("every_joint", [True, False])
def test_poses_with_a_rig_go_onto_it_at_its_size(person, tmp_path, every_joint):
    write(person, tmp_path / "library.bvh")
    library = read(tmp_path / "library.bvh")
    some = library if every_joint else library.select(person.keypoints)
    lifted = Poses(some.positions * 900, some.keypoints, fps=30, up="y", rig=library.rig)
    write(lifted, tmp_path / "out.bvh")
    texts = [(tmp_path / name).read_text() for name in ("library.bvh", "out.bvh")]
    assert texts[0].split("MOTION")[0] == texts[1].split("MOTION")[0]
    assert miss(tmp_path / "out.bvh", person) < (1e-3 if every_joint else 0.02)


def test_long_tracks_are_seamless_across_chunks(person, tmp_path, monkeypatch):
    write(person, tmp_path / "whole.bvh")
    monkeypatch.setattr("posekin.body.rig.posing.CHUNK", 70)
    write(person, tmp_path / "chunked.bvh")
    whole, chunked = (channels(tmp_path / name) for name in ("whole.bvh", "chunked.bvh"))
    np.testing.assert_allclose(chunked, whole, atol=1e-3)


def test_a_rig_chosen_on_a_sample_serves_every_frame(person, tmp_path, monkeypatch):
    monkeypatch.setattr("posekin.formats.mocap.rigged._CHECKED", 5000)
    monkeypatch.setattr("posekin.body.rig.posing.CHUNK", 30)
    write(person, tmp_path / "out.bvh")
    assert miss(tmp_path / "out.bvh", person) < 1e-3
    assert np.abs(np.diff(independently(tmp_path / "out.bvh")[2], axis=0)).max() < 35


def test_real_motion_reads_back_within_a_millimetre(shared, tmp_path):
    library = read(shared / "data/motion/cmu_test.npz")
    for clip in np.unique(library.clip)[::6]:
        write(library[library.clip == clip], tmp_path / "out.bvh")
        assert miss(tmp_path / "out.bvh", library[library.clip == clip]) < 1e-3
