import numpy as np
import pytest

from posekin import OrderConstraints

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])


def strict(examples, **options):
    return OrderConstraints(strict=True, **options).fit(examples)


def test_the_table_is_the_rows_of_constant_sign(family, every_row, slow_determinants):
    examples = family(6, noise=0.3)
    constant = np.abs(np.sign(slow_determinants(examples, every_row)).sum(0)) == 6
    table = strict(examples).table_
    assert 0 < constant.sum() < len(every_row)
    np.testing.assert_array_equal(np.sort(table), every_row[constant])
    assert (slow_determinants(examples, table) > 0).all()


def test_violations_are_counted_wherever_the_shape_is(family, displace, slow_determinants):
    prior, shapes = strict(family(5)), family(30, noise=0.3)
    expected = (slow_determinants(shapes, prior.table_) <= 0).sum(1)
    assert expected.any()
    np.testing.assert_array_equal(prior.violations(displace(shapes)), expected)


def test_four_points_have_the_papers_fourteen_configurations(rng):
    assert len({strict(shape).table_.tobytes() for shape in rng.normal(size=(400, 4, 2))}) == 14


def test_examples_one_by_one_give_a_falling_curve_and_the_same_table(family, every_row):
    examples, prior = family(8), OrderConstraints.paper()
    sizes = [len(prior.partial_fit(example).table_) for example in examples]
    assert sizes == sorted(sizes, reverse=True)
    assert len(every_row) == sizes[0] > sizes[-1]
    np.testing.assert_array_equal(prior.table_, strict(examples).table_)
    assert not len(prior.partial_fit(examples[0][:, [1, 0, 2][: examples.shape[2]]]).table_)
    np.testing.assert_array_equal(prior.transform(-examples), -examples)


def test_collinear_and_coincident_points_have_no_sign():
    line = np.array([[0, 0], [1, 3], [3, 9], [5, 0]]) * 0.1 + 0.7
    assert sorted(map(sorted, strict(line).table_.tolist())) == [[0, 1, 3], [0, 2, 3], [1, 2, 3]]
    assert strict(SQUARE).violations(SQUARE[[0, 0, 2, 3]]) == 2


def test_a_missing_point_neither_makes_nor_breaks_a_row():
    gapped = np.where([[1], [0], [0], [0]], np.nan, SQUARE)
    prior = strict(gapped)
    assert prior.table_.tolist() == [[1, 2, 3]]
    assert len(prior.partial_fit(SQUARE).table_) == 4
    assert prior.violations([gapped, gapped * [1, -1]]).tolist() == [0, 1]


def test_chosen_rows_get_their_sign_from_the_examples():
    assert strict(SQUARE * [1, -1], rows=[[3, 0, 1]]).table_.tolist() == [[0, 3, 1]]


@pytest.mark.parametrize(("n_points", "n_dims"), [(200, 2), (60, 3)])
def test_large_shapes_are_handled(rng, n_points, n_dims):
    shapes = rng.normal(size=(n_points, n_dims)) + rng.normal(0, 0.03, (6, n_points, n_dims))
    prior = strict(shapes[:5])
    assert prior.violations(shapes[5]) > 1000
    assert prior.violations(prior.transform(shapes[5])) == 0
