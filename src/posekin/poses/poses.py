"""`Poses`: named keypoints, one row per individual per frame."""

import copy
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from posekin.errors import InputError
from posekin.poses.source import Source
from posekin.poses.timeline import Timeline

if TYPE_CHECKING:
    from posekin.poses.rig import Rig

Z_90 = 1.645  # `std`s on either side that hold the truth nine times in ten
UP_AXES = ("x", "y", "z", "-x", "-y", "-z")

# The optional arrays that have one entry per row: n rows, K keypoints, C coordinates, T hypotheses.
ROW_FIELDS = {
    "confidence": "nK",
    "clip": "n",
    "frame": "n",
    "time": "n",
    "individual": "n",
    "image": "n",
    "hypotheses": "nTKC",
    "weights": "nT",
    "std": "nKC",
    "vertical": "nC",
    "unfamiliar": "n",
    "contact": "nK",
    "changed": "nK",
    "suspicion": "nK",
}
AXES = {"positions": "nKC", **ROW_FIELDS}


@dataclass(frozen=True, eq=False, repr=False)
class Poses:
    """Keypoints in 2D or 3D. One row is one individual in one frame.

    Attributes:
        positions: (n, K, 2 or 3), NaN where missing. 2D is in pixels, y down.
        keypoints: K distinct names.
        fps: Frames per second. With neither `fps` nor `clip`, rows are unordered stills.
        confidence: (n, K), as the detector gave it.
        min_confidence: Points below it count as missing for inference.
        clip: (n,). Rows with one value are one continuous track.
        frame, time, individual: (n,). Frame number, seconds and name in the source.
        image: (n,). The name of each row's picture, where the source gives one.
        edges: (E, 2) keypoint indices, for drawing only.
        pairs: (P, 2) indices of left and right keypoints, where the source states them.
        parents: (K,) index of each keypoint's parent, or -1, where the source has a hierarchy.
        units, up: Such as "m" or "px", and one of x, y, z, -x, -y, -z.
        image_size: Width and height in pixels.
        labelled: Whether people placed these points, so that a gap is deliberate.
        hypotheses, weights: (n, T, K, 3) and (n, T), by falling weight. From `lift`.
        std: (n, K, 3), of the pose about its root. From `lift`.
        vertical: (n, 3), the direction of up in the camera's frame. From `lift`.
        unfamiliar: (n,), true for frames unlike anything in the library. From `lift`.
        contact: (n, K), the probability that the point rests on the floor. From `lift`.
        changed: (n, K), true for points that `repair` moved or filled.
        suspicion: (n, K), the probability that the point came into `repair` far off.
        notes: What was assumed or decided on the way here, one sentence each.
        rig: The joint hierarchy that a BVH of these poses is written onto.
        files: The paths that these poses were read from, which `write` will not overwrite.
        source: What a reader kept so that its writer can give the file back unharmed.
    """

    positions: np.ndarray
    keypoints: Sequence[str]
    _: KW_ONLY
    fps: float | None = None
    confidence: np.ndarray | None = None
    min_confidence: float = 0.0
    clip: np.ndarray | None = None
    frame: np.ndarray | None = None
    time: np.ndarray | None = None
    individual: np.ndarray | None = None
    image: np.ndarray | None = None
    edges: np.ndarray | None = None
    pairs: np.ndarray | None = None
    parents: np.ndarray | None = None
    units: str | None = None
    up: str | None = None
    image_size: tuple[int, int] | None = None
    labelled: bool = False
    hypotheses: np.ndarray | None = None
    weights: np.ndarray | None = None
    std: np.ndarray | None = None
    vertical: np.ndarray | None = None
    unfamiliar: np.ndarray | None = None
    contact: np.ndarray | None = None
    changed: np.ndarray | None = None
    suspicion: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    rig: "Rig | None" = None
    files: tuple[Path, ...] = ()
    source: Source | None = None

    def __post_init__(self) -> None:
        self._check()
        if np.isinf(self.positions).any():
            raise InputError("positions holds infinite values. Mark a missing point with NaN.")

    def _check(self) -> None:
        positions = np.asarray(self.positions)
        if positions.dtype not in (np.float32, np.float64):
            positions = positions.astype(float)
        keypoints = tuple(str(name) for name in self.keypoints)
        if positions.shape[1:] not in ((len(keypoints), 2), (len(keypoints), 3)):
            raise InputError(
                f"positions has shape {positions.shape}; {len(keypoints)} keypoints need "
                f"(rows, {len(keypoints)}, 2 or 3)."
            )
        if len(set(keypoints)) < len(keypoints):
            twice = next(name for name in keypoints if keypoints.count(name) > 1)
            raise InputError(f"Two keypoints are named {twice!r}. Give each its own name.")
        if self.fps is not None and not 0 < self.fps < np.inf:
            raise InputError(f"fps is {self.fps}; it must be a positive number.")
        if self.up is not None and self.up not in UP_AXES:
            raise InputError(f"up is {self.up!r}; it must be one of {', '.join(UP_AXES)}.")
        object.__setattr__(self, "positions", positions)
        object.__setattr__(self, "keypoints", keypoints)
        sizes = dict(zip("nKC", positions.shape, strict=True))
        for name, axes in ROW_FIELDS.items():
            if (value := getattr(self, name)) is not None:
                value = np.asarray(value)
                sizes = dict(zip(axes, value.shape, strict=False)) | sizes
                if value.shape != (needed := tuple(sizes.get(axis) for axis in axes)):
                    raise InputError(f"{name} has shape {value.shape}; {needed} was needed.")
                object.__setattr__(self, name, value)
        for name in ("edges", "pairs", "parents"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _indices(name, value, len(keypoints)))

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        kind = f"{len(self.tracks())} tracks" if self.is_video else "stills"
        return f"<Poses: {len(self)} rows, {len(self.keypoints)} keypoints, {self.n_dims}D, {kind}>"

    def __getitem__(self, rows: int | slice | np.ndarray) -> Self:
        """The chosen rows."""
        if isinstance(rows, int | np.integer):
            rows = np.array([rows])
        chosen = {name: array[rows] for name, array in self.row_arrays().items()}
        source = self.source[rows] if self.source and len(self.source.rows) == len(self) else None
        return self.replace(**chosen, source=source)

    def _repr_html_(self) -> str:
        from posekin.report.page import notebook_html

        return notebook_html(self)

    @property
    def n_dims(self) -> int:
        """2 or 3."""
        return int(self.positions.shape[2])

    @property
    def is_video(self) -> bool:
        """Whether rows follow each other in time."""
        return self.fps is not None or self.clip is not None

    def replace(self, **fields: Any) -> Self:
        """A copy with other values for `fields`."""
        if "positions" in fields or not fields.keys() <= vars(self).keys():
            return dataclasses.replace(self, **fields)
        other = copy.copy(self)  # which spares long recordings another pass over their positions
        vars(other).update(fields)
        other._check()
        return other

    def noting(self, *notes: str) -> Self:
        """A copy with further notes."""
        return self.replace(notes=self.notes + notes)

    def row_arrays(self) -> dict[str, np.ndarray]:
        """`positions` and the other arrays with one entry per row, by name."""
        arrays = {name: getattr(self, name) for name in ("positions", *ROW_FIELDS)}
        return {name: array for name, array in arrays.items() if array is not None}

    def select(self, keypoints: Sequence[str] | Sequence[int] | np.ndarray) -> Self:
        """The chosen keypoints, by name or index, in the order given."""
        unknown = [k for k in keypoints if isinstance(k, str) and k not in self.keypoints]
        if unknown:
            raise InputError(
                f"No keypoint is named {unknown[0]!r}. There are: {', '.join(self.keypoints)}."
            )
        chosen = [self.keypoints.index(k) if isinstance(k, str) else int(k) for k in keypoints]
        new_index = np.full(len(self.keypoints), -1)
        new_index[chosen] = np.arange(len(chosen))
        fields: dict[str, Any] = {
            name: array.take(chosen, axis=AXES[name].index("K"))
            for name, array in self.row_arrays().items()
            if "K" in AXES[name]
        }
        for name in ("edges", "pairs"):
            if (links := getattr(self, name)) is not None:
                fields[name] = new_index[links][(new_index[links] >= 0).all(axis=1)]
        if self.parents is not None:
            above = self.parents[chosen]
            for _ in self.keypoints:  # climb to the nearest ancestor that stays
                above = np.where((above >= 0) & (new_index[above] < 0), self.parents[above], above)
            fields["parents"] = np.where(above >= 0, new_index[above], -1)
        names = [self.keypoints[k] for k in chosen]
        return self.replace(**fields, keypoints=names, rig=None, source=None)

    def plot(self, row: int | None = None, *, ax: Any = None) -> Any:
        """Draw the poses, or one row, with Matplotlib, and return the axes."""
        from posekin.report.plot import plot

        return plot(self, row, ax=ax)

    def usable(self) -> np.ndarray:
        """A copy of `positions`, all NaN where a point is incomplete or below `min_confidence`."""
        missing = functools.reduce(np.logical_or, map(np.isnan, np.moveaxis(self.positions, 2, 0)))
        if self.confidence is not None:
            missing |= self.confidence < self.min_confidence
        points = self.positions.copy()
        points.reshape(-1, self.n_dims)[np.flatnonzero(missing)] = np.nan
        return points

    def tracks(self) -> Timeline:
        """The rows of each individual in each clip, in time order. A still is a track of one."""
        return Timeline.of(self)


def _indices(name: str, value: object, n_keypoints: int) -> np.ndarray:
    """`edges`, `pairs` or `parents` as checked keypoint indices."""
    given = np.asarray(value)
    lowest, shape = (-1, (n_keypoints,)) if name == "parents" else (0, (given.size // 2, 2))
    if given.size and not (
        given.shape == shape
        and given.dtype.kind in "iu"
        and lowest <= given.min() <= given.max() < n_keypoints
    ):
        raise InputError(
            f"{name} must hold indices of the {n_keypoints} keypoints, shaped {shape}."
        )
    return given.astype(np.int64).reshape(shape)
