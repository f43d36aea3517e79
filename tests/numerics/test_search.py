import numpy as np
import pytest
from scipy.spatial.distance import cdist

from posekin.numerics.search import Index


def cloud(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d)).astype(np.float32)


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (17, 3, 17), (500, 33, 40), (4000, 8, 1)])
def test_small_data_is_searched_exactly(n, d, k):
    points, queries = cloud(n, d), cloud(30, d, 1)
    rows, squared = Index.build(points, np.random.default_rng(0)).search(queries, k)
    truth = cdist(queries, points, "sqeuclidean")
    np.testing.assert_allclose(squared, np.sort(truth)[:, :k], rtol=1e-4)
    np.testing.assert_allclose(squared, np.take_along_axis(truth, rows, 1), rtol=1e-4)


def test_ties_neither_repeat_a_row_nor_hide_a_nearer_one():
    points = np.vstack([np.ones((300, 2)), np.zeros((3, 2))])
    rows, squared = Index(points).search(np.zeros((1, 2)), 20)
    assert len(set(rows[0])) == 20
    assert squared[0].tolist() == [0] * 3 + [2] * 17


def test_large_data_is_searched_with_high_recall():
    points, queries = cloud(20_000, 6), cloud(100, 6, 1)
    index = Index.build(points, np.random.default_rng(0))
    assert index.n_probes < len(index.centres) / 5
    truth = cdist(queries, points).argsort()[:, :30]
    assert (index.search(queries, 30)[0][:, :, None] == truth[:, None]).sum(1).mean() > 0.85


def test_cells_that_were_emptied_still_give_k_neighbours():
    points = cloud(6000, 2)
    kept = np.flatnonzero(points[:, 0] > 2)
    index = Index.build(points, np.random.default_rng(0)).over(points[kept], kept)
    query = np.array([[-3.0, 0.0]])
    assert (
        index.search(query, 9)[0].tolist() == cdist(query, points[kept]).argsort()[:, :9].tolist()
    )
