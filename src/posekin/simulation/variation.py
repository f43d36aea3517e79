"""Endless variations on a library's movements: other builds, postures, speeds and sides."""

import numpy as np
from numba import njit

from posekin.body.skeleton import Skeleton, per_body
from posekin.poses.poses import Poses

BUILD = 0.045  # relative standard deviation of a part's length
ODD_BUILD = 0.11  # the same for a fifth of the bodies: detectors put joints in other places
TWIST = 0.07  # radians by which a limb's part turns; the trunk's turn by a third of that
ODD_TWIST = 5.0  # times as much for an eighth of the bodies: users do what the library does not
PACE = 0.15  # standard deviation of log speed
_RIGID = 0.03  # relative spread within a body, below which a part has one length


class Variations:
    """A library as a tree of parts, which can be stretched and turned one by one.

    A limb's keypoint hangs from its parent. The others hang from the root, and a left and a right
    one from the middle of the two, so that a varied body stays symmetric.
    """

    def __init__(self, library: Poses, skeleton: Skeleton, emphasis: np.ndarray) -> None:
        """`emphasis` (n,) is how often each row is drawn, beside the others."""
        K, twin, parents = len(skeleton), skeleton.twin, skeleton.parents
        index = np.arange(K)
        limb = (parents >= 0) & (twin[parents] == parents[twin]) & (parents != twin)
        first = np.minimum(index, twin)
        middles = np.flatnonzero(~limb & (index < twin))
        # Node 0 is the root, then come the middles, then the keypoints.
        self.n_inner = inner = 1 + len(middles)
        trunk = np.where(twin == index, 0, 1 + np.searchsorted(middles, first))
        self.anchors = np.r_[
            -1, np.zeros(len(middles), int), np.where(limb, inner + parents, trunk)
        ]
        self.order = np.argsort(_depths(self.anchors), kind="stable")
        self.stretched = np.r_[np.arange(inner), inner + first]
        self.twisted = np.r_[np.arange(inner), inner + np.where(limb, index, first)]
        self.twist = TWIST * np.r_[0, np.full(len(middles), 0.3), np.where(limb, 1, 0.3)]
        self.skeleton, self.fps = skeleton, library.fps or 30

        tracks = library.tracks().split()
        library = library[tracks.order]
        points = (library.positions / skeleton.size).astype(np.float32)
        sides = [points, skeleton.mirrored(points)] if skeleton.symmetric else [points]
        parts = []
        for side in sides:
            halfway = (side[:, middles] + side[:, twin[middles]]) / 2
            nodes = np.concatenate([(skeleton.root @ side)[:, None], halfway, side], axis=1)
            nodes[:, 1:] -= nodes[:, self.anchors[1:]]
            parts.append(nodes)
        _give_one_build(library, parts)
        parts.append(parts[0][:1])  # a spare row, to interpolate with
        self.parts = np.concatenate(parts).reshape(-1, 3 * len(self.anchors))

        counts = np.tile(np.diff(tracks.bounds), len(sides))
        self.last = (np.cumsum(counts) - 1).repeat(counts)
        self.first = self.last + 1 - counts.repeat(counts)
        # Long clips repeat themselves, so a row of a short one counts for a little more.
        chance = np.tile(emphasis[tracks.order], len(sides)) * counts.repeat(counts) ** -0.25
        marks = np.linspace(0, chance.sum(), 8 * len(chance), endpoint=False)
        self.pool = np.searchsorted(np.cumsum(chance), marks, side="right").astype(np.int32)

    def draw(
        self, rng: np.random.Generator, offsets: np.ndarray, span: np.ndarray, views: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Movements (n, W, K, 3) at `offsets` seconds, turned by `views`, starting at the origin.

        Also returns their `span` (n, 2) of past and future, cut where the clip ends.
        """
        n = len(views)
        rows = self.pool[rng.integers(len(self.pool), size=n)]
        pace = self.fps * rng.lognormal(0, PACE, (n, 1))
        room = np.column_stack([rows - self.first[rows], self.last[rows] - rows])
        span = np.minimum(span, room / pace)
        places = rows[:, None] + pace * offsets.clip(-span[:, :1], span[:, 1:])

        chance = rng.standard_normal((n, len(self.anchors), 4), np.float32)
        build = np.where(rng.random((n, 1)) < 0.2, ODD_BUILD, BUILD)
        twist = self.twist * np.where(rng.random((n, 1)) < 1 / 8, ODD_TWIST, 1)
        changes = chance[:, self.twisted] * twist[..., None].astype(np.float32)
        changes[..., 3] = np.exp(build * chance[:, self.stretched, 3])
        changes[:, 0, 3] = 1
        nodes = np.empty((n, len(offsets), 3 * len(self.anchors)), np.float32)
        _assemble(self.parts, places + 1e-6, changes, views, self.order, self.anchors, nodes)
        return nodes.reshape(n, len(offsets), -1, 3)[:, :, self.n_inner :], span


def _depths(anchors: np.ndarray) -> np.ndarray:
    depths = np.zeros(len(anchors), int)
    for _ in anchors:
        depths[1:] = depths[anchors[1:]] + 1
    return depths


def _give_one_build(library: Poses, sides: list[np.ndarray]) -> None:
    """Rescale each clip's parts to the mean build, so that a movement does not betray its body."""
    lengths = [np.linalg.norm(parts[:, 1:], axis=2) for parts in sides]
    usual = np.mean([length.mean(axis=0) for length in lengths], axis=0)
    for parts, length in zip(sides, lengths, strict=True):
        own = per_body(library, length)
        rigid = (length - own).std(axis=0) < _RIGID * usual
        overall = usual.sum() / own.sum(axis=1, keepdims=True)
        parts[:, 1:] *= np.where(rigid, usual / (own + 1e-9), overall)[..., None]
        parts[:, 0] *= overall


@njit(cache=True, nogil=True, error_model="numpy")
def _assemble(
    parts: np.ndarray,
    places: np.ndarray,
    changes: np.ndarray,
    views: np.ndarray,
    order: np.ndarray,
    anchors: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """`parts` and `nodes` hold a pose in one row, as x, y, z of each part."""
    (n, width, n_values), half = nodes.shape, np.float32(0.5)
    for i in range(n):
        for w in range(width):
            row = int(places[i, w])
            late = np.float32(places[i, w] - row)
            for d in range(n_values):
                nodes[i, w, d] = parts[row, d] + late * (parts[row + 1, d] - parts[row, d])
            for d in range(3):
                nodes[i, w, d] -= parts[int(places[i, 0]), d]
        for k in order:
            a, b, c, grow = changes[i, k, 0], changes[i, k, 1], changes[i, k, 2], changes[i, k, 3]
            X = grow * views[i, 0, 0], grow * views[i, 0, 1], grow * views[i, 0, 2]
            Y = grow * views[i, 1, 0], grow * views[i, 1, 1], grow * views[i, 1, 2]
            Z = grow * views[i, 2, 0], grow * views[i, 2, 1], grow * views[i, 2, 2]
            turn = np.float32(4 / (4 + a * a + b * b + c * c))  # Cayley's form of a rotation
            d, e, hangs = 3 * k, 3 * max(anchors[k], 0), np.float32(k > 0)
            for w in range(width):
                x, y, z = nodes[i, w, d], nodes[i, w, d + 1], nodes[i, w, d + 2]
                p, q, r = nodes[i, w, e], nodes[i, w, e + 1], nodes[i, w, e + 2]
                u, v, t = b * z - c * y, c * x - a * z, a * y - b * x
                x += turn * (u + half * (b * t - c * v))
                y += turn * (v + half * (c * u - a * t))
                z += turn * (t + half * (a * v - b * u))
                nodes[i, w, d] = hangs * p + X[0] * x + X[1] * y + X[2] * z
                nodes[i, w, d + 1] = hangs * q + Y[0] * x + Y[1] * y + Y[2] * z
                nodes[i, w, d + 2] = hangs * r + Z[0] * x + Z[1] * y + Z[2] * z
