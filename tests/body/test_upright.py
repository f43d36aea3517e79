import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin import Poses, read, write
from posekin.body.camera import view
from posekin.body.human.actions import human_routine
from posekin.body.upright import stand_upright
from posekin.poses.joining import concatenate

CAMERA = view(*np.radians([[50], [25], [-8]]))[0]


def seen(poses, camera=CAMERA, place=(0, 0, 5), off_by=0.0):
    """As a lifter gives them: in the camera's frame, with noise in depth and perhaps a vertical."""
    positions = poses.positions @ camera.T + place
    positions[..., 2] += np.random.default_rng(0).normal(0, 0.002 * place[2], positions.shape[:2])
    vertical = None
    if off_by is not None:
        up = Rotation.from_euler("x", off_by, degrees=True).apply(camera[:, 1])
        vertical = np.tile(up, (len(poses), 1))
    return poses.replace(positions=positions, up=None, vertical=vertical, std=0 * positions)


def tilt(found, truth):
    """Degrees between the y axes of two copies of the same points."""
    a, b = (some.reshape(-1, 3) - some.mean(axis=(0, 1)) for some in (found, truth))
    return np.degrees(np.arccos(min(Rotation.align_vectors(a, b)[0].as_matrix()[1, 1], 1)))


@pytest.fixture(scope="module")
def person():
    return human_routine(10)


@pytest.mark.parametrize("off_by", [0.0, None])
def test_a_person_stands_on_the_floor_with_or_without_the_lifters_vertical(person, off_by):
    standing = stand_upright(seen(person, off_by=off_by))
    assert tilt(standing.positions, person.positions) < 2
    assert np.abs(standing.positions[..., 1] - person.positions[..., 1]).mean() < 0.04
    assert standing.up == "y" and "° down" in standing.notes[-1]


def test_the_floor_corrects_a_person_who_leans_while_walking(person):
    points = person.positions[:50]
    way = (points[-1] - points[0]).mean(axis=0) * [1, 0, 1]
    lean = 0.1 * points[..., 1:2] * way / np.linalg.norm(way)  # nearly 6 degrees
    leaning = person[:50].replace(positions=points + lean)
    assert tilt(stand_upright(seen(leaning, off_by=None)).positions, leaning.positions) < 2


def test_a_person_who_lies_down_is_not_stood_up(person):
    lying = person[:30].replace(positions=person.positions[[0] * 30][..., [1, 2, 0]])
    assert tilt(stand_upright(seen(lying)).positions, lying.positions) < 3


def test_an_animal_filmed_from_above_is_set_on_its_paws():
    body = [[1, 0, 2], [-1, 0, 2], [1, 0, -2], [-1, 0, -2], [0, 2, 3], [0, 2, 0], [0, 1, -5]]
    names = ["paw_LF", "paw_RF", "paw_LH", "paw_RH", "snout", "back", "tail"]
    turns = Rotation.from_euler("y", np.linspace(0, 5, 90)[:, None]).as_matrix()
    mouse = Poses((np.array(body) + np.array([9, 0, 0])) @ turns, names, fps=30)
    above = view(*np.radians([[0], [75], [140]]))[0]
    standing = stand_upright(seen(mouse, above, (0, 0, 60), off_by=None))
    assert np.abs(standing.positions[..., 1] - mouse.positions[..., 1]).mean() < 0.2


def test_people_in_one_recording_share_gravity_and_keep_their_places(person, tmp_path):
    far = person[:20].replace(positions=person.positions[:20] + np.array([2, 0, 1]))
    parts = [seen(person), seen(far, off_by=5)]
    both = concatenate([
        part.replace(individual=np.full(len(part), f"person{i}"), frame=np.arange(len(part)))
        for i, part in enumerate(parts, 1)
    ])  # fmt: skip
    first, second = (read(path).positions for path in write(both, tmp_path / "out.trc").paths)
    assert tilt(second, far.positions) < 2.5
    assert np.linalg.norm(second - first[:20], axis=2).mean() == pytest.approx(5**0.5, abs=0.02)
    assert np.median(second[..., 1].min(axis=1)) == pytest.approx(0, abs=0.02)


def test_clips_have_their_own_cameras_and_empty_rows_stay_empty(person):
    other = view(*np.radians([[0], [-10], [12]]))[0]
    parts = [seen(person), seen(person, other)]
    both = concatenate([x.replace(clip=np.full(len(x), i)) for i, x in enumerate(parts)])
    both.positions[0] = np.nan
    standing = stand_upright(both).positions
    assert np.isnan(standing[0]).all()
    assert max(tilt(x[1:], person.positions[1:]) for x in np.split(standing, 2)) < 2


def test_c3d_has_z_up_and_nothing_is_mirrored(person, tmp_path):
    write(seen(person), tmp_path / "out.c3d")
    back = read(tmp_path / "out.c3d")
    assert back.up == "z" and tilt(back.positions[..., [1, 2, 0]], person.positions) < 2
