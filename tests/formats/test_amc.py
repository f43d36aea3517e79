import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin import read, write
from posekin.errors import InputError

ASF = """# a leg
:version 1.10
:units
  length 0.5
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  position 0 0 0
  orientation 0 0 0
:bonedata
  begin
    name hip
    direction 1 0 0
    length 2
    axis 0 0 0 XYZ
  end
  begin
    name thigh
    direction 0.6 -0.8 0
    length 8
    axis 10 -30 20 XYZ
    dof rx ry rz
    limits (-160 20)
           (-70 70)
           (-60 70)
  end
  begin
    name shin
    direction 0 -1 0
    length 7
    axis 0 0 20 XYZ
    dof rx
  end
:hierarchy
  begin
    root hip
    hip thigh
    thigh shin
  end
"""
AMC = """#!OML:ASF C:\\takes\\leg.ASF
:FULLY-SPECIFIED
:DEGREES
1
root 0 0 0 0 0 0
thigh 0 0 0
shin 0
2
root 1 17 -3 10 50 -20
shin 65
thigh -40 15 25
"""


def test_bones_turn_about_their_own_axes(saved, tmp_path):
    saved("leg.asf", ASF)
    poses = read(saved("leg_01.amc", AMC))

    def about(axes, angles):
        c, m = (Rotation.from_euler("xyz", x, degrees=True) for x in (axes, angles))
        return c * m * c.inv()

    root = about([0, 0, 0], [10, 50, -20])
    thigh = root * about([10, -30, 20], [-40, 15, 25])
    shin = thigh * about([0, 0, 20], [65, 0, 0])
    steps = [1, 17, -3], [0, 0, 0], root.apply([2, 0, 0]), thigh.apply([4.8, -6.4, 0])
    expected = np.cumsum([*steps, shin.apply([0, -7, 0])], axis=0) / 0.5 * 0.0254
    np.testing.assert_allclose(poses.positions[1], expected, atol=1e-12)
    assert poses.keypoints == ("root", "hip", "thigh", "shin", "shin_End")
    assert (poses.units, poses.up, poses.fps, poses.frame.tolist()) == ("m", "y", 120, [1, 2])
    write(poses, tmp_path / "out.bvh")
    np.testing.assert_allclose(read(tmp_path / "out.bvh").positions, poses.positions, atol=1e-6)


def test_the_skeleton_is_found_by_name_or_asked_for(saved):
    with pytest.raises(InputError, match=r"there is none.*02_01\.asf"):
        read(saved("02_01.amc", AMC))
    for name in ("0.asf", "02.ASF", "leg.asf"):
        saved(name, ASF)
    assert read(saved("02_01.amc", AMC)).files[1].name == "02.ASF"
    assert read(saved("walk.amc", AMC)).files[1].name == "leg.asf"
    with pytest.raises(InputError, match="any of"):
        read(saved("run.amc", AMC.replace("leg", "other")))


@pytest.mark.parametrize(
    ("asf", "amc", "message"),
    [
        (ASF, AMC[:-16], "frame at line 8 has 0 lines for thigh"),
        (ASF, AMC[:-4], "Line 11 has 2 numbers"),
        (ASF, AMC.replace("shin 65", "tail 65"), "Line 10 moves 'tail'"),
        (ASF[:300], AMC, r"leg\.asf, is damaged.*no :hierarchy"),
        (ASF.replace("thigh shin", "thigh shin hip"), AMC, "hip is in :hierarchy twice"),
        (ASF.replace("dof rx\n", "dof rx l\n"), AMC, "shin slides or stretches"),
    ],
    ids=lambda value: value[-12:],
)
def test_damage_is_named(saved, asf, amc, message):
    saved("leg.asf", asf)
    with pytest.raises(InputError, match=rf"leg\.amc.*{message}"):
        read(saved("leg.amc", amc))


def test_a_real_walker_is_of_human_size_with_feet_on_the_floor(shared):
    poses = read(shared / "samples/amc/02_01.amc")
    heights = poses.positions[..., 1]
    assert np.abs(heights.min(axis=1)).max() < 0.1
    assert 1.3 < heights[:, poses.keypoints.index("head_End")].mean() < 1.9
