"""The kinds of error that real detectors make, and honesty about what was done with them."""

import re
from dataclasses import replace

import numpy as np
import pytest

from posekin import Poses, Repairer, read
from posekin.body.camera import film
from posekin.body.human.actions import human_routine
from posekin.poses.layouts import look_up
from posekin.poses.names import canonical, match, mirror_order
from posekin.repair.faults import add_faults
from posekin.repair.motion import radius
from posekin.repair.settings import FAR, RIGHT, Settings
from posekin.simulation.error_model import ErrorModel


def edited(poses, rows, keypoints, values):
    positions = poses.positions.copy()
    positions[rows, keypoints] = values
    return poses.replace(positions=positions)


def distances(poses, truth):
    """(n, K) in body sizes."""
    apart = np.linalg.norm(poses.positions - truth.positions, axis=-1)
    return apart / np.nanmedian(radius(truth.positions))


@pytest.fixture(scope="module")
def detected(human, filmed):
    """The truth, a real detector's view of it, and the repair of that."""
    truth = filmed.select(range(13))
    step, twin = truth.tracks().step, mirror_order(truth.keypoints)
    model = ErrorModel.typical()
    found = replace(model, shares=2 * model.shares).sample(
        truth.positions, radius(truth.positions), step, twin, np.random.default_rng(0)
    )
    given = truth.replace(positions=found.points, confidence=found.confidence)
    return truth, given, human.examine(given)


def test_a_repaired_points_confidence_is_the_chance_that_it_is_right(detected):
    truth, _, found = detected
    changed, right = found.poses.changed, distances(found.poses, truth) < RIGHT
    confidence = found.poses.confidence
    for some in changed & (confidence > 0.8), changed & (confidence <= 0.8):
        # It is calibrated on real faults, which are harder to mend than these.
        assert -0.05 < right[some].mean() - confidence[some].mean() < 0.35
    assert right[changed & (confidence > 0.8)].mean() > right[changed & (confidence <= 0.8)].mean()


def test_sound_points_keep_their_confidence_and_doubtful_ones_lose_some(detected):
    _, given, found = detected
    sound = ~found.poses.changed & ~found.doubtful
    assert np.array_equal(found.poses.confidence[sound], given.confidence[sound])
    assert found.unmended.any()
    assert (found.poses.confidence[found.unmended] < 0.5).all()
    assert np.array_equal(found.poses.positions[found.unmended], given.positions[found.unmended])


def test_suspicion_is_the_chance_that_a_point_came_in_far_off(detected):
    truth, given, found = detected
    far, suspicion = distances(given, truth) > FAR, found.poses.suspicion
    assert far[suspicion > 0.7].mean() > 0.8
    assert far[suspicion < 0.1].mean() < 0.02
    assert suspicion.sum() == pytest.approx(far.sum(), rel=0.35)


def test_variances_are_of_the_size_of_the_squared_errors(detected):
    truth, _, found = detected
    squares = np.mean((found.observations.points - truth.positions) ** 2, axis=2)
    changed, variances = found.poses.changed, found.observations.variances
    kept = ~changed & np.isfinite(squares)
    assert squares[kept].mean() == pytest.approx(variances[kept].mean(), rel=0.5)
    assert np.mean(squares[changed] < 3 * variances[changed]) > 0.9
    surer = variances[changed] < np.median(variances[changed])
    assert squares[changed][surer].mean() < 0.7 * squares[changed][~surer].mean()


def test_blank_empties_what_is_doubtful_and_guesses_nothing(labels, critter):
    track = critter()
    faulty = edited(track, slice(70, 76), 4, track.positions[70:76, 4] + [25, -20])
    faulty = edited(
        edited(faulty, slice(90, 95), 0, np.nan), 150, [6, 7], track.positions[150, [7, 6]]
    )
    expected = edited(edited(track, slice(70, 76), 4, np.nan), slice(90, 95), 0, np.nan)
    blanked = Repairer(blank=True).fit(labels).repair(faulty)
    assert np.array_equal(blanked.positions, expected.positions, equal_nan=True)


def test_of_two_twins_in_one_place_only_the_wrong_one_moves(human, filmed):
    left, right = (filmed.keypoints.index(f"{side}_wrist") for side in ("left", "right"))
    apart = np.linalg.norm(filmed.positions[:, left] - filmed.positions[:, right], axis=1)
    rows = np.argmax(apart[20:280] / radius(filmed.positions[20:280])) + 20 + np.arange(-5, 5)
    changed = human.repair(edited(filmed, rows, left, filmed.positions[rows, right])).changed
    assert changed[rows, left].all()
    assert changed.sum() == len(rows)


