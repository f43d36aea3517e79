"""Which keypoints go wrong together: limbs and their parts, found from distances alone."""

import numpy as np

from posekin.numerics.medians import median
from posekin.numerics.trees import spanning_tree
from posekin.repair.motion import radius, squares

MAX_PARTS = 10  # closer keypoints, such as a hand's, count as one part


def reaches(points: np.ndarray, share: float = 0.9) -> np.ndarray:
    """(K, K) the distance that two keypoints keep within, in this `share` of `points` (n, K, C)."""
    n_keypoints = points.shape[1]
    some = points[:: 1 + len(points) * n_keypoints**2 // 200_000]
    apart = np.sort(np.linalg.norm(some[:, :, None] - some[:, None], axis=-1), axis=0)
    rank = (share * np.isfinite(apart).sum(axis=0, keepdims=True)).astype(int)
    far = np.take_along_axis(apart, rank, 0)[0]
    return np.nan_to_num(far, nan=2 * np.nanmax(far, initial=1.0))


def beyond(points: np.ndarray, reach: np.ndarray, n_nearest: int = 300) -> np.ndarray:
    """(n, K) how far each point is beyond its `reach` from most of its nearest others, or 0."""
    others = np.argsort(reach - np.eye(len(reach)), axis=1)[:, 1 : 1 + n_nearest]
    others = others[:, :: -(-others.shape[1] // 16)]
    limits, excess = np.take_along_axis(reach, others, 1), np.zeros(points.shape[:2])
    for start in range(0, len(points), 1024):
        some = points[start : start + 1024]
        apart = np.sqrt(squares(some[:, :, None] - some[:, others])) - limits
        excess[start : start + 1024] = np.fmax(median(apart, -1), 0)
    return excess


def side_groups(reach: np.ndarray, pairs: np.ndarray, views: np.ndarray) -> np.ndarray:
    """(G, P) sets of side pairs that a detector may swap at once, none across two views."""
    left, right = pairs.T
    between = reach[np.ix_(left, left)] + reach[np.ix_(right, right)]
    found = [np.zeros((0, len(pairs)), bool)]
    for view in np.unique(views[left]):
        inside = views[left] == view
        sets = groups(between[np.ix_(inside, inside)])
        found.append(np.zeros((len(sets), len(pairs)), bool))
        found[-1][:, inside] = sets
    return np.concatenate(found)


def groups(reach: np.ndarray) -> np.ndarray:
    """(G, K) the whole, each part, and each branch of the shortest tree through the keypoints.

    A branch comes both with and without the part that it hangs from. The whole is first.
    """
    n = len(reach)
    edges = sorted(map(tuple, spanning_tree(reach)), key=lambda edge: reach[edge])
    loose = edges[max(0, n - MAX_PARTS) :]
    joined = np.eye(n, dtype=bool)
    for i, j in edges[: len(edges) - len(loose)]:
        joined[joined[i] | joined[j]] = joined[i] | joined[j]

    def branch(start: int, cut: tuple[int, int]) -> np.ndarray:
        members = joined[start].copy()
        for _ in loose:
            for i, j in loose:
                if (i, j) != cut and members[i] != members[j]:
                    members |= joined[i] | joined[j]
        return members

    sets = [np.ones(n, bool), *joined]
    for i, j in loose:
        one = branch(i, (i, j))
        sets += [one, ~one, one | joined[j], ~one | joined[i]]
    return np.unique(sets, axis=0)[::-1]


def followers(
    points: np.ndarray, columns: np.ndarray, others: np.ndarray, twin: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of the `others` of `points` (n, K, C) that keep near one of the `columns`.

    Also the place of each one's anchor in `columns`, and of its `twin` among themselves.
    """
    if not len(others):
        return others, others, others
    some = points[:: 1 + len(points) // 200]
    apart = np.sqrt(squares(some[:, others, None] - some[:, None, columns]))
    costs = np.full((len(twin), len(twin)), np.inf)
    costs[np.ix_(others, columns)] = median(apart) / median(radius(some[:, columns]))
    costs = np.fmin(costs, costs[twin][:, twin])  # twins move with twins
    # A keypoint of one side prefers another such, which can tell it of a swap.
    sided = twin != np.arange(len(twin))
    costs = np.nan_to_num(costs * np.where(np.outer(sided, sided), 0.7, 1), nan=np.inf)[:, columns]
    near = others[costs[others].min(axis=1) < 1]
    mates = np.where(np.isin(twin[near], near), twin[near], near)
    return near, costs[near].argmin(axis=1), np.searchsorted(near, mates)
