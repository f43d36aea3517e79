"""Flesh on a skeleton: tapered capsules between keypoints, in bodies of varied build.

People and hands are known by their keypoints' names. Any other skeleton is thick at its middle and
thin at its ends.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from posekin.body.camera import body_size
from posekin.body.skeleton import Skeleton
from posekin.poses.poses import Poses
from posekin.storage.fields import Record, Shape

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
GIRTH_SPREAD, PART_SPREAD, TAPER_SPREAD = 0.21, 0.15, 0.1  # of log radii among builds
CLOTHING = 0.1  # mean log radius of varied builds: clothes, fur and coarse masks all add
BARE = 0.35  # the share of builds without a given extension


class _Part(NamedTuple):
    """A capsule. Its ends are weights on the keypoints, and an extension moves the second one."""

    group: str
    start: np.ndarray
    end: np.ndarray
    radii: tuple[float, float]
    extension: np.ndarray | None = None


@dataclass(frozen=True)
class Figure(Record):
    """C capsules on K keypoints.

    Attributes:
        ends: (C, 2, K) weights that give each end's position.
        extensions: (C, K) likewise, what is added to the second end: a hand, a foot or a nose.
            Masks often lose these, so builds have them at any length, or not at all.
        radii: (C, 2), in the library's units.
        groups: (C,) equal for capsules that vary together, such as the two thighs.
    """

    ends: Annotated[np.ndarray, Shape("C", 2, "K")]
    extensions: Annotated[np.ndarray, Shape("C", "K")]
    radii: Annotated[np.ndarray, Shape("C", 2)]
    groups: Annotated[np.ndarray, Shape("C", below="C")]

    @classmethod
    def of(cls, library: Poses, skeleton: Skeleton) -> Self:
        """The usual figure for a complete 3D library."""
        sample = library.positions[:: 1 + len(library) // 500]
        at = dict(zip(skeleton.names, np.eye(len(skeleton)), strict=True))
        parts = list(_person(at, sample) if skeleton.is_human else _hands(at, sample))
        edges = [*skeleton.tree, *(() if library.edges is None else library.edges)]
        parts = parts or list(_creature(edges, sample))
        none = np.zeros(len(skeleton))
        return cls(
            np.array([(part.start, part.end) for part in parts], np.float32),
            np.array([none if p.extension is None else p.extension for p in parts], np.float32),
            np.array([part.radii for part in parts], np.float32),
            np.unique([part.group for part in parts], return_inverse=True)[1],
        )

    def builds(self, rng: np.random.Generator, n: int, variety: float = 1.0) -> np.ndarray:
        """Random bodies (n, C, 3): the radii of each capsule's ends, and how far it is extended.

        They go from slight to heavy. With `variety` 0, all are the usual one.
        """
        shape = (n, self.groups.max() + 1)
        girth = rng.normal(CLOTHING, GIRTH_SPREAD, (n, 1, 1))
        girth = girth + rng.normal(0, PART_SPREAD, (*shape, 1))
        girth = girth + rng.normal(0, TAPER_SPREAD, (*shape, 2))
        reach = np.where(rng.random(shape) < BARE, 0, rng.uniform(0.5, 1.4, shape))
        builds = np.dstack([np.exp(variety * girth), 1 + min(variety, 1) * (reach - 1)])
        builds = builds.astype(np.float32)[:, self.groups]
        builds[..., :2] *= self.radii
        return builds

    def capsules(self, poses: np.ndarray, builds: np.ndarray) -> np.ndarray:
        """(n, C, 2, 4): position and radius of each end, for poses (n, K, 3)."""
        n, n_keypoints, _ = poses.shape
        capsules = np.empty((n, len(self.ends), 2, 4), np.float32)
        capsules[..., :3] = (self.ends.reshape(-1, n_keypoints) @ poses).reshape(n, -1, 2, 3)
        capsules[:, :, 1, :3] += builds[..., 2:] * (self.extensions @ poses)
        capsules[..., 3] = builds[..., :2]
        return capsules


def _length(weights: np.ndarray, sample: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(weights @ sample, axis=1)))


def _person(at: dict[str, np.ndarray], sample: np.ndarray) -> Iterator[_Part]:
    """Radii are an adult's in centimetres, for 50 cm between the hips and the shoulders."""
    chest, pelvis = ((at[f"left_{k}"] + at[f"right_{k}"]) / 2 for k in ("shoulder", "hip"))
    spine = chest - pelvis
    cm = _length(spine, sample) / 50
    faces = (("left_ear", "right_ear"), ("head",), ("nose",))
    face = next((names for names in faces if set(names) <= set(at)), None)
    head = chest + 0.4 * spine if face is None else np.mean([at[k] for k in face], axis=0)
    skull = (head - chest) * 8 * cm / _length(head - chest, sample)
    if "head_top" in at:
        skull = 0.4 * (at["head_top"] - head)
    yield _Part("neck", chest, head, (4.5 * cm, 4.5 * cm))
    yield _Part("head", head, head, (9 * cm, 9 * cm), skull)
    waist, ribs = at.get("spine", pelvis + spine / 2), chest - 0.2 * spine
    yield _Part("belly", pelvis + 0.15 * spine, waist, (10.5 * cm, 10.5 * cm))
    yield _Part("belly", waist, ribs, (10.5 * cm, 10.5 * cm))
    # These points lie on the skin, so they carry a build's depth, and show which way it faces.
    skin = (("nose", head, 0.75, 3), ("chest", ribs, 0.45, 7), ("sacrum", pelvis, 0.45, 7.5))
    for name, inside, share, radius in skin:
        if name in at:
            yield _Part(name, inside, inside, (7 * cm, radius * cm), share * (at[name] - inside))
    yield _Part("shoulders", at["left_shoulder"], at["right_shoulder"], (5.5 * cm, 5.5 * cm))
    for side in ("left_", "right_"):
        own = {name.removeprefix(side): w for name, w in at.items() if name.startswith(side)}
        rib = 0.55 * own["shoulder"] + 0.45 * chest - 0.08 * spine
        yield _Part("flank", own["hip"], rib, (7.5 * cm, 7.5 * cm), 0.4 * (own["shoulder"] - rib))
        yield _Part("belly", (own["hip"] + pelvis) / 2, (rib + chest) / 2, (8 * cm, 7 * cm))
        limbs = [("shoulder", "elbow", 5, 4.2), ("elbow", "wrist", 4.2, 3.4),
                 ("hip", "knee", 8, 6), ("knee", "ankle", 5.6, 4.4)]  # fmt: skip
        for upper, lower, thick, thin in limbs:
            if upper in own and lower in own:
                yield _Part(upper, own[upper], own[lower], (thick * cm, thin * cm))
        if {"elbow", "wrist"} <= set(own):
            hand = 0.45 * (own["wrist"] - own["elbow"])
            yield _Part("hand", own["wrist"], own["wrist"], (3.2 * cm, 3 * cm), hand)
        toe = own.get("big_toe", own.get("toe"))
        if toe is not None and "ankle" in own:
            heel = (own["ankle"] + own.get("heel", own["ankle"])) / 2
            yield _Part("foot", heel, heel, (4.2 * cm, 3 * cm), 0.92 * (toe - heel))


