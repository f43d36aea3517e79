"""Inverse kinematics: the values of a rig's channels that put its joints at given places.

One sweep from the root outward aims each joint at the nearest known joints below it. That is
exact when all joints are known and the bones have the rig's lengths. Where lengths differ, the
bones keep their directions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np

from posekin.body.rig import rotations as rot
from posekin.body.rig.kinematics import CHUNK, pose
from posekin.poses.names import canonical
from posekin.poses.rig import Rig
from posekin.threads import in_chunks, n_threads

_HINGES = ("_knee", "_elbow", "_ankle")
_TWIST_SECONDS = 0.05  # a bone's twist is averaged over this long, each way
_FAINT = 1e-5  # the say of a joint behind an unknown or coincident one, beside a direct child
_N_SWEEPS = 12  # when unknown joints lie between known ones
_NEAR_LOCK = 55  # degrees of the middle Euler angle

Targets = dict[int, np.ndarray]  # places (3, n), by joint


def fit_motion(
    rig: Rig, joints: np.ndarray, places: Sequence[np.ndarray], fps: float
) -> Iterator[np.ndarray]:
    """Continuous channels that put each of `joints` at its `places` (3, n), which have no gaps.

    They come in blocks of rows (m, C), since all of them are several times the size of `places`.
    """
    start = rig.posture[:, None]
    known = _with_coincident(rig, {joint: k for k, joint in enumerate(joints.tolist())})
    aims = _aims(rig, pose(rig, start)[0], set(known))
    loose = any(
        joint not in known and aims[joint] and rig.offsets[joint].any()
        for joint in range(_mover(rig) + 1, len(rig.joints))
    )
    reach = int(np.clip(round(_TWIST_SECONDS * fps), 1, 50))

    def work(origin: int, first: int, stop: int) -> np.ndarray:
        before = min(origin + first, 8 * reach)
        rows = slice(origin + first - before, origin + stop + 8 * reach)
        targets = _targets(known, [place[:, rows] for place in places])
        values = _sweep(rig, start, targets, aims, reach=reach)
        for _ in range(loose * _N_SWEEPS):
            values = _sweep(rig, values, targets, aims)
        return values[:, before : before + stop - first]

    n_rows, block, last = places[0].shape[1], 2 * n_threads() * CHUNK, start[:, :0]
    for origin in range(0, n_rows, block):
        size = min(block, n_rows - origin)
        values = np.hstack([last, *in_chunks(partial(work, origin), size, CHUNK)])
        for order, columns in rig.rotation_channels:
            if len(order) == 3:
                values[columns] = rot.continuous_angles(values[columns])
        last = values[:, -1:].copy()
        yield values[:, -size:].T


def edit_motion(rig: Rig, motion: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`motion` (n, C) with as few channels changed as reach the `positions` (n, J, 3)."""
    joints = {joint: joint for joint in range(len(rig.joints))}
    aims = _aims(rig, pose(rig, rig.posture[:, None])[0], set(joints))
    for joint, some in enumerate(aims):
        direct = [aim for aim, say in some.items() if say == 1]
        fixed = [aim for aim in direct if not rig.position_channels[aim][0]]
        aims[joint] = dict.fromkeys(direct if len(direct) == 1 else fixed, 1.0)

    def work(first: int, stop: int) -> np.ndarray:
        start = np.ascontiguousarray(motion[first:stop].T)
        targets = _targets(joints, list(positions[first:stop].transpose(1, 2, 0)))
        values = _sweep(rig, start, targets, aims, slide=True)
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


def _with_coincident(rig: Rig, known: dict[int, int]) -> dict[int, int]:
    """`known` keypoints by joint, extended to the parents that lie where a known joint does."""
    for joint in reversed(range(_mover(rig) + 1, len(rig.joints))):
        if joint in known and not rig.offsets[joint].any() and not rig.position_channels[joint][0]:
            known.setdefault(int(rig.parents[joint]), known[joint])
    return known


def _targets(known: dict[int, int], places: Sequence[np.ndarray]) -> Targets:
    return {joint: np.ascontiguousarray(places[k], float) for joint, k in known.items()}


def _mover(rig: Rig) -> int:
    """The joint that carries the body about: the root, or the hips below a fixed reference."""
    joint = 0
    while len(rig.children[joint]) == 1:
        joint += 1
    return joint if rig.children[joint] and rig.position_channels[joint][0] else 0


def _aims(rig: Rig, places: np.ndarray, known: set[int]) -> list[dict[int, float]]:
    """For each joint, the nearest known joints below it that lie apart from it, and their say."""
    aims: list[dict[int, float]] = [{} for _ in range(len(rig.joints) + 1)]
    tiny = 1e-5 * np.ptp(places[:-1], axis=0).max()
    for joint, parent in reversed(list(enumerate(rig.parents))):
        if joint in known and rot.norm(places[joint] - places[parent])[0] > tiny:
            aims[parent][joint] = 1.0
        else:
            aims[parent] |= dict.fromkeys(aims[joint], _FAINT)
    return aims


