"""The built-in human on made-up movement, which it has never seen."""

import numpy as np
import pytest

from posekin import InputError, Lifter, Poses, load
from posekin.body.camera import film, project
from posekin.body.human.actions import human_routine
from posekin.lifting import answer
from posekin.lifting.fit import tracks
from posekin.poses.joining import concatenate
from posekin.repair.faults import add_faults

HIPS, LEGS = [7, 8], slice(9, 15)


def centred(points):
    return points[..., :15, :] - points[..., HIPS, :].mean(axis=-2, keepdims=True)


def error(points, truth):
    """Millimetres."""
    return 1000 * np.linalg.norm(centred(points) - centred(truth), axis=-1).mean(axis=-1)


def coverage(lifted, truth):
    return np.mean(np.abs(centred(lifted.positions) - centred(truth)) <= 1.645 * lifted.std[:, :15])


def hiding(poses, keypoints):
    positions = poses.positions.copy()
    positions[:, keypoints] = np.nan
    return poses.replace(positions=positions)


def test_poses_are_close_and_their_error_bars_hold(lifted, footage):
    assert error(lifted.positions, footage.truth).mean() < 60
    assert 0.8 < coverage(lifted, footage.truth) < 0.98
    assert lifted.unfamiliar.mean() < 0.05
    assert (lifted.units, lifted.fps, lifted.up) == ("m", 30, None)


def test_hypotheses_are_whole_tracks_that_spread_as_the_error_bars_do(lifted):
    np.testing.assert_allclose(lifted.weights, 0.1)
    apart = centred(lifted.hypotheses) - centred(lifted.positions)[:, None]
    assert np.sqrt(np.mean(apart**2) / np.mean(lifted.std[:, :15] ** 2)) == pytest.approx(
        1, abs=0.2
    )
    take = next(iter(lifted.tracks()))
    assert np.abs(np.diff(apart[take], axis=0)).mean() < 0.2 * np.abs(apart[take]).mean()
    thighs = np.linalg.norm(
        np.subtract(*lifted.hypotheses[take].T[:, [7, 9]].swapaxes(0, 1)), axis=0
    )
    assert thighs.std(axis=1).max() < 0.002 < 0.01 < thighs.mean(axis=1).std()


def test_bones_are_constant_over_a_track_and_the_same_on_both_sides(lifted):
    for rows in lifted.tracks():
        points = lifted.positions[rows]
        for upper, lower in [
            ([1, 2], [3, 4]),
            ([3, 4], [5, 6]),
            ([7, 8], [9, 10]),
            ([9, 10], [11, 12]),
        ]:
            assert np.ptp(np.linalg.norm(points[:, upper] - points[:, lower], axis=2)) < 5e-4


def test_with_the_true_lens_the_answer_projects_onto_the_input_and_follows_the_path(human):
    truth = film(human_routine(4), np.random.default_rng(1)).truth
    poses = Poses(
        project(truth, 2200, (1080, 1920)), human.keypoints_, fps=30, image_size=(1080, 1920)
    )
    lifted = human.lift(poses, focal_length=2200)
    miss = np.linalg.norm(project(lifted.positions, 2200, (1080, 1920)) - poses.positions, axis=2)
    assert miss.mean() < 0.01 * np.ptp(poses.positions[..., 1], axis=1).mean()
    root, real = (points[:, HIPS].mean(axis=1) for points in (lifted.positions, truth))
    assert np.ptp(real, axis=0).max() > 1
    assert np.std(root - real, axis=0).max() < 0.1


def test_the_vertical_is_found(human):
    movement = human_routine(6)
    truth = film(movement, np.random.default_rng(2), take=180)
    turn = np.linalg.lstsq(*(centred(p).reshape(-1, 3) for p in (movement.positions, truth.truth)))[
        0
    ]
    assert human.lift(truth.poses).vertical.mean(axis=0) @ turn[1] > np.cos(np.radians(8))


def test_half_a_body_widens_the_error_bars_of_what_is_hidden(human, footage, lifted):
    half = human.lift(hiding(footage.poses, LEGS))
    assert half.std[:, LEGS].mean() > 2 * lifted.std[:, LEGS].mean()
    assert error(half.positions[:, :9], footage.truth[:, :9]).mean() < 75
    assert coverage(half, footage.truth) > 0.75


