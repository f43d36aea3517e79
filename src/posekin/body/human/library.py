"""New movement of the built-in human, on people of many builds.

`scripts/fit_movements.py` makes the statistics from the motion capture of the CMU Graphics Lab
(mocap.cs.cmu.edu, funded by NSF EIA-0196217), ACCAD and OpenCap. They hold no recorded frame.
"""

from functools import cache
from pathlib import Path

import numpy as np

from posekin.body.human import anatomy, footing
from posekin.body.movements import Movements
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.storage import archive

STATISTICS = Path(__file__).with_suffix(".posekin")
_CLIPS_AT_ONCE = 32


@cache
def human_movements() -> Movements:
    """The statistics, which are those of the mean adult."""
    return Movements.from_state(archive.load(STATISTICS)[1])


def human_library(n_frames: int, random_state: int | np.random.Generator | None = 0) -> Poses:
    """A 3D library of `n_frames` rows of new human movement, in clips of about 4 s.

    It is at 30 Hz, in metres, with y up and the floor at zero. Each clip has its own build and
    heading. Mirror images are as likely as their originals.
    """
    if n_frames < 1:
        raise InputError(f"n_frames is {n_frames}; a library needs at least 1.")
    rng, movements = np.random.default_rng(random_state), human_movements()
    builds = anatomy.random_builds(rng, 2 + 2 * n_frames // movements.n_frames)
    counts = _n_frames(movements.n_frames, anatomy.leg_length(builds))
    n_clips = int(np.searchsorted(counts.cumsum(), n_frames)) + 1
    drawn, rows = movements.clips(n_clips, rng), []
    for some in np.array_split(np.arange(n_clips), -(-n_clips // _CLIPS_AT_ONCE)):
        clips = performed(drawn[some], builds[some])
        rows.append(clips[np.arange(clips.shape[1]) < counts[some, None]])
    clip = np.arange(n_clips).repeat(counts[:n_clips])
    return anatomy.as_poses(np.concatenate(rows)[:n_frames], clip[:n_frames])


def performed(clips: np.ndarray, builds: np.ndarray) -> np.ndarray:
    """The mean adult's clips (c, n, 29, 3) on other builds, with planted feet held still.

    Time goes with the root of size, so that things still fall at g. A clip that ends sooner than
    the others holds its last pose.
    """
    n, sizes = clips.shape[1], anatomy.leg_length(builds)
    at = np.minimum(np.arange(_n_frames(n, sizes).max()) / np.sqrt(sizes)[:, None], n - 1)
    taps = at.astype(int)[..., None] + np.arange(-1, 3)
    away = abs(taps - at[..., None]).astype(np.float32)
    cubic = (away - 1) * np.where(away < 1, 1.5 * away**2 - away - 1, -0.5 * (away - 2) ** 2)
    near = clips[np.arange(len(clips))[:, None, None], taps.clip(0, n - 1)]
    points = (cubic[:, :, None] @ near.reshape(*taps.shape, -1)).reshape(*at.shape, -1, 3)
    planted = footing.planted(points, anatomy.FPS)
    hips = points[:, :, anatomy.index("hip")].mean(axis=2, keepdims=True)
    moved = anatomy.retarget(points, builds) + sizes[:, None, None, None] * hips
    return footing.pin(footing.carry(moved, planted), planted, anatomy.FPS)


def _n_frames(n: int, sizes: np.ndarray) -> np.ndarray:
    return 1 + ((n - 1) * np.sqrt(sizes)).astype(int)
