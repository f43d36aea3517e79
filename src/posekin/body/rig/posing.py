"""Inverse kinematics: the values of a rig's channels that put its joints at given places.

One sweep from the root outward aims each joint at the nearest known joints below it. That is
exact when all joints are known and the bones have the rig's lengths. Where lengths differ, the
bones keep their directions.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from posekin.body.rig import rotations as rot
from posekin.body.rig.kinematics import CHUNK, mover_of, pose
from posekin.poses.names import canonical
from posekin.poses.rig import Rig
from posekin.threads import in_chunks, n_threads

_HINGES = ("_knee", "_elbow", "_ankle")
_TWIST_SECONDS = 0.05  # a bone's twist is averaged over this long, each way
_FAINT = 1e-5  # the weight of a joint behind an unknown or coincident one, beside a direct child
_N_SWEEPS = 12  # when unknown joints lie between known ones
_NEAR_LOCK = 55  # degrees of the middle Euler angle

Series = dict[int, np.ndarray]  # by joint, with time last


@dataclass(frozen=True)
class Goal:
    """What a rig's joints are to do in n frames. The others keep the rig's posture.

    Attributes:
        places: (3, n) where a joint is.
        aims: The joints below a joint toward whose places it turns, and their weights.
        bends: (2, 3, n) the way that the limb goes on beyond a joint's aim, in the posture and in
            the motion. It settles the joint's twist.
        turns: (3, 3, n) how a joint is turned in the world, from the posture.
    """

    places: Series
    aims: dict[int, dict[int, float]]
    bends: Series = field(default_factory=dict)
    turns: Series = field(default_factory=dict)

    @classmethod
    def at(cls, rig: Rig, places: Series) -> Self:
        """Joints at `places`, each aimed at the nearest of them below it that lie apart from it."""
        places, rest = dict(places), pose(rig, rig.posture[:, None])[0]
        names, tiny = canonical(rig.joints, rig.parents), 1e-5 * np.ptp(rest[:-1], axis=0).max()
        goal = cls(places, {joint: {} for joint in range(-1, len(rig.joints))})
        for joint, parent in reversed(list(enumerate(rig.parents.tolist()))):
            below, is_apart = goal.aims[joint], rot.norm(rest[joint] - rest[parent])[0] > tiny
            if joint in places and is_apart:
                goal.aims[parent][joint] = 1.0
            else:
                goal.aims[parent] |= dict.fromkeys(below, _FAINT)
            if joint in places and not (is_apart or rig.position_channels[joint][0]):
                places.setdefault(parent, places[joint])
        for joint, aim in goal.aims.items():
            hinge = next(iter(aim), -1)
            if len(aim) == 1 and names[hinge].endswith(_HINGES) and goal.aims[hinge]:
                tip = max(goal.aims[hinge], key=lambda i: rot.norm(rest[i] - rest[joint])[0])
                ways = (rot.unit(p[tip] - p[hinge]) for p in (rest, places))
                goal.bends[joint] = np.array(np.broadcast_arrays(*ways))
        return goal

    def __len__(self) -> int:
        return int(next(iter(self.places.values())).shape[1])

    def __getitem__(self, rows: slice) -> Self:
        places, bends, turns = (
            {joint: np.ascontiguousarray(x[..., rows], float) for joint, x in series.items()}
            for series in (self.places, self.bends, self.turns)
        )
        return replace(self, places=places, bends=bends, turns=turns)


def fit_motion(rig: Rig, goal: Goal, fps: float) -> Iterator[np.ndarray]:
    """Continuous channels that reach `goal`, in blocks of rows (m, C), to bound the memory."""
    start, reach = rig.posture[:, None], int(np.clip(round(_TWIST_SECONDS * fps), 1, 50))
    loose = any(
        joint > mover_of(rig) and joint not in goal.places and aim and rig.offsets[joint].any()
        for joint, aim in goal.aims.items()
    )

    def work(origin: int, first: int, stop: int) -> np.ndarray:
        before = min(origin + first, 8 * reach)
        part = goal[origin + first - before : origin + stop + 8 * reach]
        values = _sweep(rig, start, part, reach=reach)
        for _ in range(loose * _N_SWEEPS):
            values = _sweep(rig, values, part)
        return values[:, before : before + stop - first]

    block, last = 2 * n_threads() * CHUNK, start[:, :0]
    for origin in range(0, len(goal), block):
        size = min(block, len(goal) - origin)
        values = np.hstack([last, *in_chunks(partial(work, origin), size, CHUNK)])
        for order, columns in rig.rotation_channels:
            if len(order) == 3:
                values[columns] = rot.continuous_angles(values[columns])
        last = values[:, -1:].copy()
        yield values[:, -size:].T


def edit_motion(rig: Rig, motion: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`motion` (n, C) with as few channels changed as reach the `positions` (n, J, 3)."""
    goal = Goal.at(rig, dict(enumerate(positions.transpose(1, 2, 0))))
    for joint, some in goal.aims.items():
        direct = [aim for aim, weight in some.items() if weight == 1]
        fixed = [aim for aim in direct if not rig.position_channels[aim][0]]
        goal.aims[joint] = dict.fromkeys(direct if len(direct) == 1 else fixed, 1.0)

    def work(first: int, stop: int) -> np.ndarray:
        start = np.ascontiguousarray(motion[first:stop].T)
        values = _sweep(rig, start, goal[first:stop], slide=True)
        return np.where(np.abs(values - start) < 1e-5, start, values).T

    return np.concatenate(in_chunks(work, len(motion), CHUNK))