def test_an_unsure_point_counts_for_less(human, footage):
    positions, confidence = footage.poses.positions.copy(), np.full((600, 15), 0.9)
    sure = human.lift(footage.poses.replace(confidence=confidence), repair=False)
    unsure = footage.poses.replace(confidence=np.where(np.arange(15) == 5, 0.15, confidence))
    assert human.lift(unsure, repair=False).std[:, 5, :2].mean() > 1.2 * sure.std[:, 5, :2].mean()
    np.testing.assert_array_equal(footage.poses.positions, positions)


def test_faults_are_repaired_first(human, footage):
    faulty = add_faults(footage.poses, np.random.default_rng(0)).poses
    errors = [
        np.nanmean(error(human.lift(faulty, repair=r).positions, footage.truth)) for r in (1, 0)
    ]
    assert errors[0] < 0.8 * errors[1]


def test_the_order_and_spelling_of_keypoints_do_not_matter(human, footage, lifted):
    poses = footage.poses.select(np.arange(15)[::-1])
    names = [k.replace("left_", "L").replace("right_", "R").title() for k in poses.keypoints]
    names = [name[0] + name[1:].title() if name != "Head" else "head" for name in names]
    other = human.lift(poses.replace(keypoints=names), repair=False)
    np.testing.assert_array_equal(other.positions, lifted.positions)


def test_rows_come_back_in_their_order(human, footage, lifted):
    shuffle = np.random.default_rng(0).permutation(600)
    other = human.lift(footage.poses.replace(frame=np.arange(600))[shuffle], repair=False)
    np.testing.assert_allclose(other.positions, lifted.positions[shuffle], atol=1e-4)
    np.testing.assert_array_equal(other.frame, shuffle)


def test_the_size_of_a_pixel_does_not_matter(human, footage, lifted):
    poses = footage.poses.replace(positions=footage.poses.positions / 2, image_size=(960, 540))
    assert error(human.lift(poses, repair=False).positions, lifted.positions).mean() < 0.5


def test_fractions_of_the_picture_lift_as_pixels_do(human, footage):
    poses = footage.poses[:60]
    fractions = poses.replace(positions=poses.positions / poses.image_size)
    assert error(human.lift(fractions).positions, human.lift(poses).positions).mean() < 1
    pushed = [
        human.stream(poses.keypoints, image_size=poses.image_size)
        .push(given.positions[0])
        .positions
        for given in (poses, fractions)
    ]
    assert error(*pushed) < 1


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, -1)])
def test_an_image_size_that_cannot_be_the_points_is_set_aside(human, footage, scale, shift):
    poses = footage.poses[:60]
    poses = poses.replace(positions=scale * poses.positions + shift, image_size=(320, 240))
    found, unsized = human.lift(poses), human.lift(poses.replace(image_size=None))
    np.testing.assert_array_equal(found.positions, unsized.positions)
    assert "320x240 does not fit" in " ".join(found.notes)


def test_frames_of_zeros_do_not_set_the_lens(human, footage):
    poses = footage.poses[:30].replace(image_size=None, clip=None, fps=None)
    blanked = poses.replace(positions=poses.positions * (np.arange(30) >= 20)[:, None, None])
    found, alone = (human.lift(given, repair=False).positions for given in (blanked, poses[20:]))
    np.testing.assert_allclose(found[20:], alone, atol=1e-3)
    stream = human.stream(poses.keypoints)
    assert np.isnan(stream.push(np.zeros((15, 2))).positions).all()
    assert np.isfinite(stream.push(poses.positions[0]).positions).all()


@pytest.mark.parametrize(
    "camera", [{"image_size": (1080, 1920, 3)}, {"image_size": (0, 0)}, {"focal_length": 0}]
)
def test_a_stream_refuses_an_impossible_camera_at_once(human, camera):
    with pytest.raises(InputError, match="pixels"):
        human.stream(**camera)


def test_fractions_without_the_pictures_size_are_refused(human, footage):
    poses = footage.poses[:30]
    fractions = poses.replace(positions=poses.positions / poses.image_size, image_size=None)
    with pytest.raises(InputError, match="--image-size"):
        human.lift(fractions)
    with pytest.raises(InputError, match="--image-size"):
        human.stream(poses.keypoints).push(fractions.positions[0])


