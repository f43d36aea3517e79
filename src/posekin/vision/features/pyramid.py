"""The pyramid match kernel between sets of descriptors (Grauman and Darrell, 2005).

Two descriptors match at the finest level at which they share a bin, and a match counts half as much
for each level that it is coarser. Bins follow the data, where the original's are a uniform grid,
which in a hundred dimensions leaves every descriptor alone in its bin.
"""

import numpy as np

SPLITS = 2  # halvings from one level to the next
LEVELS = 5
DEPTH = SPLITS * LEVELS


def learn_bins(descriptors: np.ndarray) -> np.ndarray:
    """Planes (2**DEPTH, d + 1) that halve descriptors (m, d) across their widest direction.

    Plane 1 is the root's, and plane i has the children 2i and 2i + 1.
    """
    planes = np.zeros((2**DEPTH, descriptors.shape[1] + 1), np.float32)
    members = {1: descriptors}
    for node in range(1, len(planes)):
        rows = members.pop(node)
        if len(rows) > 1:
            centred = rows - rows.mean(axis=0)
            axis = centred[np.argmax((centred**2).sum(axis=1))]
            for _ in range(8):  # power iteration
                axis = centred.T @ (centred @ axis)
                axis /= np.linalg.norm(axis) + 1e-20
            planes[node] = *axis, np.median(rows @ axis)
        above = rows @ planes[node, :-1] > planes[node, -1]
        members[2 * node], members[2 * node + 1] = rows[~above], rows[above]
    return planes


def pyramids(sets: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Weighted histograms (n, bins) of sets (n, m, d) at every level. Each row sums to 1."""
    n, m, _ = sets.shape
    node = np.ones((n, m), np.intp)
    for _ in range(DEPTH):
        plane = planes[node]
        node = 2 * node + (np.einsum("nmd,nmd->nm", sets, plane[..., :-1]) > plane[..., -1])
    leaves = node + (np.arange(n)[:, None] - 1) * 2**DEPTH
    counts = np.bincount(leaves.ravel(), minlength=n * 2**DEPTH).reshape(n, -1)
    levels = []
    for level in range(LEVELS + 1):
        # A match is also found at every coarser level, so a level adds its weight less the next's.
        levels.append(counts * 0.5 ** min(level + 1, LEVELS) / m)
        counts = counts.reshape(n, -1, min(2**SPLITS, counts.shape[1])).sum(axis=2)
    return np.hstack(levels, dtype=np.float32)


def match(pyramids_a: np.ndarray, pyramids_b: np.ndarray) -> np.ndarray:
    """The kernel (n, m): the intersection of two pyramids, 1 for equal sets."""
    across = np.ascontiguousarray(pyramids_b.T)
    kernel = np.empty((len(pyramids_a), len(pyramids_b)), np.float32)
    for out, row in zip(kernel, pyramids_a, strict=True):
        used = np.flatnonzero(row)
        np.minimum(across[used], row[used, None]).sum(axis=0, out=out)
    return kernel
