"""Which way is up in a camera's frame, from the bodies that it saw.

Each cue puts a cost, a negative log likelihood, on every direction, and the least sum wins:

- The lifter's own estimate, which knows how this skeleton carries itself. Without one, cameras
  are taken to be roughly level, and people to be balanced over their feet.
- The floor: a body's lowest point keeps one height as it moves. That says much about a body
  that travels and nothing about one that stays, and allows for doubt about its distance.
"""

from collections.abc import Callable

import numpy as np

from posekin.body import rotations as rot
from posekin.body.axes import human_scale
from posekin.body.bones import median
from posekin.body.camera import body_size
from posekin.poses.names import canonical
from posekin.poses.poses import Poses

_N_FRAMES = 120  # looked at, of each body
_CAMERA_UP = np.array([[0.0], [-1.0], [0.0]])

# How far each cue usually is from the truth, in degrees.
_LIFTER, _BALANCE, _ROLL, _PITCH = 2.5, 4.0, 6.0, 25.0
_FOOTING = 0.04  # body sizes by which the lowest point of a standing body wanders
_RANGING = 0.03  # the share of its distance by which a body is misplaced along the line of sight
_STEPS_PER_SECOND, _MOST_STEPS = 2.0, 12.0  # independent looks at the floor

Cue = Callable[[np.ndarray], np.ndarray]  # costs (m,) of directions (3, m)


def find_up(bodies: list[Poses]) -> np.ndarray:
    """The unit vector (3,) against gravity, for one camera's bodies. No row is all missing."""
    sampled = [body[:: 1 + len(body) // _N_FRAMES] for body in bodies]
    # A body counts by how long and how large it was seen. Errors persist, so time has a limit.
    seconds = np.array([len(body) / (body.fps or 30) for body in bodies])
    sizes = np.array([body_size(body.positions) for body in sampled])
    distances = [np.nanmedian(np.linalg.norm(body.positions, axis=2)) for body in sampled]
    says = np.minimum(seconds, 3) * (sizes / np.maximum(distances, 1e-30) + 1e-6) ** 2
    cues: list[tuple[float, Cue]] = []
    for i in np.argsort(-says)[:8]:
        share, steps = says[i] / says.max(), min(_STEPS_PER_SECOND * seconds[i], _MOST_STEPS)
        cues += [(share, cue) for cue in _carriage(sampled[i])]
        if sizes[i] > 0:
            cues.append((share * steps, _floor(sampled[i].positions, sizes[i])))
    if bodies[0].vertical is None:
        cues.append((1, _level_camera))

    best = _CAMERA_UP
    for radius, n in ((180, 1000), (15, 150), (3, 100)):
        tried = _around(best, radius, n)
        best = tried[:, [np.argmin(sum(say * cue(tried) for say, cue in cues))]]
    return best[:, 0]


def _carriage(body: Poses) -> list[Cue]:
    """What the way that the body is held says, if anything."""
    if body.vertical is not None:
        ups, usual = body.vertical, _LIFTER
    elif human_scale(body):
        is_ankle = np.array(
            [name.endswith("_ankle") for name in canonical(body.keypoints, body.parents)]
        )
        ups = body.positions.mean(axis=1) - body.positions[:, is_ankle].mean(axis=1)
        ups, usual = rot.unit(ups.T).T, _BALANCE
    else:
        return []
    up = rot.unit(np.nansum(ups, axis=0))[:, None]
    return [lambda tried: _surprise(_degrees(rot.dot(up, tried)) / usual)] if up.any() else []


def _level_camera(tried: np.ndarray) -> np.ndarray:
    pitch, roll = _degrees(tried[2]) - 90, np.degrees(np.arctan2(tried[0], -tried[1]))
    roll *= np.hypot(tried[0], tried[1])  # a camera that looks straight down has no roll
    return (_surprise(pitch / _PITCH) + _surprise(roll / _ROLL)) / 4


def _floor(positions: np.ndarray, size: float) -> Cue:
    centres = np.nanmean(positions, axis=1)
    points = np.where(np.isnan(positions), centres[:, None], positions).swapaxes(0, 1)

    def cost(tried: np.ndarray) -> np.ndarray:
        lowest = points[0] @ tried
        for point in points[1:]:
            np.minimum(lowest, point @ tried, out=lowest)
        variance = (_FOOTING * size) ** 2 + (_RANGING * centres @ tried) ** 2
        return np.log1p((lowest - median(lowest)) ** 2 / variance).mean(axis=0)

    return cost


def _surprise(deviations: np.ndarray) -> np.ndarray:
    """Student's t with 4 degrees of freedom, in two dimensions: any cue can be far wrong."""
    return 3 * np.log1p(deviations**2 / 4)


def _degrees(cosines: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def _around(centre: np.ndarray, degrees: float, n: int) -> np.ndarray:
    """n directions (3, n) spread evenly within `degrees` of `centre`, which is the first."""
    height = np.linspace(1, np.cos(np.radians(degrees)), n)
    bearing = np.arange(n) * np.pi * (3 - 5**0.5)  # the golden angle
    first = rot.perpendicular(centre)
    sideways = np.cos(bearing) * first + np.sin(bearing) * rot.cross(centre, first)
    return height * centre + np.sqrt(1 - height**2) * sideways
