"""An articulated right hand of 21 points, and libraries of its movements.

At rest the wrist is at the origin, the fingers point along y, the thumb lies toward x, and the palm
faces z. Lengths and limits are those of a typical adult.
"""

import numpy as np

from posekin.body.camera import turn
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.vision.figure import FINGERS

KEYPOINTS = ("right_wrist", *(f"right_{finger}_{i}" for finger in FINGERS for i in range(1, 5)))
PARENTS = np.array([-1, *(0 if i % 4 == 0 else i for i in range(20))])

# Degrees (finger, joint, low or high). The joints are the sideways spread at the base, and then
# the flexion at each of the three joints from the base outward.
LIMITS = np.array([
    [[-15, 35], [-10, 45], [-10, 55], [-15, 80]],
    [[-10, 25], [-20, 90], [0, 105], [0, 80]],
    [[-12, 12], [-20, 90], [0, 105], [0, 80]],
    [[-18, 8], [-20, 90], [0, 105], [0, 80]],
    [[-35, 8], [-20, 90], [0, 105], [0, 80]],
], float)  # fmt: skip

_BASES = np.array([[22, 22, 8], [25, 86, 0], [4, 89, -2], [-15, 83, 0], [-32, 74, 4]]) / 1000
_BONES = np.array([[44, 32, 25], [42, 24, 19], [46, 28, 20], [43, 27, 20], [34, 19, 18]]) / 1000
_THUMB_SPLAY, _THUMB_TWIST = np.radians([35.0]), np.radians([-65.0])
FPS, CLIP_FRAMES, GESTURE_FRAMES = 30.0, 100, 20


def hand_poses(angles: np.ndarray) -> np.ndarray:
    """Positions (n, 21, 3) in metres for joint angles (n, 5, 4) in degrees, as in `LIMITS`."""
    angles = np.asarray(angles, float)
    if angles.shape[1:] != (5, 4) or not np.all(angles == angles.clip(*LIMITS.transpose(2, 0, 1))):
        raise InputError("A hand needs angles (n, 5, 4) in degrees, each within `LIMITS`.")
    positions = np.zeros((len(angles), len(KEYPOINTS), 3))
    for finger, (spread, *flexions) in enumerate(np.radians(angles).transpose(1, 2, 0)):
        frame = turn(2, -spread)
        if finger == 0:  # the thumb bends across the palm
            frame = turn(2, -_THUMB_SPLAY) @ turn(1, _THUMB_TWIST) @ turn(2, spread)
        joint = 1 + 4 * finger
        positions[:, joint] = _BASES[finger]
        for i, flexion in enumerate(flexions):
            frame = frame @ turn(0, flexion)
            bone = _BONES[finger, i] * frame[..., 1]
            positions[:, joint + i + 1] = positions[:, joint + i] + bone
    return positions


def hand_angles(n_frames: int, rng: np.random.Generator) -> np.ndarray:
    """Angles (n_frames, 5, 4) that glide from one random gesture to the next."""
    gestures = _gestures(n_frames // GESTURE_FRAMES + 2, rng)
    before, phase = np.divmod(np.arange(n_frames), GESTURE_FRAMES)
    blend = np.sin(np.pi / 2 * phase / GESTURE_FRAMES)[:, None, None] ** 2
    return gestures[before] + blend * (gestures[before + 1] - gestures[before])


def hand_library(n_frames: int = 20_000, random_state: int | None = 0) -> Poses:
    """Synthetic movements of a right hand, as a 3D library."""
    positions = hand_poses(hand_angles(n_frames, np.random.default_rng(random_state)))
    return Poses(
        positions.astype(np.float32),
        KEYPOINTS,
        fps=FPS,
        clip=np.arange(n_frames) // CLIP_FRAMES,
        edges=np.column_stack([PARENTS, np.arange(len(PARENTS))])[1:],
        units="m",
        up="y",
    )


def _gestures(n: int, rng: np.random.Generator) -> np.ndarray:
    """Neighbours curl together, tips follow the middle joints, and a fist cannot spread."""
    own = rng.normal(size=(n, 5, 1))
    curl = rng.normal(size=(n, 1, 1)) + 1.2 * own
    curl[:, 2:] += 0.6 * own[:, 1:-1]
    share = 1 / (1 + np.exp(-curl - rng.normal(0, 0.8, (n, 5, 4))))
    share[:, 1:, 3] = share[:, 1:, 2] * rng.uniform(0.7, 1, (n, 4))
    low, high = LIMITS.transpose(2, 0, 1)
    angles = low + share * (high - low)
    fan = rng.uniform(0, 1, (n, 1)) * np.array([high[1, 0], 3, low[3, 0], low[4, 0]])
    angles[:, 1:, 0] = (fan + rng.normal(0, 2, (n, 4))) * (1 - share[:, 1:, 1])
    angles[:, 0, 0] = rng.uniform(low[0, 0], high[0, 0], n)
    return angles.clip(low + 1e-9, high - 1e-9)
