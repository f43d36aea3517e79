import numpy as np
import pytest

from posekin import OrderConstraints
from posekin.numerics.procrustes import standardise, turn
from posekin.order.calibration import upper_quantile


def rejected(prior, shapes):
    return (prior.violations(shapes) > 0).mean()


def exchange(shapes, a, b):
    result = shapes.copy()
    result[:, [a, b]] = shapes[:, [b, a]]
    return result


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_false_alarms_are_as_asked(family, displace, share):
    prior = OrderConstraints(false_alarms=share, n_tables=32)
    fits = (prior.fit(displace(family(3000, 0.2))) for _ in range(6))  # each is off by some 40 %
    rates = [rejected(fit, displace(family(2000, 0.2))) for fit in fits]
    assert np.mean(rates) == pytest.approx(share, rel=0.3)


@pytest.mark.parametrize("n_examples", [5, 30])
def test_a_few_examples_reject_little_good_data(family, n_dims, n_examples):
    priors = [OrderConstraints().fit(family(n_examples)) for _ in range(8)]
    assert np.mean([rejected(prior, family(200)) for prior in priors]) < 0.1
    assert all(rejected(prior, family(20) * [-1, 1, 1][:n_dims]) == 1 for prior in priors)


def test_examples_can_be_added_from_the_very_first(family, n_dims):
    prior = OrderConstraints()
    for example in family(3):
        prior.partial_fit(example)
        assert prior.violations(example) == 0
        assert prior.scores(example * [-1, 1, 1][:n_dims]) > 1


def test_near_copies_do_not_spoil_the_calibration_when_grouped(family, rng):
    clips = rng.integers(150, size=8000)
    frames = family(150, 0.3)[clips] + family(8000, 0.01) - family(1, 0)
    unseen = family(1000, 0.3)
    grouped = rejected(OrderConstraints(n_tables=128).fit(frames, clips), unseen)
    assert grouped < 0.03
    assert rejected(OrderConstraints(n_tables=128).fit(frames), unseen) > 2 * grouped


def test_a_few_bad_examples_change_little(family, n_dims):
    examples, mirror = family(200), [-1, 1, 1][:n_dims]
    examples[::40] *= mirror
    prior = OrderConstraints().fit(examples)
    assert rejected(prior, family(500)) < 0.04
    assert rejected(prior, family(100) * mirror) == 1
    assert not len(OrderConstraints(strict=True).fit(examples).table_)


def test_any_viewing_direction_works(rng):
    body = rng.normal(size=(10, 3))

    def views(n):
        points, yaw = body + rng.normal(0, 0.05, (n, 10, 3)), rng.uniform(0, 2 * np.pi, (n, 1))
        return np.dstack(
            [points[..., 0] * np.cos(yaw) + points[..., 2] * np.sin(yaw), points[..., 1]]
        )

    examples = views(1000)
    prior = OrderConstraints(n_tables=64).fit(examples)
    assert not len(OrderConstraints(strict=True).fit(examples).table_)
    assert rejected(prior, views(1000)) < 0.03
    assert rejected(prior, exchange(views(200), 0, 1)) > 0.8


def test_gaps_in_examples_and_shapes_are_allowed(family, displace, rng):
    def gapped(shapes):
        shapes[rng.random(shapes.shape[:2]) < 0.1] = np.nan
        shapes[:, 8] = np.nan
        return displace(shapes)

    prior = OrderConstraints(n_tables=32).fit(gapped(family(500)))
    assert rejected(prior, gapped(family(1000))) < 0.03
    assert rejected(prior, family(1000)) < 0.05  # a point that no example had
    assert rejected(prior, gapped(family(200)[:, [4, 5, 6, 7, 0, 1, 2, 3, 8]])) > 0.8


def test_blame_shares_out_the_score_and_finds_the_stray_point(family):
    prior, shapes = OrderConstraints().fit(family(200)), family(30)
    shapes[:, 3] += 2.5 * (shapes.mean(1) - shapes[:, 3])
    blame = prior.blame(shapes)
    np.testing.assert_allclose(blame.sum(1), prior.scores(shapes), rtol=1e-5)
    assert (blame.argmax(1) == 3).mean() > 0.9


def test_a_hinge_is_kept_from_bending_backwards(rng, displace):
    def legs(angles):
        shapes = np.tile([[0, 0, 0], [0.5, 0, 0], [0, -1, 0], [0, -1, 0.0]], (len(angles), 1, 1))
        shapes[:, 3, 1:] -= np.c_[np.cos(angles), np.sin(angles)]
        return displace(np.concatenate([shapes, rng.normal(0, 0.5, (len(angles), 3, 3))], axis=1))

    prior = OrderConstraints(rows=[[0, 1, 2, 3]], n_tables=8).fit(legs(rng.uniform(0, 2, 1000)))
    assert rejected(prior, legs(rng.uniform(0, 2, 500))) < 0.03
    assert rejected(prior, legs(np.full(100, -0.4))) > 0.95


def test_sampled_rows_serve_many_points(rng):
    shapes = rng.normal(size=(60, 2)) + rng.normal(0, 0.05, (400, 60, 2))
    prior = OrderConstraints().fit(shapes[:100])
    assert rejected(prior, shapes[100:]) < 0.05
    assert rejected(prior, exchange(shapes[100:], 0, 1)) > 0.9


@pytest.mark.parametrize("n_scores", [8, 50, 2000])
def test_the_threshold_is_exceeded_as_often_as_asked(rng, n_scores):
    thresholds = [upper_quantile(rng.exponential(size=n_scores), 0.01) for _ in range(1000)]
    assert np.exp(-np.array(thresholds)).mean() == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize(("n_examples", "copies"), [(8, 1), (60, 1), (30, 20)])
def test_a_state_without_examples_holds_none_of_their_shapes(family, n_examples, copies):
    examples = family(n_examples, 0.2)
    prior = OrderConstraints().fit(examples.repeat(copies, 0), np.arange(n_examples).repeat(copies))
    tables, shapes = prior.state(examples=False)["tables"], standardise(examples)[0]
    usual = np.linalg.norm(turn(shapes, tables["reference"]) - tables["reference"], axis=(1, 2))
    for kept in [tables["reference"], *tables["templates"]]:
        assert np.linalg.norm(turn(shapes, kept) - kept, axis=(1, 2)).min() > 0.25 * usual.mean()
