"""`Skeleton`: a library's names, twins, bones and size, and whether it is a person's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from posekin.body import bones
from posekin.body.bones import RIGID, SHORTEST_CLIP
from posekin.body.camera import body_size
from posekin.numerics.medians import median, quantile
from posekin.poses.names import canonical, is_symmetric, mirror_order
from posekin.poses.poses import Poses
from posekin.poses.spelling import words_of
from posekin.storage.fields import Record, Shape

_MOST_ROWS = 50_000  # beyond which only some of the clips are measured
# Shares of a person's height, after Drillis and Contini.
_HEIGHTS = {"shoulder": 0.818, "hip": 0.53, "knee": 0.285, "ankle": 0.039}
_TRUNK = ("left_shoulder", "right_shoulder", "left_hip", "right_hip")
_ANIMAL = re.compile(
    r"(^|_)((?<!pony_)tail(?!_?bone)|(?<!iliac_)wing|whisker|antenna|withers|beak|muzzle"
    r"|fore_?leg|hind)|snout|paw|hoof"
)


def animal_keypoint(keypoints: Iterable[str]) -> str | None:
    """The first keypoint that is named after something that people lack, if there is one."""
    return next((name for name in keypoints if _ANIMAL.search("_".join(words_of(name)))), None)


@dataclass(frozen=True)
class Skeleton(Record):
    """K keypoints, joined by B links. Bones are the steady links; the others hold it together.

    Lengths are in body sizes, and are those of the library's median body.

    Attributes:
        keypoints: The library's names.
        names: Their canonical names.
        twin: (K,) each keypoint's partner on the other side, or itself.
        symmetric: Whether a mirrored pose is a pose too.
        is_human: Whether it has a human's joints and no animal's, and stands on two legs.
        upright: Whether it is filmed as people are, and not from anywhere.
        root: (K,) weights that give the body's position.
        parents: (K,) a spanning tree, with -1 at its top.
        apart: (K, K) the RMS distance between keypoints.
        links: (B, 2) keypoints.
        steady: (B,) which links are bones.
        kinds: (B,) a number shared by links that keep their proportion, as twins do.
        lengths, slack: (B,) mean length, and its standard deviation within one body.
        size: The body size in the library's units.
        size_spread: The relative standard deviation of size among the library's bodies.
        height: From floor to crown when standing, for a human; otherwise the usual longest extent.
    """

    keypoints: list[str]
    names: list[str]
    twin: Annotated[np.ndarray, Shape("K", below="K")]
    symmetric: bool
    is_human: bool
    upright: bool
    root: Annotated[np.ndarray, Shape("K")]
    parents: Annotated[np.ndarray, Shape("K", below="K", least=-1)]
    apart: Annotated[np.ndarray, Shape("K", "K")]
    links: Annotated[np.ndarray, Shape("B", 2, below="K")]
    steady: Annotated[np.ndarray, Shape("B", kinds="b")]
    kinds: Annotated[np.ndarray, Shape("B", below="B")]
    lengths: Annotated[np.ndarray, Shape("B")]
    slack: Annotated[np.ndarray, Shape("B")]
    size: float
    size_spread: float
    height: float

    @classmethod
    def of(cls, library: Poses) -> Self:
        """Measure a 3D library, which may have gaps and clips of bodies of different sizes."""
        names = list(canonical(library.keypoints, library.parents))
        twin = mirror_order(library.keypoints, library.pairs)
        lengths, spreads = bones.distances(library)
        root = bones.root_weights(library, lengths)
        tree, pairs = bones.tree_and_bones(lengths, spreads, twin, int(root.argmax()))
        parents = np.full(len(names), -1)
        parents[tree[:, 1]] = tree[:, 0]

        tracks = library.tracks()
        library = library[tracks.order[tracks.track % -(-len(library) // _MOST_ROWS) == 0]]
        points = library.usable()
        growth = growth_of(library, tree)
        points /= growth[:, None, None]
        size, some = body_size(points), points[:: 1 + len(points) // 500]
        apart = np.linalg.norm(some[:, :, None] - some[:, None], axis=3) / size
        symmetric = is_symmetric(library.keypoints, library.pairs) and _on_midline(apart, twin)
        twin = twin if symmetric else np.arange(len(names))

        links, steady, kinds = _links(np.where(pairs, spreads, np.inf), tree, twin)
        measured = _lengths(points, links) / size
        slack = np.sqrt(_mean((measured - per_body(library, measured)) ** 2))
        looseness = slack / (_mean(measured) + 1e-9)
        # A trunk keeps its length in most frames, but not in all.
        steady &= looseness < max(0.8 * RIGID, 2 * median(looseness))
        usual = np.zeros((len(names), len(names)))
        usual[tuple(links.T)] = usual[tuple(links.T[::-1])] = _mean(measured)

        upright = _stands(some, names, library.up)
        longest = median(np.fmax.reduce(apart, axis=(1, 2)))
        return cls(
            keypoints=list(library.keypoints),
            names=names,
            twin=twin,
            symmetric=symmetric,
            is_human=upright and not animal_keypoint(library.keypoints),
            upright=upright,
            root=root.astype(np.float32),
            parents=parents,
            apart=np.sqrt(_mean(apart**2)),
            links=links,
            steady=steady,
            kinds=kinds,
            lengths=(usual[tuple(links.T)] + usual[tuple(twin[links].T)]) / 2,
            slack=slack,
            size=size,
            size_spread=float(growth.std()),
            height=float(_stature(some / size, names) if upright else longest),
        )

    def check(self) -> None:
        if not len(self.names) == len(self.twin) == len(self) == len(self.tree) + 1:
            raise ValueError("its skeleton is inconsistent")

    def __len__(self) -> int:
        return len(self.keypoints)

    @property
    def fewest(self) -> int:
        """The fewest keypoints from which a pose is lifted."""
        return min(max(-(-len(self) // 3), 3), 5 if self.is_human else 8)

    @cached_property
    def tree(self) -> np.ndarray:
        """(K - 1, 2) parent and child, from the top outward."""
        order = np.flatnonzero(self.parents < 0)[:1].tolist()
        for parent in order:
            order += np.flatnonzero(self.parents == parent).tolist()
        return np.column_stack([self.parents[order], order])[1:]

    @cached_property
    def axis(self) -> np.ndarray:
        """(K,) weights that give a vector along the body."""
        a, b = np.unravel_index(self.apart.argmax(), self.apart.shape)
        along = self.apart[a] - self.apart[b]
        return (along + along[self.twin]) / 2 - along.mean()

    def shares(self, close: float) -> np.ndarray:
        """(K,) weights by which keypoints within `close` body sizes of each other count as one."""
        return 1 / np.exp(-((self.apart / close) ** 2)).sum(axis=1)

    def centred(self, points: np.ndarray) -> np.ndarray:
        """Poses (..., K, 3) about their roots."""
        return points - (self.root @ points)[..., None, :]

    def mirrored(self, points: np.ndarray) -> np.ndarray:
        """Poses (..., K, C) as a mirror across x shows them, with the sides renamed."""
        flipped = np.take(points, self.twin, axis=-2)
        flipped[..., 0] *= -1
        return flipped


def _stands(points: np.ndarray, names: list[str], up: str | None) -> bool:
    """Whether there is a trunk with limbs, which is mostly held upright if `up` is known."""
    if not (set(_TRUNK) <= set(names) and {"left_knee", "left_elbow"} & set(names)):
        return False
    spine = np.array([1, 1, -1, -1]) @ points[:, [names.index(name) for name in _TRUNK]]
    return up is None or bool(median(abs(spine)).argmax() == "xyz".index(up[-1]))


def _on_midline(apart: np.ndarray, twin: np.ndarray) -> bool:
    """Whether no keypoint without a twin keeps to one side, by distances (n, K, K) in body sizes.

    Marker sets have such points on purpose, and a mirror would put them on the wrong side.
    """
    alone = apart[:, twin == np.arange(len(twin))]
    lean = alone - alone[..., twin]
    return bool((abs(_mean(lean)) < 0.1 + 3 * np.sqrt(_mean((lean - _mean(lean)) ** 2))).all())


def _links(spreads: np.ndarray, tree: np.ndarray, twin: np.ndarray) -> tuple[np.ndarray, ...]:
    """`Skeleton.links`, `steady` and `kinds`, from `spreads` (K, K) that are finite where steady.

    Lengths that are held exactly must agree with each other. So a pair that closes a loop is a
    bone only if it is rigid, and the sides of a rigid triangle grow and shrink together.
    """

    def joining(pairs: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(twin), len(twin)), bool)
        matrix[tuple(pairs.T)] = matrix[tuple(twin[pairs].T)] = True
        return matrix | matrix.T

    steady = np.argwhere(np.triu(np.isfinite(spreads)))
    best = np.argsort(spreads[tuple(steady.T)], kind="stable")[: 2 * len(twin)]
    pairs, tree = joining(steady[best]), joining(tree)
    # Where bones are exact, a pair that gives even a little spans a joint.
    limit = np.clip(10 * median(spreads[pairs & tree]), RIGID / 5, RIGID)
    rigid = pairs & joining(np.argwhere(spreads < limit))
    links = np.argwhere(np.triu(pairs | tree))
    a, b = links.T
    number = np.zeros(rigid.shape, int)
    number[a, b] = number[b, a] = np.arange(len(links))
    tied = np.eye(len(links), dtype=bool)
    tied[number[a, b], number[twin[a], twin[b]]] = True
    link, corner = np.nonzero(rigid[a, b, None] & rigid[a] & rigid[b])
    tied[link, number[a[link], corner]] = tied[link, number[b[link], corner]] = True
    kinds = np.arange(len(links))
    while (kinds > (least := np.where(tied, kinds, len(links)).min(axis=1))).any():
        kinds = least
    return links, (rigid | joining(steady) & tree)[a, b], kinds


def per_body(library: Poses, values: np.ndarray) -> np.ndarray:
    """For each row of `values` (n, D), the mean over its clip, or over all if the clip is short."""
    tracks = library.tracks()
    ordered, starts = values[tracks.order], tracks.bounds[:-1]
    counts = np.add.reduceat(np.isfinite(ordered), starts, dtype=int)
    means = np.add.reduceat(np.nan_to_num(ordered), starts, dtype=float) / counts.clip(1)
    means = np.where(counts < SHORTEST_CLIP, _mean(values), means)
    return means[tracks.track[np.argsort(tracks.order)]]


def growth_of(library: Poses, tree: np.ndarray) -> np.ndarray:
    """(n,) the size of each row's body against the median one, by the length of its `tree`."""
    total = per_body(library, _lengths(library.usable(), tree)).sum(axis=1) + 1e-300
    return total / median(total)


def _lengths(points: np.ndarray, links: np.ndarray) -> np.ndarray:
    lines = points[:, links[:, 0]] - points[:, links[:, 1]]
    return np.sqrt(np.einsum("nbc,nbc->nb", lines, lines))


def _mean(values: np.ndarray) -> np.ndarray:
    """Along the first axis, skipping NaN, and 0 where there is nothing else."""
    return np.nansum(values, axis=0, dtype=float) / np.isfinite(values).sum(axis=0).clip(1)


def _stature(points: np.ndarray, names: list[str]) -> float:
    """A person's height from the trunk and as much of the leg as the skeleton has."""
    joints = [joint for joint in _HEIGHTS if {f"left_{joint}", f"right_{joint}"} <= set(names)]
    sides = [[names.index(f"{side}_{joint}") for side in ("left", "right")] for joint in joints]
    parts = np.diff(points[:, sides], axis=1)
    trunk = quantile(np.linalg.norm(parts[:, 0].mean(axis=1), axis=1), 0.75)
    leg = _mean(np.linalg.norm(parts[:, 1:], axis=3)).mean(axis=1).sum()
    return float(trunk + leg) / (_HEIGHTS["shoulder"] - _HEIGHTS[joints[-1]])
