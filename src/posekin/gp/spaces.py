"""The examples' inputs: vectors, or any objects under a user's own distance or kernel."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from posekin.errors import InputError
from posekin.gp.settings import Settings
from posekin.numerics.search import Index
from posekin.numerics.simd import padded, whole
from posekin.storage.fields import Shape, State

_KEPT_VALUES = 2**24  # of a user's function, within experts
_FARTHEST = 1e6  # times the examples' extent: queries are clipped, lest squares overflow


class Vectors:
    """Rows of numbers under Euclidean distance."""

    def __init__(self, items: np.ndarray, settings: Settings, index: Index) -> None:
        self.settings, self.index = settings, index
        self.points = padded(items, settings.dtype)
        self.items = self.points[:, : items.shape[1]]
        self.limit = _FARTHEST * max(float(self.points.max()), -float(self.points.min()), 1e-6)

    def over(self, items: np.ndarray, kept: np.ndarray) -> Vectors:
        """The same space for other `items`: first our rows `kept`, then any new ones."""
        return Vectors(items, self.settings, changed_index(self.index, items, kept, self.settings))

    def accept(self, queries: np.ndarray) -> np.ndarray:
        """Queries as `neighbours` and the solver need them."""
        if queries.shape[1:] != self.items.shape[1:]:
            raise InputError(f"Queries need {self.items.shape[1]} columns; got {queries.shape}.")
        points = np.zeros((len(queries), self.points.shape[1]), self.points.dtype)
        np.fmax(np.fmin(queries, self.limit), -self.limit, out=points[:, : queries.shape[1]])
        return points

    def neighbours(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and squared distances, (n, k) each, nearest first."""
        return self.index.search(queries, k)

    def against(self, queries: np.ndarray, members: np.ndarray) -> np.ndarray:
        """What the solver needs of queries whose experts have these `members`."""
        return queries

    def among(self, members: np.ndarray) -> np.ndarray:
        """Squared distances within each row of `members` (B, S): (B, S, S)."""
        return np.array([self.compare(items, items) for items in self.items[members]])

    def compare(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Squared distances between two batches."""
        origin = a[0].astype(float)  # nearby, so that little cancels
        a, b = a - origin, b - origin
        squared = (-2 * a) @ b.T
        squared += np.einsum("ij,ij->i", a, a)[:, None]
        squared += np.einsum("ij,ij->i", b, b)
        return np.maximum(squared, 0, out=squared)

    def squared_to(self, queries: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Squared distances (n,) from queries to a batch of one."""
        return self.compare(other, queries)[0]

    def state(self) -> State:
        return {"items": stored(self.items, self.settings), "index": self.index.state()}


class Objects:
    """Anything that a user's function compares. It returns kernel values or distances."""

    def __init__(self, items: np.ndarray, settings: Settings) -> None:
        self.items, self.settings = items, settings
        self.is_kernel = callable(settings.kernel)
        self._blocks: dict[bytes, np.ndarray] = {}
        self.find = settings.search(items) if callable(settings.search) else None

    def over(self, items: np.ndarray, kept: np.ndarray) -> Objects:
        return Objects(items, self.settings)

    def accept(self, queries: np.ndarray) -> np.ndarray:
        return queries

    def neighbours(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self.find is None:
            step = max(1, 2**22 // len(self.items))
            parts = [self._scan(queries[i : i + step], k) for i in range(0, len(queries), step)]
            rows, squared = (np.concatenate(part) for part in zip(*parts, strict=True))
        else:
            rows = np.asarray(self.find(queries, k))
            if rows.shape != (len(queries), k) or rows.min() < 0 or rows.max() >= len(self.items):
                raise InputError(
                    f"Your search must return {(len(queries), k)} rows from 0 to "
                    f"{len(self.items) - 1}; got shape {rows.shape}, {rows.min()} to {rows.max()}."
                )
            squared = self.squared(queries, rows)
        order = np.argsort(squared, axis=1, kind="stable")
        rows, squared = (np.take_along_axis(a, order, 1) for a in (rows, squared))
        return rows.astype(np.int32), squared.astype(np.float32)

    def against(self, queries: np.ndarray, members: np.ndarray) -> np.ndarray:
        """(n, T, padded S + 1): each query compared with its `members`, then with itself."""
        n, n_experts, size = members.shape
        values = np.zeros((n, n_experts, whole(size + 1)), self.settings.dtype)
        values[..., :size] = self.cross(queries, members.reshape(n, -1)).reshape(members.shape)
        values[..., size] = self.diagonal(queries)[:, None]
        return values

    def among(self, members: np.ndarray) -> np.ndarray:
        """Kernel values or squared distances within each row of `members`, made symmetric."""
        blocks = np.empty((*members.shape, members.shape[1]))
        for block, rows in zip(blocks, members, strict=True):
            if (known := self._blocks.get(rows.tobytes())) is None:
                if len(self._blocks) * block.size > _KEPT_VALUES:
                    self._blocks.clear()
                values = self.compare(self.items[rows], self.items[rows])
                known = self._blocks[rows.tobytes()] = (values + values.T) / 2
            block[:] = known
        return blocks

    def cross(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Kernel values or squared distances from each query to its own `rows` (n, m)."""
        values = np.empty(rows.shape)
        for i, own in enumerate(rows):
            distinct, back = np.unique(own, return_inverse=True)
            values[i] = self.compare(queries[i : i + 1], self.items[distinct])[0, back]
        return values

    def squared(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Squared distances from each query to its own `rows` (n, m)."""
        return self._as_squared(self.cross(queries, rows), queries, self._own[rows])

    def squared_to(self, queries: np.ndarray, other: np.ndarray) -> np.ndarray:
        return self._as_squared(self.compare(queries, other), queries, self.diagonal(other))[:, 0]

    def diagonal(self, items: np.ndarray) -> np.ndarray:
        """Each item's correlation with itself."""
        if not self.is_kernel:
            return np.ones(len(items))
        batches = (items[i : i + 8] for i in range(0, len(items), 8))
        return np.concatenate([self.compare(batch, batch).diagonal() for batch in batches])

    def compare(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Kernel values or squared distances between two batches."""
        assert self.settings.pairwise is not None
        values = np.asarray(self.settings.pairwise(a, b), float)
        if values.shape != (len(a), len(b)) or not np.isfinite(values).all():
            raise InputError(
                f"Your {'kernel' if self.is_kernel else 'distance'} must return a finite matrix "
                f"with a value for each pair from two batches, here {(len(a), len(b))}; got shape "
                f"{values.shape} with {np.sum(~np.isfinite(values))} values that are not finite."
            )
        return values if self.is_kernel else values**2

    def state(self) -> State:
        return {"items": self.items}

    @cached_property
    def _own(self) -> np.ndarray:
        return self.diagonal(self.items)

    def _as_squared(self, values: np.ndarray, queries: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Squared distances from `compare`'s values, given the `diagonal` of the other side."""
        if not self.is_kernel:
            return values
        return np.maximum(self.diagonal(queries)[:, None] + own - 2 * values, 0)

    def _scan(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        squared = self._as_squared(self.compare(queries, self.items), queries, self._own)
        rows = np.argpartition(squared, k - 1, axis=1)[:, :k]
        return rows, np.take_along_axis(squared, rows, 1)


Space = Vectors | Objects


def build_space(items: np.ndarray, settings: Settings, rng: np.random.Generator) -> Space:
    if settings.pairwise is not None:
        return Objects(items, settings)
    return Vectors(items, settings, build_index(items, settings, rng))


def build_index(points: np.ndarray, settings: Settings, rng: np.random.Generator) -> Index:
    return Index(points) if settings.search == "exact" else Index.build(points, rng)


def changed_index(index: Index, points: np.ndarray, kept: np.ndarray, settings: Settings) -> Index:
    return Index(points) if settings.search == "exact" else index.over(points, kept)


def from_state(state: State, settings: Settings) -> Space:
    if settings.pairwise is not None:
        return Objects(state["items"], settings)
    Shape("n", "d").measure("items", state["items"], {})
    return Vectors(state["items"], settings, Index.from_state(state["index"], state["items"]))


def stored(array: np.ndarray, settings: Settings) -> np.ndarray:
    """An array at the precision that the model keeps."""
    if settings.half and array.dtype.kind == "f" and np.abs(array).max(initial=0) < 6e4:
        return array.astype(np.float16)
    return array


def rounded(array: np.ndarray, settings: Settings) -> np.ndarray:
    """The values that a model file will hold, so that saving changes no answer."""
    half = stored(array, settings)
    return array if half is array else half.astype(np.float32)
