"""Whole pictures of a library, with the poses that they show."""

from pathlib import Path

import numpy as np

from posekin.body import camera
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.progress import tracked
from posekin.threads import in_chunks, workers
from posekin.vision import studio
from posekin.vision.drawing import draw
from posekin.vision.opencv import cv2

MARGIN = 1.06  # of the picture's side over the subject's greatest extent
MIN_SIZE, MAX_SIZE = 16, 4096
PIXELS_AT_ONCE = 2**22
ROWS_AT_ONCE = 4096


class Rendering:
    """A prepared library before cameras that follow its root: one camera and build for each track.

    Args:
        size: The pictures' side in pixels.
        shaded: Grey and lit, instead of silhouettes.
        yaw, elevation, roll: The camera's, in degrees. Those not given are random, if none is;
            otherwise the yaw is random and the others are 0.
        distance: From camera to root, in the library's units. Random if not given.
        variety: How much builds differ: 0 for not at all, 1 for as in training.

    Attributes:
        poses: In 3D, in the camera's frame. Rows are the library's, track after track.
        keypoints: The same in 2D, in pixels.
    """

    def __init__(
        self,
        library: Poses,
        *,
        size: int = 128,
        shaded: bool = False,
        yaw: float | None = None,
        elevation: float | None = None,
        roll: float | None = None,
        distance: float | None = None,
        variety: float = 1.0,
        random_state: int | None = 0,
    ) -> None:
        rng, scene = np.random.default_rng(random_state), studio.Studio(library)
        tracks, body = library.tracks().split(), scene.skeleton.size
        _check(size, variety, distance, body, (yaw, elevation, roll))
        n, self.size, self._figure = len(tracks), size, scene.figure
        self._track = track = tracks.track
        views = scene.views(rng, n)
        if (yaw, elevation, roll) != (None, None, None):
            angles = np.tile([yaw or 0.0, elevation or 0.0, roll or 0.0], (n, 1))
            angles[:, 0] += rng.uniform(0, 360, n) * (yaw is None)
            views = camera.view(*np.radians(angles).T)
        far = np.full(n, distance) if distance else body * camera.random_distances(rng, n)
        self._builds, self._distances = scene.figure.builds(rng, n, variety), far[track]
        self._builds[..., :2] *= scene.growth[tracks.order[tracks.bounds[:-1]]]
        self._lamps = studio.lights(rng, n)[track] if shaded else None
        poses = scene.poses[tracks.order]
        poses = scene.reproportioned(poses, scene.proportions(rng, n, variety)[track])
        self._poses = poses @ views.transpose(0, 2, 1).astype(np.float32)[track]

        def extents(start: int, stop: int) -> np.ndarray:
            return np.abs(studio.bounds(self._capsules(slice(start, stop)))).max(axis=(0, 2))

        extent = np.concatenate(in_chunks(extents, len(track), ROWS_AT_ONCE))
        self._sides = 2 * MARGIN * np.maximum.reduceat(extent, tracks.bounds[:-1])[track]
        folders = [f"{i:04}/" if library.is_video else "" for i in range(n)]
        self.poses = Poses(
            self._poses + np.outer(self._distances, [0, 0, 1]).astype(np.float32)[:, None],
            library.keypoints,
            fps=library.fps,
            clip=track if library.is_video else None,
            image=np.array([f"{folders[t]}{i:06}.png" for i, t in enumerate(track.tolist())]),
            edges=library.edges,
            pairs=library.pairs,
            parents=library.parents,
            units=library.units,
            image_size=(size, size),
        )
        focal = (size * self._distances / self._sides)[:, None, None]
        flat = camera.project(self.poses.positions, focal, (size, size)) - 0.5
        self.keypoints = self.poses.replace(positions=flat, units="px")

    def __len__(self) -> int:
        return len(self._poses)

    def pictures(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """(n, size, size), uint8. Silhouettes are 255 on 0, with blended edges."""
        sides = self._sides[rows]
        boxes = np.column_stack([np.zeros((len(sides), 2)), sides])
        lamps = None if self._lamps is None else self._lamps[rows]
        return draw(studio.framed(self._capsules(rows), boxes, self.size), self.size, lamps)

    def save(self, folder: Path) -> None:
        """Write each picture as a PNG, under its name in `poses.image`. Silhouettes get one bit."""
        names = np.asarray(self.poses.image).tolist()
        for parent in {name.rpartition("/")[0] for name in names}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        is_mask = self._lamps is None
        starts = range(0, len(self), min(max(PIXELS_AT_ONCE // self.size**2, 1), ROWS_AT_ONCE))

        def write(start: int) -> None:
            rows = slice(start, start + starts.step)
            pictures = self.pictures(rows) >> (7 if is_mask else 0)
            for name, picture in zip(names[rows], pictures, strict=True):
                data = cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_BILEVEL, int(is_mask)])[1]
                (folder / name).write_bytes(data.tobytes())

        with workers() as pool:
            list(tracked(pool.map(write, starts), "Rendering", len(starts)))

    def _capsules(self, rows: slice | np.ndarray) -> np.ndarray:
        capsules = self._figure.capsules(self._poses[rows], self._builds[self._track[rows]])
        return studio.seen(capsules, self._distances[rows])


def _check(
    size: int, variety: float, distance: float | None, body: float, angles: tuple[float | None, ...]
) -> None:
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"The size is {size}; give {MIN_SIZE} to {MAX_SIZE} pixels.")
    if not 0 <= variety <= 3:
        raise InputError(f"The variety is {variety}; give 0 to 3.")
    if distance is not None and not 2.5 * body <= distance < np.inf:
        raise InputError(
            f"The distance is {distance}; a camera clears this body from {2.5 * body:.2g} onward."
        )
    if not np.isfinite([angle or 0 for angle in angles]).all():
        raise InputError("Yaw, elevation and roll must be numbers of degrees.")
