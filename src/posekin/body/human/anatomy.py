"""The built-in human's body: 29 keypoints on rigid segments, and the builds that people have.

A build is (29, 3): each keypoint's offset from its origin in metres, standing straight and facing
+z, with y up and the left at +x.
"""

import numpy as np

from posekin.body.camera import unit
from posekin.poses.poses import Poses

FPS = 30
ADULT_STATURE = 1.72  # metres: that of the table below

# Keypoint: its origin, the segment that carries it, and the mean adult's offset in millimetres.
# A name in `_SIDED` stands for the left one and its mirror image. `hips` is between the two.
_BODY = {
    "head": ("neck", "neck", (0, 108, 2)),
    "shoulder": ("neck", "chest", (186, -50, -1)),
    "elbow": ("shoulder", "upper_arm", (0, -300, 0)),
    "wrist": ("elbow", "forearm", (0, -264, 0)),
    "hip": ("hips", "pelvis", (106, 0, 0)),
    "knee": ("hip", "thigh", (0, -425, 0)),
    "ankle": ("knee", "shin", (0, -414, 0)),
    "toe": ("ankle", "foot", (12, -28, 125)),
    "nose": ("head", "head", (0, 36, 110)),
    "ear": ("head", "head", (75, 26, 1)),
    "head_top": ("head", "head", (0, 160, 0)),
    "neck": ("spine", "upper_back", (0, 320, 8)),
    "spine": ("hips", "lower_back", (0, 248, -12)),
    "sacrum": ("hips", "pelvis", (0, 81, -99)),
    "heel": ("ankle", "foot", (0, -44, -41)),
    "big_toe": ("ankle", "foot", (-5, -44, 168)),
    "small_toe": ("ankle", "foot", (36, -44, 138)),
    "chest": ("neck", "chest", (0, -150, 110)),
}
# Segment: two lines that fix its rotation; the power of stature by which it grows, which gives a
# child of three its large head and short legs; and its relative spread at one stature.
_SEGMENTS = {
    "pelvis": ("right_hip left_hip hips sacrum", 1.0, 0.08),
    "lower_back": ("hips spine right_hip left_hip", 0.92, 0.05),
    "upper_back": ("spine neck right_hip left_hip", 0.92, 0.04),
    "chest": ("right_shoulder left_shoulder neck chest", 0.95, 0.055),
    "neck": ("neck head right_hip left_hip", 0.9, 0.08),
    "head": ("head head_top right_ear left_ear", 0.35, 0.035),
    "upper_arm": ("shoulder elbow hips sacrum", 1.08, 0.04),
    "forearm": ("elbow wrist hips sacrum", 1.05, 0.04),
    "thigh": ("hip knee hips sacrum", 1.2, 0.04),
    "shin": ("knee ankle hips sacrum", 1.13, 0.035),
    "foot": ("heel big_toe heel small_toe", 0.9, 0.04),
}
_SIDED = {"shoulder", "elbow", "wrist", "hip", "knee", "ankle", "toe", "ear", "heel", "big_toe",
          "small_toe", "upper_arm", "forearm", "thigh", "shin", "foot"}  # fmt: skip
_OUTLINE = ("nose ear, shoulder hip, left_shoulder right_shoulder, left_hip right_hip, "
            "spine chest, heel big_toe, heel small_toe, big_toe small_toe")  # fmt: skip
# The share of people, their least and greatest stature in metres, and their greatest girth.
_PEOPLE = np.array([[0.58, 1.62, 1.84, 1.15],  # most adults
                    [0.10, 1.45, 1.62, 1.2],  # short
                    [0.10, 1.84, 2.03, 1.15],  # tall
                    [0.10, 1.55, 1.88, 1.7],  # heavy
                    [0.12, 0.95, 1.50, 1.15]])  # children of 3 to 12  # fmt: skip
_STOUTNESS = np.array([0.4, 0.0, 0.9])  # the power of girth in the trunk's width, length and depth


def _named(name: str, side: str) -> str:
    return f"{side}_{name}" if name in _SIDED else name


def _both_sides(table: dict[str, tuple]) -> dict[str, tuple]:
    return {_named(name, side): (side, *row) for name, row in table.items()
            for side in ("left", "right")}  # fmt: skip


_POINTS, _PARTS = _both_sides(_BODY), _both_sides(_SEGMENTS)
KEYPOINTS, SEGMENTS = tuple(_POINTS), tuple(_PARTS)


def index(*names: str) -> np.ndarray:
    """Where these keypoints are. A name such as "knee" gives the left one and then the right."""
    full = (_named(name, side) for name in names for side in ("left", "right"))
    return np.array([KEYPOINTS.index(name) for name in dict.fromkeys(full)])


