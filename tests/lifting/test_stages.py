"""Each compiled stage against a slow, literal version."""

from itertools import product

import numpy as np
import pytest

from posekin import Poses
from posekin.body.camera import film
from posekin.body.human.routine import human_movement
from posekin.body.skeleton import Skeleton
from posekin.lifting import fitting
from posekin.lifting.bones import stiffen
from posekin.lifting.experts import Proposal
from posekin.lifting.path import follow
from posekin.lifting.sightings import sight
from posekin.lifting.timeline import Timeline


@pytest.fixture(scope="module")
def skeleton():
    return Skeleton.of(human_movement(10))


def test_the_path_sums_over_all_sequences():
    rng = np.random.default_rng(0)
    poses, weights = rng.normal(size=(5, 3, 4, 3)), rng.dirichlet(np.ones(3), 5)
    reach, expected = np.array([np.inf, 0.3, 0.5, np.inf, 0.2]), np.zeros((5, 3))
    for path in product(range(3), repeat=5):
        moves = np.linalg.norm(np.diff(poses[range(5), path], axis=0), axis=2).mean(axis=1)
        expected[range(5), path] += weights[range(5), path].prod() * np.exp(
            -np.sum(moves / reach[1:])
        )
    np.testing.assert_allclose(follow(poses, weights, reach), expected / expected[0].sum(), 1e-4)


def fitted(skeleton, offset, seed=0):
    """One frame whose hypotheses are `offset` from the truth, and its exact rays and lengths."""
    rng = np.random.default_rng(seed)
    placed = film(human_movement(1), rng).truth[0] / skeleton.size
    placed[:, :2] -= placed[:, :2].mean(axis=0)
    truth, rays = skeleton.centred(placed), (placed[:, :2] / placed[:, 2:]).astype(np.float32)
    spread = np.tile(np.float32([0.03, 0.03, 0.08]), (1, 15, 1))
    poses = (truth + offset * spread * rng.normal(size=(1, 10, 15, 3))).astype(np.float32)
    proposal = Proposal(poses, np.full((1, 10), 0.1, np.float32), spread, np.ones(1))
    lengths = np.linalg.norm(np.subtract(*truth[skeleton.links.T]), axis=1)
    fit = fitting.fit(proposal, np.eye(45), rays[None], np.zeros((1, 15)), skeleton, lengths[None])
    return truth, rays, lengths, proposal, fit


def test_the_fit_leaves_the_truth_alone(skeleton):
    truth, _, _, _, fit = fitted(skeleton, 0)
    np.testing.assert_allclose(fit.poses[0, 3], truth, atol=0.01)


def test_the_fit_meets_rays_and_lengths(skeleton):
    _, rays, lengths, proposal, fit = fitted(skeleton, 1)
    placed = fit.poses[0] + fit.roots[0, :, None]
    assert np.abs(placed[..., :2] - rays * placed[..., 2:]).mean() < 0.003
    before, after = (
        np.abs(
            np.linalg.norm(p[0][:, skeleton.links[:, 0]] - p[0][:, skeleton.links[:, 1]], axis=2)
            - lengths
        ).mean()
        for p in (proposal.poses, fit.poses)
    )
    assert after < 0.25 * before


def test_the_fitted_variances_are_those_of_gaussian_conditioning(skeleton):
    _, rays, _, proposal, fit = fitted(skeleton, 0)
    prior = np.diag(np.r_[proposal.spread.ravel(), 0.3, 0.3, 0.15 * fit.roots[0, 0, 2]] ** 2)
    rows = np.zeros((15, 2, 16, 3))
    for k, c in product(range(15), range(2)):
        rows[k, c, [k, 15], c], rows[k, c, [k, 15], 2] = 1, -rays[k, c]
    rows = rows.reshape(30, 48)
    posterior = np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows / fitting.LEAST_NOISE**2)
    np.testing.assert_allclose(fit.variances.ravel(), posterior.diagonal()[:45], 0.02)


def test_a_short_bone_grows_where_it_is_least_certain():
    pose, variances = np.array([[[0, 0, 0], [0.6, 0, 0.4]]]), np.tile([1e-4, 1e-4, 1], (1, 2, 1))
    bone = np.diff(stiffen(pose, variances, np.array([[0, 1]]), np.ones((1, 1)))[0], axis=0)[0]
    assert np.linalg.norm(bone) == pytest.approx(1, abs=1e-3)
    assert bone[0] == pytest.approx(0.6, abs=0.05)


def test_windows_bridge_short_gaps_and_stop_at_long_ones():
    poses = Poses(np.zeros((40, 1, 2)), ["a"], fps=10)
    usable = ~np.isin(np.arange(40), np.r_[5, 10:20])
    timeline = Timeline.of(poses, usable, 10)
    found = timeline.around(timeline.rows.astype(float), slice(None), np.array([-0.25, 0.1]))
    np.testing.assert_allclose(found[[0, 4, 8, 9]], [[0, 1], [1.5, 5], [6.5, 9], [20, 21]])


@pytest.mark.parametrize(("noise", "fps"), [(0, 30), (0.04, 30), (0.04, 100)])
def test_a_track_shows_its_noise(skeleton, noise, fps):
    poses = film(human_movement(10, fps=fps), np.random.default_rng(0), noise=noise).poses
    assert np.mean(sight(poses, skeleton)[0].level) == pytest.approx(noise, abs=0.006)
