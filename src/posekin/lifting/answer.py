"""Lifted rows as `Poses`: in the library's units, in the input's order."""

import tempfile

import numpy as np

from posekin.body.axes import METRES, metres_per_unit
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting.experts import N_HYPOTHESES
from posekin.lifting.noise import DETECTOR_NOISE
from posekin.lifting.tracks import Lifted
from posekin.poses.poses import Poses

HEIGHT_SPREAD = 0.01  # what a stated height leaves unknown about the body's size
_MOST_IN_MEMORY = 2**26  # numbers; more hypotheses than that go to a temporary file


class Answer:
    """Turns `Lifted` rows into the arrays of `Poses`."""

    def __init__(self, skeleton: Skeleton, library: Poses, height: float | None) -> None:
        shared = {
            name: getattr(library, name) for name in ("edges", "pairs", "parents", "rig", "units")
        }
        self.like = like = Poses(library.positions[:100], library.keypoints, **shared)
        self.size, self.size_spread = skeleton.size, skeleton.size_spread
        units = like.units if like.units in METRES else "of the library's units"
        usual = skeleton.size * skeleton.height
        self.note = f"Assumed the library's body size, {usual:.3g} {units} tall or long (--height)."
        if height is not None:
            metres = metres_per_unit(like)
            usual *= metres or 1
            if not usual / 5 < height < usual * 5:
                raise InputError(
                    f"A height of {height:g} is far from the library's {usual:.3g}. Give it in "
                    + ("metres." if metres else "the library's units.")
                )
            self.size, self.size_spread = skeleton.size * height / usual, HEIGHT_SPREAD
            self.note = f"Scaled the body to a height of {height:g}."

    def arrays(
        self, lifted: Lifted, detected: bool, hypotheses: bool = True
    ) -> dict[str, np.ndarray]:
        """Fields of `Poses` for these rows.

        Points that were `detected` also have steady offsets, which time does not average out.
        """
        size, root = np.float32(self.size), lifted.root[:, None]
        sizing = np.float32(self.size_spread) * lifted.poses
        std = np.sqrt(lifted.variances + sizing**2 + np.float32(detected * DETECTOR_NOISE**2))
        found = {
            "positions": size * (lifted.poses + root),
            "std": size * std,
            "vertical": lifted.up,
            "unfamiliar": lifted.unfamiliar,
        }
        if hypotheses:
            order = np.arange(len(root))[:, None], np.argsort(-lifted.weights, axis=1)
            found["weights"] = lifted.weights[order]
            found["hypotheses"] = size * (lifted.hypotheses[order] + root[:, None])
        return found

    def blank(self, n: int, hypotheses: bool = True) -> dict[str, np.ndarray]:
        """The same fields for `n` rows that could not be lifted."""
        pose = (len(self.like.keypoints), 3)
        shapes: dict[str, tuple[int, ...]] = {"positions": pose, "std": pose, "vertical": (3,)}
        if hypotheses:
            shapes |= {"weights": (N_HYPOTHESES,), "hypotheses": (N_HYPOTHESES, *pose)}
        found = {name: _missing((n, *shape)) for name, shape in shapes.items()}
        return found | {"unfamiliar": np.zeros(n, bool)}

    def poses(self, arrays: dict[str, np.ndarray], **fields: object) -> Poses:
        """With the library's keypoints, and any other `fields`."""
        return self.like.replace(**arrays, **fields)


def _missing(shape: tuple[int, ...]) -> np.ndarray:
    if np.prod(shape) <= _MOST_IN_MEMORY or len(shape) < 4:
        return np.full(shape, np.nan, np.float32)
    with tempfile.TemporaryFile() as file:
        array = np.memmap(file, np.float32, "w+", shape=shape)
    array[:] = np.nan
    return array
