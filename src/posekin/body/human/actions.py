"""A made-up human movement, from no recording: walk, turn, wave, squat and kick."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from posekin.body.human import anatomy, footing
from posekin.body.human.joints import Angles, articulate
from posekin.poses.poses import Poses

# Beside `joints.ANGLES`, `turning` is in degrees a second, and `planted` is 1 for a foot in place.
_STANDING = {"lean": 0, "curl": 2, "twist": 0, "sway": 0, "nod": 2, "look": 0, "turning": 0,
             "shoulder": -3, "raise": 9, "roll": -12, "elbow": 18, "turnout": 6, "spread": 1,
             "hip": -1, "knee": 4, "ankle": 0, "flat": 1, "planted": 1}  # fmt: skip
_FIDGET = {"shoulder": 4, "roll": 4, "elbow": 4, "look": 5, "nod": 2, "twist": 1, "sway": 1}
# One stride in ten steps, from the heel's strike.
_STRIDE = {
    "hip": [23, 20, 10, 0, -9, -16, -10, 11, 26, 27],
    "knee": [4, 16, 16, 9, 5, 10, 36, 64, 56, 20],
    "ankle": [0, -3, 5, 9, 12, 6, -12, -3, 5, 3],
}
_STRIDE_SECONDS, _STANCE = 1.1, 0.6
_ACTION_SECONDS, _BLEND_SECONDS = 2.0, 0.6
_INERTIA = 0.05  # seconds over which the path of the hips is smoothed
_LEAD_IN = 0.1  # of a stride, in which a foot takes or sheds its load


def human_routine(
    seconds: float = 10.0,
    random_state: int | np.random.Generator | None = 0,
    *,
    n_clips: int = 1,
    fps: float = anatomy.FPS,
) -> Poses:
    """Clips of `seconds` each, in metres with y up and the floor at zero.

    An action lasts about 2 s. The first clip starts with a walk, and the next with a turn, and so
    on. Each has its own adult, pace, vigour, heading and leading side.
    """
    rng = np.random.default_rng(random_state)
    time = np.arange(round(seconds * fps))[:, None] / fps
    clips = []
    for first in range(n_clips):
        angles = _angles(time, first, rng)
        angles["heading"] = rng.uniform(0, 360) + np.cumsum(angles["turning"], axis=0) / fps
        build = anatomy.build(rng.normal(anatomy.ADULT_STATURE, 0.05, 1), rng.uniform(0.9, 1.1, 1))
        points, planted = articulate(angles, build[0]), np.clip(angles["planted"], 0, 1)
        points[..., 1] -= points[..., 1].min(axis=1, keepdims=True)
        points = footing.carry(points, planted)
        path = points[:, anatomy.index("hip")].mean(axis=1, keepdims=True)
        points += gaussian_filter1d(path, _INERTIA * fps, axis=0, mode="nearest") - path
        clips.append(footing.pin(points, planted, fps))
    return anatomy.as_poses(np.concatenate(clips), np.repeat(np.arange(n_clips), len(time)), fps)


def _walk(time: np.ndarray, lead: np.ndarray) -> Angles:
    cycle = (time / _STRIDE_SECONDS + lead / 2) % 1
    harmonics = np.exp(2j * np.pi * cycle[..., None] * np.arange(4)) * [0.1, 0.2, 0.2, 0.2]
    legs = {name: (harmonics @ np.fft.rfft(curve)[:4]).real for name, curve in _STRIDE.items()}
    swing = np.cos(2 * np.pi * cycle)
    # Far below zero in the swing, so that even the small steps of setting off are free.
    planted = np.interp(
        cycle, [_STANCE - _LEAD_IN / 2, _STANCE + _LEAD_IN, 1 - _LEAD_IN, 1], [1, -3, -3, 1]
    )
    return legs | {"shoulder": -6 - 16 * swing, "elbow": 30 - 11 * swing, "spread": -1, "lean": 2,
                   "twist": 7 * swing, "sway": 2 * np.sin(2 * np.pi * cycle), "flat": 0,
                   "planted": planted}  # fmt: skip


def _turn(time: np.ndarray, lead: np.ndarray) -> Angles:
    return _walk(time, lead) | {"turning": 65 * (lead[0] - lead[1])}


def _wave(time: np.ndarray, lead: np.ndarray) -> Angles:
    return {"raise": 9 + 68 * lead, "shoulder": 18 * lead, "roll": 92 * lead - 12,
            "elbow": 22 + lead * (62 + 22 * np.sin(11 * time)),
            "sway": 3 * (lead[0] - lead[1])}  # fmt: skip


def _squat(time: np.ndarray, lead: np.ndarray) -> Angles:
    depth = _pulse(time, 0.42)
    return {"hip": 66 * depth - 1, "knee": 4 + 94 * depth, "lean": 32 * depth, "nod": -15 * depth,
            "shoulder": 95 * depth, "elbow": 25}  # fmt: skip


def _kick(time: np.ndarray, lead: np.ndarray) -> Angles:
    high, folded = _pulse(time, 0.24), _pulse(time + 0.25, 0.14) + 0.6 * _pulse(time - 0.3, 0.14)
    return {"hip": 68 * high * lead - 1, "knee": 4 + 72 * folded * lead + 6 * high,
            "ankle": -25 * high * lead, "flat": 1 - high * lead, "planted": 1 - 8 * high * lead,
            "lean": -10 * high, "raise": 9 + 30 * high, "shoulder": 30 * high * (1 - 2 * lead),
            "elbow": 22 + 30 * high, "twist": 14 * high * (lead[0] - lead[1])}  # fmt: skip


_ACTIONS = (_walk, _turn, _wave, _squat, _kick)


def _pulse(time: np.ndarray, width: float) -> np.ndarray:
    """A bump in the middle of each action's time."""
    return np.exp(-0.5 * ((time % _ACTION_SECONDS - _ACTION_SECONDS / 2) / width) ** 2)


def _angles(time: np.ndarray, first: int, rng: np.random.Generator) -> Angles:
    """Each angle (frames, 2), as the actions fade into one another."""
    time = time * rng.uniform(0.92, 1.12)
    lead, vigour = rng.permutation([0.0, 1.0]), rng.uniform(0.88, 1.1)
    angles: Angles = dict(_STANDING)
    for i, action in enumerate(_ACTIONS):
        cycle = len(_ACTIONS) * _ACTION_SECONDS
        away = abs((time + (first - i - 0.5) * _ACTION_SECONDS + cycle / 2) % cycle - cycle / 2)
        inside = np.clip((_ACTION_SECONDS / 2 - away) / _BLEND_SECONDS + 0.5, 0, 1)
        weight = np.sin(np.pi / 2 * inside) ** 2 * vigour
        for name, angle in action(time, lead).items():
            angles[name] = angles[name] + weight * (angle - _STANDING[name])
    for name, size in _FIDGET.items():
        angles[name] += size * np.sin(time * rng.uniform(0.5, 2) + rng.uniform(0, 2 * np.pi))
    return angles
