"""Made-up inputs of any size for speed.py. Each is built once, and kept in the working folder."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from posekin import Poses, read, write
from posekin.body.camera import project
from posekin.body.human.actions import human_routine
from posekin.poses.layouts import LAYOUTS
from posekin.repair.faults import add_faults

FPS = 30
IMAGE_SIZE = (1920, 1080)
LOOP = 3000  # frames of movement, which longer inputs play forwards and backwards
SHORT = 10  # frames in a short track

# What the built-in human lacks: the joint that it moves with, and metres outward, up and forward.
EXTRA_POINTS = {"eye": ("head", (0.03, 0.06, 0.09))}
SKELETONS = {
    4: ("left_shoulder", "right_shoulder", "left_hip", "right_hip"),
    17: LAYOUTS["coco17"].keypoints,
    133: LAYOUTS["wholebody133"].keypoints,
}


@dataclass(frozen=True)
class Inputs:
    """`n` rows in all. With `short`, they are many short tracks."""

    folder: Path
    n: int
    keypoints: int = 17
    individuals: int = 1
    short: bool = False

    def path(self, name):
        """Where to keep a file that depends on this size and shape."""
        shape = f"{self.n}x{self.keypoints}x{self.individuals}{'short' * self.short}"
        return self.folder / shape / name

    def kept(self, name, make):
        """That path, after `make(path)` if nothing is there yet."""
        if not (path := self.path(name)).exists():
            make(path)
        return path

    def out(self, name):
        """A path for a case's own output, which the next case will not find."""
        return self.folder / "out" / f"{self.n}-{name}"

    def sized(self, n):
        """The same skeleton, as one track of `n` rows."""
        return replace(self, n=n, individuals=1, short=False)

    def solid_file(self):
        """3D poses, y up."""
        return self.kept("solid.npz", lambda path: write(self._looped(self._room(), 0.002), path))

    def flat_file(self):
        """2D poses with jitter, swaps, jumps and gaps."""
        return self.kept("flat.npz", lambda path: write(self._looped(self._filmed(), 1.0), path))

    def solid(self):
        return read(self.solid_file())

    def flat(self):
        return read(self.flat_file())

    def table(self):
        """X and Y for regression: two columns and one per keypoint, from six hidden causes."""
        rng = np.random.default_rng(0)
        inward, outward = (rng.normal(0, 0.6, (6, c * self.keypoints)) for c in (2, 1))
        causes = np.random.default_rng(self.n).normal(size=(self.n, 6))
        return (np.sin(causes @ mix).astype(np.float32) for mix in (inward, outward))

    def _room(self):
        """Everybody's movement, once through, in a room 2 m wide for each."""
        length = min(self.n // self.individuals, LOOP)
        body = human_routine(length / FPS, n_clips=self.individuals)
        points = _dressed(body, SKELETONS[self.keypoints]).reshape(self.individuals, length, -1, 3)
        place = body.positions.mean(axis=1).reshape(self.individuals, length, 1, 3) * [1, 0, 1]
        points += np.sin(place) - place
        points[..., 0] += 2 * (np.arange(self.individuals) - self.individuals // 2)[:, None, None]
        frame, who = np.divmod(np.arange(length * self.individuals), self.individuals)
        names = np.char.add("person", (who + 1).astype(str)) if self.individuals > 1 else None
        return Poses(points[who, frame], SKELETONS[self.keypoints], fps=FPS, frame=frame,
                     individual=names, units="m", up="y")  # fmt: skip

    def _filmed(self):
        room = self._room()
        seen = room.positions * [1, -1, -1] + [0, 1, 4 + 1.6 * self.individuals]
        pixels = project(seen, 1500, IMAGE_SIZE)
        flat = room.replace(positions=pixels, units="px", up=None, image_size=IMAGE_SIZE)
        return add_faults(flat, np.random.default_rng(0)).poses

    def _looped(self, poses, jitter):
        length = len(poses) // self.individuals
        frame, who = np.divmod(np.arange(self.n), self.individuals)
        lap, step = np.divmod(frame, length)
        rows = np.where(lap % 2, length - 1 - step, step) * self.individuals + who
        poses = poses.replace(positions=poses.positions.astype(np.float32))[rows]
        noise = np.random.default_rng(1).standard_normal(poses.positions.shape, np.float32)
        noise *= jitter / (1 + self.individuals // 4)
        noise += poses.positions
        return poses.replace(
            positions=noise, frame=frame, clip=frame // SHORT if self.short else None
        )


def _dressed(body, keypoints):
    """Positions (n, K, 3) of `keypoints`, with a face and fingers scattered about their joints."""
    joints = dict(zip(body.keypoints, body.positions.swapaxes(0, 1), strict=True))
    left = joints["left_shoulder"] - joints["right_shoulder"]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    up = np.broadcast_to([0.0, 1, 0], left.shape)
    axes, rng, points = np.array([left, up, np.cross(left, up)]), np.random.default_rng(0), []
    for name in keypoints:
        side, _, part = name.partition("_") if "_" in name else ("", "", name)
        anchor = "wrist" if side else "head"
        anchor, offset = EXTRA_POINTS.get(part, (anchor, rng.normal([0, 0, 0.07], 0.03)))
        offset = np.multiply(offset, [-1 if side == "right" else 1, 1, 1])
        beside = joints.get(f"{side}_{anchor}", joints["head"]) + np.tensordot(offset, axes, 1)
        points.append(joints.get(name, beside))
    return np.stack(points, axis=1)
