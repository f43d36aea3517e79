"""How to read a recording: which way is up, which side is which, and how fast it plays.

Each reading of a sample goes through the trend. One under which the body is far likelier than as
given is taken, unless a handstand or someone lying would look the same. Then the user is asked.
"""

from dataclasses import dataclass, replace

import numpy as np

from posekin.errors import InputError
from posekin.lifting.features import Windows
from posekin.lifting.input.lens import Camera
from posekin.lifting.input.observations import Rays, apparent_sizes
from posekin.lifting.model import Model
from posekin.lifting.trend import Guess
from posekin.poses.names import mirror_order
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS

N_SAMPLES = 24
_FLIP = np.array([1, -1], np.float32)
_QUARTERS = {"-y": 0, "x": 3, "y": 2, "-x": 1}  # by the picture's axis that points up


@dataclass(frozen=True)
class Reading:
    """A picture that is turned by `quarters`, and perhaps has the other hand.

    Upside down and of the other hand is a y axis that points up. Otherwise the other hand means
    that left and right are named the wrong way round.
    """

    quarters: int = 0
    other_hand: bool = False

    @property
    def y_up(self) -> bool:
        return self.other_hand and self.quarters == 2

    @property
    def roll(self) -> float:
        """Radians by which the camera is turned about its axis."""
        return 0 if self.y_up else self.quarters * np.pi / 2

    @property
    def notes(self) -> list[str]:
        if self.y_up:
            return ["Took the y axis to point up (--up)."]
        way = "on its side" if self.quarters % 2 else "upside down"
        turned = f"Took the picture to be {way} (--up)."
        swapped = "Left and right were named the other way round, and were exchanged."
        return [turned] * bool(self.quarters) + [swapped] * self.other_hand

    def of_poses(self, poses: Poses) -> Poses:
        """`poses` with y down and their sides rightly named. A turn is left to `roll`."""
        if self.y_up:
            height = poses.image_size[1] if poses.image_size else 0
            flipped = np.array([0, height], np.float32) + _FLIP * poses.positions
            poses = poses.replace(positions=flipped)
        elif self.other_hand:
            twins = mirror_order(poses.keypoints, poses.pairs)
            poses = poses.replace(keypoints=[poses.keypoints[k] for k in twins])
        return poses.noting(*self.notes)

    def of_windows(self, windows: Windows, twin: np.ndarray) -> Windows:
        if self.y_up:
            return replace(windows, rays=_FLIP * windows.rays)
        if self.other_hand:
            windows = replace(
                windows, rays=windows.rays.take(twin, 2), noise=windows.noise[:, twin]
            )
        return replace(windows, roll=self.roll)


def readings(model: Model, up: str | None) -> list[Reading]:
    """Those worth trying, with the one as given first. `up` is the picture's axis, if stated."""
    if up is not None and up not in _QUARTERS:
        raise InputError(f"A picture has no {up} axis to point up. Give x, y, -x or -y.")
    skeleton = model.skeleton
    quarters = [_QUARTERS[up]] if up else range(4 if skeleton.upright else 1)
    found = [Reading(q, hand) for q in quarters for hand in (q == 2, q != 2)]
    return [one for one in found if skeleton.symmetric or one.y_up or not one.other_hand]


def costs(model: Model, windows: Windows, tried: list[Reading]) -> np.ndarray:
    """(R, n, 2) for each reading: how unlikely the body is, and whether it could be a real posture.

    The first is the log of how far off the trend expects to be, and of how far it is from the rays.
    """
    skeleton, found = model.skeleton, np.zeros((len(tried), len(windows.rays), 2))
    names, lengths = skeleton.names, np.tile(skeleton.lengths, (len(windows.rays), 1))
    for reading, row in zip(tried, found, strict=True):
        read = reading.of_windows(windows, skeleton.twin)
        guess = model.guess(read)
        misfit = model.fit(guess, lengths).misfit
        row[:, 0] = np.log(guess.scales).mean(axis=(1, 2)) + 0.7 * np.log(misfit + 0.3)
        if reading.quarters == 2 and set(arm := ("left_wrist", "left_shoulder")) <= set(names):
            wrist, shoulder = guess.poses[:, [names.index(k) for k in arm], 1].T
            row[:, 1] = wrist < shoulder  # arms overhead, as in a handstand
        else:
            row[:, 1] = _steps(model, read, guess) < model.settings.stepping
    return found


