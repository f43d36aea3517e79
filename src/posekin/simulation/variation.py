"""Endless variations on a library's movements: other builds, postures, speeds and sides."""

from dataclasses import dataclass

import numpy as np

from posekin.body.floor import contacts
from posekin.body.skeleton import Skeleton, per_body
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.storage.compiled import compiled

_SHORT = 0.3  # body sizes
_LONG = 0.6  # body sizes; shorter parts, as of a face or a foot, turn less
_RIGID = 0.03  # relative spread within a body, below which a part has one length


@dataclass(frozen=True)
class Variety:
    """How far the variations go. Chosen on held-out clips of CMU's motion capture."""

    build: float = 0.045  # relative standard deviation of a part's length
    odd_build: float = 0.11  # the same for a fifth of the bodies
    shared: float = 0.4  # how much of a part's growth its next one shares
    short: float = 1.5  # times as much for short parts, as of a face or a foot
    twist: float = 0.05  # radians by which a long part turns, with all that hangs from it
    odd_twist: float = 4.0  # times as much for some: users do what the library does not
    odd: float = 0.15  # the share of those
    bearing: float = 0.5  # times as much for a limb that stands on the floor
    grafted: float = 0.1  # the share of bodies whose free limbs come from another movement
    pace: float = 0.15  # standard deviation of log speed
    mistimed: float = 0.03  # the share that plays up to 10 times too slowly or too fast
    treadmill: float = 0.06  # the share of movements that stay on the spot


@dataclass(frozen=True)
class Motion:
    """n movements.

    Attributes:
        points: (n, W, K, 3) at each of W offsets in time. The root starts at the origin.
        span: (n, 2) the seconds of past and of future that the clip has.
        contact: (n, K) which points rest on the floor at the start.
        pace: (n,) the log of the speed at which each plays.
    """

    points: np.ndarray
    span: np.ndarray
    contact: np.ndarray
    pace: np.ndarray


