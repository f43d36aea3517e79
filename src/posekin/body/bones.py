"""Bones: the pairs of keypoints whose distance is steady in a library."""

from dataclasses import dataclass

import numpy as np

from posekin.poses.names import canonical, mirror_order
from posekin.poses.poses import Poses

_N_SAMPLES = 3000
_SHORTEST_CLIP = 10  # frames; shorter clips count as stills
_GLITCHES = 0.03  # the share of a pair's largest changes that its spread ignores
_RIGID, _LOOSEST = 0.01, 0.2  # spreads that always count as steady, and that never do


@dataclass(frozen=True)
class Bones:
    """The structure of a skeleton of K keypoints.

    Attributes:
        pairs: (B, 2) keypoints whose distance is steady.
        lengths: (B,) their median distance, in the library's units.
        spreads: (B,) its standard deviation within one clip, as a share of the length.
        tree: (K - 1, 2) parent and child, from the root outward. It joins all keypoints by the
            steadiest links there are, whether or not these are steady enough for `pairs`.
        root: (K,) weights that sum to 1, so that `root @ pose` is the body's position.
    """

    pairs: np.ndarray
    lengths: np.ndarray
    spreads: np.ndarray
    tree: np.ndarray
    root: np.ndarray

    @property
    def parents(self) -> np.ndarray:
        """(K,) each keypoint's parent in `tree`, or -1."""
        parents = np.full(len(self.root), -1)
        parents[self.tree[:, 1]] = self.tree[:, 0]
        return parents


def find_bones(library: Poses) -> Bones:
    """Measure a 3D library, which may have gaps and clips of bodies of different sizes."""
    rows, partners = _rows_of_one_body(library)
    first, second = library[rows].usable(), library[partners].usable()
    lengths, spreads = _distances(first, second)
    root = _root(library, lengths, np.isnan(first[..., 0]).mean(axis=0))
    # Under noise, long pairs have the least relative spread, so the tree goes by the absolute one.
    tree = _spanning_tree(lengths * (spreads + 2 * _RIGID), int(root.argmax()))
    usual = np.nan_to_num(median(spreads[tree[:, 0], tree[:, 1]]))
    steady = (spreads <= np.clip(1.5 * usual, _RIGID, _LOOSEST)) & (lengths > 0)
    # Noise hides what distant points do, so beyond the rigid pairs only neighbours count.
    reach = np.zeros(len(root))
    np.fmax.at(reach, tree, lengths[tree[:, 0], tree[:, 1]][:, None])
    steady &= (spreads <= _RIGID) | (lengths <= np.minimum.outer(reach, reach))
    i, j = np.nonzero(np.triu(steady))
    return Bones(np.c_[i, j], lengths[i, j], spreads[i, j], tree, root)


def median(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """A quantile along axis 0, skipping NaN. Quicker than NumPy's, and it never warns."""
    if len(values) == 0:
        return np.full(values.shape[1:], np.nan)
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    place = np.rint(share * last).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=0), place[None], axis=0)[0]


def _rows_of_one_body(library: Poses) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, and for each another row of its clip, or of anywhere if clips are too short."""
    rng = np.random.default_rng(0)
    tracks = library.tracks()
    bounds = tracks.bounds
    if len(library) < _SHORTEST_CLIP * len(tracks):
        bounds = bounds[[0, -1]]
    places = rng.integers(len(library), size=min(_N_SAMPLES, 4 * len(library)))
    track = np.searchsorted(bounds, places, side="right") - 1
    return tracks.order[places], tracks.order[rng.integers(bounds[track], bounds[track + 1])]


def _distances(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, K) median distances and their relative spreads. NaN for points never seen together."""
    n_keypoints = first.shape[1]
    lengths, spreads = np.zeros((2, n_keypoints, n_keypoints))
    both = np.stack([first, second]).transpose(3, 0, 1, 2).copy()
    for i in range(n_keypoints - 1):
        a, b = np.sqrt(((both[..., i + 1 :] - both[..., i, None]) ** 2).sum(axis=0))
        change = ((a - b) / np.maximum((a + b) / 2, 1e-12)) ** 2
        kept = change <= median(change, 1 - _GLITCHES)
        with np.errstate(invalid="ignore"):
            spreads[i, i + 1 :] = np.sqrt(change.sum(axis=0, where=kept) / kept.sum(axis=0) / 2)
        lengths[i, i + 1 :] = median(a)
    return lengths + lengths.T, spreads + spreads.T


def _root(library: Poses, lengths: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The middle of the hips, or else of two central, seldom missing keypoints on the midline."""
    names = canonical(library.keypoints, library.parents)
    chosen = np.isin(names, ("left_hip", "right_hip"))
    if chosen.sum() < 2 or missing[chosen].max() > 0.5:
        remoteness = np.nan_to_num(np.nanmean(lengths, axis=1)) * (1 + 10 * missing)
        index, twin = np.arange(len(names)), mirror_order(library.keypoints, library.pairs)
        chosen = np.isin(index, np.lexsort([remoteness, twin != index, missing > 0.5])[:2])
        chosen |= chosen[twin]
    return chosen / chosen.sum()


def _spanning_tree(costs: np.ndarray, start: int) -> np.ndarray:
    """Prim's algorithm, which gives each parent before its children."""
    costs = np.nan_to_num(costs, nan=np.finfo(float).max)
    inside = np.arange(len(costs)) == start
    links = np.empty((len(costs) - 1, 2), np.intp)
    for link in links:
        crossing = np.where(inside[:, None] & ~inside, costs, np.inf)
        link[:] = np.unravel_index(crossing.argmin(), costs.shape)
        inside[link[1]] = True
    return links