def test_a_point_that_is_always_on_its_twin_is_learned_from_the_other_side(filmed):
    track = filmed.select(range(13))
    left, right = (track.keypoints.index(f"{side}_elbow") for side in ("left", "right"))
    faulty = edited(track, slice(None), left, track.positions[:, right])
    repaired = Repairer().fit(faulty).repair(faulty)
    assert (
        distances(repaired, track)[:, left].mean() < 0.75 * distances(faulty, track)[:, left].mean()
    )
    assert repaired.changed[:, right].mean() < 0.02


def test_a_body_lost_for_a_moment_is_bridged_but_not_one_that_left_the_picture(repairer, critter):
    track = critter()
    furthest = track.positions[20:280, :, 0].max(axis=1).argmax() + 20
    gone = edited(track, slice(furthest - 4, furthest + 4), slice(None), np.nan)
    inside = repairer.repair(gone.replace(image_size=(2000, 2000)))
    assert distances(inside, track).max() < 0.3
    edge = int(track.positions[furthest, :, 0].max())
    for size in (edge, 2000), None:
        assert not repairer.repair(gone.replace(image_size=size)).changed.any()


def test_no_body_is_built_around_the_stray_points_of_an_empty_picture(repairer, critter):
    track, rng = critter(), np.random.default_rng(0)
    confidence = np.ones((300, 9))
    confidence[100:150] = rng.choice([0.01, 0.5], (50, 9), p=[0.7, 0.3])
    empty = edited(track, slice(100, 150), slice(None), rng.uniform(0, 600, (50, 9, 2)))
    repaired = repairer.repair(empty.replace(confidence=confidence, min_confidence=0.1))
    assert not repaired.changed.any()
    assert repaired.confidence[100:150].max() <= 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_to_another_view_changes_nothing(human, person, seed):
    cut = film(person[:150], np.random.default_rng(seed), noise=0.01, take=75).poses
    assert not human.repair(cut.replace(clip=None)).changed.any()


@pytest.mark.parametrize(("start", "stop"), [(20, 45), (20, 80)])
def test_sides_that_trade_gradually_go_back_even_in_most_of_a_track(human, filmed, start, stop):
    track, rows = filmed[:100], np.arange(100)
    share = np.clip(np.minimum(rows - start, stop - rows) / 3, 0, 1)
    other = track.positions[:, mirror_order(track.keypoints)]
    faulty = track.positions + share[:, None, None] * (other - track.positions)
    repaired = human.repair(track.replace(positions=faulty))
    assert np.array_equal(repaired.positions[share % 1 == 0], track.positions[share % 1 == 0])


def test_a_body_that_lies_head_to_tail_is_turned_back(repairer, critter):
    track = critter()
    some = track.positions[100:130]
    found = repairer.examine(
        edited(track, slice(100, 130), slice(None), 2 * some.mean(1, keepdims=True) - some)
    )
    np.testing.assert_allclose(found.poses.positions, track.positions, atol=1e-6)
    assert set(found.changes.counts()) == {"head to tail"}


def test_keypoints_that_the_examples_lack_follow_their_limbs(repairer, critter):
    track = critter()
    toes = track.positions[:, 6:8] + 0.15 * (track.positions[:, 6:8] - track.positions[:, [8]])
    rock = np.full((300, 1, 2), 900.0)
    names = [*track.keypoints, "toeL", "toeR", "rock"]
    whole = Poses(np.hstack([track.positions, toes, rock]), names, fps=30)
    at = whole.positions
    faulty = edited(whole, slice(50, 70), [6, 7, 9, 10], at[50:70, [7, 6, 10, 9]])
    faulty = edited(faulty, slice(120, 130), [6, 7], at[120:130, [7, 6]])  # without the toes
    faulty = edited(faulty, slice(200, 204), [6, 9], at[200:204, [6, 9]] + 40)
    repaired = repairer.repair(faulty)
    assert np.array_equal(repaired.positions[:200], at[:200])
    assert distances(repaired, whole.select(range(12))).max() < 0.05


@pytest.mark.parametrize("layout", ["mediapipe", "halpe136"])
def test_hands_and_feet_follow_a_swap_of_the_whole_body(human, layout):
    body = film(human_routine(4), np.random.default_rng(0), noise=0.005, take=300).poses
    names = look_up(layout).keypoints
    places = match(body.keypoints, names)
    positions = np.where(places[:, None] >= 0, body.positions[:, places], np.nan)
    standard = canonical(names)
    for k in np.flatnonzero(places < 0):
        side, _, part = standard[k].partition("_")
        if re.match("thumb|index|middle|ring|pinky|hand", part):
            positions[:, k] = positions[:, standard.index(f"{side}_wrist")] + [k % 5, k % 3]
    track = Poses(positions, names, fps=30)
    faulty = edited(track, slice(50, 65), slice(None), positions[50:65, mirror_order(names)])
    assert np.isfinite(positions[0, places < 0]).sum() >= 12
    assert np.array_equal(human.repair(faulty).positions, positions, equal_nan=True)


