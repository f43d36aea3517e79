"""What a Lifter knows of a library's skeleton. Lengths are in body sizes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posekin.body.bones import Bones, find_bones
from posekin.body.camera import body_size
from posekin.numerics.search import checked
from posekin.poses.names import canonical, is_symmetric, mirror_order
from posekin.poses.poses import Poses
from posekin.storage.archive import State

SHORTEST_CLIP = 10  # frames; a shorter one says too little about its body's proportions
_RIGID = 0.01  # relative spread of a distance
# Shares of a person's height, after Drillis and Contini.
_HEIGHTS = {"shoulder": 0.818, "hip": 0.53, "knee": 0.285, "ankle": 0.039}
_HUMAN = ("left_hip", "right_hip", "left_shoulder", "right_shoulder", "left_knee", "right_knee")


@dataclass(frozen=True)
class Skeleton:
    """K keypoints, joined by B links. Bones are the steady links; the others hold it together.

    Attributes:
        keypoints: The library's names.
        names: Their canonical names.
        twin: (K,) each keypoint's partner on the other side, or itself.
        symmetric: Whether a mirrored pose is a pose too.
        is_human: Whether it has a human's joints and stands on two legs.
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
    twin: np.ndarray
    symmetric: bool
    is_human: bool
    upright: bool
    root: np.ndarray
    parents: np.ndarray
    apart: np.ndarray
    links: np.ndarray
    steady: np.ndarray
    kinds: np.ndarray
    lengths: np.ndarray
    slack: np.ndarray
    size: float
    size_spread: float
    height: float

    @classmethod
    def of(cls, library: Poses) -> Self:
        """Measure a y-up library that has no gaps."""
        bones, points = find_bones(library), library.positions
        names = list(canonical(library.keypoints, library.parents))
        size, some = body_size(points), points[:: 1 + len(points) // 500]
        apart = np.linalg.norm(some[:, :, None] - some[:, None], axis=3)
        twin = mirror_order(library.keypoints, library.pairs)
        symmetric = is_symmetric(library.keypoints, library.pairs) and _on_midline(
            apart / size, twin
        )
        twin = twin if symmetric else np.arange(len(names))

        links, steady, kinds = _links(bones, twin)
        measured = np.linalg.norm(points[:, links[:, 0]] - points[:, links[:, 1]], axis=2) / size
        own = per_body(library, measured)
        slack = (measured - own).std(axis=0)
        looseness = slack / (measured.mean(axis=0) + 1e-9)
        # A trunk keeps its length in most frames, but not in all.
        steady &= looseness < max(0.8 * _RIGID, 2 * np.median(looseness))
        growth = own.sum(axis=1) / own.sum(axis=1).mean()

        usual = np.zeros((len(names), len(names)))
        usual[tuple(links.T)] = usual[tuple(links.T[::-1])] = measured.mean(axis=0)

        extent = np.median(np.ptp(some, axis=1), axis=0)
        is_human = set(_HUMAN) <= set(names) and bool(extent.argmax() == 1)
        height = _stature(some, names) if is_human else np.median(apart.max(axis=(1, 2)))
        return cls(
            keypoints=list(library.keypoints),
            names=names,
            twin=twin,
            symmetric=symmetric,
            is_human=is_human,
            upright=is_human,
            root=bones.root.astype(np.float32),
            parents=bones.parents,
            apart=np.sqrt((apart**2).mean(axis=0)) / size,
            links=links,
            steady=steady,
            kinds=kinds,
            lengths=(usual[tuple(links.T)] + usual[tuple(twin[links].T)]) / 2,
            slack=slack,
            size=size,
            size_spread=float(growth.std()),
            height=float(height / size),
        )

    def __len__(self) -> int:
        return len(self.keypoints)

    @property
    def fewest(self) -> int:
        """The fewest keypoints from which a pose is lifted."""
        return min(max(-(-len(self) // 3), 3), 8)

    @cached_property
    def axis(self) -> np.ndarray:
        """(K,) weights that give a vector along the body."""
        a, b = np.unravel_index(self.apart.argmax(), self.apart.shape)
        along = self.apart[a] - self.apart[b]
        return (along + along[self.twin]) / 2 - along.mean()

    def centred(self, points: np.ndarray) -> np.ndarray:
        """Poses (..., K, 3) about their roots."""
        return points - (self.root @ points)[..., None, :]

    def mirrored(self, points: np.ndarray) -> np.ndarray:
        """Poses (..., K, C) as a mirror across x shows them, with the sides renamed."""
        flipped = np.take(points, self.twin, axis=-2)
        flipped[..., 0] *= -1
        return flipped

    def state(self) -> State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(**state)
        for array in (self.twin, self.root, self.parents, np.zeros(len(self.names))):
            checked(array, len(self))
        for array in (self.steady, self.kinds, self.lengths, self.slack):
            checked(array, len(checked(self.links, None, 2)))
        checked(self.apart, len(self), len(self))
        indices = np.r_[self.twin, self.links.ravel(), self.parents.clip(0)]
        is_typed = indices.dtype.kind == "i" and self.steady.dtype == bool
        if not is_typed or indices.min() < 0 or indices.max() >= len(self):
            raise ValueError("its skeleton is inconsistent")
        return self


def _on_midline(apart: np.ndarray, twin: np.ndarray) -> bool:
    """Whether no keypoint without a twin keeps to one side, by distances (n, K, K) in body sizes.

    Marker sets have such points on purpose, and a mirror would put them on the wrong side.
    """
    alone = apart[:, twin == np.arange(len(twin))]
    lean = alone - alone[..., twin]
    return bool((np.abs(lean.mean(axis=0)) < 0.1 + 3 * lean.std(axis=0)).all())


def _links(bones: Bones, twin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Skeleton.links`, `steady` and `kinds`.

    Lengths that are held exactly must agree with each other. So a pair that closes a loop is a
    bone only if it is rigid, and the sides of a rigid triangle grow and shrink together.
    """

    def joining(pairs: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(twin), len(twin)), bool)
        matrix[tuple(pairs.T)] = matrix[tuple(twin[pairs].T)] = True
        return matrix | matrix.T

    best = np.argsort(bones.spreads, kind="stable")[: 2 * len(twin)]
    pairs, tree = joining(bones.pairs[best]), joining(bones.tree)
    rigid = pairs & joining(bones.pairs[bones.spreads < _RIGID])
    links = np.argwhere(np.triu(pairs | tree))
    a, b = links.T
    number = np.zeros(rigid.shape, int)
    number[a, b] = number[b, a] = np.arange(len(links))
    tied = np.eye(len(links), dtype=bool)
    tied[number[a, b], number[twin[a], twin[b]]] = True
    link, corner = np.nonzero(rigid[a, b, None] & rigid[a] & rigid[b])
    tied[link, number[a[link], corner]] = tied[link, number[b[link], corner]] = True
    kinds = np.arange(len(links))
    for _ in links:
        kinds = np.where(tied, kinds, len(links)).min(axis=1)
    return links, (rigid | joining(bones.pairs) & tree)[a, b], kinds


def per_body(library: Poses, values: np.ndarray) -> np.ndarray:
    """For each row of `values` (n, D), the mean over its clip, or over all if the clip is short."""
    tracks = library.tracks()
    counts = np.diff(tracks.bounds)
    means = np.add.reduceat(values[tracks.order], tracks.bounds[:-1], dtype=float) / counts[:, None]
    means[counts < SHORTEST_CLIP] = values.mean(axis=0, dtype=float)
    return means.repeat(counts, axis=0)[np.argsort(tracks.order)]


def _stature(points: np.ndarray, names: list[str]) -> float:
    """A person's height from the trunk and as much of the leg as the skeleton has."""
    joints = [joint for joint in _HEIGHTS if {f"left_{joint}", f"right_{joint}"} <= set(names)]
    sides = points[
        :, [[names.index(f"{s}_{joint}") for s in ("left", "right")] for joint in joints]
    ]
    parts = np.diff(sides, axis=1)
    trunk = np.quantile(np.linalg.norm(parts[:, 0].mean(axis=1), axis=1), 0.75)
    leg = np.linalg.norm(parts[:, 1:], axis=3).mean(axis=(0, 2)).sum()
    return float(trunk + leg) / (_HEIGHTS["shoulder"] - _HEIGHTS[joints[-1]])
