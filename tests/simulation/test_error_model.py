from dataclasses import replace

import numpy as np
import pytest

from posekin.simulation.error_model import GAP, JUMP, SOUND, ErrorModel, _autoregress

TWIN = np.array([0, 2, 1, 4, 3, 5])
BODY = 100 * np.array([[0, -1.5], [-1, -0.5], [1, -0.5], [-0.7, 1], [0.7, 1], [0, 0.3]])


def sampled(model, n=60_000, track=600):
    step = np.where(np.arange(n) % track, 1 / 60, np.inf)
    truth = np.tile(BODY, (n, 1, 1))
    return truth, step, model.sample(truth, 100.0, step, TWIN, np.random.default_rng(0))


def test_fitting_a_sample_gives_the_model_back():
    model = ErrorModel.typical()
    truth, step, found = sampled(model)
    again = ErrorModel.fit(
        found.points, found.confidence, truth, np.full(len(step), 100), step, TWIN
    )
    assert again.jitter == pytest.approx(model.jitter, rel=0.25)
    assert again.drift == pytest.approx(model.drift, rel=0.15)
    assert again.shares == pytest.approx(model.shares, rel=0.35)


def test_short_tracks_have_as_many_faults_as_long_ones():
    model = ErrorModel.typical()
    long, short = (np.mean(sampled(model, track=track)[2].fault > 0) for track in (600, 3))
    assert short == pytest.approx(long, rel=0.15)


def test_variances_are_the_mean_squared_errors_at_each_confidence():
    model = replace(ErrorModel.typical(), shares=np.array([0, 0.05, 0, 0]))
    truth, _, found = sampled(model)
    squares = np.mean((found.points - truth) ** 2, axis=2) / 100**2
    stated = model.variances(found.confidence)
    for some in found.confidence > 0.9, found.confidence < 0.6:
        assert stated[some].mean() == pytest.approx(squares[some].mean(), rel=0.35)
    assert (
        found.confidence[found.fault == JUMP].mean() < found.confidence[found.fault == SOUND].mean()
    )


def test_the_true_model_scores_best():
    model = ErrorModel.typical()
    truth, _, found = sampled(model, 6000)
    errors = (found.points - truth) / 100
    assert np.isnan(errors[found.fault == GAP]).all()
    rivals = [replace(model, drift=model.drift * factor) for factor in (0.5, 2)]
    best = model.score(errors, found.confidence)
    assert best > max(model.score(errors), *(m.score(errors, found.confidence) for m in rivals))


def test_a_source_can_be_left_out_and_a_model_saved():
    model = ErrorModel.typical(without="rat")
    assert model.shares[JUMP - 1] < ErrorModel.typical().shares[JUMP - 1]
    np.testing.assert_equal(ErrorModel.from_state(model.state()).state(), model.state())


def test_drift_is_the_product_with_a_cholesky_factor():
    rng = np.random.default_rng(0)
    white, seconds = rng.normal(size=(20, 3)), np.cumsum(rng.random(20))
    expected = np.linalg.cholesky(np.exp(-np.abs(seconds[:, None] - seconds))) @ white
    _autoregress(white, np.exp(-np.diff(seconds, prepend=0)))
    np.testing.assert_allclose(white, expected, atol=1e-9)
