import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from posekin import Poses, read, write
from posekin.body.human.anatomy import ADULT, KEYPOINTS, SEGMENTS, as_poses, assemble
from posekin.errors import InputError
from posekin.formats.mocap.events import write_events


def glide(heading=0.0, n=30):
    """The built-in human, standing straight, and moving 2.9 m forward."""
    body = assemble(np.tile(np.eye(3), (n, len(SEGMENTS), 1, 1)), ADULT)
    body = body + np.linspace([0, 0.883, 0], [0, 0.883, 2.9], n)[:, None]
    turn = Rotation.from_euler("y", heading, degrees=True).as_matrix()
    return as_poses(body @ turn + [4, 0, 7], np.zeros(n, int))


def motion(path):
    header, _ = path.read_text().split("endheader\n")
    table = pd.read_csv(path, sep="\t", skiprows=header.count("\n") + 1)
    assert f"nRows={len(table)}\nnColumns={table.shape[1]}\ninDegrees=yes" in header
    return table


@pytest.mark.parametrize("heading", [0, 90, 215])
def test_a_walk_runs_along_x_in_the_motion_and_in_its_markers(tmp_path, heading):
    write(glide(heading), tmp_path / "walk.mot")
    write(glide(heading), tmp_path / "walk.trc", marker_names="pose2sim")
    table, hip = motion(tmp_path / "walk.mot"), read(tmp_path / "walk.trc").select(["Hip"])
    path = np.linspace([-1.45, 0.883, 0], [1.45, 0.883, 0], 30)
    np.testing.assert_allclose(hip.positions[:, 0], path, atol=1e-5)
    origin = table[["pelvis_tx", "pelvis_ty", "pelvis_tz"]] - path
    np.testing.assert_allclose(origin, np.tile([0.06, 0.07, 0], (30, 1)), atol=0.01)
    assert table.ankle_angle_r.to_numpy() == pytest.approx(0, abs=0.1)
    assert table.time.iloc[15] == 0.5
    assert table.pelvis_tilt.to_numpy() == pytest.approx(-5.8, abs=0.2)
    assert table[["pelvis_list", "pelvis_rotation"]].abs().max().max() < 0.01
    assert table.knee_angle_l_beta[0] == pytest.approx(np.radians(table.knee_angle_l[0]), abs=1e-5)


def test_a_motion_has_no_gaps_and_names_its_guesses(tmp_path):
    poses = glide().select([name for name in KEYPOINTS[:15] if "wrist" not in name])
    poses.positions[[0, 10, 11]] = np.nan
    notes = " ".join(write(poses, tmp_path / "walk.mot").notes)
    table = motion(tmp_path / "walk.mot")
    assert len(table) == 29 and "arm_flex_r" not in table and table.notna().all().all()
    np.testing.assert_allclose(np.diff(table.pelvis_tx), 0.1, atol=1e-4)
    assert "2 frames" in notes and "pelvis_tilt" in notes


def test_a_motion_needs_legs_and_is_not_read(tmp_path):
    with pytest.raises(InputError, match="hips, knees"):
        write(glide().select(KEYPOINTS[:9]), tmp_path / "walk.mot")
    write(glide(), tmp_path / "walk.mot")
    with pytest.raises(InputError, match="joint angles"):
        read(tmp_path / "walk.mot", format="mot")


def test_markers_take_the_names_that_pose2sim_scales_by(tmp_path):
    write(glide(), tmp_path / "all.trc", marker_names="pose2sim")
    found = read(tmp_path / "all.trc")
    at = dict(zip(found.keypoints, found.positions[0], strict=True))
    assert at.keys() >= {"Head", "Nose", "Neck", "LHeel", "RBigToe", "RSmallToe", "LShoulder"}
    assert at["Head"][1] > at["Nose"][1] + 0.1  # theirs is the top of it
    assert at["LHeel"][1] - at["LBigToe"][1] == pytest.approx(0.019, abs=0.002)
    assert at["RHip"][0] - at["RKnee"][0] == pytest.approx(0.007, abs=0.001)
    few = glide().select(KEYPOINTS[:15])
    write(
        few.replace(keypoints=["Head", *KEYPOINTS[1:15]]),
        tmp_path / "few.trc",
        marker_names="pose2sim",
    )
    assert {"LBigToe", "Head"} & set(read(tmp_path / "few.trc").keypoints) == {"LBigToe"}
    mouse = Poses(np.ones((2, 2, 3)), ["a", "b"], fps=1, units="m")
    with pytest.raises(InputError, match="none of these"):
        write(mouse, tmp_path / "mouse.trc", marker_names="pose2sim")


def test_the_events_table_has_a_row_an_event_and_only_a_header_for_none(tmp_path):
    poses = glide(n=60)
    poses.positions[:] = poses.positions[0]
    write_events(poses, tmp_path / "none.csv")
    assert (tmp_path / "none.csv").read_text().count("\n") == 1
    aloft = np.clip(np.arange(60) / 30 - 1, 0, 0.4)
    poses.positions[..., 1] += (9.81 / 2 * aloft * (0.4 - aloft))[:, None]
    write_events(poses.replace(frame=np.arange(60) + 300), tmp_path / "jump.csv")
    table = pd.read_csv(tmp_path / "jump.csv")
    assert list(table)[:4] == ["event", "side", "frame", "time"]
    assert table.iloc[:, :3].to_numpy().tolist() == [
        ["take_off", "both", 330],
        ["landing", "both", 342],
    ]
    assert table.flight_time[0] == pytest.approx(0.4, abs=0.02) and table.stride_length.isna().all()
    with pytest.raises(InputError, match="--events"):
        write_events(poses.select(KEYPOINTS[:9]), tmp_path / "no.csv")
