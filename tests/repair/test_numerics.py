"""The compiled and vectorised parts, against slow and obvious versions."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_t

from posekin import Poses
from posekin.poses.names import side_pairs
from posekin.repair import exchanges, filling, gaussians, limbs, strays
from posekin.repair.faults import FAULTS, add_faults
from posekin.repair.motion import Motion, link, nearest
from posekin.repair.settings import Settings
from posekin.repair.shapes import ShapePrior


def wandering(n, n_keypoints, n_dims, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_keypoints, n_dims)) + rng.normal(
        0, 0.1, (n, n_keypoints, n_dims)
    ).cumsum(0)
    poses = Poses(
        points, list("abcdef")[:n_keypoints], fps=30, frame=np.arange(n) + (np.arange(n) > 4)
    )
    return Motion.of(points, poses.tracks(), None, 4, Settings())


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
    means, every = mean[None].astype(np.float32), np.ones(6, bool)
    prior = ShapePrior(means, (spread @ spread.T)[None], np.ones(1), False, np.eye(6), None, every)
    pose = mean + rng.normal(0, 0.1, mean.shape)
    seen = ~np.isin(np.arange(6), [2, 4])
    pose -= pose[:, seen].mean(axis=1, keepdims=True)  # already aligned, so that nothing moves
    pose *= np.sqrt(mean[:, seen].var(axis=1).sum() / pose[:, seen].var(axis=1).sum())
    pose += mean[:, seen].mean(axis=1, keepdims=True)
    found = prior.explain(pose.T[None], ~seen[None])

    covariance = np.linalg.inv(prior._terms[0][0, :, : 6 * n_dims].astype(float))
    off, known = (pose - mean).ravel(), np.tile(seen, n_dims)
    assert found.misfit[0] * (3 * n_dims - 1) == pytest.approx(
        off[known] @ np.linalg.solve(covariance[known][:, known], off[known]), rel=1e-3
    )
    for k in range(6):
        own = np.tile(np.arange(6) == k, n_dims)
        rest = known & ~own
        gain = np.linalg.solve(covariance[rest][:, rest], covariance[rest][:, own]).T
        np.testing.assert_allclose(found.expected[0, k], mean[:, k] + gain @ off[rest], atol=1e-3)
        miss = off[own] - gain @ off[rest]
        left = covariance[own][:, own] - gain @ covariance[rest][:, own]
        assert found.surprise[0, k] == pytest.approx(miss @ np.linalg.solve(left, miss), rel=1e-2)
        assert found.variance[0, k] ** n_dims == pytest.approx(np.linalg.det(left), rel=1e-2)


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


def test_velocities_are_the_smaller_of_two_steps_that_agree():
    motion = wandering(12, 3, 2)
    steps = np.diff(motion.points, axis=0) / np.diff(motion.clock)[:, None, None]
    both = np.stack([steps[:-1], steps[1:]])
    steady = np.median(np.concatenate([both, 0 * both[:1]]), axis=0)  # minmod is a median with 0
    np.testing.assert_allclose(motion.states[1, 2:], steady)
    np.testing.assert_allclose(motion.states[2, :-2], steady)


@pytest.mark.parametrize("n_dims", [2, 3])
def test_a_link_is_a_student_t_over_the_peak_of_a_broad_one(n_dims):
    motion, s = wandering(12, 3, n_dims), Settings()
    (place, before, after), t, u = motion.states[:, :, 1], 3, 7
    span = 1 + 4 / (1 + 4 / (s.memory * 4))  # five steps, as one row is absent
    step, speed = motion.spreads[[t, u], 1].mean(axis=0)
    loose = np.sum((before[t] ** 2 + after[u] ** 2) / 2 + (before[t] - after[u]) ** 2)
    variance = step + (span * s.speed_error) ** 2 * loose + (span**2 - 1) * s.wander**2 * speed
    near = multivariate_t(place[t] + span * (before[t] + after[u]) / 2, variance, df=6)
    broad = multivariate_t(place[u], (s.anywhere * motion.size[u]) ** 2, df=6)
    assert link(motion.links, t, 1, u, 1) == pytest.approx(near.pdf(place[u]) / broad.pdf(place[u]))


def test_crossings_compare_the_crossed_links_with_the_straight_ones():
    motion, crossing = wandering(12, 2, 2), np.zeros((12, 1))
    sightings = nearest(motion.seen, motion.timeline)
    exchanges._crossings(motion.links, *sightings, np.array([[0, 1]]), np.array([0, 12]), crossing)
    for t in range(1, 12):
        logs = np.log([[link(motion.links, t - 1, a, t, b) + 1e-4 for a in (0, 1)] for b in (0, 1)])
        assert crossing[t, 0] == pytest.approx(np.trace(logs) - np.trace(logs[::-1]))


def test_the_chain_sums_over_every_sequence_of_states():
    """With runs that only slide, and so need no memory, three rows are an exact hidden chain."""
    motion, onset, leap = wandering(3, 2, 2), 0.2, 5.0
    evidence = np.random.default_rng(0).lognormal(size=(3, 2, 2)).astype(np.float32)
    evidence[1, 0, 0] = 30  # so that the run which row 2 remembers is known: it began in row 0
    rates, numbers = np.tile([onset, leap], (2, 1)), np.array([1.0, 0.1, 0.99, 1.0])
    wrong, share = np.zeros((3, 2)), numbers[2]
    strays._chain(
        motion.links,
        motion.seen,
        np.array([0, 3]),
        evidence,
        rates,
        numbers,
        wrong,
        np.zeros((2, 2)),
    )
    paths, weights = list(itertools.product([0, 1], repeat=3)), []
    for path in paths:
        weight = share * evidence[0, 0, 1] if path[0] else 1 - share
        for t in 1, 2:
            step, (within, first), end = (
                link(motion.links, t - 1, 0, t, 0),
                evidence[t, 0],
                1 / (2 + t),
            )
            stays = (1 - end) * (0.1 * first + 0.9 * step * within)
            moves = [
                [(1 - onset) * (step + leap), onset * step * within],
                [end * (step / 2 + leap), stays],
            ]
            weight *= moves[path[t - 1]][path[t]]
        weights.append(weight)
    np.testing.assert_allclose(wrong[:, 0], np.average(paths, axis=0, weights=weights), rtol=1e-5)


def test_a_gap_is_filled_by_an_exact_gaussian_process():
    motion, f, near, noise = wandering(14, 4, 2), filling, np.array([1, 2, 3]), 1e-3
    points, filled, variances = motion.points, np.zeros((14, 4, 2)), np.zeros((14, 4))
    gap, context = np.arange(6, 8), np.r_[1:6, 8:13]
    f._regress(points, points, np.ones(14), np.array([[0, 6, 8, 0, 14]]), np.tile(near, (4, 1)),
               np.arange(1, 6), motion.clock, 2.0, noise, filled, variances)  # fmt: skip

    anchor = 0.6 * points[:, 1] + 0.4 * points[:, 2]
    around = (points[:, near] - anchor[:, None]) * f.FADE ** np.arange(3)[:, None]
    lagged = [
        w * around[np.clip(np.arange(14) + lag, 0, 13)]
        for lag, w in ((-2, f.LAG_WEIGHT), (2, f.LAG_WEIGHT), (0, 1))
    ]
    x = np.reshape(np.stack(lagged, axis=1), (14, -1))
    x -= x[context].mean(axis=0)
    far, later = (
        np.linalg.norm(x[:, None] - x, axis=2),
        np.abs(motion.clock[:, None] - motion.clock) / 2,
    )
    K = f.CONSTANT**2 + f.LINEAR**2 * x @ x.T + f.IN_POSE**2 * (1 + far) * np.exp(-far)
    K += f.IN_TIME**2 * (1 + later) * np.exp(-later) + noise * np.eye(14)
    y, inverse = (points[:, 0] - anchor)[context], np.linalg.inv(K[np.ix_(context, context)])
    cross, strain = (
        K[np.ix_(gap, context)],
        (2 * f.PRIOR_FRAMES + np.sum(y * (inverse @ y))) / (2 * f.PRIOR_FRAMES + 20),
    )
    variance = strain * (K[gap, gap] - np.sum(cross @ inverse * cross, axis=1))
    share = f.EXAMPLES**2 / (f.EXAMPLES**2 + variance)
    np.testing.assert_allclose(filled[gap, 0], share[:, None] * (anchor[gap] + cross @ inverse @ y))
    np.testing.assert_allclose(variances[gap, 0], share * variance)


def test_limbs_are_found_from_distances(person):
    person = person.select(range(15))
    pairs = side_pairs(person.keypoints)
    groups = limbs.side_groups(limbs.reaches(person.positions), pairs, np.zeros(15, int))
    found = [
        {person.keypoints[k].removeprefix("left_") for k in pairs[group, 0]} for group in groups
    ]
    assert groups[0].all()
    for limb in "shoulder elbow wrist", "elbow wrist", "hip knee ankle toe", "knee ankle toe":
        assert set(limb.split()) in found


def test_simulated_faults_are_where_they_are_said_to_be(critter):
    truth = critter(20_000)
    faulty = add_faults(truth, np.random.default_rng(0))
    assert np.array_equal(
        (faulty.poses.positions != truth.positions).any(axis=-1), faulty.fault > 0
    )
    for kind, share in ("swap", 0.04), ("jump", 0.02), ("gap", 0.025):
        assert np.mean(faulty.fault == FAULTS.index(kind)) == pytest.approx(share, rel=0.25)
