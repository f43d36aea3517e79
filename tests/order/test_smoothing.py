import numpy as np
import pytest

from posekin import OrderConstraints
from posekin.numerics.procrustes import place
from posekin.order.smoothing import enforce

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
DENTED = np.array([[0, 0], [1, 0], [0.3, 0.3], [0, 1]])


def slow_enforce(rows, shape, depth, determinants):
    """Section 3.3 in the plane: rounds in which a point is passed over once it cannot be helped."""
    passed, before = [], np.inf
    while len(wrong := rows[determinants(shape, rows) <= 0]):
        points = [p for p in range(len(shape)) if p in wrong and p not in passed]
        if not points:
            if len(wrong) == before:
                break
            passed, before = [], len(wrong)
            continue
        point, candidates = max(points, key=list(wrong.ravel()).count), []
        for row in wrong[(wrong == point).any(1)]:
            a, b = shape[row[row != point]]
            foot = a + (b - a) * ((shape[point] - a) @ (b - a)) / ((b - a) @ (b - a))
            across = (foot - shape[point]) / np.linalg.norm(foot - shape[point])
            candidates.append(shape.copy())
            candidates[-1][point] = foot + depth * across
        counts = (determinants(candidates, rows) <= 0).sum(1)
        if counts.min() < len(wrong):
            shape = candidates[counts.argmin()]
        else:
            passed.append(point)
    return shape


@pytest.mark.parametrize("n_dims", [2])
def test_the_heuristic_is_that_of_the_paper(family, slow_determinants):
    rows = OrderConstraints.paper().fit(family(4)).table_
    for shape in family(10, 0.4):
        expected = slow_enforce(rows, shape, 0.01, slow_determinants)
        assert (expected != shape).any()
        np.testing.assert_allclose(enforce(rows.astype(np.uint16), shape, 0.01), expected)


def test_each_step_goes_a_twentieth_of_the_way():
    start = place(SQUARE, DENTED, np.ones(4))
    result = OrderConstraints.paper(n_steps=3).fit(SQUARE).transform(DENTED)
    np.testing.assert_allclose(result, DENTED + 0.95**3 * (start - DENTED), atol=1e-9)


def test_a_greater_depth_ends_further_inside(slow_determinants):
    def least(depth):
        prior = OrderConstraints.paper(depth=depth, step=1, n_steps=1).fit(SQUARE)
        return slow_determinants(prior.transform(DENTED), prior.table_).min()

    assert least(0.1) == pytest.approx(100 * least(0.001))
    assert least(0.001) > 0


def test_a_combination_starts_nearer_than_any_example_and_is_valid(family):
    examples = family(6, 0.2)
    shape = examples.mean(0) + family(1, 0.4)[0] - family(1, 0)[0]
    prior = OrderConstraints.paper(start="combination", step=1e-9, n_steps=1).fit(examples)
    start = prior.transform(shape)
    nearest = np.linalg.norm(place(examples, shape, np.ones(9)) - shape, axis=(1, 2)).min()
    assert prior.violations(start) == 0 < prior.violations(shape)
    assert np.linalg.norm(start - shape) < nearest


def test_violations_that_are_left_are_announced(family, rng, n_dims):
    prior = OrderConstraints.paper(step=1, n_steps=1).fit(family(2))
    with pytest.warns(UserWarning, match="violations are left") as caught:
        result = prior.transform(rng.normal(size=(3, 9, n_dims)))
    assert str(caught[0].message).startswith(f"{prior.violations(result).sum()} ")
