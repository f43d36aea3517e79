"""Which way is up in a camera's frame, from the bodies that it saw.

A `Lifter` says so itself, in `vertical`. For other poses, each cue puts a cost, a negative log
likelihood, on every direction, and the least sum wins:

- An animal's paws lie in a plane, and a camera is near level.
- Balance: over time, a standing person's centre of mass is above the foot that bears them.
- The floor: a body's lowest point keeps one height as it moves, and all bodies keep about the
  same. That says much where bodies travel or stand apart, and nothing about one that stays.
"""

from collections.abc import Callable

import numpy as np

from posekin.body.axes import feet_of, human_scale
from posekin.body.camera import body_size
from posekin.body.rig import rotations as rot
from posekin.numerics.medians import median
from posekin.poses.names import canonical
from posekin.poses.poses import Poses

_N_FRAMES = 120  # looked at, of each body
_CAMERA_UP = np.array([[0.0], [-1.0], [0.0]])

# How far each cue usually is from the truth, in degrees.
_BALANCE, _PAWS, _ROLL, _PITCH = 4.0, 10.0, 12.0, 50.0
_LYING = 60  # degrees from the expected up, beyond which a person is not standing
# Shares of a person's mass, with each segment's parted between its ends, and both sides together.
_MASSES = {"head": 0.09, "shoulder": 0.29, "elbow": 0.055, "wrist": 0.025, "hip": 0.33,
           "knee": 0.15, "ankle": 0.06}  # fmt: skip
_RAISED = 0.15  # body sizes by which a foot is higher than the other when it bears little
_FOOTING = 0.04  # body sizes by which the lowest point of a standing body wanders
_UNEVEN = 0.3  # body sizes between two bodies' floors, mostly since their true sizes are unknown
_STEPS_PER_SECOND, _MOST_STEPS = 2.0, 4.0  # independent looks at the floor

Cue = Callable[[np.ndarray], np.ndarray]  # costs (m,) of directions (3, m)


def find_up(bodies: list[Poses]) -> np.ndarray:
    """The unit vector (3,) against gravity, for one camera's bodies. No row is all missing."""
    if told := [np.nansum(body.vertical, axis=0) for body in bodies if body.vertical is not None]:
        return rot.unit(np.sum(told, axis=0, dtype=float))
    sampled = [body[:: 1 + len(body) // _N_FRAMES] for body in bodies]
    # A body counts by how long and how large it was seen. Errors persist, so time has a limit.
    seconds = np.array([len(body) / (body.fps or 30) for body in bodies])
    sizes = np.array([body_size(body.positions) for body in sampled])
    distances = [np.nanmedian(np.linalg.norm(body.positions, axis=2)) for body in sampled]
    says = np.minimum(seconds, 3) * (sizes / np.maximum(distances, 1e-30) + 1e-6) ** 2
    best_seen = np.argsort(-says)[:8]
    shares = says / says.max()
    cues = [(shares[i], cue) for i in best_seen for cue in _carriage(sampled[i], sizes[i])]
    if size := sizes[best_seen[0]]:
        steps = (shares * np.minimum(_STEPS_PER_SECOND * seconds, _MOST_STEPS))[best_seen]
        cues.append((1, _floor([sampled[i].positions for i in best_seen], size, steps)))
    cues.append((1, _level_camera))

    best = _CAMERA_UP
    for radius, n in ((180, 1000), (15, 150), (3, 100)):
        tried = _around(best, radius, n)
        best = tried[:, [np.argmin(sum(say * cue(tried) for say, cue in cues))]]
    return best[:, 0]


def _carriage(body: Poses, size: float) -> list[Cue]:
    """What the way that the body is held says, if anything."""
    cues = []
    whole, is_foot = body.positions[~np.isnan(body.positions).any(axis=(1, 2))], feet_of(body)
    if len(whole) and human_scale(body):
        up = _balance(whole, canonical(body.keypoints, body.parents), is_foot, size)
        if _degrees(up @ _CAMERA_UP[:, 0]) < _LYING:
            cues.append(_near(up, _BALANCE))
    elif len(whole) and is_foot.sum() >= 4:
        about = whole - whole[:, is_foot].mean(axis=1, keepdims=True)
        paws = about[:, is_foot].reshape(-1, 3)
        normal = np.linalg.eigh(paws.T @ paws)[1][:, 0]
        up = normal * np.sign(normal @ about.mean(axis=(0, 1)))
        cues.append(_near(up, _PAWS))
    return cues


def _near(up: np.ndarray, usual: float) -> Cue:
    return lambda tried: (_degrees(up @ tried) / usual) ** 2 / 2


def _balance(
    positions: np.ndarray, joints: tuple[str, ...], is_foot: np.ndarray, size: float
) -> np.ndarray:
    """The mean direction (3,) from the lower foot to the centre of mass."""
    masses = np.array(
        [_MASSES.get(joint.split("_", 1)[-1], 0) / (1 + ("_" in joint)) for joint in joints]
    )
    centre = (masses / masses.sum()) @ positions
    sides = [is_foot & [joint.startswith(side) for joint in joints] for side in ("left", "right")]
    feet = np.array([positions[:, side].mean(axis=1) for side in sides if side.any()])
    heights = feet @ rot.unit((centre - feet).mean(axis=(0, 1)))
    loads = np.exp((heights.min(axis=0) - heights) / (_RAISED * size))[..., None]
    return rot.unit((centre - (loads * feet).sum(axis=0) / loads.sum(axis=0)).mean(axis=0))


def _level_camera(tried: np.ndarray) -> np.ndarray:
    pitch, roll = _degrees(tried[2]) - 90, np.degrees(np.arctan2(tried[0], -tried[1]))
    roll *= np.hypot(tried[0], tried[1])  # a camera that looks straight down has no roll
    return np.log1p((pitch / _PITCH) ** 2 + (roll / _ROLL) ** 2)


def _floor(bodies: list[np.ndarray], size: float, steps: np.ndarray) -> Cue:
    """For bodies' positions, the first being the best seen, with how many looks each is worth."""

    def cost(tried: np.ndarray) -> np.ndarray:
        lowest = [_lowest(positions, tried) for positions in bodies]
        levels = np.array([median(heights) for heights in lowest])
        wander = [
            np.log1p(((heights - level) / (_FOOTING * size)) ** 2).mean(axis=0)
            for heights, level in zip(lowest, levels, strict=True)
        ]
        apart = 2 * np.log1p(((levels - levels[0]) / (_UNEVEN * size)) ** 2 / 3)
        return steps @ wander + np.minimum(steps, 1) @ apart

    return cost


def _lowest(positions: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """(n, m) the height of the lowest point, in each row and for each direction."""
    lowest = positions[:, 0] @ tried
    for point in positions.swapaxes(0, 1)[1:]:
        np.fmin(lowest, point @ tried, out=lowest)
    return lowest


def _degrees(cosines: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def _around(centre: np.ndarray, degrees: float, n: int) -> np.ndarray:
    """n directions (3, n) spread evenly within `degrees` of `centre`, which is the first."""
    height = np.linspace(1, np.cos(np.radians(degrees)), n)
    bearing = np.arange(n) * np.pi * (3 - 5**0.5)  # the golden angle
    first = rot.perpendicular(centre)
    sideways = np.cos(bearing) * first + np.sin(bearing) * rot.cross(centre, first)
    return height * centre + np.sqrt(1 - height**2) * sideways