class Variations:
    """A library as a tree of parts, which can be stretched and turned one by one.

    Node 0 is the root, and the last K nodes are the keypoints. Between them come the middles of
    left and right keypoints that have no mirrored parents, so that a varied body stays symmetric.
    """

    def __init__(
        self, library: Poses, skeleton: Skeleton, emphasis: np.ndarray, variety: Variety
    ) -> None:
        """`emphasis` (n,) is how often each row is drawn, beside the others."""
        twin, index = skeleton.twin, np.arange(len(skeleton))
        self.anchors, middles = _tree(skeleton)
        self.n_inner = inner = 1 + len(middles)
        depths = _depths(self.anchors)
        self.order = np.argsort(depths, kind="stable")
        self.stretched = np.r_[np.arange(inner), inner + np.minimum(index, twin)]
        paired = np.isin(self.stretched, inner + middles)  # these turn together, about their middle
        self.twisted = np.where(paired, self.stretched, np.arange(len(paired)))
        self.variety, self.fps = variety, library.fps or USUAL_FPS

        tracks = library.tracks().split()
        library = library[tracks.order]
        points = (library.positions / skeleton.size).astype(np.float32)
        sides = [points, skeleton.mirrored(points)] if skeleton.symmetric else [points]
        contact = contacts(points, tracks)[0]
        self.contact = np.r_[contact, contact[:, twin]]
        parts = []
        for side in sides:
            halfway = (side[:, middles] + side[:, twin[middles]]) / 2
            nodes = np.concatenate([(skeleton.root @ side)[:, None], halfway, side], axis=1)
            nodes[:, 1:] -= nodes[:, self.anchors[1:]]
            parts.append(nodes)
        builds = _give_one_build(library, parts)[tracks.bounds[:-1]]
        self.builds = np.c_[np.ones(len(builds)), builds][:, self.stretched]
        parts.append(parts[0][:1])  # a spare row, to interpolate with
        self.parts = np.concatenate(parts)

        # below[i, j]: node j hangs from node i, or is it.
        self.below = np.eye(len(self.anchors), dtype=np.float32)
        for node in self.order[:0:-1]:
            self.below[self.anchors[node]] += self.below[node]
        lengths = np.linalg.norm(parts[0], axis=2).mean(axis=0)
        out = lengths @ self.below
        reach = np.max(self.below * (out - (out - lengths)[:, None]), axis=1)
        self.twist = variety.twist * np.minimum(reach / _LONG, 1) * np.where(paired, 0.4, 1)
        # Parts grow with those that they hang from, and short ones differ the most among bodies.
        growth = self.below * variety.shared ** np.abs(depths - depths[:, None])
        growth[0, 1:] = 0
        growth /= np.linalg.norm(growth, axis=0)
        self.growth = growth * np.where(lengths < _SHORT, variety.short, 1)
        # Free limbs, such as arms: sided parts below a sided keypoint, which seldom rest.
        sided = np.r_[np.zeros(inner, bool), twin != index]
        stands = self.below[:, inner:] @ contact.mean(axis=0) > 0.1
        self.free = sided & sided[self.anchors] & ~stands & contact.any()
        across = np.vstack([(side - side[:, twin])[:, index < twin].sum(axis=1) for side in sides])
        self.heading = np.arctan2(across[:, 0], across[:, 2])

        counts = np.tile(np.diff(tracks.bounds), len(sides))
        self.last = (np.cumsum(counts) - 1).repeat(counts)
        self.first = self.last + 1 - counts.repeat(counts)
        # Long clips repeat themselves, so a row of a short one counts for a little more.
        chance = np.tile(emphasis[tracks.order], len(sides)) * counts.repeat(counts) ** -0.25
        marks = np.linspace(0, chance.sum(), 8 * len(chance), endpoint=False)
        self.pool = np.searchsorted(np.cumsum(chance), marks, side="right").astype(np.int32)

    def draw(
        self, rng: np.random.Generator, offsets: np.ndarray, span: np.ndarray, views: np.ndarray
    ) -> Motion:
        """Movements at `offsets` seconds, held beyond `span` (n, 2), and turned by `views`."""
        n, variety = len(views), self.variety
        rows = self.pool[rng.integers(len(self.pool), size=(2, n))]  # a body, and a donor of limbs
        speed = rng.normal(0, variety.pace, n)
        speed += (rng.random(n) < variety.mistimed) * rng.uniform(-2.3, 2.3, n)
        pace = self.fps * np.exp(speed)[:, None]
        room = np.column_stack([rows[0] - self.first[rows[0]], self.last[rows[0]] - rows[0]])
        span = np.minimum(span, room / pace)
        places = rows[..., None] + pace * offsets.clip(-span[:, :1], span[:, 1:])
        places = places.clip(self.first[rows, None], self.last[rows, None]) + 1e-6

        chance = rng.standard_normal((n, len(self.anchors), 4), np.float32)
        contact = self.contact[rows[0]]
        bears = contact.astype(np.float32) @ self.below[:, self.n_inner :].T > 0
        twist = self.twist * np.where(rng.random((n, 1)) < variety.odd, variety.odd_twist, 1)
        twist *= np.where(bears, variety.bearing, 1)
        changes = chance[:, self.twisted] * twist[..., None].astype(np.float32)
        build = np.where(rng.random((n, 1)) < 0.2, variety.odd_build, variety.build)
        changes[..., 3] = np.exp(build * (chance[..., 3] @ self.growth)[:, self.stretched])
        changes[..., 3] *= self.builds[rng.integers(len(self.builds), size=n)]
        changes[:, 0] = 0, 0, 0, 1
        grafts = self.free & (rng.random((n, 1)) < variety.grafted)
        turn = 2 * np.tan(np.subtract(*self.heading[rows]) / 2).clip(-1e3, 1e3)
        joins = grafts & ~self.free[self.anchors]
        changes[joins, :3] = turn[np.nonzero(joins)[0], None] * [0, 1, 0]

        travels = (rng.random(n) >= variety.treadmill).astype(np.float32)
        nodes = np.empty((n, len(offsets), len(self.anchors), 3), np.float32)
        _assemble(
            self.parts, places, grafts, travels, changes, views, self.order, self.anchors, nodes
        )
        return Motion(nodes[:, :, self.n_inner :], span, contact, speed)


