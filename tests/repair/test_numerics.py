"""The compiled and vectorised parts, against slow and obvious versions."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posekin.numerics.medians import median_across, median_within
from posekin.poses.names import side_pairs
from posekin.repair import exchanges, gaussians, limbs, strays
from posekin.repair.faults import FAULTS, add_faults
from posekin.repair.shapes import Judge, Shapes


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_medians_agree_with_numpy():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((40, 5)) < 0.4, np.nan, rng.exponential(3, (40, 5)))
    np.testing.assert_allclose(median_across(values), np.nanmedian(values, axis=1))
    bounds = np.array([0, 1, 12, 40])
    within = median_within(values, bounds)
    for a, b in itertools.pairwise(bounds):
        expected = np.nanquantile(values[a:b], 0.5, axis=0, method="higher")
        np.testing.assert_allclose(within[a:b], np.tile(expected, (b - a, 1)), rtol=1e-9)


def test_alignment_in_3d_finds_the_best_rotation():
    rng = np.random.default_rng(0)
    target = rng.normal(size=(8, 3)) * [3, 1, 0.5]
    target -= target.mean(axis=0)
    poses = np.stack(
        [r.apply(target + rng.normal(0, 0.2, (8, 3))) for r in Rotation.random(20, rng)]
    )
    poses -= poses.mean(axis=1, keepdims=True)
    given = np.ascontiguousarray(5 * poses.transpose(0, 2, 1) + 9, np.float32)
    moved = np.empty_like(given)
    gaussians.align_all(given, np.ascontiguousarray(target.T, np.float32), True, moved)
    for pose, result in zip(poses, moved, strict=True):
        best = Rotation.align_vectors(target, pose)[0].apply(pose)
        best *= np.linalg.norm(target) / np.linalg.norm(best)
        np.testing.assert_allclose(result.T, best, atol=1e-3)


@pytest.mark.parametrize("n_dims", [2, 3])
def test_each_point_is_predicted_by_conditioning_on_the_others(n_dims):
    rng = np.random.default_rng(n_dims)
    mean = rng.normal(size=(n_dims, 6))
    spread = rng.normal(0, 0.1, (6 * n_dims, 6 * n_dims))
    judge = Judge(Shapes(mean[None], (spread @ spread.T)[None], np.ones(1), False), 0.05)
    pose = mean + rng.normal(0, 0.1, mean.shape)
    seen = np.arange(6) != 2
    pose -= pose[:, seen].mean(axis=1, keepdims=True)  # already aligned, so that nothing moves
    pose *= np.sqrt(mean[:, seen].var(axis=1).sum() / pose[:, seen].var(axis=1).sum())
    pose += mean[:, seen].mean(axis=1, keepdims=True)
    verdict = judge.explain(np.where(seen, pose, np.nan).T[None])

    covariance = np.linalg.inv(judge.precisions[0, :, : 6 * n_dims].astype(float))
    off, known = (pose - mean).ravel(), np.tile(seen, n_dims)
    assert verdict.distance[0] == pytest.approx(
        off[known] @ np.linalg.solve(covariance[known][:, known], off[known]), rel=1e-3
    )
    for k in range(6):
        own = np.tile(np.arange(6) == k, n_dims)
        rest = known & ~own
        gain = np.linalg.solve(covariance[rest][:, rest], covariance[rest][:, own]).T
        np.testing.assert_allclose(verdict.expected[0, k], mean[:, k] + gain @ off[rest], atol=1e-3)
        if seen[k]:
            miss, left = (
                off[own] - gain @ off[rest],
                covariance[own][:, own] - gain @ covariance[rest][:, own],
            )
            assert verdict.surprise[0, k] == pytest.approx(
                miss @ np.linalg.solve(left, miss), rel=1e-2
            )


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_beats_every_path_that_changes_group_only_through_none(seed):
    rng = np.random.default_rng(seed)
    groups = np.array([[True, True], [True, False]])
    crossing, stays = rng.normal(0, 3, (6, 2)), rng.normal(0, 2, (6, 2))
    members = np.vstack([groups, [False, False]])

    def cost(path):
        total = sum(stays[t, g] for t, g in enumerate(path) if g >= 0)
        for t, (old, new) in enumerate(itertools.pairwise(path), 1):
            total += crossing[t] @ (members[old] ^ members[new])
            total += (old != new) * (1.5 if min(old, new) >= 0 else 1)
        return total + 0.7 * (path[0] >= 0) + 0.7 * (path[-1] >= 0)

    state = np.empty(6, np.intp)
    switches = crossing @ groups.T.astype(float)
    exchanges._viterbi(crossing, switches, groups, stays, np.array([0, 6]), 1.0, 0.7, state)
    paths = itertools.product([-1, 0, 1], repeat=6)
    plain = [
        path for path in paths if all(a == b or min(a, b) < 0 for a, b in itertools.pairwise(path))
    ]
    assert cost(tuple(state)) <= min(map(cost, plain)) + 1e-9


def test_the_chosen_runs_are_worth_most_and_do_not_touch():
    begin, end = np.array([0, 0, 1, 2, 4]), np.array([1, 3, 2, 3, 5])
    dropped = np.zeros(6, bool)
    strays._choose(begin, end, np.array([2.0, 3.5, 3.0, 2.0, -1.0]), dropped)
    assert dropped.tolist() == [True, False, True, False, False, False]


def test_limbs_are_found_from_distances(person):
    pairs = side_pairs(person.keypoints)
    groups = limbs.side_groups(limbs.reaches(person.positions), pairs, np.zeros(15, int))
    found = [
        {person.keypoints[k].removeprefix("left_") for k in pairs[group, 0]} for group in groups
    ]
    assert groups[0].all()
    for limb in "shoulder elbow wrist", "elbow wrist", "hip knee ankle toe", "knee ankle toe":
        assert set(limb.split()) in found


def test_simulated_faults_are_where_they_are_said_to_be(critter):
    truth = critter(3000)
    faulty = add_faults(truth, np.random.default_rng(0))
    assert np.array_equal(
        (faulty.poses.positions != truth.positions).any(axis=-1), faulty.fault > 0
    )
    for kind, share in ("swap", 0.04), ("jump", 0.02), ("gap", 0.025):
        assert np.mean(faulty.fault == FAULTS.index(kind)) == pytest.approx(share, rel=0.25)
