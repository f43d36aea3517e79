import numpy as np
import pytest

from posekin.body.fingerprints import fingerprints, row_hashes
from posekin.body.human.actions import human_routine
from posekin.errors import InputError
from posekin.lifting import evaluation, holdout
from posekin.lifting.images.lifter import ImageLifter
from posekin.lifting.lifter import Lifter
from posekin.poses.poses import Poses


@pytest.fixture(scope="module")
def library():
    return human_routine(4, 0, n_clips=10).select(range(15))


@pytest.fixture(scope="module")
def trained(library):
    return Lifter(effort=0.02).fit(library)


@pytest.fixture(autouse=True)
def few_views(monkeypatch):
    monkeypatch.setattr(evaluation, "_BASELINE_VIEWS", 10_000)
    monkeypatch.setattr(evaluation, "_FEWEST_TESTED", 1000)


def numbered(poses):
    return poses.replace(time=np.arange(len(poses)))


@pytest.mark.parametrize("seed", range(5))
def test_whole_clips_are_held_out(library, seed):
    rest, test, how = holdout.split(numbered(library), np.random.default_rng(seed))
    assert how == "whole clips" and len(test) == 240 and len(rest) == 960
    assert not set(library.clip[rest.time]) & set(library.clip[test.time])


def test_a_single_clip_is_cut_into_blocks_with_a_margin():
    rest, test, how = holdout.split(numbered(human_routine(20)), np.random.default_rng(0))
    assert "blocks" in how and len(test) == 120
    assert abs(rest.time[:, None] - test.time).min() == 16
    assert all((np.diff(p.time[rows]) == 1).all() for p in (rest, test) for rows in p.tracks())


def test_copies_of_held_out_poses_are_not_trained_on(library):
    twice = Poses(np.r_[library.positions, library.positions * 1000], library.keypoints,
                  fps=30, clip=np.r_[library.clip, library.clip + 10])  # fmt: skip
    rest, test, _ = holdout.split(numbered(twice), np.random.default_rng(0))
    assert not set(rest.time % 1200) & set(test.time % 1200)


def test_fingerprints_survive_units_and_axes_but_tell_poses_apart(library):
    moved = (library.positions[..., [2, 0, 1]] * 1000 + 5).astype(np.float32)
    assert np.isin(row_hashes(moved), fingerprints(library)).mean() > 0.8
    assert not np.isin(
        row_hashes(human_routine(40, 1).positions[:, :15]), fingerprints(library)
    ).any()


def test_the_scores_are_those_of_a_lifter_with_known_errors(trained, monkeypatch):
    filmed, film = [], evaluation.film

    def spy(*arguments, **options):
        filmed.append(film(*arguments, **options))
        return filmed[-1]

    def lift(poses, force):
        truth = filmed[-1].truth
        off = truth + np.array([1, 2, 3])
        off[:, 5, 2] += 0.3
        hypotheses = np.stack([off, (off + truth) / 2], axis=1)
        return Poses(off, poses.keypoints, hypotheses=hypotheses, std=np.full(off.shape, 0.1))

    monkeypatch.setattr(evaluation, "film", spy)
    monkeypatch.setattr(trained, "lift", lift)
    scores = evaluation.evaluate(trained, human_routine(10, 1).select(range(15))).clean
    assert (scores.error, scores.best_error) == pytest.approx((0.3 / 15, 0.15 / 15))
    assert scores.coverage == pytest.approx(1 - 1 / 39)
    assert 0.02 < scores.baseline_error < 0.15


def test_unseen_clips_in_other_units_and_with_gaps_are_scored_as_they_are(trained):
    other = human_routine(10, 1)
    other.positions[100:160, 5] = np.nan
    other = other.replace(positions=other.positions * 1000, units="mm").select(range(1, 15))
    result = evaluation.evaluate(trained, other)
    assert (result.refitted, result.n_poses, result.units) == (False, 300, "m")
    assert result.clean.best_error < 0.2 and result.noise == pytest.approx(0.02, rel=0.1)


def test_a_model_is_not_scored_on_what_it_has_seen(trained, library, monkeypatch):
    fitted, fit, before = [], Lifter.fit, trained.library_
    monkeypatch.setattr(Lifter, "fit", lambda self, rest: fitted.append(rest) or fit(self, rest))
    result = evaluation.evaluate(trained, library[:600])
    assert result.refitted and len(fitted[0]) + result.n_poses == 600
    assert trained.library_ is before
    with pytest.raises(InputError, match="has not seen"):
        evaluation.evaluate(trained, library[:35])


@pytest.fixture(scope="module")
def of_masks(library):
    return ImageLifter(n_examples=3000, elevation=10).fit(library)


def test_a_model_of_masks_is_scored_on_renderings_in_any_conventions(of_masks, monkeypatch):
    monkeypatch.setattr(evaluation, "_FEWEST_TESTED", 200)
    other = human_routine(8, 1).select(range(13))
    turned = other.replace(positions=other.positions[..., [2, 0, 1]] * 1000, units="mm", up="z")
    result = evaluation.evaluate(of_masks, turned)
    assert (result.refitted, result.n_poses, result.noise, result.units) == (False, 240, None, "m")
    for scores in (result.clean, result.noisy):
        assert 0.02 < scores.best_error < min(0.2, scores.baseline_error) and scores.coverage > 0.7


@pytest.mark.parametrize("remembers", [True, False])
def test_a_model_of_masks_is_not_scored_on_what_it_may_have_seen(library, remembers, monkeypatch):
    monkeypatch.setattr(evaluation, "_FEWEST_TESTED", 1)
    lifter, fitted, fit = ImageLifter(n_examples=200).fit(library), [], ImageLifter.fit
    lifter.seen_ = lifter.seen_ if remembers else None
    monkeypatch.setattr(ImageLifter, "fit", lambda self, p: fitted.append(p) or fit(self, p))
    result = evaluation.evaluate(lifter, library[:600])
    assert result.refitted and len(fitted[0]) + result.n_poses == 600


def test_a_model_of_2d_poses_is_refused(library):
    with pytest.raises(InputError, match="only score a 3D model"):
        evaluation.evaluate(ImageLifter(pose="2d", n_examples=200).fit(library), library)