def _sweep(
    rig: Rig,
    start: np.ndarray,
    targets: Targets,
    aims: list[dict[int, float]],
    *,
    reach: int = 0,
    slide: bool = False,
) -> np.ndarray:
    """Channels (C, n) that improve on `start` (C, n or 1).

    With `reach`, the start is one posture, and twists are chosen over that many frames each way.
    With `slide`, every joint that has position channels uses them.
    """
    places, turns = pose(rig, start)
    n = next(iter(targets.values())).shape[1]
    values = np.broadcast_to(start, (len(start), n)).copy()
    names, mover = canonical(rig.joints, rig.parents), _mover(rig)
    # Each joint's subtree has been moved rigidly from the start: turned by `moves`, to `fitted`.
    moves, fitted = [rot.IDENTITY] * len(places), list(places)
    for joint in range(mover, len(rig.joints)):
        parent, aim = rig.parents[joint], aims[joint]
        back = rot.inverse(moves[parent])
        moves[joint] = moves[parent]
        fitted[joint] = fitted[parent] + rot.rotate(moves[parent], places[joint] - places[parent])
        origin, goal = places[joint], targets.get(joint, fitted[joint])
        if joint == mover and joint not in targets and aim:
            origin, goal = (np.mean([p[i] for i in aim], axis=0) for p in (places, targets))
        order, columns = rig.rotation_channels[joint]
        if order and aim:
            bones = [places[i] - origin for i in aim]
            wanted = [rot.rotate(back, targets[i] - goal) for i in aim]
            if len(aim) > 1:
                says = np.array(list(aim.values()))[:, None, None]
                turn = rot.best_rotation(says * bones, np.array(wanted))
            else:
                (child,), bone = aim, rot.unit(bones[0])
                turn = rot.swing(bone, rot.unit(wanted[0]))
                if reach:
                    bends = None
                    if names[child].endswith(_HINGES) and aims[child]:
                        tip = max(aims[child], key=lambda i: rot.norm(places[i] - origin)[0])
                        limb = rot.rotate(back, targets[tip] - targets[child])
                        bends = rot.unit(places[tip] - places[child]), rot.unit(limb)
                    turn = _twisted(turn, bone, bends, reach)
            local = rot.compose(rot.inverse(turns[parent]), rot.compose(turn, turns[joint]))
            if len(order) == 3:
                values[columns] = rot.nearest_angles(rot.euler_angles(local, order), start[columns])
            else:
                values[columns] = rot.euler_angles(local, _completed(order))[_places_in(order)]
                local = rot.turned(turns[parent], order, values[columns])
                turn = rot.compose(local, rot.inverse(turns[joint]))
            moves[joint] = rot.compose(moves[parent], turn)
        axes, columns = rig.position_channels[joint]
        if axes and (slide or joint == mover):
            fitted[joint] = goal + rot.rotate(moves[joint], places[joint] - origin)
            to_parent = rot.compose(rot.inverse(turns[parent]), back)
            offset = rot.rotate(to_parent, fitted[joint] - fitted[parent])
            values[columns] = offset[["xyz".index(axis) for axis in axes]]
    return values


def _completed(order: str) -> str:
    """Three axes for a joint with fewer. One that it lacks is in the middle, so it stays small."""
    lacking = [axis for axis in "XYZ" if axis not in order]
    return (order[0] + lacking[0] + order[1:] + lacking[-1])[:3]


def _places_in(order: str) -> list[int]:
    return [0, 2][: len(order)]


def _twisted(
    swing: np.ndarray, bone: np.ndarray, bends: tuple[np.ndarray, np.ndarray] | None, reach: int
) -> np.ndarray:
    """`swing` after a twist about `bone`, which positions leave open, that changes smoothly.

    The twist lines up a hinge with the way that the next bone `bends` in the posture and in the
    targets. While that is straight the twist tends to none, except where the bone points against
    its posture and the least swing spins: there it keeps its course.
    """
    first = rot.perpendicular(bone)
    second = rot.cross(bone, first)
    alignment = rot.dot(bone, rot.rotate(swing, bone))
    if bends is None and alignment.min() > -0.5:
        return swing
    plane = rot.rotate(swing, first) + 1j * rot.rotate(swing, second)  # angles about the bone
    wish = 0.02 * (1 + alignment) ** 2 + 0j
    if bends is not None:
        usual, seen = rot.dot(first + 1j * second, bends[0]), rot.dot(plane, bends[1])
        wish += 10 * seen * np.abs(seen) ** 3 * np.conj(usual) / np.maximum(np.abs(usual), 0.2)
    spin = np.cumsum(np.r_[0, np.angle(rot.dot(plane[:, :-1], plane[:, 1:].conj()))])
    course = np.unwrap(np.angle(_averaged(wish * np.exp(1j * spin), reach)))
    twist = np.degrees(_averaged(course, reach) - spin)
    axes = np.stack([bone, first, second], axis=1)
    return rot.compose(rot.turned(rot.compose(swing, axes), "X", twist[None]), rot.inverse(axes))


def _averaged(series: np.ndarray, reach: int) -> np.ndarray:
    window = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return np.convolve(np.pad(series, reach, mode="edge"), window, mode="valid")
