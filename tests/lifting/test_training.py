"""Learning skeletons other than the built-in one, with little effort."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from posekin import InputError, Lifter, Poses, hand_library
from posekin.body.camera import film, turn, view
from posekin.body.human.actions import human_routine
from posekin.body.skeleton import Skeleton
from posekin.lifting.examples import Examples, Filming
from posekin.lifting.features import Features, mirror_of_features, window_offsets
from posekin.poses.names import mirror_order
from posekin.simulation.error_model import ErrorModel
from posekin.simulation.variation import Variations, Variety


def relative_error(lifter, library, **filming):
    """As a share of the error of answering with no depth at all."""
    footage = film(library, np.random.default_rng(0), take=30, **filming)
    centred = lifter.model_.skeleton.centred
    truth = centred(footage.truth)
    miss = centred(lifter.lift(footage.poses, repair=False, force=True).positions) - truth
    return np.linalg.norm(miss, axis=2).mean() / np.abs(truth[..., 2]).mean()


@pytest.fixture(scope="module")
def hand():
    library = hand_library(1500)
    positions = 1000 * library.positions
    positions[np.random.default_rng(0).random(positions.shape[:2]) < 0.05] = np.nan
    return Lifter(effort=0.2).fit(Poses(positions, library.keypoints, units="mm", up="z"))


def test_a_hand_is_learned_from_stills_with_gaps_in_their_own_units(hand):
    unseen = hand_library(600, random_state=1)
    assert (
        relative_error(hand, unseen.replace(positions=1000 * unseen.positions), upright=False) < 0.6
    )
    assert hand.library_.units == "mm"


def test_pruning_leaves_the_original_and_keeps_the_accuracy(hand):
    before, smaller = hand.n_examples_, hand.prune(fraction=0.5)
    assert (hand.n_examples_, smaller.n_examples_) == (before, pytest.approx(before / 2, abs=1))
    errors = [relative_error(m, hand.library_[:200], upright=False) for m in (hand, smaller)]
    assert errors[1] < 1.05 * errors[0]


def test_an_upright_body_with_a_tail_is_lifted_by_its_own_model():
    library = human_routine(8)
    library = library.replace(keypoints=["tail", *library.keypoints[1:]])
    seen = film(library[:30], np.random.default_rng(0)).poses
    assert np.isfinite(Lifter(effort=0.02).fit(library).lift(seen).positions).all()


@pytest.mark.parametrize("name", ["twin", "links", "steady"])
def test_a_stored_skeleton_with_an_array_of_another_type_is_refused(hand, name):
    state = hand.model_.skeleton.state()
    with pytest.raises(ValueError, match=name):
        Skeleton.from_state(state | {name: state[name].astype(float)})


def test_a_model_of_one_arm_finds_that_arm_in_a_selfie():
    library = human_routine(8)
    arm = Lifter(effort=0.02).fit(library.select(["left_shoulder", "left_elbow", "left_wrist"]))
    seen = film(library[:30], np.random.default_rng(0)).poses
    flipped = seen.positions[:, mirror_order(seen.keypoints)] * [-1, 1] + [seen.image_size[0], 0]
    found = arm.lift(seen.replace(positions=flipped), mirrored=True, repair=False).positions
    np.testing.assert_allclose(found, arm.lift(seen, repair=False).positions, atol=5e-3)
    plain, selfie = (
        arm.stream(seen.keypoints, image_size=seen.image_size, mirrored=mirrored).push(points[0])
        for mirrored, points in [(False, seen.positions), (True, flipped)]
    )
    np.testing.assert_allclose(selfie.positions, plain.positions, atol=5e-3)


def test_added_examples_improve_the_built_in_human_on_their_kind(human):
    def toppled(seed, n_clips):
        poses = human_routine(10, random_state=seed, n_clips=n_clips)
        return poses.replace(positions=poses.positions @ turn(2, np.array([2.2]))[0])

    lifter, unseen = copy.copy(human), toppled(9, 2)
    lifter.effort = 0.05
    lifter.partial_fit(toppled(5, 6))
    assert relative_error(lifter, unseen) < 0.9 * relative_error(human, unseen)
    assert len(lifter.library_) == len(human.library_) + 1800


def test_the_same_seed_gives_the_same_model_for_four_keypoints():
    arm = human_routine(10).select([1, 3, 5, 7]).replace(keypoints=list("abcd"))
    poses = film(arm, np.random.default_rng(0)).poses
    first, second = (Lifter(effort=0.01).fit(arm).lift(poses).positions for _ in range(2))
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("options", [{"effort": 0}, {"views": "top"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Lifter(**options).fit(human_routine(10))


@pytest.fixture(scope="module")
def batch():
    library, rng = human_routine(10, n_clips=3), np.random.default_rng(0)
    skeleton = Skeleton.of(library)
    return skeleton, Examples(
        library,
        skeleton,
        window_offsets(29, True),
        np.ones(900),
        Filming(),
        ErrorModel.typical(),
        rng,
    ).draw(rng, 1000)


def test_varied_bodies_are_symmetric_and_near_the_library(batch):
    skeleton, batch = batch
    thighs = (
        np.linalg.norm(batch.poses[:, [7, 8]] - batch.poses[:, [9, 10]], axis=2) * skeleton.size
    )
    assert thighs.mean() == pytest.approx(0.42, abs=0.02)
    assert thighs.std() > 0.015
    assert np.abs(np.diff(thighs)).mean() < 0.004


def test_examples_without_noise_are_views_of_their_poses(batch):
    _, batch = batch
    exact = (batch.windows.noise == 0).all(axis=1)
    exact &= np.isfinite(batch.windows.rays[:, 0]).all((1, 2))
    assert exact.sum() > 10
    for rays, pose in zip(batch.windows.rays[exact, 0], batch.poses[exact], strict=True):
        across = pose[:, :2] - rays * pose[:, 2:]
        distance = (across * rays).sum() / (rays * rays).sum()
        np.testing.assert_allclose(across, distance * rays, atol=0.02)


def test_mirrored_features_are_those_of_the_mirrored_scene(batch):
    skeleton, batch = batch
    seen = batch.windows
    other = replace(
        seen,
        rays=skeleton.mirrored(seen.rays),
        noise=seen.noise[:, skeleton.twin],
        up=seen.up * [-1, 1, 1],
    )
    order, signs = mirror_of_features(skeleton.twin, seen.rays.shape[1])
    first, second = (Features.of(some, skeleton, 0.8).vectors() for some in (seen, other))
    np.testing.assert_allclose(first[:, order] * signs, second, atol=1e-3)


def test_variations_with_no_variety_are_the_librarys_own_windows():
    library, rng = human_routine(4), np.random.default_rng(0)
    skeleton = replace(Skeleton.of(library), symmetric=False)
    none = Variety(*[0.0] * len(vars(Variety())))
    variations = Variations(library, skeleton, np.arange(120) == 50, none)
    turn = view(*np.float32([[1], [0.3], [0.1]])).astype(np.float32)
    found = variations.draw(rng, np.array([0, -0.1, 0.05]), np.ones((1, 2)), turn).points[0]
    points = library.positions / skeleton.size
    expected = np.array([points[50], points[47], points[51:53].mean(axis=0)])
    np.testing.assert_allclose(
        found, (expected - skeleton.root @ points[50]) @ turn[0].T, atol=5e-3
    )


def test_a_saved_model_holds_no_frame_of_its_library_and_still_learns(tmp_path):
    library = human_routine(6, n_clips=4).select(range(15))
    Lifter(effort=0.02).fit(library).save(tmp_path / "m.posekin")
    with np.load(tmp_path / "m.posekin") as members:
        arrays = [members[name] for name in members if name != "model.json"]
    frames = {row.tobytes() for row in library.positions.astype(np.float32)[:, 5]}
    for array in (a for a in arrays if a.dtype.kind == "f" and a.size % 3 == 0):
        assert not frames & {row.tobytes() for row in array.astype(np.float32).reshape(-1, 3)}
    again = Lifter.load(tmp_path / "m.posekin")
    centred = again.model_.skeleton.centred
    recalled, real = centred(again.library_.positions[::10]), centred(library.positions)
    assert np.linalg.norm(recalled[:, None] - real, axis=3).mean(axis=2).min() > 0.005
    assert len(again.partial_fit(human_routine(4, 7)).library_) == 3120


def test_a_marker_on_one_side_only_stops_the_mirroring():
    body = human_routine(10)
    for share, symmetric in (0.5, True), (0.8, False):
        back = share * body.positions[:, 1:2] + (1 - share) * body.positions[:, 2:3]
        library = Poses(np.hstack([body.positions, back]), [*body.keypoints, "marker"], fps=30)
        assert Skeleton.of(library).symmetric == symmetric


def test_many_keypoints_are_fitted_in_groups_and_follow_their_limbs_in_a_repair():
    body, rng = human_routine(6, n_clips=3), np.random.default_rng(0)
    shares = rng.uniform(0.1, 0.9, 9)[:, None]
    along = [
        body.positions[:, [elbow]] * shares + body.positions[:, [elbow + 2]] * (1 - shares)
        for elbow in (3, 4)
    ]
    names = [*body.keypoints, *(f"{side}_mark{i}" for side in ("left", "right") for i in range(9))]
    library = Poses(np.hstack([body.positions, *along]), names, fps=30, clip=body.clip)
    lifter = Lifter(effort=0.1).fit(library)
    assert relative_error(lifter, library[:180]) < 0.5
    seen = film(library[:90], rng).poses
    swapped = seen.positions.copy()
    swapped[40:46] = swapped[40:46][:, mirror_order(names)]
    mended = lifter.repaired(seen.replace(positions=swapped))[0]
    np.testing.assert_allclose(mended.positions[40:46, 29:], seen.positions[40:46, 29:], atol=1)