def test_a_stream_with_no_image_size_learns_the_picture_as_the_body_crosses_it(human):
    seen = film(human_routine(8), np.random.default_rng(1), noise=0.01, take=240)
    errors = []
    for size in seen.poses.image_size, None:
        stream = human.stream(image_size=size)
        pushed = concatenate([stream.push(points) for points in seen.poses.positions[::2]])
        errors.append(error(pushed.positions, seen.truth[::2]).mean())
    assert errors[1] < 1.6 * errors[0]


def test_skipped_frames_and_absent_rows_keep_their_true_times(human, footage, lifted):
    poses, rng = footage.poses[:150], np.random.default_rng(0)
    quick = human.lift(poses.replace(fps=120, frame=4 * np.arange(150)), repair=False)
    assert error(quick.positions, lifted.positions[:150]).mean() < 1
    kept = np.flatnonzero(rng.random(150) > 0.1)
    gapped = human.lift(poses.replace(frame=np.arange(150))[kept], repair=False)
    assert len(gapped.tracks()) == 1
    assert np.ptp(np.linalg.norm(gapped.positions[:, 7] - gapped.positions[:, 9], axis=1)) < 1e-3
    assert error(gapped.positions, lifted.positions[kept]).mean() < 10


def test_a_person_with_a_tailbone_is_lifted(human, footage):
    poses = footage.poses[:30].replace(keypoints=["tailbone", *footage.poses.keypoints[1:]])
    assert np.isfinite(human.lift(poses).positions).all()


def test_a_selfie_gives_the_same_pose(human, footage, lifted):
    flipped = footage.poses.positions[:, human.model_.skeleton.twin[:15]] * [-1, 1] + [1920, 0]
    other = human.lift(footage.poses.replace(positions=flipped), mirrored=True, repair=False)
    assert error(other.positions, lifted.positions).mean() < 0.5


def test_height_sets_the_scale_and_narrows_the_error_bars(human, footage):
    usual, tall, short = (human.lift(footage.poses[:60], height=h) for h in (None, 1.8, 0.9))
    np.testing.assert_allclose(tall.positions, 2 * short.positions, 1e-5)
    assert (
        tall.std.mean() / tall.positions[..., 2].mean()
        < usual.std.mean() / usual.positions[..., 2].mean()
    )
    assert 1.5 < np.ptp(tall.positions[0] @ tall.vertical[0]) < 1.85


def test_a_pan_does_not_count_as_travel(human, footage):
    take = footage.poses[:150]
    centres = take.positions.mean(axis=1, keepdims=True)
    panned = take.replace(positions=take.positions - centres + centres[0])
    fixed, moving = (human.lift(panned, camera=kind) for kind in ("fixed", "moving"))
    assert error(fixed.positions, moving.positions).mean() > 1
    assert "relative" in moving.notes[-1]


@pytest.mark.parametrize("fps", [8, 25, 120])
def test_any_frame_rate_works(human, fps):
    footage = film(human_routine(10, fps=fps), np.random.default_rng(1), noise=0.02, take=10 * fps)
    assert error(human.lift(footage.poses).positions, footage.truth).mean() < 65


def test_stills_do_not_affect_each_other(human, footage):
    stills = footage.poses[::10].replace(fps=None, clip=None)
    together = human.lift(stills, repair=False)
    assert error(together.positions, footage.truth[::10]).mean() < 80
    assert error(human.lift(stills[7], repair=False).positions, together.positions[7]) < 1


def test_a_still_person_does_not_flicker(human):
    frozen = human_routine(10)[np.arange(0, 300, 30).repeat(60)].replace(
        clip=np.arange(10).repeat(60)
    )
    lifted = human.lift(film(frozen, np.random.default_rng(0), noise=0.02).poses)
    steps = np.diff(centred(lifted.positions).reshape(10, 60, 15, 3), axis=1)
    assert np.linalg.norm(steps, axis=3).mean() < 0.006
    steps = np.diff(centred(lifted.hypotheses[:, 0]).reshape(10, 60, 15, 3), axis=1)
    assert np.mean(np.linalg.norm(steps, axis=3).max(axis=2) > 0.05) < 0.06


def test_short_gaps_are_lifted_with_wider_bars_and_long_ones_stay_empty(human, footage):
    positions = footage.poses.positions[:150].copy()
    positions[20:22], positions[60:100, 3:], positions[120] = np.nan, np.nan, 5.0
    lifted = human.lift(footage.poses[:150].replace(positions=positions), repair=False)
    empty = np.isnan(lifted.positions).any(axis=(1, 2))
    np.testing.assert_array_equal(np.flatnonzero(empty), np.r_[60:100])
    assert lifted.std[20:22, :15].mean() > 1.1 * lifted.std[[18, 23], :15].mean()
    assert error(lifted.positions[~empty], footage.truth[:150][~empty]).mean() < 70