def away_from_lock(rig: Rig, motion: np.ndarray) -> Rig:
    """The rig with other orders of axes where joints near gimbal lock. Changes `motion` to suit."""
    posture, channels = rig.posture.copy(), list(rig.channels)
    for joint, (order, columns) in enumerate(rig.rotation_channels):
        if len(order) < 3 or np.abs(motion[:, columns[1]]).max() < _NEAR_LOCK:
            continue
        turns = rot.turned(rot.IDENTITY, order, np.vstack([posture[columns], motion[:, columns]]).T)
        # The sine of the middle angle is the entry for the first axis and the last.
        i, j, k = min(permutations(range(3)), key=lambda o: np.sum(turns[o[0], o[2]] ** 32))
        best = "XYZ"[i] + "XYZ"[j] + "XYZ"[k]
        degrees = rot.continuous_angles(rot.euler_angles(turns, best)).T
        posture[columns], motion[:, columns] = degrees[0], degrees[1:]
        channels[joint] = channels[joint].replace(order, best)
    return replace(rig, channels=tuple(channels), posture=posture)


def _sweep(
    rig: Rig, start: np.ndarray, goal: Goal, *, reach: int = 0, slide: bool = False
) -> np.ndarray:
    """Channels (C, n) that improve on `start` (C, n or 1).

    With `reach`, the start is one posture, and twists are chosen over that many frames each way.
    With `slide`, every joint that has position channels uses them.
    """
    (places, turns), targets, mover = pose(rig, start), goal.places, mover_of(rig)
    values = np.broadcast_to(start, (len(start), len(goal))).copy()
    # Each joint's subtree has been moved rigidly from the start: turned by `moves`, to `fitted`.
    moves, fitted = [rot.IDENTITY] * len(places), list(places)
    for joint in range(mover, len(rig.joints)):
        parent, aim = rig.parents[joint], goal.aims.get(joint, {})
        back = rot.inverse(moves[parent])
        moves[joint] = moves[parent]
        fitted[joint] = fitted[parent] + rot.rotate(moves[parent], places[joint] - places[parent])
        origin, target = places[joint], targets.get(joint, fitted[joint])
        if joint == mover and joint not in targets and aim:
            origin, target = (np.mean([p[i] for i in aim], axis=0) for p in (places, targets))
        order, columns = rig.rotation_channels[joint]
        if order and (aim or joint in goal.turns):
            bones = [weight * (places[i] - origin) for i, weight in aim.items()]
            wanted = [rot.rotate(back, targets[i] - target) for i in aim]
            if not aim:
                turn = rot.compose(back, goal.turns[joint])
            elif len(aim) > 1:
                turn = rot.best_rotation(np.array(bones), np.array(wanted))
            else:
                turn = rot.swing(rot.unit(bones[0]), rot.unit(wanted[0]))
                if reach:
                    usual, seen = goal.bends.get(joint, np.zeros((2, 3, 1)))
                    turn = _twisted(turn, rot.unit(bones[0]), usual, rot.rotate(back, seen), reach)
            local = rot.compose(rot.inverse(turns[parent]), rot.compose(turn, turns[joint]))
            if len(order) == 3:
                values[columns] = rot.nearest_angles(rot.euler_angles(local, order), start[columns])
            else:  # an axis that the joint lacks goes in the middle, where it stays small
                lacking = [axis for axis in "XYZ" if axis not in order]
                whole = (order[0] + lacking[0] + order[1:] + lacking[-1])[:3]
                values[columns] = rot.euler_angles(local, whole)[::2][: len(order)]
                local = rot.turned(turns[parent], order, values[columns])
                turn = rot.compose(local, rot.inverse(turns[joint]))
            moves[joint] = rot.compose(moves[parent], turn)
        axes, columns = rig.position_channels[joint]
        if axes and (slide or joint == mover):
            fitted[joint] = target + rot.rotate(moves[joint], places[joint] - origin)
            to_parent = rot.compose(rot.inverse(turns[parent]), back)
            offset = rot.rotate(to_parent, fitted[joint] - fitted[parent])
            values[columns] = offset[["xyz".index(axis) for axis in axes]]
    return values


def _twisted(
    swing: np.ndarray, bone: np.ndarray, usual: np.ndarray, seen: np.ndarray, reach: int
) -> np.ndarray:
    """`swing` after a twist about `bone`, which positions leave open, that changes smoothly.

    The twist lines up a hinge with the way that the next bone bends: `usual` in the posture,
    and `seen` in the motion. While that is straight the twist tends to none, except where the bone
    points against its posture and the least swing spins: there it keeps its course.
    """
    first = rot.perpendicular(bone)
    second = rot.cross(bone, first)
    alignment = rot.dot(bone, rot.rotate(swing, bone))
    if not seen.any() and alignment.min() > -0.5:
        return swing
    plane = rot.rotate(swing, first) + 1j * rot.rotate(swing, second)  # angles about the bone
    usual, seen = rot.dot(first + 1j * second, usual), rot.dot(plane, seen)
    wish = 10 * seen * np.abs(seen) ** 3 * np.conj(usual) / np.maximum(np.abs(usual), 0.2)
    wish += 0.02 * (1 + alignment) ** 2
    spin = np.cumsum(np.r_[0, np.angle(rot.dot(plane[:, :-1], plane[:, 1:].conj()))])
    averaged = partial(uniform_filter1d, size=2 * reach + 1, mode="nearest")
    course = np.unwrap(np.angle(averaged(wish * np.exp(1j * spin))))
    twist = np.degrees(averaged(course) - spin)
    if not seen.any():  # fade to the shortcut above, which a neighbouring chunk may have taken
        twist = ((twist + 180) % 360 - 180) * np.clip(-2 - 4 * alignment, 0, 1)
    axes = np.stack([bone, first, second], axis=1)
    return rot.compose(rot.turned(rot.compose(swing, axes), "X", twist[None]), rot.inverse(axes))
