import numpy as np
import pytest

from posekin import Poses, read, write
from posekin.body.axes import to_y_up
from posekin.body.human.actions import human_routine
from posekin.errors import InputError


@pytest.fixture(scope="module")
def person():
    return human_routine(2).select(range(15))


@pytest.mark.parametrize("up", ["z", None])
@pytest.mark.parametrize("name", ["out.trc", "out.bvh"])
def test_a_stated_or_evident_up_axis_becomes_y(person, tmp_path, name, up):
    lying = person.replace(positions=person.positions @ to_y_up("z").T, up=up)
    assert "turned so that y is up" in write(lying, tmp_path / name).notes[0]
    back = read(tmp_path / name).select(person.keypoints)
    np.testing.assert_allclose(back.positions, person.positions, atol=1e-3)


def test_an_unknown_up_axis_is_left_alone_and_mentioned(tmp_path):
    poses = Poses(np.arange(18.0).reshape(2, 3, 3), ["a", "b", "c"], fps=1, units="m")
    assert "--up" in write(poses, tmp_path / "out.trc").notes[0]
    np.testing.assert_array_equal(read(tmp_path / "out.trc").positions, poses.positions)


@pytest.mark.parametrize("name", ["out.trc", "out.c3d"])
def test_units_are_evident_or_asked_for(person, tmp_path, name):
    write(person.replace(positions=person.positions * 1000, units=None), tmp_path / name)
    assert read(tmp_path / name).units == "mm"
    odd = person.replace(positions=person.positions / 0.0508, units=None)
    with pytest.raises(InputError, match=r"--units.*0\.0[45]\d*m makes an average adult"):
        write(odd, tmp_path / name)
    write(odd.replace(units="2in"), tmp_path / name)
    np.testing.assert_allclose(read(tmp_path / name).positions, person.positions, atol=1e-6)


@pytest.mark.parametrize("name", ["out.trc", "out.c3d", "out.bvh"])
def test_every_third_frame_plays_at_a_third_of_the_rate(person, tmp_path, name):
    write(person, tmp_path / f"all{name}")
    write(read(tmp_path / f"all{name}")[::3], tmp_path / name)
    assert read(tmp_path / name).fps == pytest.approx(10)
