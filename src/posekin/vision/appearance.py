"""Every kind of appearance as a vector, in which Euclidean distance is that kind's own.

Neighbour search and the experts' kernels then work alike for all of them, and each kernel is
positive definite. That is not so for exp(-Chamfer), since Chamfer is no metric. Classical scaling
against landmark pictures keeps the part of a distance that is Euclidean, and drops the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from posekin.errors import InputError
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks
from posekin.vision.features import chamfer, descriptors, pyramid
from posekin.vision.features.gradients import hierarchical
from posekin.vision.masks import CROP

Features = Callable[[np.ndarray], np.ndarray]  # pictures (n, CROP, CROP) -> (n, any)

DESCRIPTORS = {
    "sift": descriptors.sift,
    "steerable": descriptors.steerable,
    "shape-context": descriptors.shape_context,
}
KINDS = ("silhouette", "chamfer", "hierarchical", *DESCRIPTORS)
FROM_MASKS = ("silhouette", "chamfer", "shape-context")  # the others look at grey pictures
CUSTOM = "custom"

N_DIMENSIONS = 256
N_LANDMARKS = 600
N_SAMPLES = 4000  # pictures from which principal axes are found
CHUNK = 256  # pictures


def kind_named(features: str | Features) -> str:
    """One of `KINDS`, or `CUSTOM` for a function."""
    if not callable(features) and features not in KINDS:
        raise InputError(f"There are no features named {features!r}. Choose {', '.join(KINDS)}.")
    return CUSTOM if callable(features) else features


@dataclass
class Appearance(Record):
    """A fitted map from cut-outs to vectors.

    Attributes:
        kind: One of `KINDS`, or `CUSTOM` with its `function`, which is not saved.
        centre, axes: The vector is `(measurements - centre) @ axes`.
        landmarks: Pictures to which distances are measured, for Chamfer and the pyramid match.
        planes: The pyramid's bins.
    """

    kind: str
    centre: Annotated[np.ndarray, Shape("D")]
    axes: Annotated[np.ndarray, Shape("D", "A")]
    landmarks: Annotated[np.ndarray, Shape("L", CROP, CROP, kinds="u")] | None
    planes: Annotated[np.ndarray, Shape(2**pyramid.DEPTH, "P")] | None
    function: Features | None = field(default=None, init=False)

    @classmethod
    def fit(cls, features: str | Features, pictures: np.ndarray, rng: np.random.Generator) -> Self:
        """Find the main axes of these pictures, scaled to a mean square of 1 per dimension."""
        kind, blank = kind_named(features), np.zeros(0, np.float32)
        sample = pictures[rng.permutation(len(pictures))[:N_SAMPLES]]
        landmarks = planes = None
        if kind == "chamfer" or kind in DESCRIPTORS:
            landmarks = sample = sample[:N_LANDMARKS]
        if kind in DESCRIPTORS:
            planes = pyramid.learn_bins(np.concatenate(DESCRIPTORS[kind](sample)))
        self = cls(kind, blank, blank, landmarks, planes)
        self.function = features if callable(features) else None
        measured = _chunked(self._measure, sample)
        self.centre = measured.mean(axis=0)
        centred = measured - self.centre
        axes = _principal_axes(centred, rng) if landmarks is None else _scaling_axes(centred)
        if not axes.size or not (spread := np.sqrt(np.mean((centred @ axes) ** 2))):
            raise InputError("All the pictures look alike. Train on examples that differ.")
        self.axes = (axes / spread).astype(np.float32)
        return self

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """Vectors (n, at most N_DIMENSIONS) of cut-outs (n, CROP, CROP)."""
        return _chunked(lambda some: (self._measure(some) - self.centre) @ self.axes, pictures)

    @cached_property
    def _described(self) -> np.ndarray | None:
        return None if self.landmarks is None else self._describe(self.landmarks)

    def _describe(self, pictures: np.ndarray) -> np.ndarray:
        if self.planes is None:
            return chamfer.maps(pictures)
        return pyramid.pyramids(DESCRIPTORS[self.kind](pictures), self.planes)

    def _measure(self, pictures: np.ndarray) -> np.ndarray:
        """Plain features, or else what stands for the squared distance to each landmark."""
        if self._described is None:
            return self._own(pictures) if self.kind == CUSTOM else hierarchical(pictures)
        if self.planes is None:
            return chamfer.distances(self._describe(pictures), self._described)
        return 2 - 2 * pyramid.match(self._describe(pictures), self._described)

    def _own(self, pictures: np.ndarray) -> np.ndarray:
        if self.function is None:
            raise InputError(
                "This model was trained on your own feature function, which a file cannot hold. "
                "In Python, set `lifter.features = function` after loading it."
            )
        found = np.asarray(self.function(pictures), np.float32)
        if found.ndim != 2 or len(found) != len(pictures) or not np.isfinite(found).all():
            raise InputError(
                f"The feature function gave shape {found.shape} for {len(pictures)} pictures. "
                "It must give one row of finite numbers for each."
            )
        if len(self.centre) not in (0, found.shape[1]):
            raise InputError(
                f"The features have {found.shape[1]} values, and the model was trained on "
                f"{len(self.centre)}. Use the function that it was trained with."
            )
        return found

    def check(self) -> None:
        if self.kind not in (*KINDS, CUSTOM) or getattr(self.landmarks, "itemsize", 1) > 1:
            raise ValueError("the features are of no known kind")


def _chunked(work: Features, pictures: np.ndarray) -> np.ndarray:
    return np.concatenate(in_chunks(lambda a, b: work(pictures[a:b]), len(pictures), CHUNK))


def _principal_axes(centred: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By subspace iteration, which finds the leading axes without decomposing all of them."""
    basis = rng.standard_normal((centred.shape[1], min(N_DIMENSIONS, *centred.shape)), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    scores = centred @ basis
    return basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1]


def _scaling_axes(centred: np.ndarray) -> np.ndarray:
    """Classical scaling of the landmarks' squared distances, less each column's mean."""
    values, vectors = np.linalg.eigh(-0.5 * (centred - centred.mean(axis=1, keepdims=True)))
    kept = np.flatnonzero(values > 1e-5 * values[-1])[::-1][:N_DIMENSIONS]
    vectors -= vectors.mean(axis=0)  # rounding mixes the constant vector into the weakest ones
    return -0.5 * vectors[:, kept] / np.sqrt(values[kept])
