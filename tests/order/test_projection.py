import numpy as np
import pytest
from scipy.optimize import minimize

from posekin import InputError, OrderConstraints
from posekin.order import descent, newton

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
DENTED = np.array([[0, 0], [1, 0], [0.3, 0.3], [0, 1]])


@pytest.fixture(params=[True, False], ids=["strict", "local"])
def prior(request, family):
    return OrderConstraints(strict=request.param).fit(family(8 if request.param else 200))


def test_any_input_ends_valid_and_then_stays(prior, family, n_dims, displace, rng):
    mirrored = family(5) * [-1, 1, 1][:n_dims]
    flat = family(2) * [0, 1, 1][:n_dims]
    wild = rng.normal(size=(10, 9, n_dims))
    shapes = displace(np.concatenate([family(20, 0.4), mirrored, flat, wild, 0 * flat]))
    before = shapes.copy()
    result = prior.transform(shapes)
    assert (prior.violations(shapes) > 0).sum() > 20
    assert not prior.violations(result).any()
    np.testing.assert_array_equal(prior.transform(result), result)
    np.testing.assert_array_equal(shapes, before)


def test_noise_is_reduced(prior, family, rng):
    truth = family(40)
    noisy = truth + rng.normal(0, 0.5, truth.shape)
    kept = np.linalg.norm(prior.transform(noisy) - truth) / np.linalg.norm(noisy - truth)
    assert kept < 0.9


def test_units_and_place_do_not_matter(prior, family):
    shapes = family(5, 0.4)
    moved = (prior.transform(shapes * 1e-6 + 1e-3) - 1e-3) / 1e-6
    np.testing.assert_allclose(moved, prior.transform(shapes), atol=1e-3)


def test_doubtful_points_move_and_sure_ones_stay(prior, family):
    shapes = family(10, 0.02)
    shapes[:, 0] += 3 * (shapes.mean(1) - shapes[:, 0]) + 1
    moves = np.linalg.norm(prior.transform(shapes, [0] + [1] * 8) - shapes, axis=2)
    assert moves[:, 0].min() > 0.1
    assert moves[:, 1:].max() < 0.03


def test_missing_points_are_filled_in(prior, family, displace):
    truth = displace(family(20, 0.02))
    gapped = truth.copy()
    gapped[:, 2, 0] = np.nan
    gapped[-1, 1:] = np.nan
    result = prior.transform(gapped)
    errors = np.linalg.norm(result - truth, axis=2)[:-1] / truth.std(1).mean(1)[:-1, None]
    assert errors[:, 2].max() < 0.6
    assert np.delete(errors, 2, axis=1).max() < 0.05
    np.testing.assert_array_equal(result[-1], gapped[-1])  # one point is too few to go by


def test_confidence_can_free_a_single_coordinate():
    confidence = np.ones((4, 2))
    confidence[2, 1] = 0
    result = OrderConstraints(strict=True).fit(SQUARE).transform(DENTED, confidence)
    np.testing.assert_allclose(result, [[0, 0], [1, 0], [0.3, 0.7], [0, 1]], atol=0.02)


def test_a_slight_violation_gets_a_slight_correction():
    barely = np.array([[0, 0], [1, 0], [0.499, 0.499], [0, 1]])
    result = OrderConstraints(strict=True).fit(SQUARE).transform(barely)
    assert 0 < np.abs(result - barely).max() < 0.003


def test_the_strict_solver_finds_a_local_minimum(family, slow_determinants, monkeypatch):
    monkeypatch.setattr(newton, "MARGIN", newton.LEAST_MARGIN)
    prior, shapes = OrderConstraints(strict=True).fit(family(8)), family(5, 0.3)
    for shape, result in zip(shapes, prior.transform(shapes), strict=True):

        def signs(x, shape=shape):
            return slow_determinants(x.reshape(shape.shape), prior.table_)

        best = minimize(
            lambda x, shape=shape: ((x - shape.ravel()) ** 2).sum(),
            result.ravel(),
            constraints={"type": "ineq", "fun": signs},
        )
        assert np.linalg.norm(result - shape) == pytest.approx(
            np.sqrt(best.fun), rel=0.01, abs=1e-3
        )


def test_a_failing_solver_falls_back_on_an_example(prior, family, monkeypatch):
    for solver in newton, descent:
        monkeypatch.setattr(solver, "solve", lambda table, shapes, weights, starts: shapes.copy())
    shapes = family(10, 0.6)
    result = prior.transform(shapes)
    assert prior.violations(shapes).any()
    assert not prior.violations(result).any()
    assert np.linalg.norm(result - shapes) < np.linalg.norm(family(10) - shapes)


def test_a_table_that_nothing_satisfies_is_reported():
    # The one pair of sign patterns, of sixteen, that four points in a plane cannot have.
    examples = np.full((4, 4, 2), np.nan)
    for example, row in zip(examples, [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]], strict=True):
        example[row] = SQUARE[:3]
    with pytest.raises(InputError, match="contradict"):
        OrderConstraints(strict=True).fit(examples).transform(SQUARE)


def test_stacked_walking_cycles_lose_half_their_error(shared):
    task = np.load(shared / "data/tasks/stacked.npz")
    prior = OrderConstraints(strict=True).fit(task["examples"])
    result = prior.transform(task["noisy"])
    after, before = np.linalg.norm([result, task["noisy"]] - task["truth"], axis=3).mean((1, 2))
    assert not prior.violations(result.astype(np.float32)).any()
    assert after < before / 2