def likeliest(model: Model, costs: np.ndarray, tried: list[Reading], force: bool) -> Reading:
    """The reading to take, by its `costs`. Fewer samples must show a larger gain."""
    settings, (cost, doubt) = model.settings, costs.mean(axis=1).T
    turns = np.array([reading.quarters != tried[0].quarters for reading in tried])
    needed = np.where(turns, settings.turn_gain, settings.side_gain)
    enough = cost[0] - cost > needed + settings.gain_scatter / np.sqrt(costs.shape[1])
    best = int(np.where(enough, cost, np.inf).argmin())
    if force or not enough.any() or cost[best] > np.log(settings.known_error):
        return tried[0]
    if turns[best] and doubt[best] > 0.5:
        up = next(axis for axis, quarters in _QUARTERS.items() if quarters == tried[best].quarters)
        raise InputError(
            f"The body is {'upside down' if up == 'y' else 'sideways'} in the picture. If it truly "
            f"is, give --up=-y. If it is the picture or its axes that are turned, give --up={up}."
        )
    return tried[best]


def _steps(model: Model, windows: Windows, guess: Guess) -> np.ndarray:
    """(n,) by how many body sizes the lowest keypoints move about each other in 0.4 s."""
    offsets, now = model.offsets, windows.rays[:, 0]
    before, after = (windows.rays[:, np.abs(offsets - time).argmin()] for time in (-0.2, 0.2))
    low = guess.poses[..., 1] > guess.poses[..., 1].max(axis=1, keepdims=True) - 0.5
    moves = np.where(low[..., None], after - before, np.nan)
    apart = np.linalg.norm(np.fmax.reduce(moves, axis=1) - np.fmin.reduce(moves, axis=1), axis=1)
    return np.nan_to_num(apart / (apparent_sizes(now, model.skeleton) + 1e-9))


def reread(
    model: Model, poses: Poses, seen: Rays, camera: Camera, force: bool
) -> tuple[Poses | None, Camera]:
    """`poses` as they should have been given, or None if they were; and the camera's turn."""
    rows = np.unique(((np.arange(N_SAMPLES) + 0.5) / N_SAMPLES * len(seen)).astype(int))
    tried = readings(model, poses.up)
    reading = tried[0]
    if len(tried) > 1:
        windows = seen.windows(rows, model.offsets, camera)
        reading = likeliest(model, costs(model, windows, tried), tried, force)
    is_timed = poses.fps is not None or poses.time is not None
    pace = 1 if force or not poses.is_video else _pace(model, seen, rows, reading, camera)
    fps = (poses.fps or USUAL_FPS) / pace
    if is_timed and (pace < 1 or pace > model.settings.fastest_pace):
        raise InputError(
            f"The body moves about {max(pace, 1 / pace):.0f} times "
            f"{'slower' if pace < 1 else 'faster'} than a real one, as in "
            f"{'slow motion' if pace < 1 else 'a time lapse'}. Give the rate at which it was "
            f"filmed (--fps, perhaps near {fps:.0f}), or --force if it is right as it is."
        )
    better = reading.of_poses(poses) if reading != Reading() else None
    if not is_timed and pace != 1:
        note = f"Judged from the movement that there are about {fps:.0f} frames per second (--fps)."
        better = (poses if better is None else better).replace(fps=fps).noting(note)
    return better, replace(camera, roll=reading.roll)


def _pace(model: Model, seen: Rays, rows: np.ndarray, reading: Reading, camera: Camera) -> float:
    """How many times faster than a real body `seen` moves, or 1 if that is near enough to 1.

    The trend is surest of a pace near its usual one, so it is asked again at each estimate. Much is
    done slowly on purpose, but not walking or running: only steps can show slow motion.
    """
    settings, pace = model.settings, 1.0
    for _ in range(5):
        windows = seen.windows(rows, model.offsets / pace, camera)
        windows = reading.of_windows(
            replace(windows, span=windows.span * pace), model.skeleton.twin
        )
        guess = model.guess(windows)
        pace *= np.exp(change := np.median(guess.pace))
        if abs(change) < 0.1:
            break
    if pace < settings.slowest_pace:
        return float(pace) if np.median(_steps(model, windows, guess)) > settings.stepping else 1.0
    return float(pace) if pace > 1 / settings.slowest_pace else 1.0
