"""Put a person's motion on a character of other proportions.

Trunk, head and feet take the person's rotations, and limbs their directions. The path is scaled by
the length of the legs, which then bend to keep the feet planted. Lengths here are in legs.
"""

import numpy as np

from posekin.body.axes import to_y_up
from posekin.body.rig import rotations as rot
from posekin.body.rig.character import TOE_BEND, Character
from posekin.body.rig.kinematics import mover_of
from posekin.body.rig.person import LIMBS, foot_turn, trunk_turns
from posekin.body.rig.planting import footing, planted
from posekin.body.rig.posing import Goal, Series
from posekin.body.segments import SIDES, Points, middle
from posekin.errors import InputError
from posekin.poses.names import canonical
from posekin.poses.poses import Poses
from posekin.wording import listed

_FRONT = rot.IDENTITY[2]


def retarget(poses: Poses, places: np.ndarray, character: Character) -> Goal:
    """What the character's joints must do, for y-up poses whose `places` (K, 3, n) have no gaps."""
    names = canonical(poses.keypoints, poses.parents)
    if lacking := [name for limb in LIMBS for name in limb if name not in names]:
        raise InputError(f"A rig takes a whole person, and these poses lack {listed(lacking)}.")
    legs = places[[[names.index(name) for name in limb] for limb in LIMBS[:2]]]
    leg = np.median(np.linalg.norm(np.diff(legs, axis=1), axis=2).sum(axis=1))
    if not leg > 0:
        raise InputError("A rig takes a whole person, and the legs of these poses have no length.")
    points = dict(zip(names, places / leg, strict=True))
    contact = {} if poses.contact is None else dict(zip(names, poses.contact.T, strict=True))
    joints, rest, trunk = character.joints, character.rest, trunk_turns(points)
    goal = Goal({}, {}, turns=_trunk(character, trunk))
    _add_legs(goal, character, points, contact, trunk["pelvis"], poses.fps or 1.0)
    for limb in LIMBS:
        upper, hinge, end = (joints[name] for name in limb)
        goal.aims.update({upper: {hinge: 1.0}, hinge: {end: 1.0}})
        if upper not in goal.places:
            goal.places.update({joints[name]: points[name] for name in limb})
        usual = rot.across(rot.unit(rest[end] - rest[hinge]), rot.unit(rest[hinge] - rest[upper]))
        seen = rot.unit(goal.places[end] - goal.places[hinge])
        if end in goal.turns:  # a knee bends backward, and while straight faces the way of its foot
            usual, seen = usual - _FRONT, rot.unit(seen - 0.35 * goal.turns[end][:, 2])
        goal.bends[upper] = np.array(np.broadcast_arrays(rot.unit(usual + 0.2 * _FRONT), seen))

    # From y-up legs to the rig's own axes and units.
    world, own = to_y_up(character.rig.up)[..., None], character.axes
    for joint, place in goal.places.items():
        goal.places[joint] = rot.rotate(world, place) * character.leg
    for joint, (usual, seen) in goal.bends.items():
        goal.bends[joint][:] = rot.rotate(own, usual), rot.rotate(world, seen)
    for joint, turn in goal.turns.items():
        goal.turns[joint] = rot.compose(world, rot.compose(turn, rot.inverse(own)))
    mover, pelvis = mover_of(character.rig), character.pelvis
    above = rot.rotate(own, rest[mover] - rest[pelvis]) * character.leg
    goal.places[mover] = goal.places[pelvis] + above
    return goal


def _trunk(character: Character, trunk: Points) -> Series:
    """The turns of the pelvis and what is above it. The spine's joints share its bend equally."""
    rig, joints = character.rig, character.joints
    chest = character.fork("left_shoulder", "right_shoulder")
    spine = [joint for joint in rig.chain(chest) if joint >= character.pelvis]
    rest = {name: character.rest[joint] for name, joint in joints.items()}
    _, rise, lean = middle(rest, "shoulder") - middle(rest, "hip")
    upright = np.degrees([np.arctan2(-lean, rise)])  # CMU's rest pose leans back by 16°
    turns = {joints[c]: trunk["collars"] for side in SIDES if (c := f"{side}_collar") in joints}
    for joint, share in zip(spine, np.linspace(0, 1, len(spine)), strict=True):
        mixed = (1 - share) * trunk["pelvis"] + share * trunk["thorax"]
        turns[joint] = rot.frame_of(mixed[:, 0], mixed[:, 1])
    turns = {joint: rot.turned(turn, "X", upright) for joint, turn in turns.items()}
    if "head" in joints and chest in (neck := rig.chain(joints["head"])):
        turns |= {joint: trunk["neck"] for joint in neck if joint > chest}
        turns[joints["head"]] = trunk["head"]
    return turns


def _add_legs(
    goal: Goal, character: Character, points: Points, contact: Points, turn: np.ndarray, fps: float
) -> None:
    """Enter the places of pelvis and legs, and the turns of the feet. `turn` is the pelvis's."""
    rest, pelvis = character.rest, character.pelvis
    chains = [[character.joints[name] for name in leg] for leg in LIMBS[:2]]
    centre = (rest[chains[0][0]] + rest[chains[1][0]]) / 2

    def on_pelvis(joint: int) -> np.ndarray:
        return middle(points, "hip") + rot.rotate(goal.turns[pelvis], rest[joint] - centre)

    feet = [character.foot(side) for side in SIDES]
    turns = np.array([foot_turn(points, side, turn) for side in SIDES])
    bones = np.diff([[points[name] for name in leg] for leg in LIMBS[:2]], axis=1)
    bones /= np.linalg.norm(bones, axis=2, keepdims=True) + 1e-30
    bones *= np.linalg.norm(np.diff(rest[chains], axis=1), axis=2, keepdims=True)
    legs = np.array([np.cumsum([on_pelvis(chains[i][0]), *bones[i]], axis=0) for i in (0, 1)])
    soles = np.einsum("sijn,skj->skin", turns, [foot.supports[..., 0] for foot in feet])
    soles[:, :, 1] -= [foot.heights for foot in feet]
    legs, shift = planted(legs, soles, turns[:, :, 2], *footing(points, contact, fps), fps)

    goal.places[pelvis] = on_pelvis(pelvis) + shift
    for chain, leg, foot, turned, ball in zip(chains, legs, feet, turns, soles[:, 1], strict=True):
        goal.places.update(zip(chain, leg, strict=True))
        # The toes bend rather than enter the floor.
        length = rot.norm(foot.supports[2] - foot.supports[1]) + 1e-9
        pitch, room = np.arcsin(np.clip([-turned[1, 2], (leg[2, 1] + ball[1]) / length], 0, 1))
        toes = rot.turned(turned, "X", np.degrees([room - pitch]).clip(-TOE_BEND, 0))
        goal.turns[foot.ball] = rot.compose(toes, rot.inverse(foot.turn))
        goal.turns[chain[2]] = rot.compose(turned, rot.inverse(foot.turn))
