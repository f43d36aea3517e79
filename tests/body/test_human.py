import runpy
from pathlib import Path

import numpy as np
import pytest

from posekin.body.human import limbs, stance
from posekin.body.human.movements import STATISTICS, Movements, human_library
from posekin.body.human.routine import human_movement
from posekin.poses.names import mirror_order


@pytest.mark.parametrize(
    "make",
    [lambda seed: human_library(6000, seed), lambda seed: human_movement(4, seed, n_clips=10)],
)
def test_humans_are_seeded_and_move_as_bodies_can(make):
    library = make(0)
    assert (library.positions == make(0).positions).all()
    assert (library.positions != make(1).positions).any()
    assert (library.fps, library.units, library.up) == (30, "m", "y")
    clips = library.positions.reshape(-1, 120, 15, 3)
    vectors = limbs.FROM_POINTS @ clips
    lengths = np.linalg.norm(vectors, axis=3)
    assert np.ptp(lengths, axis=1).max() < 1e-4
    assert lengths[..., 4::2] == pytest.approx(lengths[..., 5::2], abs=1e-4)
    assert lengths.mean(axis=(0, 1)) == pytest.approx(limbs.LENGTHS, rel=0.06)
    lowest = clips[..., 1].min(axis=2)
    assert lowest.min() > 0 and np.median(lowest) < 0.08
    thigh, shin, hips = vectors[..., 8:10, :], vectors[..., 10:12, :], vectors[..., :1, :]
    bend = (np.cross(thigh, shin) * hips).sum(axis=-1) / (0.415 * 0.405 * 0.2)
    assert (bend < -0.17).mean() < 0.003
    speed = 30 * np.linalg.norm(np.diff(clips, axis=1), axis=3)
    assert 0.2 < np.median(speed) < 0.9 and speed.max() < 20
    assert np.median(speed[..., -4:].min(axis=2)) < 0.3
    assert np.ptp(clips[:, :, 7, ::2], axis=1).max() > 2


def test_a_library_has_the_rows_asked_for():
    assert [len(human_library(n)) for n in (1, 121)] == [1, 121]


def test_stances_give_the_movement_back_and_mirror_with_it():
    clip = human_movement(6).positions
    stances = stance.describe(clip)
    lengths = np.linalg.norm(limbs.FROM_POINTS @ clip[:1], axis=2)
    again = stance.perform(stances[None], lengths, np.zeros(1))[0]
    assert stance.describe(again)[10:-10] == pytest.approx(stances[10:-10], abs=0.03)
    assert again[..., 1] == pytest.approx(clip[..., 1], abs=1e-6)
    reflection = clip[:, mirror_order(limbs.KEYPOINTS)] * [-1, 1, 1]
    assert stance.describe(reflection) == pytest.approx(stance.mirrored(stances), abs=1e-6)


def test_the_statistics_are_small_and_each_sums_up_many_moments():
    assert STATISTICS.stat().st_size < 1_100_000
    assert Movements.load().counts.min() >= 24


def test_fitted_statistics_reproduce_their_movement(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/fit_movements.py"))
    clips = list(human_movement(n_clips=6).positions.reshape(6, -1, 15, 3))
    script["fit"](clips, n_components=30).save(tmp_path / "m.posekin", script["STEPS"])
    library = human_library(1200, movements=Movements.load(tmp_path / "m.posekin"))
    real, made = (
        np.concatenate([stance.describe(clip)[:, :45] for clip in some])
        for some in (clips, library.positions.reshape(-1, 120, 15, 3))
    )
    nearest = [np.linalg.norm(real - pose, axis=1).min() for pose in made[::10]]
    assert np.median(nearest) < 0.3 * np.linalg.norm(real.std(axis=0))
    assert made.std(axis=0).sum() == pytest.approx(real.std(axis=0).sum(), rel=0.3)
