"""Pinhole cameras. A library has y up; a camera's frame has x right, y down and z forward."""

from dataclasses import dataclass

import numpy as np

from posekin.poses.poses import Poses

IMAGE_SIZE = (1920, 1080)
USUAL_FOCAL = 0.8  # of the picture's longer side: 64 degrees across, as on a phone
USUAL_DISTANCE = 8.5  # in body sizes: under 5 m for a person
DRIFT_SECONDS = 0.3  # how long a detector's slow error lasts


@dataclass(frozen=True)
class Footage:
    """A filmed library: `poses` in pixels, and its `truth` (n, K, 3) in the camera's frame."""

    poses: Poses
    truth: np.ndarray


def body_size(positions: np.ndarray) -> float:
    """The usual RMS distance of keypoints (n, K, C) from their centre: 0.55 m for a person."""
    some = positions[np.isfinite(positions).any(axis=(1, 2))]
    some = some[:: 1 + len(some) // 2000]
    spread = np.sum((some - np.nanmean(some, axis=1, keepdims=True)) ** 2, axis=2)
    return float(np.median(np.sqrt(np.nanmean(spread, axis=1))))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., 3) at length 1, or 0 if they have none."""
    return vectors / np.sqrt(np.einsum("...c,...c", vectors, vectors) + 1e-20)[..., None]


def turn(axis: int, angles: np.ndarray) -> np.ndarray:
    """Rotations (n, 3, 3) about a coordinate axis, by `angles` in radians."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, axis, axis] = 1
    matrices[:, i, i] = matrices[:, j, j] = np.cos(angles)
    matrices[:, j, i] = np.sin(angles)
    matrices[:, i, j] = -matrices[:, j, i]
    return matrices


def view(yaw: np.ndarray, elevation: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """Rotations (n, 3, 3) from library to camera. At zero, the camera looks level, along -z."""
    return turn(2, roll) @ turn(0, np.pi + elevation) @ turn(1, yaw)


def random_views(rng: np.random.Generator, n: int, *, upright: bool = True) -> np.ndarray:
    """Rotations (n, 3, 3) of cameras that look at a subject from all around.

    `upright` cameras are those that film people: mostly near eye level, but also high, low and
    askew. The others, for animals and hands, are anywhere and any way up.
    """
    yaw = rng.uniform(0, 2 * np.pi, n)
    if not upright:
        return view(yaw, np.arcsin(rng.uniform(-1, 1, n)), rng.uniform(0, 2 * np.pi, n))
    odd = rng.random(n) < 0.2
    elevation = np.where(odd, rng.uniform(-30, 65, n), rng.normal(9, 10, n))
    roll = rng.normal(0, np.where(rng.random(n) < 0.2, 12, 2.5))
    return view(yaw, np.radians(elevation), np.radians(roll))


def random_distances(rng: np.random.Generator, n: int) -> np.ndarray:
    """Distances (n,) from camera to subject in body sizes: 2 to 12 m for a person, mostly."""
    return 3 + (USUAL_DISTANCE - 3) * rng.lognormal(0, 0.6, n)


def facing(directions: np.ndarray) -> np.ndarray:
    """The least rotations (n, 3, 3) that turn `directions` (n, 3) onto the optical axis."""
    x, y, z = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
    k = 1 / (1 + z)
    rows = [1 - k * x * x, -k * x * y, -x, -k * x * y, 1 - k * y * y, -y, x, y, z]
    return np.stack(rows, axis=1).reshape(-1, 3, 3)


def project(points: np.ndarray, focal: float, image_size: tuple[int, int]) -> np.ndarray:
    """Pixels (..., 2) of points (..., 3) in the camera's frame."""
    return focal * points[..., :2] / points[..., 2:] + np.divide(image_size, 2)


def film(
    library: Poses,
    rng: np.random.Generator,
    *,
    noise: float = 0.0,
    take: int = 150,
    upright: bool = True,
) -> Footage:
    """Film a y-up 3D library, with a new fixed camera for each still or `take` frames of a track.

    Each take becomes a clip; rows keep their order. `noise` is per axis, in body sizes (0.036 is
    20 mm on a person), and half of its variance drifts.
    """
    tracks = library.tracks().split()
    age = tracks.age
    starts = np.flatnonzero(age % take == 0)
    clip, n = np.cumsum(age % take == 0) - 1, len(starts)
    world, size = library.positions[tracks.order], body_size(library.positions)

    known = np.isfinite(world)
    sums, counts = (np.add.reduceat(a.sum(axis=1), starts) for a in (np.nan_to_num(world), known))
    world = world - (sums / np.maximum(counts, 1))[clip, None]
    truth = world @ random_views(rng, n, upright=upright).transpose(0, 2, 1)[clip]
    nearest = np.minimum.reduceat(np.nan_to_num(truth[..., 2]).min(axis=1), starts)
    truth[..., 2] += np.maximum(size * random_distances(rng, n), 2.5 * size - nearest)[clip, None]
    off_centre = np.column_stack([rng.normal(0, [0.12, 0.05], (n, 2)), np.ones(n)])
    truth = truth @ facing(off_centre)[clip]

    focal = USUAL_FOCAL * max(IMAGE_SIZE) * rng.lognormal(0, 0.2, n)
    seen = truth.copy()
    if noise:
        white, drift = rng.normal(0, noise * size * 0.5**0.5, (2, *truth.shape[:2], 2))
        kept = np.exp(-1 / (DRIFT_SECONDS * (library.fps or 30)))
        for step in range(1, min(take, age.max() + 1)):
            rows = np.flatnonzero(age % take == step)
            drift[rows] = kept * drift[rows - 1] + np.sqrt(1 - kept**2) * drift[rows]
        seen[..., :2] += white + drift
    seen[..., :2] *= focal[clip, None, None]

    back = np.argsort(tracks.order)
    poses = Poses(
        project(seen, 1.0, IMAGE_SIZE)[back],
        library.keypoints,
        fps=library.fps,
        clip=clip[back] if library.is_video else None,
        edges=library.edges,
        pairs=library.pairs,
        parents=library.parents,
        units="px",
        image_size=IMAGE_SIZE,
    )
    return Footage(poses, truth[back])
