import numpy as np

from posekin.order.determinants import all_rows, cofactors, determinants, gradients


def test_all_rows_are_the_combinations(n_dims, every_row):
    np.testing.assert_array_equal(all_rows(9, n_dims), every_row)


def test_determinants_match_numpy(family, n_dims, slow_determinants):
    shapes, rows = family(5), all_rows(9, n_dims)
    np.testing.assert_allclose(determinants(shapes, rows), slow_determinants(shapes, rows))


def test_derivatives_match_finite_differences(family, n_dims, slow_determinants):
    shapes, rows = family(2), all_rows(9, n_dims)
    nudges = np.eye(9 * n_dims).reshape(-1, 9, n_dims)  # exact: it is linear in each coordinate
    slopes = slow_determinants(shapes[1] + nudges, rows) - slow_determinants(shapes[1], rows)
    places = rows[:, :, None].astype(int) * n_dims + np.arange(n_dims)
    expected = slopes[places, np.arange(len(rows))[:, None, None]]
    found = np.array([cofactors(shapes[1], rows, r) for r in range(len(rows))])
    np.testing.assert_allclose(found[:, : n_dims + 1, :n_dims], expected, atol=1e-10)


def test_gradients_match_finite_differences(family, n_dims, slow_determinants, rng):
    shapes, rows = family(2), all_rows(9, n_dims)
    factors = rng.normal(size=(2, len(rows))).clip(0)
    nudges = np.eye(9 * n_dims).reshape(-1, 9, n_dims)
    slopes = slow_determinants(shapes[1] + nudges, rows) - slow_determinants(shapes[1], rows)
    found = gradients(shapes, rows, factors.astype(np.float32))[1]
    np.testing.assert_allclose(found.ravel(), slopes @ factors[1], atol=1e-4)
