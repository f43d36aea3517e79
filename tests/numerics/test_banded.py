import numpy as np

from posekin.numerics.banded import Term, derivative, least_squares


def test_the_solution_is_that_of_a_dense_solver():
    rng, n = np.random.default_rng(0), 9
    terms, rows, targets = [], [], []
    for length in 1, 2, 3:
        m = n + 1 - length
        roots, stencil = rng.normal(size=(m, 3, 3)), rng.normal(size=(m, length))
        target = rng.normal(size=(m, 3, 2)) if length < 3 else None
        terms.append(Term(stencil, roots.transpose(0, 2, 1) @ roots, target))
        for t in range(m):
            rows.append(np.kron(np.pad(stencil[t], (t, n - t - length)), roots[t]))
            targets.append(np.zeros((3, 2)) if target is None else roots[t] @ target[t])
    expected = np.linalg.lstsq(np.vstack(rows), np.vstack(targets))[0]
    np.testing.assert_allclose(least_squares(terms, (n, 3, 2)).reshape(-1, 2), expected, atol=1e-5)


def test_a_parabola_has_one_curvature_at_uneven_times_and_none_is_taken_across_a_cut():
    times = np.array([0, 0.1, 0.4, 0.5, 0.9])
    stencil, seconds = derivative(np.r_[np.inf, np.diff(times)[:-1], np.inf], 2)
    found = np.sum(stencil * np.lib.stride_tricks.sliding_window_view(3 * times**2, 3), axis=1)
    np.testing.assert_allclose(found[:2], 6)
    np.testing.assert_allclose(seconds, [0.2, 0.2, 0])
