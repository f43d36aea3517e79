"""Build a rig for plain positions, such that rotations alone reproduce them.

Each keypoint is a joint. A person gets a spine, collars and a neck, and one symmetric rest pose.
Other skeletons get joints where rotations would not suffice: one at the start of each branch, so
that branches move apart, and one in the middle of each link that stretches.
"""

from dataclasses import dataclass, field

import numpy as np

from posekin.body.rig import rotations as rot
from posekin.body.rig.person import FACE, SOLE, T_POSE, T_TRUNK, trunk_turns
from posekin.body.rig.posing import Series
from posekin.body.segments import SIDES, TRUNK, middle
from posekin.body.skeleton import Skeleton, animal_keypoint
from posekin.poses.names import canonical, mirror_order
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig, children_of

_X, _Y, _Z = rot.IDENTITY
_STEADY = 2e-4  # a link whose length varies by less, as a share of the body's size, is a bone
_BENDS = {  # degrees about Z, X and Y that show which way each hinge goes
    "left_knee": [0, 30, 0], "left_elbow": [0, 0, -30],
    "right_knee": [0, 30, 0], "right_elbow": [0, 0, 30],
}  # fmt: skip


@dataclass
class _Tree:
    """Joints in the making: the keypoints first, then those added."""

    names: list[str]
    places: list[np.ndarray]  # (3, n), in the poses' own precision, to save memory
    parents: dict[int, int] = field(default_factory=dict)
    frames: dict[int, np.ndarray] = field(default_factory=dict)  # in which a link's rest is found
    parts: dict[int, str] = field(default_factory=dict)  # the joints that are in a person's T pose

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

    def add_between(self, parent: int, child: int, frame: np.ndarray, name: str) -> int:
        """A new joint, whose two equal bones fold backward as the link shortens."""
        chord = self.span(parent, child)
        length = rot.norm(chord)
        direction = rot.unit(rot.rotate(rot.inverse(frame), chord))
        usual = _mean_direction(direction)
        back = rot.unit(rot.across(-_Z if abs(usual[2, 0]) < 0.8 else _Y, usual))
        back = rot.rotate(frame, rot.rotate(rot.swing(usual, direction), back))
        return self.add(name, self.places[parent] + chord / 2 + back * _fold(length))


