"""`Source`: the file that poses came from, so that an edit can go back into it."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from posekin.poses.poses import Poses

_STATED = ("fps", "units", "up")
_MOST_COPIED = 2**25  # bytes


@dataclass(frozen=True, eq=False)
class Source:
    """What a writer needs to give a file back with nothing but the edited points changed.

    Attributes:
        kept: Whatever the format's reader set aside for its writer.
        format, path: The format's name and the file.
        keypoints: The file's own names; `renamed` are those that the poses were given.
        options, scale: How the file was read, and the image size that its fractions were scaled to.
        shape: (rows in the file, K, C).
        positions: As read. Those of a long file are not held twice: `write` reads them again.
        rows: (n,), the row of `positions` that each row of the poses came from.
    """

    kept: Any = None
    format: str = ""
    path: Path = Path()
    keypoints: tuple[str, ...] = ()
    renamed: tuple[str, ...] = ()
    options: Any = None
    scale: tuple[int, int] | None = None
    shape: tuple[int, ...] = (0, 0, 2)
    positions: np.ndarray | None = None
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    stated: tuple[object, ...] = (None,) * len(_STATED)
    stamp: tuple[int, int] | None = None

    @classmethod
    def of(cls, poses: "Poses", format: str, path: Path, options: Any, scale: Any) -> Self:
        """The source of poses that a reader has just returned."""
        return cls(
            kept=poses.source.kept if poses.source else None,
            format=format,
            path=path.absolute(),
            keypoints=tuple(poses.keypoints),
            renamed=tuple(poses.keypoints),
            options=options,
            scale=scale,
            shape=poses.positions.shape,
            positions=poses.positions.copy() if poses.positions.nbytes <= _MOST_COPIED else None,
            rows=np.arange(len(poses)),
            stated=tuple(getattr(poses, name) for name in _STATED),
            stamp=_stamp(path),
        )

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return dataclasses.replace(self, rows=self.rows[rows])

    @property
    def is_whole(self) -> bool:
        """Whether the poses still have every row of the file, in its order."""
        return np.array_equal(self.rows, np.arange(self.shape[0]))

    def describes(self, poses: "Poses") -> bool:
        """Whether `poses` are still this file's, apart from moved points and dropped rows."""
        now = (getattr(poses, name) for name in _STATED)
        return (
            poses.positions.shape == (len(self.rows), *self.shape[1:])
            and poses.keypoints == self.renamed
            and all(then in (None, value) for then, value in zip(self.stated, now, strict=True))
        )

    def is_on_disk(self) -> bool:
        """Whether the file is still as it was read."""
        return self.path.exists() and _stamp(self.path) == self.stamp

    def edited(self, poses: "Poses") -> np.ndarray:
        """(n, K), true where a point is not where it was read."""
        assert self.positions is not None
        edited = np.zeros(poses.positions.shape[:2], bool)
        for axis in range(poses.n_dims):
            before, after = self.positions[self.rows, :, axis], poses.positions[..., axis]
            edited |= (before != after) & ~(np.isnan(before) & np.isnan(after))
        return edited


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
