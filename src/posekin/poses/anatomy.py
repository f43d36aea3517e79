"""What detectors, marker sets and animation rigs call the parts of a body.

Names here are stems: lower case, without side or punctuation. A rig names a joint after the bone
that starts there, so its `forearm` is at the elbow. A marker called `forearm` is not.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

# For each joint, the names of the point and the names of the bone that starts at it, best first.
_LIMB_JOINTS = {
    "elbow": ("elbow elb outerelbow", "forearm lowerarm lowarm armlower radius"),
    "shoulder": ("shoulder sho", "upperarm uparm armupper humerus shldr arm"),
    "knee": ("knee kne outerknee", "shin calf lowerleg lowleg leglower tibia shank leg"),
    "hip": ("hip", "thigh upleg upperleg legupper femur leg"),
}
_SIDED = {
    "collar": "collar clavicle collarbone",
    "wrist": "wrist hand handroot",
    "ankle": "ankle ank foot",
    "toe": "toebase ball toe toes toe0 forefoot foot footend",
    "heel": "heel hee",
    "big_toe": "bigtoe footindex",
    "small_toe": "smalltoe littletoe",
    "eye": "eye",
    "ear": "ear",
}
_CENTRAL = {
    "pelvis": "pelvis midhip hips hip hipcenter hipcentre spinebase",
    "neck": "neck neck01 lowerneck necklower",
    "head": "head",
    "head_top": "headtop tophead headtopend headend headnub",
    "nose": "nose snout",
}
_RIGIFY = {"spine": "pelvis", "spine004": "neck", "spine006": "head", "spine006end": "head_top"}
_FINGERS = ("thumb", "index", "middle", "ring", "pinky")
_FINGER_ALIASES = {"forefinger": "index", "mid": "middle", "little": "pinky"}
_KNUCKLES = {"mcp": 1, "pip": 2, "dip": 3, "proximal": 1, "intermediate": 2, "distal": 3,
             "tip": 4, "3end": 4}  # fmt: skip
_THUMB_KNUCKLES = _KNUCKLES | {"cmc": 1, "mcp": 2, "ip": 3}
_FINGER = re.compile(rf"(?:hand|f)?({'|'.join([*_FINGERS, *_FINGER_ALIASES])})(?:finger)?0?(\w+)")
_BIPED_FINGER = re.compile(r"finger([0-4])([12]?)")
_BONE_ENDINGS = ("", "bend", "01")  # Daz and MakeHuman split a bone into a bend and a twist
_PARTS = {
    *" ".join(name for names in _LIMB_JOINTS.values() for name in names).split(),
    *" ".join(_SIDED.values()).split(),
}


def is_body_part(stem: str) -> bool:
    """Whether this is a part of which a body has a left and a right one."""
    return stem in _PARTS


def find_joints(
    stems: Mapping[str, Mapping[str, int]], parents: Sequence[int] | None
) -> dict[int, str]:
    """Standard names by index, for the known joints among `stems[side][stem] = index`."""

    def above(index: int) -> list[int]:
        chain: list[int] = []
        while parents and (index := parents[index]) >= 0 and index not in chain:
            chain.append(index)
        return chain

    sides = {side: _sided_joints(stems[side], above) for side in ("left", "right")}
    found = {joint for joints in sides.values() for joint in joints.values()}
    sides[""] = _central_joints(stems[""], found, is_rig=parents is not None)
    return {i: f"{side}_{joint}".lstrip("_") for side in sides for i, joint in sides[side].items()}


def _sided_joints(stems: Mapping[str, int], above: Callable[[int], list[int]]) -> dict[int, str]:
    """The joints among one side's keypoints, given as stem: index. `above` lists ancestors."""
    joints: dict[int, str] = {}

    def free(names: str, endings: tuple[str, ...] = ("",)) -> list[int]:
        spelled = (name + ending for name in names.split() for ending in endings)
        return [stems[name] for name in spelled if name in stems and stems[name] not in joints]

    def claim(joint: str, candidates: list[int]) -> None:
        if candidates and joint not in joints.values():
            joints[candidates[0]] = joint

    for lower, upper in (("elbow", "shoulder"), ("knee", "hip")):
        point, bone = _LIMB_JOINTS[lower]
        by_point = free(point)
        hinge = by_point or free(bone, _BONE_ENDINGS)
        claim(lower, hinge)
        point, bone = _LIMB_JOINTS[upper]
        points, bones = free(point), free(bone, _BONE_ENDINGS)
        chain = [i for i in above(hinge[0]) if i in points + bones] if hinge else []
        claim(upper, chain or (points if by_point else bones + points))
    if "radius" in stems:  # an ASF's "wrist" is a bone that starts part of the way down the forearm
        claim("wrist", free("hand"))
    for joint, names in _SIDED.items():
        claim(joint, free(names + " shoulder" * (joint == "collar")))
    for index, joint in _finger_joints(stems):
        claim(joint, [index])
    return joints


def _central_joints(stems: Mapping[str, int], sided: set[str], is_rig: bool) -> dict[int, str]:
    """The joints among keypoints without a side. `sided` holds the joints found on the sides."""
    joints = {}
    for joint, names in _CENTRAL.items():
        names += " root" * (joint == "pelvis" and "hip" in sided)
        if found := [stems[name] for name in names.split() if name in stems]:
            joints[found[0]] = joint
    if "spine006" in stems and "head" not in stems:
        free = {name: joint for name, joint in _RIGIFY.items() if joint not in joints.values()}
        joints |= {stems[name]: joint for name, joint in free.items() if name in stems}
    # Halpe, BODY_25B, Pose2Sim and Human3.6M say `head` for the top of it.
    like_halpe = {"nose", "neck"} <= stems.keys() and "big_toe" in sided and "toe" not in sided
    like_h36m = {"spine", "thorax"} <= stems.keys() and len(stems) == 5 and len(sided) == 6
    if (like_halpe or like_h36m) and not is_rig and "head_top" not in joints.values():
        joints = {i: "head_top" if joint == "head" else joint for i, joint in joints.items()}
    return joints | dict(_finger_joints(stems))


def _finger_joints(stems: Mapping[str, int]) -> Iterator[tuple[int, str]]:
    """Fingers are numbered from 1 at the base to 4 at the tip."""
    for stem, index in stems.items():
        if found := _FINGER.fullmatch(stem):
            finger = _FINGER_ALIASES.get(found[1], found[1])
            knuckles = _THUMB_KNUCKLES if finger == "thumb" else _KNUCKLES
            if found[2] in knuckles or found[2] in ("1", "2", "3", "4"):
                yield index, f"{finger}_{knuckles.get(found[2], found[2])}"
        elif "finger0" in stems and (found := _BIPED_FINGER.fullmatch(stem)):
            yield index, f"{_FINGERS[int(found[1])]}_{int(found[2] or 0) + 1}"
