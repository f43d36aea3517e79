"""A made-up human movement, from no recording: walk, turn, wave, squat and kick."""

import numpy as np

from posekin.body.camera import turn
from posekin.body.human import limbs
from posekin.poses.poses import Poses

# Angles are in degrees. The body faces +z, with its left at +x.
_STANDING = {"lean": 2, "twist": 0, "sway": 0, "turning": 0, "hip": 2, "spread": 3, "knee": 6,
             "ankle": 0, "shoulder": -3, "raise": 9, "roll": -12, "elbow": 22}  # fmt: skip
# One stride in ten steps, from the heel's strike.
_STRIDE = {
    "hip": [24, 21, 11, 0, -9, -15, -9, 10, 24, 27],
    "knee": [4, 17, 16, 9, 6, 11, 36, 61, 52, 18],
    "ankle": [0, -2, 4, 7, 10, 8, -13, -8, 1, 0],
}
_SOLE = 0.04  # metres from the floor to the ball of the foot
_ACTION_SECONDS, _BLEND_SECONDS = 2.0, 0.6

Angles = dict[str, np.ndarray | float]  # each broadcasts to (frames, left and right)


def human_movement(
    seconds: float = 10.0,
    random_state: int | np.random.Generator | None = 0,
    *,
    n_clips: int = 1,
    fps: float = limbs.FPS,
) -> Poses:
    """Clips of `seconds` each, in metres with y up and the floor at zero.

    An action lasts about 2 s. The first clip starts with a walk, and the next with a turn, and so
    on. Each has its own body, pace, vigour, heading and leading side.
    """
    rng = np.random.default_rng(random_state)
    time = np.arange(round(seconds * fps))[:, None] / fps
    clips = [_place(_angles(time, first, rng), fps, rng) for first in range(n_clips)]
    return limbs.as_poses(np.concatenate(clips), np.repeat(np.arange(n_clips), len(time)), fps)


def _walk(time: np.ndarray, lead: np.ndarray) -> Angles:
    phase = 2 * np.pi * (time / 1.1 + lead / 2)
    harmonics = np.exp(1j * phase[..., None] * np.arange(4)) * [0.1, 0.2, 0.2, 0.2]
    legs = {name: (harmonics @ np.fft.rfft(curve)[:4]).real for name, curve in _STRIDE.items()}
    swing = np.cos(phase)
    return legs | {"shoulder": -6 - 16 * swing, "elbow": 30 - 11 * swing, "spread": 0, "lean": 3,
                   "twist": 7 * swing[:, :1], "sway": 2 * np.sin(phase[:, :1])}  # fmt: skip


def _turn(time: np.ndarray, lead: np.ndarray) -> Angles:
    return _walk(time, lead) | {"turning": 65 * (lead[0] - lead[1])}


def _wave(time: np.ndarray, lead: np.ndarray) -> Angles:
    return {"raise": 9 + 68 * lead, "shoulder": 18 * lead, "roll": 92 * lead - 12,
            "elbow": 22 + lead * (62 + 22 * np.sin(11 * time)),
            "sway": 3 * (lead[0] - lead[1])}  # fmt: skip


def _squat(time: np.ndarray, lead: np.ndarray) -> Angles:
    depth = _pulse(time, 0.42)
    return {"hip": 2 + 68 * depth, "knee": 6 + 92 * depth, "ankle": 24 * depth, "spread": 5,
            "lean": 2 + 34 * depth, "shoulder": 95 * depth, "elbow": 25}  # fmt: skip


def _kick(time: np.ndarray, lead: np.ndarray) -> Angles:
    high, folded = _pulse(time, 0.24), _pulse(time + 0.25, 0.14) + 0.6 * _pulse(time - 0.3, 0.14)
    return {"hip": 2 + 66 * high * lead, "knee": 8 + 72 * folded * lead + 6 * high,
            "ankle": -25 * high * lead, "lean": 2 - 10 * high, "raise": 9 + 30 * high,
            "shoulder": 30 * high * (1 - 2 * lead), "elbow": 22 + 30 * high,
            "twist": 14 * high * (lead[0] - lead[1])}  # fmt: skip


