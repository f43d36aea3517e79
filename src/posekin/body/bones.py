"""Bones: the pairs of keypoints whose distance is steady in a library."""

import numpy as np

from posekin.numerics.medians import quantile
from posekin.numerics.trees import spanning_tree
from posekin.poses.names import canonical, mirror_order
from posekin.poses.poses import Poses

_N_SAMPLES = 3000  # rows that are measured; fewer beyond 80 keypoints, as their pairs multiply
SHORTEST_CLIP = 10  # frames; shorter clips count as stills
_GLITCHES = 0.03  # the share of a pair's largest changes that its spread ignores
_MIDLINE = 0.7  # on a link's cost, so that a spine runs through itself and not by way of one hip
RIGID, _LOOSEST = 0.01, 0.2  # spreads that always count as steady, and that never do


def distances(library: Poses) -> tuple[np.ndarray, np.ndarray]:
    """(K, K) median distances, and their spread within one body as a share of the distance.

    Both are NaN for points that are never seen together.
    """
    rng, tracks = np.random.default_rng(0), library.tracks()
    bounds = tracks.bounds[[0, -1]] if len(library) < SHORTEST_CLIP * len(tracks) else tracks.bounds
    affordable = max(_N_SAMPLES // 10, _N_SAMPLES * 80**2 // len(library.keypoints) ** 2)
    places = rng.integers(len(library), size=min(_N_SAMPLES, affordable, 4 * len(library)))
    track = np.searchsorted(bounds, places, side="right") - 1
    partners = rng.integers(bounds[track], bounds[track + 1])
    both = np.stack([library[tracks.order[rows]].usable() for rows in (places, partners)])
    both = both.transpose(3, 0, 1, 2).copy()
    lengths, spreads = np.zeros((2, both.shape[3], both.shape[3]))
    for i in range(len(lengths) - 1):
        a, b = np.sqrt(((both[..., i + 1 :] - both[..., i, None]) ** 2).sum(axis=0))
        change = ((a - b) / np.maximum((a + b) / 2, 1e-12)) ** 2
        kept = change <= quantile(change, 1 - _GLITCHES)
        with np.errstate(invalid="ignore"):
            spreads[i, i + 1 :] = np.sqrt(change.sum(axis=0, where=kept) / kept.sum(axis=0) / 2)
        lengths[i, i + 1 :] = quantile(a, 0.5)
    return lengths + lengths.T, spreads + spreads.T


def tree_and_bones(
    lengths: np.ndarray, spreads: np.ndarray, twin: np.ndarray, top: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The steadiest links (K - 1, 2) that join all keypoints, and (K, K) which pairs are steady."""
    # Under noise, long pairs have the least relative spread, so the tree goes by the absolute one.
    costs, midline = lengths * (spreads + RIGID), twin == np.arange(len(twin))
    tree = spanning_tree(np.where(np.outer(midline, midline), _MIDLINE * costs, costs), top)
    usual = np.nan_to_num(quantile(spreads[tuple(tree.T)], 0.5))
    steady = (spreads <= np.clip(1.5 * usual, RIGID, _LOOSEST)) & (lengths > 0)
    # Noise hides what distant points do, so beyond the rigid pairs only neighbours count.
    reach = np.zeros(len(lengths))
    np.fmax.at(reach, tree, lengths[tuple(tree.T)][:, None])
    return tree, steady & ((spreads <= RIGID) | (lengths <= np.minimum.outer(reach, reach)))


def root_weights(library: Poses, lengths: np.ndarray) -> np.ndarray:
    """The middle of the hips, or else of two central, seldom missing keypoints on the midline."""
    missing = np.isnan(library[:: 1 + len(library) // _N_SAMPLES].usable()[..., 0]).mean(axis=0)
    names = canonical(library.keypoints, library.parents)
    chosen = np.isin(names, ("left_hip", "right_hip"))
    if chosen.sum() < 2 or missing[chosen].max() > 0.5:
        remoteness = np.nan_to_num(np.nanmean(lengths, axis=1)) * (1 + 10 * missing)
        index, twin = np.arange(len(names)), mirror_order(library.keypoints, library.pairs)
        chosen = np.isin(index, np.lexsort([remoteness, twin != index, missing > 0.5])[:2])
        chosen |= chosen[twin]
    return chosen / chosen.sum()