def rig_for(poses: Poses, places: np.ndarray) -> tuple[Rig, Series]:
    """A rig for y-up poses whose keypoints are each seen sometime, and the targets to fit it to.

    `places` (K, 3, n) is their positions without gaps. The first K targets are the keypoints.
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
    is_rig = is_rigid and "left_collar" in joints  # which needs no joints of ours
    if _has_trunk(joints, places) and not animal_keypoint(poses.keypoints) and not is_rig:
        _link_person(tree, joints)
    else:
        typical = np.linalg.norm(some - np.median(some, axis=2)[..., None], axis=(0, 1)).argmin()
        frame = rot.best_rotation(some[..., typical, None], places.astype(float))
    if len(places) > 1 and not set(range(len(places))) <= set(tree.parents):
        links = links if is_rigid else Skeleton.of(poses).tree.tolist()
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
                above, frame = parent, tree.frames[parent]
                if np.ptp(lengths(parent, child)) > noise:
                    above = tree.add_between(parent, child, frame, f"{tree.names[child]}_mid")
                    tree.link(parent, above, frame)
                tree.link(above, child, frame)

    offsets = np.zeros((len(tree.names), 3))
    for child, parent in tree.parents.items():
        if child in tree.parts:
            offsets[child] = rot.unit(T_POSE[tree.parts[child]][1])[:, 0]
        elif parent >= 0:
            bone = rot.rotate(rot.inverse(tree.frames[child]), tree.span(parent, child))
            offsets[child] = _mean_direction(rot.unit(bone))[:, 0]
        offsets[child] *= np.median(lengths(parent, child))
    if parts := list(tree.parts):
        twins = np.take(parts, mirror_order(list(tree.parts.values())))
        offsets[parts] = (offsets[parts] + np.copysign(offsets[twins], offsets[parts])) / 2
    return _assembled(tree, dict(enumerate(offsets)), size)


def _has_trunk(joints: dict[str, int], places: np.ndarray) -> bool:
    if not set(TRUNK) <= joints.keys():
        return False
    left_hip, right_hip, left_shoulder, right_shoulder = places[[joints[name] for name in TRUNK]]
    spans = left_hip - right_hip, left_shoulder - right_shoulder, left_shoulder - left_hip
    return all(np.median(rot.norm(span)) > 0 for span in spans)


def _link_person(tree: _Tree, keypoints: dict[str, int]) -> None:
    """Add the joints of the T pose that the keypoints lack, and link all that it has."""
    points = {name: tree.places[k] for name, k in keypoints.items()}
    joints, turns = dict(keypoints), trunk_turns(points)
    low, high = middle(points, "hip"), middle(points, "shoulder")
    trunk, has_spine = np.median(rot.norm(high - low)), {"neck", "spine"} <= points.keys()
    pelvis, thorax = turns["pelvis"], turns["thorax" if has_spine else "collars"]
    if "pelvis" not in points or np.median(rot.norm(points["pelvis"] - low)) > 0.01 * trunk:
        joints["pelvis"] = tree.add("Hips", low)
    back = np.median(rot.norm(points["neck"] - points["spine"])) if has_spine else 0.4 * trunk
    collar = {s: T_POSE[f"{s}_collar"][1] * back / T_POSE["neck"][1][1] for s in SIDES}
    if "neck" not in points:  # the collars meet below the shoulders, and close as those do
        width = rot.norm(points["left_shoulder"] - points["right_shoulder"]) - 2 * collar["left"][0]
        rise = back - collar["left"][1] - _fold(width)
        joints["neck"] = tree.add("Neck", high + thorax[:, 1] * rise)
    base = points["spine"] if has_spine else tree.places[joints["neck"]] - thorax[:, 1] * back
    joints["thorax"] = joints["spine"] if has_spine else tree.add("Chest", base)
    waist = low + pelvis[:, 1] * np.median(rot.norm(base - low)) / 4
    joints["lower_back"] = joints["mid_back"] = tree.add("LowerBack", waist)
    if not has_spine:
        ends = joints["lower_back"], joints["thorax"]
        joints["mid_back"] = tree.add_between(*ends, pelvis, "Spine")
    for side, offset in collar.items():
        place = base + rot.rotate(thorax, offset)
        joints[f"{side}_collar"] = tree.add(f"{side.title()}Collar", place)
    if "head" not in points and (face := [name for name in FACE if name in points]):
        scale = trunk / T_TRUNK
        each = [points[n] - rot.rotate(turns["head"], T_POSE[n][1] * scale) for n in face]
        joints["head"] = tree.add("Head", np.mean(each, axis=0))
    joints["upper_neck"] = joints["neck"]
    if "head" in joints and not {"head", "neck"} <= points.keys():
        joints["upper_neck"] = tree.add_between(joints["neck"], joints["head"], thorax, "Neck1")
    if "sacrum" not in points:  # then a `chest` is a rig's joint, and not a point on the sternum
        joints.pop("chest", None)

    tree.link(-1, joints["pelvis"], pelvis)
    for name, (above, offset) in T_POSE.items():
        child, parent = joints.get(name), joints.get(above)
        if parent in tree.parents and child is not None and child != parent:
            frame = turns.get(name, tree.frames[parent])
            if name.endswith(("knee", "ankle", "elbow", "wrist")):
                bone = rot.rotate(rot.inverse(frame), tree.span(parent, child))
                frame = rot.compose(frame, rot.swing(rot.unit(offset), rot.unit(bone)))
            tree.link(parent, child, frame)
            tree.parts[child] = name


def _fold(length: np.ndarray) -> np.ndarray:
    """How far to the side two equal bones meet that span `length` (n,), glitches aside."""
    longest = 1.005 * min(length.max(), 2 * np.median(length))
    return np.sqrt(np.maximum(longest**2 - length**2, 0)) / 2


def _mean_direction(directions: np.ndarray) -> np.ndarray:
    mean = directions.mean(axis=1, keepdims=True)
    return rot.unit(mean) if mean.any() else _Y


def _assembled(tree: _Tree, offsets: dict[int, np.ndarray], size: float) -> tuple[Rig, Series]:
    """The rig, depth first, with a joint for each branch and an End Site beyond each tip."""
    n_placed = len(tree.names)
    for parent, children in enumerate(children_of([tree.parents[i] for i in range(n_placed)])[:-1]):
        origin = tree.places[parent]
        if not children:
            tip = tree.add(f"{tree.names[parent]}_End", origin)
            tree.parents[tip] = parent
            way = _Z if tree.parts.get(parent, "").endswith(SOLE) else offsets[parent][:, None]
            offsets[tip] = 0.05 * size * _mean_direction(way)[:, 0]
        for child in children if len(children) > 1 else ():
            if child not in tree.parts:
                tree.parents[child] = base = tree.add(f"{tree.names[child]}_base", origin)
                tree.parents[base] = parent
    below = children_of([tree.parents[i] for i in range(len(tree.names))])
    order, stack = [], list(below[-1])
    while stack:
        order.append(stack.pop())
        stack += reversed(below[order[-1]])
    rank = np.r_[np.argsort(order), -1]
    bends = [_BENDS.get(tree.parts.get(i, ""), [0, 0, 0]) for i in order if below[i]]
    rig = Rig(
        tuple(tree.names[i] for i in order),
        rank[[tree.parents[i] for i in order]],
        np.array([offsets.get(i, np.zeros(3)) for i in order]),
        ("xyzZXY", *("ZXY" if below[i] else "" for i in order[1:])),
        np.concatenate([np.zeros(3), *bends]),
    )
    return rig, {int(rank[i]): place for i, place in enumerate(tree.places) if below[i]}
