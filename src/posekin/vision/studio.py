"""Photograph a library's poses: as cut-outs to learn from, or as whole pictures."""

import numpy as np

from posekin.body import camera
from posekin.body.library import FEWEST_POSES
from posekin.body.skeleton import Skeleton, growth_of
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.vision.drawing import draw
from posekin.vision.figure import Figure
from posekin.vision.masks import CROP, boxes_of

SKETCH = 32  # pixels along the side of the picture from which a box is measured
LENGTH_SPREAD = 0.04  # of a bone's log length among builds
ELEVATION_SPREAD = np.radians(5)  # about an elevation that the user states
DAMAGED = 0.3  # the share of examples with holes
N_FLAWS = 4


class Studio:
    """A complete 3D library with y up, its figure, and the cameras that suit it."""

    def __init__(self, library: Poses, elevation: float | None = None) -> None:
        self.skeleton = skeleton = Skeleton.of(library)
        self.figure, self.elevation = Figure.of(library, skeleton), elevation
        self.poses = skeleton.centred(library.positions).astype(np.float32)
        self.growth = growth_of(library, skeleton.tree).astype(np.float32)[:, None, None]

    def views(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Random rotations (n, 3, 3) from library to camera."""
        if self.elevation is None:
            return camera.random_views(rng, n, upright=self.skeleton.upright)
        elevation, roll = rng.normal(0, ELEVATION_SPREAD, (2, n))
        yaw = rng.uniform(0, 2 * np.pi, n)
        return camera.view(yaw, elevation + np.radians(self.elevation), roll)

    def examples(
        self, rows: np.ndarray, rng: np.random.Generator, *, grey: bool, flat: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cut-outs of these rows, each with a random side, build, camera and flaws, and its pose.

        That is (n, K, 3) about the root, or if `flat`, (n, K, 2) in the cut-out, from -0.5 to 0.5.
        A picture cannot tell a body's size, so all are brought to the usual one.
        """
        n, poses = len(rows), self.poses[rows] / self.growth[rows]
        if self.skeleton.symmetric:
            mirrored = rng.random(n) < 0.5
            poses[mirrored] = self.skeleton.mirrored(poses[mirrored])
        poses = self.reproportioned(poses, self.proportions(rng, n))
        poses = poses @ self.views(rng, n).astype(np.float32).transpose(0, 2, 1)
        distances = self.skeleton.size * camera.random_distances(rng, n)
        capsules = seen(self.figure.capsules(poses, self.figure.builds(rng, n)), distances)
        boxes = boxes_around(capsules)
        pictures = draw(framed(capsules, boxes, CROP), CROP, lights(rng, n) if grey else None)
        _damage(pictures, rng)
        if flat:
            poses = (seen(poses, distances)[..., :2] - boxes[:, None, :2]) / boxes[:, None, 2:]
        return pictures, poses

    def proportions(self, rng: np.random.Generator, n: int, variety: float = 1.0) -> np.ndarray:
        """Factors (n, K) on the bone that ends at each keypoint, alike on both sides."""
        twin = self.skeleton.twin
        logs = rng.normal(0, variety * LENGTH_SPREAD, (n, len(twin)))
        return np.exp(logs[:, np.minimum(twin, np.arange(len(twin)))], dtype=np.float32)

    def reproportioned(self, poses: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        """Poses (n, K, 3) with their bones lengthened by these factors, about the root again."""
        changed = poses.copy()
        for parent, child in self.skeleton.tree:
            bone = poses[:, child] - poses[:, parent]
            changed[:, child] = changed[:, parent] + proportions[:, child, None] * bone
        return self.skeleton.centred(changed)


def complete(library: Poses) -> Poses:
    """The rows of a prepared library that can be drawn, since they lack no keypoint."""
    whole = ~np.isnan(library.positions).any(axis=(1, 2))
    if whole.all():
        return library
    if whole.sum() < FEWEST_POSES:
        raise InputError(
            f"Only {whole.sum()} poses have every keypoint, and drawing needs {FEWEST_POSES}. "
            "Leave out the keypoints that are often missing, with Poses.select."
        )
    note = f"Left out {np.sum(~whole):,} poses that lack a keypoint."
    return library.replace(frame=np.arange(len(library)))[whole].noting(note)


def seen(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Points (n, ..., 3) or capsules in perspective, at the scale of the root, which is at 0."""
    far = distances.astype(np.float32).reshape(-1, *[1] * (points.ndim - 1))
    return points * (far / np.maximum(far + points[..., 2:3], 0.1 * far))


def bounds(capsules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest x and y (n, 2) that capsules (n, C, 2, 4) reach."""
    x, y, _, radius = capsules.reshape(len(capsules), -1, 4).T.copy()
    places = np.stack([x, y])
    return (places - radius).min(axis=1).T, (places + radius).max(axis=1).T


def boxes_around(capsules: np.ndarray) -> np.ndarray:
    """The boxes (n, 3) that `masks.boxes_of` finds for these capsules, in their own units."""
    low, high = bounds(capsules)
    rough = np.column_stack([(low + high) / 2, (high - low).max(axis=1)])
    boxes = boxes_of(draw(framed(capsules, rough, SKETCH), SKETCH))
    boxes[:, :2] -= (SKETCH - 1) / 2
    boxes *= rough[:, 2:] / SKETCH
    boxes[:, :2] += rough[:, :2]
    return boxes


def framed(capsules: np.ndarray, boxes: np.ndarray, size: int) -> np.ndarray:
    """Capsules in the pixels of a picture that shows their boxes (n, 3)."""
    scale, shift = (size / boxes[:, 2:]).astype(np.float32), np.zeros((len(boxes), 4), np.float32)
    shift[:, :2] = (size - 1) / 2 - boxes[:, :2] * scale
    return capsules * scale[:, None, None] + shift[:, None, None]


def lights(rng: np.random.Generator, n: int) -> np.ndarray:
    """Directions (n, 3) toward a lamp above and behind the camera, more or less."""
    directions = rng.normal([0, -0.5, -1], 0.35, (n, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _damage(pictures: np.ndarray, rng: np.random.Generator) -> None:
    """Bite holes out of some pictures, as segmentation does where clothes match the scene."""
    rows = np.flatnonzero(rng.random(len(pictures)) < DAMAGED)
    flaws = np.zeros((len(rows), N_FLAWS, 2, 4), np.float32)
    centres = rng.normal(CROP / 2, CROP * np.array([0.08, 0.18]), (len(rows), N_FLAWS, 1, 2))
    flaws[..., :2] = centres + rng.normal(0, 0.01 * CROP, (len(rows), N_FLAWS, 2, 2))
    flaws[..., 3] = rng.uniform(0.005, 0.03, (len(rows), N_FLAWS, 1)) * CROP
    pictures[rows] = np.minimum(pictures[rows], 255 - draw(flaws, CROP))