@pytest.mark.parametrize("n", range(7))
def test_the_shortest_tracks_work(human, footage, n):
    lifted = human.lift(footage.poses[:n])
    assert lifted.hypotheses.shape == (n, 10, 29, 3)
    assert np.isfinite(lifted.positions).all()


def test_nonsense_is_flagged_and_stays_finite(human, footage):
    positions = np.random.default_rng(0).uniform(300, 700, (50, 29, 2))
    lifted = human.lift(Poses(positions, human.keypoints_, image_size=(1920, 1080)), force=True)
    assert lifted.unfamiliar.mean() > 0.8
    assert np.isfinite(lifted.positions).all()
    assert (lifted.std > 0).all()


def test_a_long_track_is_lifted_in_parts_without_seams(human, monkeypatch):
    poses = film(human_routine(8), np.random.default_rng(1), noise=0.01, take=240).poses
    poses = poses[np.abs(np.arange(3600) % 478 - 239)]
    monkeypatch.setattr(tracks, "SECTION_POINTS", 10**9)
    whole = human.lift(poses, repair=False, force=True)
    monkeypatch.setattr(tracks, "SECTION_POINTS", 0)
    monkeypatch.setattr(answer, "_MOST_IN_MEMORY", 0)
    parts = human.lift(poses, repair=False, force=True)
    assert error(parts.positions, whole.positions).max() < 6
    assert np.abs(parts.positions - whole.positions).max() < 0.02
    assert error(parts.hypotheses[:, 0], whole.hypotheses[:, 0]).mean() < 3
    assert np.ptp(np.linalg.norm(parts.positions[:, 3] - parts.positions[:, 5], axis=1)) < 5e-4


def test_a_stream_is_nearly_as_good_as_the_whole_track(human, footage, lifted):
    stream = human.stream(footage.poses.keypoints, image_size=(1920, 1080))
    streamed = concatenate([stream.push(points) for points in footage.poses.positions[:150]])
    truth = footage.truth[:150]
    assert (
        error(streamed.positions, truth).mean() < 1.3 * error(lifted.positions[:150], truth).mean()
    )
    assert coverage(streamed, truth) > 0.8


def test_a_stream_outlives_gaps_and_refuses_other_shapes(human, footage):
    stream = human.stream(human.keypoints_[:13], fps=60)
    for row, points in enumerate(footage.poses.positions[:90, :13]):
        lost = row in (0, 10, 11) or 30 <= row < 60
        found = stream.push(points, np.zeros(13) if lost else np.ones(13))
        assert np.isnan(found.positions).any() == lost
    with pytest.raises(InputError, match=r"takes points \(13, 2\)"):
        stream.push(np.ones((15, 2)))


def test_a_saved_model_gives_the_same_answer(human, footage, lifted, tmp_path):
    human.save(tmp_path / "m.posekin")
    again = load(tmp_path / "m.posekin").lift(footage.poses, repair=False)
    np.testing.assert_allclose(again.positions, lifted.positions, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda poses: poses.select([0, 1, 2]), {}, "knows 3 of the input's keypoints"),
        (lambda poses: hiding(poses, slice(3, None)), {}, "No frame shows"),
        (lambda poses: poses.replace(keypoints=["tail", *poses.keypoints[1:]]), {}, "an animal's"),
        (lambda poses: poses.replace(positions=0 * poses.positions), {}, "No frame shows"),
        (lambda poses: poses.positions, {}, "needs Poses"),
        (lambda _: human_routine(1), {}, "3D already"),
        (lambda poses: poses, {"height": 180}, "in metres"),
        (lambda poses: poses, {"focal_length": -1}, "positive number of pixels"),
        (lambda poses: poses, {"tilt": 120}, "from -90"),
        (lambda poses: poses, {"camera": "drone"}, "fixed or moving"),
    ],
)
def test_bad_input_is_named(human, footage, change, options, message):
    with pytest.raises(InputError, match=message):
        human.lift(change(footage.poses[:30]), **options)


def test_an_unfitted_lifter_says_so(footage):
    with pytest.raises(InputError, match="Call fit"):
        Lifter().lift(footage.poses)