def test_the_frame_rate_decides_nothing_but_the_longest_gap(repairer, critter):
    faulty = add_faults(critter(), np.random.default_rng(0), gaps=0).poses
    slow, fast = (repairer.repair(faulty.replace(fps=fps)) for fps in (30, 250))
    np.testing.assert_allclose(fast.positions, slow.positions, atol=1e-3)


def test_gaps_are_timed_by_frame_numbers_and_not_by_rows(repairer, critter):
    sparse = critter().replace(fps=120, frame=4 * np.arange(300))
    for length, filled in (120, 0), (50, 50):  # 4 s, and under 2
        faulty = edited(sparse, slice(100, 100 + length), 5, np.nan)
        assert repairer.repair(faulty).changed.sum() == filled


def test_absent_rows_do_not_break_a_track(repairer, critter):
    track = critter().replace(frame=np.arange(300))
    kept = np.arange(300) % 3 != 1
    faulty = edited(track, slice(100, 140), 5, np.nan)
    assert distances(repairer.repair(faulty[kept]), track[kept]).max() < 0.15


def test_order_constraints_undo_swaps_that_the_gaussians_miss(repairer, labels, critter):
    stills = critter(900, seed=4, noise=3)[::3].replace(fps=None)
    faulty = add_faults(stills, np.random.default_rng(0), swaps=0.1, jumps=0, gaps=0, coincident=0)
    without = Repairer(settings=Settings(order_weight=0.0)).fit(labels)
    left = [
        (distances(model.repair(faulty.poses), stills) > 0.15).sum()
        for model in (repairer, without)
    ]
    assert left[0] < left[1]


def test_a_saved_repairer_holds_no_example(labels, repairer):
    def arrays(state):
        if isinstance(state, dict | list):
            for value in state.values() if isinstance(state, dict) else state:
                yield from arrays(value)
        elif isinstance(state, np.ndarray) and state.shape[-2:] in ((9, 2), (2, 9)):
            yield state if state.shape[-1] == 2 else state.swapaxes(-1, -2)

    def unit(shapes):
        flat = shapes.reshape(-1, 9, 2) @ [1, 1j]
        flat = flat - flat.mean(axis=1, keepdims=True)
        return flat / np.linalg.norm(flat, axis=1, keepdims=True)

    secret = edited(labels, 7, 8, labels.positions[7, 8] + [0, 45])  # a pose like no other
    stored = np.concatenate([unit(a) for a in arrays(Repairer().fit(secret).state())])
    apart = np.sqrt(2 - 2 * np.abs(stored @ unit(secret.positions[7]).conj().T))
    assert apart.min() > 0.15


def test_the_other_view_keeps_correct_forepaws_in_place(shared):
    track = read(shared / "samples/dlc/pred_mirror_mouse_lp.csv")
    repairer = Repairer().fit(read(shared / "samples/dlc/CollectedData_mirror_mouse.csv"))
    guessed, stated = repairer.repair(track), repairer.repair(track.replace(fps=250))
    np.testing.assert_allclose(stated.positions, guessed.positions, atol=1e-3)
    assert stated.changed[np.r_[710:760, 1335:1365]][:, [1, 2, 5, 6]].mean() < 0.05


def test_a_real_mouse_is_turned_back(shared):
    track = read(shared / "samples/dlc/pred_openfield.h5")
    some = track.positions[500:530]
    faulty = edited(track, slice(500, 530), slice(None), 2 * some.mean(1, keepdims=True) - some)
    assert distances(Repairer().fit(faulty).repair(faulty), track)[500:530].max() < 0.05


def test_mixed_up_mice_keep_their_noses_from_their_tails(shared):
    mice = read(shared / "samples/dlc/pred_multianimal.csv")
    ends = Repairer().fit(mice).repair(mice).select(["Nose", "Tail_base"]).usable()
    assert np.sum(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) < 40) <= 3


def test_a_real_cut_changes_nothing(human, shared):
    library = read(shared / "data/motion/cmu_test.npz")
    clip = film(library[library.clip == 35], np.random.default_rng(0), take=10_000).poses
    assert human.repair(clip).changed.mean() < 0.005
