import numpy as np
import pytest

import posekin
from posekin import InputError, Poses, Repairer
from posekin.body.camera import film
from posekin.repair import repairer as module
from posekin.repair.changes import REASONS
from posekin.repair.faults import add_faults
from posekin.repair.motion import radius
from posekin.repair.repairer import MisfitError
from posekin.storage import archive


def spoiled(poses, rows, keypoints, values):
    positions = poses.positions.copy()
    positions[rows, keypoints] = values
    return poses.replace(positions=positions)


def swapped(poses, rows, left, right):
    return spoiled(poses, rows, left + right, poses.positions[rows, right + left])


def errors(poses, truth):
    """In body sizes; a missing point is a whole one off."""
    distances = np.linalg.norm(poses.positions - truth.positions, axis=-1)
    return np.nan_to_num(distances / np.median(radius(truth.positions)), nan=1)


def reasons(found):
    return {REASONS[reason] for reason in found.changes.reason}


def test_a_sound_track_comes_out_bit_for_bit(repairer, critter):
    track = critter()
    repaired = repairer.repair(track)
    assert np.array_equal(repaired.positions, track.positions)
    assert not repaired.changed.any()


@pytest.mark.parametrize("dims", [2, 3])
def test_turns_and_kicks_are_left_alone(human, person, filmed, dims):
    assert not human.repair(filmed if dims == 2 else person).changed.any()


@pytest.mark.parametrize("rows", [slice(50, 51), slice(100, 190), slice(0, 20), slice(280, 300)])
@pytest.mark.parametrize(("left", "right"), [([1, 4, 6], [2, 5, 7]), ([6], [7])])
def test_side_swaps_are_undone_exactly(repairer, critter, rows, left, right):
    track = critter()
    found = repairer.examine(swapped(track, rows, left, right))
    assert np.array_equal(found.poses.positions, track.positions)
    assert reasons(found) == {"side swap"}


def test_overlapping_swaps_of_two_limbs_are_undone(repairer, critter):
    track = critter()
    faulty = swapped(swapped(track, slice(40, 80), [1], [2]), slice(60, 100), [6], [7])
    assert np.array_equal(repairer.repair(faulty).positions, track.positions)


def test_a_jump_is_listed_with_its_old_value(repairer, critter):
    track = critter()
    faulty = spoiled(track, slice(70, 76), 4, track.positions[70:76, 4] + [25, -20])
    found = repairer.examine(faulty)
    assert found.changes.row.tolist() == list(range(70, 76))
    assert set(found.changes.keypoint) == {4}
    assert reasons(found) == {"jump"}
    assert np.array_equal(found.changes.old, faulty.positions[70:76, 4])
    assert errors(found.poses, track).max() < 0.1


def test_a_point_on_its_twin_is_put_back(repairer, critter):
    track = critter()
    found = repairer.examine(spoiled(track, slice(70, 80), 6, track.positions[70:80, 7]))
    assert reasons(found) == {"coincident"}
    assert errors(found.poses, track).max() < 0.1


def test_a_whole_body_that_leaps_away_and_back_is_returned(repairer, critter):
    track = critter()
    faulty = spoiled(track, slice(70, 72), slice(None), track.positions[70:72] + 200)
    assert errors(repairer.repair(faulty), track).max() < 0.2


def test_a_jolted_camera_is_no_fault(repairer, critter):
    track = critter()
    jolted = spoiled(track, slice(70, 74), slice(None), track.positions[70:74] + 12)
    assert not repairer.repair(jolted).changed.any()


