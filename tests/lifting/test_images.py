from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path

import cv2
import numpy as np
import pytest

import posekin
from posekin import ImageLifter, InputError
from posekin.body.angles import has_draws
from posekin.body.camera import turn
from posekin.body.human.actions import human_routine
from posekin.body.skeleton import Skeleton
from posekin.gp.mixture import Mixture
from posekin.lifting.images import network as image_network
from posekin.lifting.images.angles import JointAngles
from posekin.lifting.images.hypotheses import consensus, distances, follow, forward_backward
from posekin.lifting.images.settings import Settings
from posekin.storage import archive
from posekin.vision.rendering import Rendering


@pytest.fixture(scope="module")
def library():
    return human_routine(seconds=10, n_clips=2)


@pytest.fixture(scope="module")
def lifter(library):
    return ImageLifter(n_examples=12_000).fit(library)


@pytest.fixture(scope="module")
def scene():
    """Another take of the movement, and its masks."""
    take = human_routine(seconds=10, random_state=5)
    rendering = Rendering(take, yaw=30, elevation=10, distance=5, variety=0)
    return rendering, rendering.pictures() > 127


def error(poses, truth):
    apart = poses - truth
    return np.linalg.norm(apart - apart.mean(axis=-2, keepdims=True), axis=-1).mean(axis=-1)


def test_unseen_masks_are_lifted_to_their_pose_and_distance(lifter, scene):
    rendering, masks = scene
    truth, flat = rendering.poses.positions, rendering.keypoints.positions
    focal = np.median((flat[:, 0, 1] - 63.5) * truth[:, 0, 2] / truth[:, 0, 1])
    found = lifter.lift(masks, fps=30, focal_length=focal)
    assert error(found.hypotheses, truth[:, None]).min(axis=1).mean() < 0.11
    assert np.median(found.positions[..., 2]) == pytest.approx(5, rel=0.12)
    assert np.abs(found.positions - truth)[:, 7:9, :2].mean(axis=1).mean() < 0.05
    assert (np.diff(found.weights) <= 0).all() and np.allclose(found.weights.sum(axis=1), 1)
    assert np.isfinite(found.std).all() and found.unfamiliar.mean() < 0.1


def test_front_and_back_are_both_among_the_hypotheses(lifter, scene):
    hypotheses = lifter.lift(scene[1][:60:10]).hypotheses
    left_of_right = hypotheses[:, :, 1, 0] - hypotheses[:, :, 2, 0]
    assert (left_of_right.max(axis=1) > 0.1).all() and (left_of_right.min(axis=1) < -0.1).all()


def test_time_overrules_a_frame_that_prefers_the_other_side():
    pose = np.random.default_rng(0).normal(0, 0.3, (15, 3))
    poses = np.tile([pose, pose * [1, 1, -1]], (20, 1, 1, 1)).astype(np.float32)
    weights = np.tile([0.7, 0.3], (20, 1))
    weights[8:11] = 0.1, 0.9
    mixture = Mixture(poses.reshape(20, 2, -1), np.ones((20, 2, 1)), weights, np.ones(20))
    for step, side in [(1 / 30, 0), (np.inf, 1)]:
        followed = follow(mixture, 3, np.r_[np.inf, np.full(19, step)], np.zeros(20), Settings())
        np.testing.assert_allclose(consensus(followed, 3, 0.3)[9], poses[9, side], atol=2e-3)


def test_many_unlikely_copies_of_a_pose_do_not_outvote_a_likely_one():
    pose = np.random.default_rng(0).normal(0, 0.3, (15, 3))
    poses = np.tile([pose, *3 * [pose * [1, 1, -1]]], (20, 1, 1, 1)).astype(np.float32)
    weights = np.tile([0.7, 0.1, 0.1, 0.1], (20, 1))
    mixture = Mixture(poses.reshape(20, 4, -1), np.ones((20, 4, 1)), weights, np.ones(20))
    followed = follow(mixture, 3, np.r_[np.inf, np.full(19, 1 / 30)], np.zeros(20), Settings())
    assert (followed.weights[:, 0] > 0.7).all()


