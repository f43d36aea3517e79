"""Forward kinematics: from a rig's channels to the places of its joints."""

import numpy as np

from posekin.body.rig.rotations import IDENTITY, rotate, turned
from posekin.poses.rig import Rig
from posekin.threads import in_chunks

CHUNK = 2048  # frames: a joint's matrices then stay in the processor's cache


def positions_of(rig: Rig, motion: np.ndarray) -> np.ndarray:
    """(n, J, 3) positions of the joints, given the channels' values (n, C)."""
    positions = np.empty((len(motion), len(rig.joints), 3))

    def work(start: int, stop: int) -> None:
        places, _ = pose(rig, np.ascontiguousarray(motion[start:stop].T))
        positions[start:stop] = places[:-1].transpose(2, 0, 1)

    in_chunks(work, len(motion), CHUNK)
    return positions


def pose(rig: Rig, values: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each joint's place (3, n) and rotation (3, 3, n) in the world, from `values` (C, n).

    One more entry, at index -1, is the world itself: the parent of a root.
    """
    places = np.zeros((len(rig.joints) + 1, 3, values.shape[1]))
    turns = [IDENTITY] * len(places)
    for joint, parent in enumerate(rig.parents):
        offset = rig.offsets[joint, :, None]
        axes, columns = rig.position_channels[joint]
        if axes:
            offset = offset.repeat(values.shape[1], axis=1)
            offset[["xyz".index(axis) for axis in axes]] = values[columns]
        places[joint] = places[parent] + rotate(turns[parent], offset)
        order, columns = rig.rotation_channels[joint]
        turns[joint] = turned(turns[parent], order, values[columns]) if order else turns[parent]
    return places, turns


def mover_of(rig: Rig) -> int:
    """The joint that carries the body about: the root, or the hips below a fixed reference."""
    fork = next(joint for joint, below in enumerate(rig.children) if len(below) != 1)
    trunk = range(fork + 1 if rig.children[fork] else 0)
    return max((joint for joint in trunk if rig.position_channels[joint][0]), default=0)