def _weights(names: list[str], side: str) -> np.ndarray:
    """(len(names), 29): each named place as a mean of keypoints."""
    places = [index("hip" if name == "hips" else _named(name, side)) for name in names]
    return np.array([np.eye(len(KEYPOINTS), dtype=np.float32)[k].mean(axis=0) for k in places])


_ORIGINS = np.concatenate([_weights([row[1]], row[0]) for row in _POINTS.values()])
_FROM_HIPS = _ORIGINS.max(axis=1) < 1
_SUMS = np.linalg.inv(np.eye(len(KEYPOINTS), dtype=np.float32) - _ORIGINS * ~_FROM_HIPS[:, None])
_ENDS = np.array([_weights(row[1].split(), row[0]) for row in _PARTS.values()])
_LINES = _ENDS[:, 1::2] - _ENDS[:, ::2]
_SEGMENT = np.array([SEGMENTS.index(_named(row[2], row[0])) for row in _POINTS.values()])
_KIND = np.array([list(_SEGMENTS).index(row[2]) for row in _POINTS.values()])

ADULT = np.array([np.multiply(offset, (1 if side == "left" else -1, 1, 1)) / 1000
                  for side, _, _, offset in _POINTS.values()], np.float32)  # fmt: skip
PARENTS = np.where(_FROM_HIPS, index("sacrum"), _ORIGINS.argmax(axis=1))
PARENTS[index("sacrum")] = -1
EDGES = np.unique(np.sort(
    [(parent, k) for k, parent in enumerate(PARENTS) if parent >= 0]
    + [index(*(_named(name, side) for name in link.split()))
       for link in _OUTLINE.split(",") for side in ("left", "right")]), axis=0)  # fmt: skip


def build(stature: np.ndarray, girth: np.ndarray) -> np.ndarray:
    """The usual builds (n, 29, 3) at these statures in metres. An average girth is 1."""
    growth = np.array([row[1] for row in _SEGMENTS.values()])[_KIND]
    trunk = np.isin(_SEGMENT, [SEGMENTS.index("pelvis"), SEGMENTS.index("chest")])
    sizes = (stature[:, None] / ADULT_STATURE) ** growth
    return ADULT * sizes[..., None] * girth[:, None, None] ** np.outer(trunk, _STOUTNESS)


def random_builds(rng: np.random.Generator, n: int) -> np.ndarray:
    """The builds (n, 29, 3) of n people, the same left and right. Most are adults."""
    _, shortest, tallest, stoutest = rng.choice(_PEOPLE, n, p=_PEOPLE[:, 0]).T
    usual = build(rng.uniform(shortest, tallest, n), stoutest * rng.uniform(0.75, 1, n))
    own = rng.lognormal(0, [row[2] for row in _SEGMENTS.values()], (n, len(_SEGMENTS)))
    return (usual * own[:, _KIND, None]).astype(np.float32)


def assemble(rotations: np.ndarray, builds: np.ndarray) -> np.ndarray:
    """Points (..., n, 29, 3) about the hips, from rotations (..., n, segments, 3, 3)."""
    return _SUMS @ np.einsum("...nkij,...kj->...nki", rotations[..., _SEGMENT, :, :], builds)


def retarget(points: np.ndarray, builds: np.ndarray) -> np.ndarray:
    """Points (..., n, 29, 3) about the hips, with the same rotations on builds (..., 29, 3)."""
    at_rest = _axes(_SUMS @ builds)[..., _SEGMENT, :, :]
    return assemble(_axes(points), np.einsum("...kij,...ki->...kj", at_rest, builds))


def leg_length(builds: np.ndarray) -> np.ndarray:
    """(...,) thigh plus shin, as a share of the mean adult's."""
    legs = index("knee", "ankle")
    return builds[..., legs, 1].sum(axis=-1) / ADULT[legs, 1].sum()


def _axes(points: np.ndarray) -> np.ndarray:
    """(..., segments, 3, 3): each segment's axes as columns, the first along its first line."""
    first = unit(_LINES[:, 0] @ points)
    third = unit(np.cross(first, _LINES[:, 1] @ points))
    return np.stack([first, np.cross(third, first), third], axis=-1)


def as_poses(positions: np.ndarray, clip: np.ndarray, fps: float = FPS) -> Poses:
    """Positions (n, 29, 3) in metres with y up, labelled as the human's."""
    return Poses(
        positions, KEYPOINTS, fps=fps, clip=clip, edges=EDGES, parents=PARENTS, units="m", up="y"
    )