_ACTIONS = (_walk, _turn, _wave, _squat, _kick)


def _pulse(time: np.ndarray, width: float) -> np.ndarray:
    """A bump in the middle of each action's time."""
    return np.exp(-0.5 * ((time % _ACTION_SECONDS - _ACTION_SECONDS / 2) / width) ** 2)


def _angles(time: np.ndarray, first: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each angle (frames, 2), as the actions fade into one another."""
    time = time * rng.uniform(0.92, 1.12)
    lead = rng.permutation([0.0, 1.0])
    angles = {name: np.zeros((len(time), 2)) for name in _STANDING}
    for i, action in enumerate(_ACTIONS):
        cycle = len(_ACTIONS) * _ACTION_SECONDS
        away = abs((time + (first - i - 0.5) * _ACTION_SECONDS + cycle / 2) % cycle - cycle / 2)
        inside = np.clip((_ACTION_SECONDS / 2 - away) / _BLEND_SECONDS + 0.5, 0, 1)
        weight = np.sin(np.pi / 2 * inside) ** 2 * rng.uniform(0.85, 1.1)
        for name, angle in action(time, lead).items():
            angles[name] += weight * (angle - _STANDING[name])
    for name, rest in _STANDING.items():
        fidget = np.sin(time * rng.uniform(0.5, 2, 2) + rng.uniform(0, 2 * np.pi, 2))
        angles[name] += rest + fidget * (4 if name in ("shoulder", "roll", "elbow") else 1)
    return angles


def _place(angles: dict[str, np.ndarray], fps: float, rng: np.random.Generator) -> np.ndarray:
    """Positions (frames, 15, 3) of a body whose lower foot stays where it stands."""
    a = {name: np.radians(angle) for name, angle in angles.items()}
    x, y, z = np.eye(3)
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(a["turning"][:, 0]) / fps
    pelvis = turn(1, heading - a["twist"][:, 0] / 2)
    chest = turn(1, heading + a["twist"][:, 0]) @ turn(0, a["lean"][:, 0])
    chest = chest @ turn(2, a["sway"][:, 0])
    directions = np.empty((len(heading), len(limbs.LIMBS), 3))
    directions[:, :4] = np.stack(
        [pelvis @ x, chest @ x, chest @ y, chest @ (0.98 * y + 0.2 * z)], 1
    )
    for i, out in enumerate((1, -1)):
        arm = chest @ turn(0, -a["shoulder"][:, i]) @ turn(2, out * a["raise"][:, i])
        forearm = arm @ turn(1, out * a["roll"][:, i]) @ turn(0, -a["elbow"][:, i])
        thigh = turn(1, heading) @ turn(2, out * a["spread"][:, i]) @ turn(0, -a["hip"][:, i])
        shin = thigh @ turn(0, a["knee"][:, i])
        foot = shin @ turn(0, -a["ankle"][:, i]) @ [0.15 * out, -0.3, 0.94]
        directions[:, 4 + i :: 2] = np.stack(
            [-arm @ y, -forearm @ y, -thigh @ y, -shin @ y, foot], 1
        )
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    points = limbs.TO_POINTS @ (directions * (limbs.LENGTHS * limbs.random_proportions(rng, 1)).T)

    feet = points[:, -4:] - np.outer([0.04, 0.04, 0, 0], y)  # under the ankles, and the toes
    load = np.exp(-(feet[..., 1] - feet[..., 1].min(axis=1, keepdims=True)) / 0.015)
    slip = np.diff(feet, axis=0, prepend=feet[:1])
    load *= np.exp(-np.einsum("nfc,nc->nf", slip, turn(1, heading) @ z) * fps / 0.5)
    load /= load.sum(axis=1, keepdims=True)
    root = -np.cumsum(np.einsum("nf,nfc->nc", load, slip), axis=0)
    root[:, 1] = _SOLE + 0.01 * np.log(np.exp(-feet[..., 1] / 0.01).sum(axis=1))
    return points + root[:, None]
