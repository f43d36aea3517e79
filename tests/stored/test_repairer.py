"""A Repairer that posekin 0.1 saved keeps what it learned, and repairs at least as well."""

from pathlib import Path

import numpy as np

from posekin import load, read
from posekin.storage import archive

FOLDER = Path(__file__).parent / "version-1"


def test_it_moves_the_one_wrong_point_to_where_its_neighbours_in_time_are():
    poses = read(FOLDER / "keypoints.npz")
    repaired = load(FOLDER / "repairer.posekin").repair(poses)
    assert np.argwhere(repaired.changed).tolist() == [[10, 2]]
    assert np.array_equal(repaired.positions[~repaired.changed], poses.positions[~repaired.changed])
    then = np.load(FOLDER / "answers.npz")["repairer"][10, 2]
    assert np.linalg.norm(repaired.positions[10, 2] - then) < 2  # pixels; it came in 86 off


def test_it_opens_whole_and_is_saved_again(tmp_path):
    then = archive.load(FOLDER / "repairer.posekin")[1]["lessons"]["priors"][0]
    load(FOLDER / "repairer.posekin").save(tmp_path / "again.posekin")
    now = load(tmp_path / "again.posekin").state()["examples"]["priors"][0]
    np.testing.assert_array_equal(now["covariances"], then["shapes"]["covariances"])
    np.testing.assert_array_equal(now["order"]["tables"]["means"], then["order"]["tables"]["means"])
