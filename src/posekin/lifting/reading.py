"""How to read a recording: which way is up, which side is which, and how fast it plays.

Each reading of a sample goes through the trend. One under which the body is far likelier than as
given is taken, and where that is only fairly sure, the user is asked.
"""

from dataclasses import dataclass, replace

import numpy as np

from posekin.errors import InputError
from posekin.lifting.features import Windows
from posekin.lifting.lens import Camera
from posekin.lifting.model import Model
from posekin.lifting.observations import Rays
from posekin.poses.names import mirror_order
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS

N_SAMPLES = 24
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
        turned = ["", "on its side", "upside down", "on its side"][self.quarters]
        swapped = "Left and right were named the other way round, and were exchanged."
        return [f"Took the picture to be {turned} (--up)."] * bool(turned) + [
            swapped
        ] * self.other_hand

    def of_poses(self, poses: Poses) -> Poses:
        """`poses` with y down and their sides rightly named. A turn is left to `roll`."""
        if self.y_up:
            height = poses.image_size[1] if poses.image_size else 0
            poses = poses.replace(
                positions=poses.positions * np.float32([1, -1]) + np.float32([0, height])
            )
        elif self.other_hand:
            twins = mirror_order(poses.keypoints, poses.pairs)
            poses = poses.replace(keypoints=[poses.keypoints[k] for k in twins])
        return poses.noting(*self.notes)

    def of_windows(self, windows: Windows, twin: np.ndarray) -> Windows:
        if self.y_up:
            return replace(windows, rays=windows.rays * np.float32([1, -1]))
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
    """(R, n) the log of how far off the trend expects to be, and is from the rays, under each."""
    found = []
    for reading in tried:
        guess = model.proposer.trend.guess(reading.of_windows(windows, model.skeleton.twin))
        misfit = model.fit(guess, np.tile(model.skeleton.lengths, (len(guess.up), 1))).misfit
        found.append(np.log(guess.scales).mean(axis=(1, 2)) + np.log(misfit + 0.3) / 4)
    return np.array(found)


def likeliest(model: Model, costs: np.ndarray, tried: list[Reading], force: bool) -> Reading:
    """The reading to take, by `costs` (R, n). Fewer samples must show a larger gain."""
    settings, gains = model.settings, costs[0] - costs
    sure = np.median(gains, axis=1) - settings.reading_scatter / np.sqrt(costs.shape[1])
    best = tried[int(sure.argmax())]
    is_known = np.median(costs[sure.argmax()]) < np.log(settings.known_error)
    if force or not is_known or sure.max() < settings.doubtful_reading:
        return tried[0]
    if sure.max() < settings.certain_reading and best.quarters != tried[0].quarters:
        up = next(axis for axis, quarters in _QUARTERS.items() if quarters == best.quarters)
        raise InputError(
            f"The body is {'upside down' if up == 'y' else 'sideways'} in the picture. If it truly "
            f"is, give --up=-y. If it is the picture or its axes that are turned, give --up={up}."
        )
    return best


def reread(
    model: Model, poses: Poses, seen: Rays, camera: Camera, force: bool
) -> tuple[Poses | None, Camera]:
    """`poses` as they should have been given, or None if they were; and the camera's turn."""
    rows = np.unique(((np.arange(N_SAMPLES) + 0.5) / N_SAMPLES * len(seen)).astype(int))
    tried, offsets = readings(model, poses.up), model.proposer.trend.offsets
    reading = tried[0]
    if len(tried) > 1:
        windows = seen.windows(rows, offsets, camera, np.zeros((len(rows), 3)))
        reading = likeliest(model, costs(model, windows, tried), tried, force)
    is_timed = poses.fps is not None or poses.time is not None
    pace = 1 if force or not poses.is_video else _pace(model, seen, rows, reading, camera)
    fps = (poses.fps or USUAL_FPS) / pace
    if is_timed and min(pace, 1 / pace) < model.settings.slowest_pace:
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

    The trend is surest of a pace near its usual one, so it is asked again at each estimate.
    """
    trend, pace = model.proposer.trend, 1.0
    for _ in range(4):
        windows = seen.windows(rows, trend.offsets / pace, camera, np.zeros((len(rows), 3)))
        windows = replace(
            reading.of_windows(windows, model.skeleton.twin), span=windows.span * pace
        )
        change = np.median(trend.guess(windows).pace)
        if pace == 1 and abs(change) < model.settings.doubtful_pace:
            break
        pace *= np.exp(change)
    return float(pace)
