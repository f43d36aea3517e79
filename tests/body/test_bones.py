import numpy as np
import pytest

from posekin.body.bones import find_bones, median
from posekin.body.human import limbs
from posekin.body.human.routine import human_movement
from posekin.poses.poses import Poses

RIGID = {(1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (7, 8), (7, 9), (8, 10), (9, 11), (10, 12),
         (11, 13), (12, 14)}  # fmt: skip


def chain(rng, n, noise=0.0):
    """Stills of a worm of six unit bones."""
    steps = rng.normal(size=(n, 6, 3))
    steps /= np.linalg.norm(steps, axis=2, keepdims=True)
    points = np.concatenate([np.zeros((n, 1, 3)), steps.cumsum(axis=1)], axis=1)
    return Poses(points + rng.normal(0, noise, points.shape), list("abcdefg"))


def test_bones_survive_gaps_glitches_and_bodies_of_different_sizes():
    rng = np.random.default_rng(0)
    library = human_movement(n_clips=3)
    points = library.positions * np.array([0.6, 1, 1.3])[library.clip, None, None]
    points[rng.random(points.shape[:2]) < 0.2] = np.nan
    points[100, 5] += 3
    bones = find_bones(library.replace(positions=points))
    found = set(map(tuple, bones.pairs.tolist()))
    assert found >= RIGID and not found & {(1, 5), (7, 11), (9, 10), (9, 13), (3, 4), (0, 3)}
    assert bones.spreads.max() < 0.01
    assert [limbs.KEYPOINTS[i] for i in np.flatnonzero(bones.root)] == ["left_hip", "right_hip"]


def test_noisy_stills_give_lengths_spreads_and_a_central_root():
    bones = find_bones(chain(np.random.default_rng(0), 500, noise=0.03))
    assert bones.pairs.tolist() == [[i, i + 1] for i in range(6)]
    assert bones.lengths == pytest.approx(1, abs=0.02)
    assert bones.spreads == pytest.approx(0.03 * 2**0.5, rel=0.25)
    assert bones.root.sum() == 1 and 2 < bones.root @ np.arange(7) < 4


def test_the_tree_reaches_every_keypoint_parents_first():
    library = chain(np.random.default_rng(1), 50)
    library.positions[:, 0] = np.nan
    bones = find_bones(library)
    reached = [bones.root.argmax()]
    for parent, child in bones.tree:
        assert parent in reached and child not in reached
        reached.append(child)
    assert len(reached) == 7 and bones.root[0] == 0


def test_median_agrees_with_numpy():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((40, 30)) < 0.3, np.nan, rng.random((40, 30)))
    assert (median(values, 0.8) == np.nanquantile(values, 0.8, axis=0, method="nearest")).all()