def test_feet_that_cross_a_stride_between_two_frames_are_left_alone(critter):
    track = critter(600, noise=0.2)
    for foot, phase in (4, 0), (5, 5), (6, 5), (7, 0):
        planted = np.clip((np.arange(600) + phase) // 10 * 10 - phase + 5, 0, 599)
        track = spoiled(track, slice(None), foot, track.positions[planted, foot])
    assert Repairer().fit(track).repair(track).changed.mean() < 0.005


def test_a_gap_follows_the_stride_where_a_straight_line_would_not(repairer, critter):
    track = critter()
    repaired = repairer.repair(spoiled(track, slice(100, 140), 5, np.nan))
    line = np.linspace(track.positions[99, 5], track.positions[140, 5], 42)[1:-1]
    assert errors(repaired, track).max() < 0.12
    assert errors(spoiled(track, slice(100, 140), 5, line), track).max() > 0.3


@pytest.mark.parametrize(
    ("max_gap", "length", "filled"), [(2, 60, 60), (2, 61, 0), (3, 61, 61), (0, 1, 0)]
)
def test_gaps_are_filled_up_to_the_limit(labels, critter, max_gap, length, filled):
    faulty = spoiled(critter(), slice(100, 100 + length), 5, np.nan)
    repaired = Repairer(max_gap=max_gap).fit(labels).repair(faulty)
    assert repaired.changed.sum() == filled
    assert np.isnan(repaired.positions[..., 0]).sum() == length - filled


def test_gaps_in_labels_are_kept_and_those_in_detected_stills_are_filled(repairer, labels):
    faulty = spoiled(labels, 3, 0, np.nan)
    assert not repairer.repair(faulty).changed.any()
    assert errors(repairer.repair(faulty.replace(labelled=False)), labels).max() < 0.1


def test_swaps_and_jumps_are_found_in_stills(repairer, critter):
    stills = critter(600, seed=5)[::20].replace(fps=None)
    faulty = spoiled(swapped(stills, 4, [4], [5]), 9, 8, stills.positions[9, 8] + 40)
    repaired = repairer.repair(faulty)
    assert np.argwhere(repaired.changed).tolist() == [[4, 4], [4, 5], [9, 8]]
    assert errors(repaired, stills).max() < 0.1


def test_what_the_examples_often_lack_is_not_filled(labels, critter):
    seldom = spoiled(labels, slice(0, None, 2), 0, np.nan)
    faulty = spoiled(critter(), slice(100, 105), [0, 8], np.nan)
    repaired = Repairer().fit(seldom).repair(faulty)
    assert repaired.changed.any(axis=0).tolist() == [False] * 8 + [True]
    assert any("Often absent" in note and "snout" in note for note in repaired.notes)


def test_ignored_and_unknown_keypoints_pass_through(labels, critter):
    faulty = spoiled(critter(), slice(100, 103), [0, 3, 8], 0.0)
    repaired = Repairer(ignore=["neck"]).fit(labels.select(range(8))).repair(faulty)
    assert np.flatnonzero(repaired.changed.any(axis=0)).tolist() == [0]


@pytest.mark.parametrize("teacher", ["labels", "itself", "human 2D", "human 3D", "library"])
def test_most_simulated_faults_go_and_sound_points_stay(request, critter, teacher):
    get = request.getfixturevalue
    truth = {"labels": critter(900), "itself": critter(900), "human 3D": get("person")}.get(
        teacher, get("filmed")
    )
    faulty = add_faults(truth, np.random.default_rng(1))
    examples = {"labels": get("labels"), "itself": faulty.poses, "library": get("person")}
    model = Repairer().fit(examples[teacher]) if teacher in examples else get("human")
    repaired = model.repair(faulty.poses)
    before, after = errors(faulty.poses, truth) > 0.2, errors(repaired, truth) > 0.2
    gaps = np.isnan(faulty.poses.positions[..., 0])
    assert after[before & ~gaps].mean() < 0.2  # one long slide that keeps a possible pose is 0.1
    assert np.median(errors(repaired, truth)[gaps]) < 0.1
    assert repaired.changed[faulty.fault == 0].mean() < 0.002
    kept = ~repaired.changed
    assert np.array_equal(repaired.positions[kept], faulty.poses.positions[kept], equal_nan=True)


def test_smoothing_halves_jitter_and_keeps_gaps(labels, critter):
    truth, noisy = critter(noise=0), spoiled(critter(noise=1), slice(100, 200), 0, np.nan)
    smooth = Repairer(smooth=True).fit(labels)
    repaired = smooth.repair(noisy)
    assert errors(repaired, truth)[:, 1:].mean() < 0.6 * errors(noisy, truth)[:, 1:].mean()
    assert np.array_equal(np.isnan(repaired.positions), np.isnan(noisy.positions))
    assert errors(smooth.repair(truth), truth).max() < 0.01


def test_units_place_names_and_order_do_not_matter(repairer, critter):
    faulty = add_faults(critter(), np.random.default_rng(2)).poses
    expected = repairer.repair(faulty)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(300), rng.permutation(9)
    names = np.array(
        [name.replace("leftear", "Ear_L").replace("rightear", "Ear_R") for name in faulty.keypoints]
    )
    other = Poses(faulty.positions[rows][:, columns] / 1000 + 7, names[columns], fps=30, frame=rows)
    other = other.replace(confidence=faulty.confidence[rows][:, columns])
    result = repairer.repair(other)
    assert np.array_equal(result.changed, expected.changed[rows][:, columns])
    np.testing.assert_allclose(
        1000 * (result.positions - 7), expected.positions[rows][:, columns], atol=0.05
    )


def test_chunks_do_not_show(repairer, critter, monkeypatch):
    truth = critter(6000)
    faulty = swapped(spoiled(truth, slice(4790, 4810), 0, np.nan), slice(2380, 2440), [6], [7])
    whole = repairer.repair(faulty)
    monkeypatch.setattr(module, "CHUNK_POINTS", 9 * 2400)
    pieces = repairer.repair(faulty)
    assert np.array_equal(pieces.changed, whole.changed)
    assert errors(pieces, truth).max() < 0.1


def test_a_view_from_below_is_not_taken_for_one_long_swap(repairer, critter):
    track = critter()
    below = track.replace(positions=track.positions * [-1, 1])
    repaired = repairer.repair(swapped(below, slice(50, 60), [1, 4, 6], [2, 5, 7]))
    assert np.array_equal(repaired.positions, below.positions)
    assert any("mirror image" in note for note in repaired.notes)


def test_a_3d_library_of_an_animal_serves_cameras_above_and_below(critter):
    flat = critter(900, seed=1)
    heights = np.broadcast_to([8, 22, 22, 18, 0, 0, 0, 0, 10], (900, 9))
    library = flat.replace(positions=np.insert(flat.positions, 1, heights, axis=2), up="y")
    filmed = film(library, np.random.default_rng(0), noise=0.01, take=60, upright=False).poses
    model = Repairer().fit(library)
    assert not model.repair(filmed).changed.any()
    assert not model.repair(filmed[::10].replace(fps=None, clip=None)).changed.any()


def test_two_views_in_one_row_are_not_turned_or_swapped_as_one(critter):
    def both(poses):
        names = [f"{name}_{view}" for view in ("top", "bot") for name in poses.keypoints]
        centred = poses.positions - poses.positions[:, 3:4]
        heading = (centred[:, 3] - centred[:, 8]) @ [1, 1j]
        fixed = (centred @ [1, 1j]) / (heading / abs(heading))[:, None]
        views = np.hstack([fixed, fixed.conj() + 120j])
        return Poses(np.stack([views.real, views.imag], axis=-1), names, fps=30)

    model, track = Repairer().fit(both(critter(900, seed=1))), both(critter())
    assert not model.state()["examples"]["priors"][0]["rotate"]
    repaired = model.repair(swapped(track, slice(50, 80), [1, 4, 6], [2, 5, 7]))
    assert np.array_equal(repaired.positions, track.positions)


def test_pairs_are_printed_and_their_absence_too(repairer, critter):
    assert (
        "Side pairs: leftear/rightear, frontL/frontR, hindL/hindR."
        in repairer.repair(critter()).notes
    )
    nameless = critter().replace(keypoints=[f"p{i}" for i in range(9)])
    assert any(
        "No left-right pairs" in note for note in Repairer().fit(nameless).repair(nameless).notes
    )
    faulty = swapped(nameless, slice(50, 70), [6], [7]).replace(pairs=np.array([[6, 7]]))
    assert np.array_equal(Repairer().fit(faulty).repair(faulty).positions, nameless.positions)


def test_an_animal_with_human_names_is_refused(human, critter):
    with pytest.raises(MisfitError, match=r"People have no keypoint .*--examples"):
        human.repair(critter())
    hips, shoulders = critter().positions[:, 6:8], critter().positions[:, 4:6]
    points = np.concatenate([shoulders, hips, shoulders + 5, hips + 6], axis=1)
    names = [f"{joint}_{side}" for joint in ("Shoulder", "Hip", "Elbow", "Knee") for side in "LR"]
    with pytest.raises(MisfitError, match="proportions of the built-in human"):
        human.repair(Poses(points, names, fps=30))


def test_examples_of_something_else_are_refused(repairer, critter):
    track = critter()
    with pytest.raises(MisfitError, match="proportions of the examples"):
        repairer.repair(track.replace(positions=track.positions[:, [8, 6, 0, 7, 2, 1, 5, 3, 4]]))


@pytest.mark.parametrize("n", [0, 1, 2, 3, 5])
@pytest.mark.parametrize("smooth", [False, True])
def test_very_short_tracks_work(labels, critter, n, smooth):
    track = critter()[:n]
    repaired = Repairer(smooth=smooth).fit(labels).repair(track)
    np.testing.assert_allclose(repaired.positions, track.positions, atol=2)


@pytest.mark.parametrize("seed", range(12))
def test_rubbish_gives_a_result_or_a_message(labels, critter, seed):
    rng = np.random.default_rng(seed)
    positions = critter(80).positions.astype(np.float32)
    positions[rng.random((80, 9)) < rng.choice([0.1, 0.6, 1])] = np.nan
    positions[rng.random(80) < 0.2] = rng.choice([0, 1e6, np.nan])
    who = rng.integers(0, 3, 80)
    poses = Poses(positions, labels.keypoints, clip=who, individual=who if seed % 2 else None)
    try:
        repaired = Repairer(smooth=seed % 3 == 0).fit(labels).repair(poses)
    except MisfitError:
        return
    assert repaired.positions.dtype == np.float32
    assert not (
        np.isnan(repaired.positions[..., 0]) & ~np.isnan(positions[..., 0]) & ~repaired.changed
    ).any()


def test_a_saved_repairer_gives_the_same_result(repairer, critter, tmp_path):
    faulty = add_faults(critter(), np.random.default_rng(2)).poses
    repairer.save(tmp_path / "critter.posekin")
    again = posekin.load(tmp_path / "critter.posekin").repair(faulty)
    assert np.array_equal(again.positions, repairer.repair(faulty).positions, equal_nan=True)


def test_a_model_whose_arrays_disagree_is_refused(repairer):
    state = repairer.state()
    state["examples"]["known"] = state["examples"]["known"][:-1]
    with pytest.raises(ValueError, match="do not agree"):
        Repairer.from_state(state)


def test_mistakes_name_the_cure(repairer, labels, critter, person):
    for message, attempt in {
        "Call fit": lambda: Repairer().repair(critter()),
        "at least 10": lambda: Repairer().fit(labels[:5]),
        "posekin.read": lambda: Repairer().fit(labels.positions),
        "needs Poses": lambda: repairer.repair(labels.positions),
        "no keypoint 'wing'": lambda: Repairer(ignore=["wing"]).fit(labels).repair(critter()),
        "0 seconds or more": lambda: Repairer(max_gap=-1).fit(labels).repair(critter()),
        "are 3D": lambda: repairer.repair(person),
        "share 2 keypoints": lambda: repairer.repair(critter().select([0, 1])),
    }.items():
        with pytest.raises(InputError, match=message):
            attempt()


def test_a_doubtful_guess_is_heeded_if_it_is_plausible_and_not_if_it_is_wild(human, filmed):
    confidence = np.ones(filmed.positions.shape[:2])
    confidence[130:185, [3, 5]] = 0.05
    doubted = filmed.replace(confidence=confidence, min_confidence=0.1)
    blind, wild = (
        human.repair(spoiled(doubted, slice(130, 185), [3, 5], v)) for v in (np.nan, 9e3)
    )
    assert np.array_equal(wild.positions, blind.positions)
    assert errors(human.repair(doubted), filmed).sum() < 0.9 * errors(blind, filmed).sum()


def test_too_few_examples_are_counted_truly(labels):
    with pytest.raises(InputError, match="0 usable of 3 poses"):
        Repairer().fit(labels[:3])


@pytest.mark.parametrize("part", ["shapes", "order"])
def test_a_model_that_is_not_finite_is_refused(repairer, tmp_path, part):
    state = repairer.state()
    prior = state["examples"]["priors"][0]
    arrays = prior if part == "shapes" else prior["order"]["tables"]
    arrays["means"] = arrays["means"] * np.nan
    archive.save(tmp_path / "m.posekin", "Repairer", state)
    with pytest.raises(InputError, match="damaged"):
        posekin.load(tmp_path / "m.posekin")