def test_the_path_sums_over_all_sequences():
    rng = np.random.default_rng(0)
    likelihoods, transitions, sums = rng.random((5, 3)), rng.random((4, 3, 3)), np.zeros((5, 3))
    for path in product(range(3), repeat=5):
        steps = transitions[range(4), path[:-1], path[1:]]
        sums[range(5), path] += likelihoods[range(5), path].prod() * steps.prod()
    np.testing.assert_allclose(forward_backward(likelihoods, transitions), sums / sums[0].sum())


@pytest.mark.parametrize("n_dims", [2, 3])
def test_distances_are_means_over_the_points(n_dims):
    first, second = np.split(np.random.default_rng(0).random((4, 5, 12), np.float32), [2], axis=1)
    apart = (first[:, :, None] - second[:, None]).reshape(4, 2, 3, -1, n_dims)
    found = distances(first.copy(), second.copy(), n_dims)
    np.testing.assert_allclose(found, np.linalg.norm(apart, axis=4).mean(axis=3), 1e-5)


def test_a_track_has_one_set_of_bones_even_across_a_gap(lifter, scene):
    rendering, masks = scene
    masks = masks[:120].copy()
    masks[50:70] = False
    found = lifter.lift(masks, fps=30)
    poses = np.hstack([found.positions[:, None], found.hypotheses])[masks.any(axis=(1, 2))]
    lengths, true = (
        np.linalg.norm(p[..., [3, 5, 9, 11], :] - p[..., [1, 3, 7, 9], :], axis=-1)
        for p in (poses, rendering.poses.positions[0])
    )
    assert np.ptp(lengths, axis=(0, 1)).max() < 1e-4
    np.testing.assert_allclose(lengths[0, 0], true, rtol=0.1)


def test_each_frames_best_few_are_not_taken_for_whole_tracks(lifter, scene):
    assert not has_draws(lifter.lift(scene[1][:30], fps=1000))


def test_an_empty_mask_is_missing_and_a_foreign_shape_is_unfamiliar(lifter, scene):
    masks = scene[1][:30].copy()
    masks[3], masks[9] = False, cv2.circle(np.zeros((128, 128)), (60, 60), 40, 1, 9)
    found = lifter.lift(masks)
    assert np.flatnonzero(np.isnan(found.positions).any(axis=(1, 2))).tolist() == [3]
    assert found.unfamiliar[9] and found.fps == 30
    with pytest.raises(InputError, match="No frame shows a subject"):
        lifter.lift(masks[3:4])


def test_shuffled_pictures_are_not_taken_for_a_video(lifter, scene):
    assert not lifter.lift(np.random.default_rng(0).permutation(scene[1])[:60]).is_video


def test_saving_changes_nothing_and_pruning_leaves_the_original(lifter, scene, tmp_path):
    lifter.save(tmp_path / "a.posekin")
    loaded, masks = posekin.load(tmp_path / "a.posekin"), scene[1][:20]
    assert loaded.prune(fraction=0.1).n_examples_ < loaded.n_examples_ == 12_000
    np.testing.assert_array_equal(loaded.lift(masks).positions, lifter.lift(masks).positions)


@pytest.mark.parametrize("pose", ["angles", "2d"])
def test_a_users_own_pictures_teach_more_than_their_neighbours_do(pose, library, tmp_path):
    rendering = Rendering(library[:240], shaded=True, yaw=40, variety=0)
    truth, pictures = rendering.keypoints if pose == "2d" else rendering.poses, rendering.pictures()
    known = np.flatnonzero(np.arange(240) % 6)
    ImageLifter("hierarchical", pose=pose, n_examples=400).fit(
        truth[known], images=pictures[known]
    ).save(tmp_path / "a.posekin")
    found = posekin.load(tmp_path / "a.posekin").lift(pictures[::6], clip=np.arange(40)).positions
    beside = error(truth.positions[1::6], truth.positions[::6])
    assert np.median(error(found, truth.positions[::6])) < np.median(beside)


def test_a_model_of_angles_gives_constant_bones(scene):
    rendering, masks = scene
    own = ImageLifter(pose="angles", n_examples=2e2).fit(rendering.poses[:60], images=masks[:60])
    found = own.lift(masks[100:160], fps=30).positions
    assert np.ptp(np.linalg.norm(found[:, 3:7] - found[:, 1:5], axis=2), axis=0).max() < 1e-4