def _tree(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """The node that each node hangs from, and the first keypoint of each middle's pair."""
    twin, parents, index = skeleton.twin, skeleton.parents, np.arange(len(skeleton))
    limb = (parents >= 0) & (twin[parents] == parents[twin]) & (parents != twin)
    middles, depths = np.flatnonzero(~limb & (index < twin)), _depths(parents)
    inner = 1 + len(middles)
    central = np.where(twin == index, inner + index, 0)  # a keypoint's node on the midline, if any
    central[middles] = central[twin[middles]] = 1 + np.arange(len(middles))

    def above(k: int) -> int:
        k = parents[min(k, twin[k], key=depths.__getitem__)]
        while k >= 0 and not central[k]:
            k = parents[k]
        return central[k] if k >= 0 else 0

    others = [central[k] if twin[k] != k else above(k) for k in range(len(twin))]
    anchors = [-1, *map(above, middles.tolist()), *np.where(limb, inner + parents, others)]
    return np.array(anchors), middles


def _depths(parents: np.ndarray) -> np.ndarray:
    depths = np.zeros(len(parents), int)
    for _ in parents:
        depths = np.where(parents >= 0, depths[parents] + 1, 0)
    return depths


def _give_one_build(library: Poses, sides: list[np.ndarray]) -> np.ndarray:
    """Rescale each clip's parts to the mean build, so that a movement does not betray its body.

    Returns the proportions (n, parts) that each row had.
    """
    lengths = [np.linalg.norm(parts[:, 1:], axis=2) for parts in sides]
    usual = np.mean([length.mean(axis=0) for length in lengths], axis=0) + 1e-9
    for parts, length in zip(sides, lengths, strict=True):
        own = per_body(library, length) + 1e-9
        rigid = (length - own).std(axis=0) < _RIGID * usual
        overall = usual.sum() / own.sum(axis=1, keepdims=True)
        factors = np.where(rigid, usual / own, overall)
        parts[:, 1:] *= factors[..., None]
        parts[:, 0] *= overall
    return overall / factors


@compiled(error_model="numpy", fastmath=True)
def _assemble(
    parts: np.ndarray,
    places: np.ndarray,
    grafts: np.ndarray,
    travels: np.ndarray,
    changes: np.ndarray,
    views: np.ndarray,
    order: np.ndarray,
    anchors: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Each node's `changes` are a rotation, in Cayley's form, and a stretch."""
    n, width, n_nodes, _ = nodes.shape
    turns, half = np.empty((n_nodes, 3, 3), np.float32), np.float32(0.5)
    rows, late = np.empty((2, width), np.intp), np.empty((2, width), np.float32)
    for i in range(n):
        for s in range(2):
            for w in range(width):
                rows[s, w] = int(places[s, i, w])
                late[s, w] = places[s, i, w] - rows[s, w]
        for k in order:
            a, b, c, grow = changes[i, k, 0], changes[i, k, 1], changes[i, k, 2], changes[i, k, 3]
            share = np.float32(4 / (4 + a * a + b * b + c * c))
            above, s = anchors[k], int(grafts[i, k])
            for r in range(3):
                x, y, z = views[i, r, 0], views[i, r, 1], views[i, r, 2]
                if k:
                    x, y, z = turns[above, r, 0], turns[above, r, 1], turns[above, r, 2]
                u, v, t = c * y - b * z, a * z - c * x, b * x - a * y
                turns[k, r, 0] = x + share * (u + half * (c * v - b * t))
                turns[k, r, 1] = y + share * (v + half * (a * t - c * u))
                turns[k, r, 2] = z + share * (t + half * (b * u - a * v))
            for w in range(width):
                row, after = rows[s, w], late[s, w]
                x = parts[row, k, 0] + after * (parts[row + 1, k, 0] - parts[row, k, 0])
                y = parts[row, k, 1] + after * (parts[row + 1, k, 1] - parts[row, k, 1])
                z = parts[row, k, 2] + after * (parts[row + 1, k, 2] - parts[row, k, 2])
                if not k:
                    x = (x - parts[rows[0, 0], 0, 0]) * travels[i]
                    z = (z - parts[rows[0, 0], 0, 2]) * travels[i]
                    y -= parts[rows[0, 0], 0, 1]
                for r in range(3):
                    part = grow * (turns[k, r, 0] * x + turns[k, r, 1] * y + turns[k, r, 2] * z)
                    nodes[i, w, k, r] = part + nodes[i, w, above, r] if k else part
