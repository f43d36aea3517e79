"""Build a rig for plain positions, such that rotations alone reproduce them.

Each keypoint is a joint. Joints are added where rotations would not suffice: one at the start of
each branch, so that branches move apart, and one in the middle of each link that stretches. On a
person these are the collars, the spine and the neck, and the rest pose is a T.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from posekin.body.angles import LIMBS, SIDES
from posekin.body.axes import is_animal
from posekin.body.bones import find_bones
from posekin.body.rig import rotations as rot
from posekin.poses.names import canonical
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig, children_of

_X, _Y, _Z = np.eye(3)[..., None]
_STEADY = 2e-4  # a link whose length varies by less, as a share of the body's size, is a bone
_HINGE_BEND = 30.0  # degrees


@dataclass
class _Tree:
    """Joints in the making: the keypoints first, then those added."""

    names: list[str]
    places: list[np.ndarray]  # (3, n), in the poses' own precision, to save memory
    parents: dict[int, int] = field(default_factory=dict)
    frames: dict[int, np.ndarray] = field(default_factory=dict)  # in which a link's rest is found
    rests: dict[int, np.ndarray] = field(default_factory=dict)  # a link's direction, where fixed
    bends: dict[int, list[float]] = field(default_factory=dict)  # postures other than rest
    branches: dict[int, str | None] = field(default_factory=dict)  # None needs no joint of its own

    def add(self, name: str, place: np.ndarray) -> int:
        while name.lower() in map(str.lower, self.names):
            name += "_"
        self.names.append(name)
        self.places.append(place.astype(self.places[0].dtype, copy=False))
        return len(self.names) - 1

    def span(self, start: int, end: int) -> np.ndarray:
        return np.subtract(self.places[end], self.places[start], dtype=float)

    def link(self, parent: int, child: int, frame: np.ndarray) -> None:
        self.parents[child], self.frames[child] = parent, frame

    def link_by_two(self, parent: int, child: int, frame: np.ndarray, name: str) -> int:
        """Join through a new joint, whose two equal bones fold backward as the link shortens."""
        chord = self.span(parent, child)
        length = rot.norm(chord)
        direction = rot.unit(rot.rotate(rot.inverse(frame), chord))
        usual = _mean_direction(direction)
        back = rot.unit(rot.across(-_Z if abs(usual[2, 0]) < 0.8 else _Y, usual))
        back = rot.rotate(frame, rot.rotate(rot.swing(usual, direction), back))
        middle = self.places[parent] + chord / 2 + back * _fold(length, 1.005)
        joint = self.add(name, middle)
        self.link(parent, joint, frame)
        self.link(joint, child, frame)
        return joint


def rig_for(poses: Poses, places: np.ndarray) -> tuple[Rig, np.ndarray, list[np.ndarray]]:
    """A rig for y-up poses whose keypoints are each seen sometime, and the targets to fit it to.

    `places` (K, 3, n) is their positions without gaps. Returns the rig, and joints (M,) with a
    place (3, n) for each. The first K of them are the keypoints.
    """
    tree = _Tree(list(poses.keypoints), list(places))
    some = places[..., :: 1 + len(poses) // 1000].astype(float)
    some = some - some.mean(axis=0)
    size = float(np.median(rot.norm(some.swapaxes(0, 1)).max(axis=0)))
    seen = ~np.isnan(poses.usable()[..., 0])

    def lengths(a: int, b: int) -> np.ndarray:
        both = np.all([seen[:, i] for i in (a, b) if i < len(places)] + [seen.any(axis=1)], axis=0)
        return rot.norm(tree.span(a, b))[both if both.any() else slice(None)]

    joints = {name: i for i, name in enumerate(canonical(poses.keypoints, poses.parents))}
    links = [] if poses.parents is None else [(p, c) for c, p in enumerate(poses.parents) if p >= 0]
    is_rigid = len(links) == len(places) - 1 and all(
        np.ptp(lengths(*link)) <= _STEADY * size for link in links
    )
    if _has_trunk(joints, places) and not is_animal(poses) and not is_rigid:
        frame = _link_person(tree, joints)
    else:
        typical = np.linalg.norm(some - np.median(some, axis=2)[..., None], axis=(0, 1)).argmin()
        frame = rot.best_rotation(some[..., typical, None], places)
    if len(places) > 1 and not set(range(len(places))) <= set(tree.parents):
        links = links if is_rigid else find_bones(poses).tree.tolist()
    if not tree.parents:
        tree.link(-1, min(set(range(len(places))) - {child for _, child in links}), frame)

    # Noise changes all lengths alike, so a link stretches if it varies far more than the steadiest.
    spreads = [np.ptp(lengths(*link)) for link in links] or [0.0]
    noise = max(_STEADY * size, 5 * float(np.quantile(spreads, 0.2, method="lower")))
    neighbours: list[list[int]] = [[] for _ in places]
    for a, b in links:
        neighbours[a].append(b)
        neighbours[b].append(a)
    for parent in (queue := [joint for joint in tree.parents if joint < len(places)]):
        for child in neighbours[parent]:
            if child not in tree.parents:
                queue.append(child)
                if np.ptp(lengths(parent, child)) > noise:
                    tree.link_by_two(parent, child, tree.frames[parent], f"{tree.names[child]}_mid")
                else:
                    tree.link(parent, child, tree.frames[parent])

    offsets = {}
    for child, parent in tree.parents.items():
        if parent >= 0:
            bone = rot.rotate(rot.inverse(tree.frames[child]), tree.span(parent, child))
            rest = tree.rests.get(child, _mean_direction(rot.unit(bone)))
            offsets[child] = rest[:, 0] * np.median(lengths(parent, child))
    return _assembled(tree, offsets, size)


def _has_trunk(joints: dict[str, int], places: np.ndarray) -> bool:
    needed = [f"{side}_{part}" for side in SIDES for part in ("hip", "shoulder")]
    if not set(needed) <= joints.keys():
        return False
    left_hip, left_shoulder, right_hip, right_shoulder = places[[joints[name] for name in needed]]
    spans = left_hip - right_hip, left_shoulder - right_shoulder, left_shoulder - left_hip
    return all(np.median(rot.norm(span)) > 0 for span in spans)


def _link_person(tree: _Tree, joints: dict[str, int]) -> np.ndarray:
    """Link the trunk, head and limbs. Returns the rotation of the pelvis."""
    places = tree.places
    hips, shoulders = ([joints[f"{side}_{part}"] for side in SIDES] for part in ("hip", "shoulder"))
    low, high = (places[left] + tree.span(left, right) / 2 for left, right in (hips, shoulders))
    pelvis = rot.frame_of(tree.span(hips[1], hips[0]), high - low)
    span = tree.span(shoulders[1], shoulders[0])
    thorax = rot.frame_of(span, high - low)

    root = joints["pelvis"] if "pelvis" in joints else tree.add("Hips", low)
    tree.link(-1, root, pelvis)
    # The collars meet below the shoulders' middle, and close like scissors as the shoulders do.
    chest = tree.add("Chest", high - thorax[:, 1] * _fold(rot.norm(span), 1.04))
    tree.branches[tree.link_by_two(root, chest, pelvis, "Spine")] = "LowerBack"
    for (side, outward), hip, shoulder in zip(SIDES.items(), hips, shoulders, strict=True):
        tree.link(root, hip, pelvis)
        tree.link(chest, shoulder, thorax)
        tree.branches[hip] = f"{side.title()}HipJoint" if "pelvis" in joints else None
        tree.branches[shoulder] = f"{side.title()}Collar"
        limbs = (-_Y, [0, _HINGE_BEND, 0]), (outward * _X, [0, 0, -outward * _HINGE_BEND])
        for parts, (rest, bend) in zip(LIMBS, limbs, strict=True):
            chain = [joints.get(f"{side}_{part}", -1) for part in parts]
            for parent, child in pairwise(chain):
                if child < 0:
                    break
                above = tree.frames[parent]
                bone = rot.unit(rot.rotate(rot.inverse(above), tree.span(parent, child)))
                tree.link(parent, child, rot.compose(above, rot.swing(rest, bone)))
                tree.rests[child] = rest
            tree.bends[chain[1]] = bend
    if "head" in joints and "neck" not in joints:
        tree.branches[tree.link_by_two(chest, joints["head"], thorax, "Neck1")] = "Neck"
    return pelvis


def _fold(length: np.ndarray, slack: float) -> np.ndarray:
    """How far to the side two equal bones meet that span `length` (n,), glitches aside."""
    longest = slack * min(length.max(), 2 * np.median(length))
    return np.sqrt(np.maximum(longest**2 - length**2, 0)) / 2


def _mean_direction(directions: np.ndarray) -> np.ndarray:
    mean = directions.mean(axis=1, keepdims=True)
    return rot.unit(mean) if mean.any() else _Y


def _assembled(
    tree: _Tree, offsets: dict[int, np.ndarray], size: float
) -> tuple[Rig, np.ndarray, list[np.ndarray]]:
    """The rig, depth first, with a joint for each branch and an End Site beyond each tip."""
    n_placed = len(tree.names)
    for parent, children in enumerate(children_of([tree.parents[i] for i in range(n_placed)])[:-1]):
        origin = tree.places[parent]
        if not children:
            tip = tree.add(f"{tree.names[parent]}_End", origin)
            tree.parents[tip] = parent
            offsets[tip] = (
                0.05 * size * _mean_direction(offsets.get(parent, _Y[:, 0])[:, None])[:, 0]
            )
        for child in children if len(children) > 1 else ():
            if name := tree.branches.get(child, f"{tree.names[child]}_base"):
                tree.parents[child] = base = tree.add(name, origin)
                tree.parents[base] = parent
    below = children_of([tree.parents[i] for i in range(len(tree.names))])
    order, stack = [], list(below[-1])
    while stack:
        order.append(stack.pop())
        stack += reversed(below[order[-1]])
    rank = np.r_[np.argsort(order), -1]
    rig = Rig(
        tuple(tree.names[i] for i in order),
        rank[[tree.parents[i] for i in order]],
        np.array([offsets.get(i, np.zeros(3)) for i in order]),
        ("xyzZXY", *("ZXY" if below[i] else "" for i in order[1:])),
        np.concatenate([np.zeros(3), *(tree.bends.get(i, [0, 0, 0]) for i in order if below[i])]),
    )
    placed = [i for i in range(len(order)) if below[i]]
    return rig, rank[placed], [tree.places[i] for i in placed]