@pytest.mark.parametrize("damage", [lambda array: array[:-1], lambda array: array * np.nan])
@pytest.mark.parametrize(
    "place",
    ["appearance centre", "appearance axes", "profile", "skeleton links"]
    + [f"proposer {name}" for name in ("gain", "metric", "gate")]
    + [f"figure {name}" for name in ("ends", "extensions", "radii", "groups")],
)
def test_a_damaged_model_is_refused_on_loading(place, damage, tmp_path):
    state = posekin.load(
        Path(__file__).parents[1] / "stored/version-1/image-lifter.posekin"
    ).state()
    *parts, name = place.split()
    part = reduce(getitem, parts, state["model"])
    part[name] = damage(part[name])
    archive.save(tmp_path / "a.posekin", "ImageLifter", state)
    with pytest.raises(InputError, match="damaged"):
        posekin.load(tmp_path / "a.posekin")


def test_a_feature_function_is_used_and_asked_for_after_loading(scene, tmp_path):
    def thumbnails(pictures):
        return pictures[:, ::4, ::4].reshape(len(pictures), -1)

    rendering, masks = scene
    own = ImageLifter(thumbnails, n_examples=200).fit(rendering.poses[:60], images=masks[:60])
    own.save(tmp_path / "a.posekin")
    loaded = posekin.load(tmp_path / "a.posekin")
    with pytest.raises(InputError, match="own feature function"):
        loaded.lift(masks[:3])
    loaded.features = thumbnails
    assert error(loaded.lift(masks[:3]).positions, rendering.poses.positions[:3]).max() < 0.05


def test_angles_give_back_the_pose_and_average_across_their_wrap(library):
    poses = library.positions[:300] - library.positions[:300, 7:9].mean(axis=1, keepdims=True)
    code = JointAngles.of(poses, Skeleton.of(library[:300]))
    assert error(code.decode(code.encode(poses)), poses).mean() < 0.01
    turned = poses[0] @ turn(1, np.radians([175, -175, 180]))
    between = code.decode(code.encode(turned[:2]).mean(axis=0, keepdims=True))
    assert error(between, code.decode(code.encode(turned[2:]))) < 1e-3


def test_the_networks_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    targets, outputs = rng.normal(size=(1, 3, 4)), rng.normal(0, 0.3, (1, 140))
    shares = rng.dirichlet(np.ones(4))

    def loss(outputs):
        codes, weights, spreads = image_network.proposals(outputs, 3)
        errors = np.linalg.norm(codes - targets[0].T, axis=3) @ shares
        terms = weights * (np.exp(-errors / spreads) / spreads) ** 4
        return -np.log(terms.sum(axis=1)) / 4

    slopes = (loss(outputs + 1e-6 * np.eye(140)) - loss(outputs)) / 1e-6
    np.testing.assert_allclose(
        image_network.gradient(targets, shares, 4, outputs)[0], slopes, atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "n_pictures", "message"),
    [
        ({"features": "hog"}, 30, "Choose silhouette"),
        ({"pose": "2d"}, 30, "cannot teach"),
        ({}, 29, "30 poses and 29 pictures"),
        ({"n_examples": 0}, 30, "n_examples"),
    ],
)
def test_mistakes_are_named(scene, options, n_pictures, message):
    with pytest.raises(InputError, match=message):
        ImageLifter(**options).fit(scene[0].poses[:30], images=scene[1][:n_pictures])


def test_render_train_and_lift_on_the_command_line(cli, tmp_path):
    folder, model, out = tmp_path / "hand", tmp_path / "hand.posekin", tmp_path / "out.npz"
    assert cli("render", "hand", "-o", folder, "--frames", 40, "--yaw", 0).status == 0
    assert "in use" in cli("render", "hand", "-o", folder).err
    examples = ("--images", folder, "--examples", 200)
    assert cli("train", folder / "poses.npz", *examples, "-o", model).status == 0
    assert cli("lift", folder, "--model", model, "-o", out).status == 0
    found, truth = posekin.read(out), posekin.read(folder / "poses.npz")
    assert list(found.image) == list(truth.image)
    assert error(found.positions, truth.positions).max() < 0.005
