"""Each compiled stage against a slow, literal version."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from posekin import Poses
from posekin.body.camera import film
from posekin.body.human.actions import human_routine
from posekin.body.skeleton import Skeleton
from posekin.lifting.fit import fitting
from posekin.lifting.fit.bones import stiffen
from posekin.lifting.input.lens import Camera
from posekin.lifting.input.observations import Rays, apparent_sizes
from posekin.lifting.settings import Settings
from posekin.lifting.trend import Guess


@pytest.fixture(scope="module")
def skeleton():
    return Skeleton.of(human_routine(10).select(range(15)))


def fitted(skeleton, offset, seed=0):
    """One frame whose hypotheses are `offset` from the truth, and its exact rays and lengths."""
    rng = np.random.default_rng(seed)
    placed = film(human_routine(1), rng).truth[0, :15] / skeleton.size
    placed[:, :2] -= placed[:, :2].mean(axis=0)
    truth, rays = skeleton.centred(placed), placed[:, :2] / placed[:, 2:]
    scales, errors = np.tile([0.03, 0.03, 0.08], (1, 15, 1)), offset * rng.normal(size=(1, 10, 45))
    guess = Guess(np.eye(3)[None], rays[None], np.zeros((1, 15)), truth[None], scales, *[None] * 5)
    lengths = np.linalg.norm(np.subtract(*truth[skeleton.links.T]), axis=1)
    fit = fitting.fit(guess, errors, np.eye(45), lengths[None], skeleton, Settings())
    return placed, rays, lengths, truth + scales * errors.reshape(10, 15, 3), scales, fit


def test_the_fit_leaves_the_truth_alone(skeleton):
    placed, *_, fit = fitted(skeleton, 0)
    np.testing.assert_allclose(
        skeleton.centred(fit.points[0, 3]), skeleton.centred(placed), atol=0.01
    )


def test_the_fit_meets_rays_and_lengths(skeleton):
    _, rays, lengths, proposed, _, fit = fitted(skeleton, 1)
    placed, (a, b) = fit.points[0, 1:], skeleton.links.T
    assert np.abs(placed[..., :2] - rays * placed[..., 2:]).mean() < 0.003
    before, after = (
        np.abs(np.linalg.norm(p[:, a] - p[:, b], axis=2) - lengths).mean()
        for p in (proposed, placed)
    )
    assert after < 0.25 * before


def test_the_fitted_variances_are_those_of_gaussian_conditioning(skeleton):
    placed, rays, _, _, scales, fit = fitted(skeleton, 0)
    prior = np.diag(np.r_[scales.ravel(), 0.3, 0.3, 0.15 * skeleton.root @ placed[:, 2]] ** 2)
    rows = np.zeros((15, 2, 16, 3))
    for k, c in product(range(15), range(2)):
        rows[k, c, [k, 15], c], rows[k, c, [k, 15], 2] = 1, -rays[k, c]
    rows = rows.reshape(30, 48)
    posterior = np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows / Settings().least_noise ** 2)
    np.testing.assert_allclose(fit.variances.ravel(), posterior.diagonal()[:45], 0.02)


def stiffened(pose, give, floor=(0, 0, 0, 0)):
    points = np.float32([[pose]])
    stiffen(
        points,
        np.array([give]),
        np.array([[0, 1]]),
        np.ones((1, 1)),
        np.ones((1, 1)),
        np.array([floor]),
    )
    return points[0, 0]


def test_a_short_bone_grows_where_it_is_least_certain():
    bone = np.diff(stiffened([[0, 0, 0], [0.6, 0, 0.4]], [[1e-4, 1e-4, 1]] * 2), axis=0)[0]
    assert np.linalg.norm(bone) == pytest.approx(1, abs=1e-3)
    assert bone[0] == pytest.approx(0.6, abs=0.05)


def test_a_bone_under_the_floor_comes_up_whole():
    ends = stiffened([[0, -1.2, 0], [0.8, -0.6, 0]], np.ones((2, 3)), (0, 1, 0, 1))
    assert ends[:, 1].min() > -1.002 and np.linalg.norm(ends[0] - ends[1]) == pytest.approx(1, 1e-3)


def test_a_knee_that_bends_backwards_is_bent_forwards(human):
    model, pose = human.model_, human_routine(4).positions[40] / human.model_.skeleton.size
    hip, ankle = pose[[7, 11]]
    forward = np.cross(pose[7] - pose[8], hip - ankle)
    forward /= np.linalg.norm(forward)
    pose[9] = (hip + ankle) / 2 - 0.25 * forward
    lengths = np.linalg.norm(np.subtract(*pose[model.skeleton.links.T]), axis=1)[None]

    def bend(model):
        points = np.float32([[pose]])
        model.make_real(points, np.ones((1, 29, 3)), lengths, np.zeros((1, 4)))
        hip, knee, ankle = points[0, 0, [7, 9, 11]]
        return (knee - (hip + ankle) / 2) @ forward

    assert bend(replace(model, hinges=None)) < -0.2 and bend(model) > -0.1


def rays_of(poses, skeleton):
    sizes = apparent_sizes(poses.positions, skeleton)
    doubts = np.zeros(poses.positions.shape[:2])
    return Rays.of(poses.positions, doubts, sizes, poses.tracks(), False, Settings())


def test_windows_bridge_short_gaps_and_stop_at_long_ones(skeleton):
    points = np.arange(40.0)[:, None, None] + np.arange(30).reshape(15, 2)
    points[np.r_[5, 10:20]] = np.nan
    seen = rays_of(Poses(points, skeleton.keypoints, fps=10), skeleton)
    found = seen.windows(
        np.array([0, 4, 9, 10]), np.array([-0.25, 0.1]), Camera(), np.zeros((4, 3))
    )
    np.testing.assert_allclose(found.rays[:, :, 0, 0], [[0, 1], [1.5, 5], [6.5, 9], [20, 21]])


@pytest.mark.parametrize(("noise", "fps"), [(0, 30), (0.04, 30), (0.04, 100)])
def test_a_track_shows_its_noise(skeleton, noise, fps):
    library = human_routine(10, fps=fps).select(range(15))
    poses = film(library, np.random.default_rng(0), noise=noise).poses
    assert np.mean(rays_of(poses, skeleton).level) == pytest.approx(noise, abs=0.01)