def _hands(at: dict[str, np.ndarray], sample: np.ndarray) -> Iterator[_Part]:
    """Radii are in millimetres, for 90 mm from the wrist to the middle finger's knuckle."""
    for side in ("", "left_", "right_"):
        chains = [[at.get(f"{side}{finger}_{i}") for i in range(1, 5)] for finger in FINGERS]
        digits = [[joint for joint in chain if joint is not None] for chain in chains]
        if f"{side}wrist" not in at or min(map(len, digits)) < 4:
            continue
        wrist = at[f"{side}wrist"]
        mm = _length(digits[2][0] - wrist, sample) / 90
        for digit in digits:
            radii = mm * np.array([16, 12, 10, 8.5] if digit is digits[0] else [11, 9, 8, 7])
            yield _Part("palm", wrist, digit[0], (22 * mm, radii[0] + 2 * mm))
            for i in range(3):
                yield _Part("finger", digit[i], digit[i + 1], (radii[i], radii[i + 1]))
        yield _Part("palm", digits[0][1], (wrist + digits[1][0]) / 2, (11 * mm, 13 * mm))


def _creature(edges: list[np.ndarray], sample: np.ndarray) -> Iterator[_Part]:
    size, at = body_size(sample), np.eye(sample.shape[1])
    links = np.unique(np.sort(edges, axis=1), axis=0)
    remoteness = np.array([_length(weights - at.mean(axis=0), sample) for weights in at]) / size
    is_tip = np.bincount(links.ravel(), minlength=len(at)) == 1
    radii = size * (0.06 + 0.2 * np.exp(-(remoteness**2)) * np.where(is_tip, 0.3, 1))
    for a, b in links:
        group = str(round(float(remoteness[a] + remoteness[b]) * 2))
        yield _Part(group, at[a], at[b], (radii[a], radii[b]))
