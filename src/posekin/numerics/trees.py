"""Minimum spanning trees."""

import numpy as np


def spanning_tree(costs: np.ndarray, root: int = 0) -> np.ndarray:
    """The (K - 1, 2) links of parent and child with the least total of symmetric `costs` (K, K).

    Each parent comes before its children. A NaN or infinite cost is taken only as a last resort.
    """
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree  # slow to import

    # Only the order of the costs matters, and SciPy takes 0 and NaN for no link at all.
    ranks = 1 + np.unique(costs, return_inverse=True)[1].reshape(costs.shape)
    order, parents = breadth_first_order(minimum_spanning_tree(ranks), root, directed=False)
    return np.column_stack([parents[order[1:]], order[1:]]).astype(np.intp)
