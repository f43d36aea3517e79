"""Nearest neighbours among vectors: exact on small data, by k-means cells on large."""

from __future__ import annotations

import numpy as np
from numba import njit
from numba.extending import register_jitable

from posekin.numerics.simd import WIDTH, aligned, count_below, load, store, whole, zeros
from posekin.storage.archive import State
from posekin.threads import in_chunks

EXACT_ROWS = 4096  # up to here, reading every row is as quick as choosing cells
CELL_ROWS = 96
RECALL = 0.9
_TYPICAL_K = 32
_FAR = 0x7F800000  # the bits of float32 infinity


class Index:
    """Rows sorted into cells. The cells' centres have an index of their own, and so on up."""

    def __init__(
        self,
        points: np.ndarray,
        centres: np.ndarray | None = None,
        cells: np.ndarray | None = None,
        n_probes: int = 1,
        coarse: Index | None = None,
    ) -> None:
        """With only `points`, the search is exact. `Index.build` chooses the rest."""
        self.centres, self.n_probes, self.coarse = centres, n_probes, coarse
        self.cells = np.zeros(len(points), np.int32) if cells is None else cells
        self.n_dims = points.shape[1]
        counts = np.bincount(self.cells, minlength=1 if centres is None else len(centres))
        sizes = -(-counts // WIDTH)
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.largest = np.cumsum(np.sort(sizes)[::-1])  # blocks that so many cells can hold
        spare = self.starts[:-1] * WIDTH - (np.cumsum(counts) - counts)
        order = np.argsort(self.cells, kind="stable")
        self.rows = np.full(self.starts[-1] * WIDTH, -1, np.int32)
        self.rows[np.arange(len(points)) + spare[self.cells[order]]] = order
        # A block holds WIDTH rows, one line per dimension. Unused places are infinitely far.
        self.blocks = aligned(self.starts[-1] * self.n_dims, WIDTH, np.float32)
        blocks = self.blocks.reshape(-1, self.n_dims, WIDTH).transpose(0, 2, 1)
        rows = self.rows.reshape(-1, WIDTH)
        for i in range(0, len(rows), 256):
            blocks[i : i + 256] = points[rows[i : i + 256]]
        blocks[rows < 0] = np.inf

    @classmethod
    def build(cls, points: np.ndarray, rng: np.random.Generator) -> Index:
        """An index that finds about RECALL of the true neighbours, or all of them on small data."""
        if len(points) <= EXACT_ROWS:
            return cls(points)
        centres = k_means(points, len(points) // CELL_ROWS, rng)
        coarse = cls.build(centres, rng)
        index = cls(points, centres, coarse.nearest(points), 1, coarse)
        sample = points[rng.choice(len(points), 48)]
        wanted = index.cells[index._scan(sample, index._every_cell(48), _TYPICAL_K)[0]]
        probed = coarse.search(sample, 32)[0]
        recall = (wanted[:, :, None] == probed[:, None, :]).mean((0, 1)).cumsum()
        index.n_probes = int(np.clip(np.searchsorted(recall, RECALL) + 1, 8, 32))
        return index

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and squared distances, (n, k) each, nearest first. There must be k rows."""
        if self.coarse is None:
            return self._scan(queries, self._every_cell(len(queries)), k)
        n_probes = int(self.n_probes * max(1, k / _TYPICAL_K) ** 0.5)
        probes = self.coarse.search(queries, min(n_probes, len(self.largest)))[0]
        rows, squared = self._scan(queries, probes, k)
        if rows[:, -1].min(initial=0) < 0:  # those cells held fewer than k rows
            short = rows[:, -1] < 0
            rows[short], squared[short] = self._scan(
                queries[short], self._every_cell(short.sum()), k
            )
        return rows, squared

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The nearest row to each query, on all cores."""
        parts = in_chunks(lambda a, b: self.search(queries[a:b], 1)[0][:, 0], len(queries), 4096)
        return np.concatenate(parts)

    def suits(self, n_rows: int) -> bool:
        """Whether these cells are of about the right size for so many rows."""
        return self.coarse is not None and 0.4 < n_rows / (CELL_ROWS * len(self.largest)) < 2.5

    def over(self, points: np.ndarray, kept: np.ndarray) -> Index:
        """The same cells for other `points`: first our rows `kept`, then any new ones."""
        assert self.coarse is not None
        cells = np.concatenate([self.cells[kept], self.coarse.nearest(points[len(kept) :])])
        return Index(points, self.centres, cells, self.n_probes, self.coarse)

    def state(self) -> State | None:
        """The cells, without the points."""
        if self.coarse is None:
            return None
        own = {"centres": self.centres, "cells": self.cells, "n_probes": self.n_probes}
        return {**own, "coarse": self.coarse.state()}

    @classmethod
    def from_state(cls, state: State | None, points: np.ndarray) -> Index:
        if state is None:
            return cls(points)
        centres = checked(state["centres"], None, points.shape[1])
        cells = checked(state["cells"], len(points)).astype(np.int32)
        if cells.min() < 0 or cells.max() >= len(centres) or state["n_probes"] < 1:
            raise ValueError("its search index is inconsistent")
        coarse = cls.from_state(state["coarse"], centres)
        return cls(points, centres, cells, int(state["n_probes"]), coarse)

    def _every_cell(self, n: int) -> np.ndarray:
        return np.arange(len(self.largest), dtype=np.int32)[None].repeat(n, 0)

    def _scan(
        self, queries: np.ndarray, probes: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, bits = np.empty((2, len(queries), k), np.int32)
        n_blocks = self.largest[probes.shape[1] - 1]
        seen = np.empty((n_blocks, WIDTH), np.float32)
        _scan(
            np.ascontiguousarray(queries[:, : self.n_dims], np.float32), probes, self.blocks,
            self.starts, self.rows, seen, seen.view(np.int32), np.empty(n_blocks, np.int64),
            np.empty((2, whole(k) + 2 * WIDTH), np.int32), rows, bits,
        )  # fmt: skip
        return rows, bits.view(np.float32)


def checked(array: np.ndarray, *shape: int | None) -> np.ndarray:
    """An array from a model file, if it is finite and has this shape (None: any length)."""
    sizes = zip(array.shape, shape, strict=True)
    if any(size == 0 or wanted not in (None, size) for size, wanted in sizes):
        raise ValueError(f"an array has shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError("an array is not finite")
    return array


def k_means(
    points: np.ndarray, k: int, rng: np.random.Generator, *, steps: int = 3, per_centre: int = 24
) -> np.ndarray:
    """At most `k` centres in float32, from Lloyd's `steps` on a sample of `per_centre * k` rows.

    `Index(centres).nearest(points)` gives each row's cluster.
    """
    sample = points[rng.choice(len(points), min(len(points), per_centre * k), replace=False)]
    centres = sample[:k]
    for _ in range(steps):
        cells = Index.build(centres, rng).nearest(sample)
        order = np.argsort(cells, kind="stable")
        _, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
        centres = (np.add.reduceat(sample[order], starts) / counts[:, None]).astype(np.float32)
    return centres


@njit(cache=True, nogil=True)
def _scan(
    queries: np.ndarray,
    probes: np.ndarray,
    blocks: np.ndarray,
    starts: np.ndarray,
    block_rows: np.ndarray,
    seen: np.ndarray,
    seen_bits: np.ndarray,
    seen_blocks: np.ndarray,
    short: np.ndarray,
    rows: np.ndarray,
    bits: np.ndarray,
) -> None:
    """Measure every row in the probed cells and keep the nearest; -1 where there are too few.

    Distances are compared by their bits, which order as the numbers do. Counting replaces a heap,
    whose branches cannot be predicted and cost more than the distances.
    """
    n_dims, k = queries.shape[1], rows.shape[1]
    for q in range(len(queries)):
        n = 0
        for p in range(probes.shape[1]):
            for block in range(starts[probes[q, p]], starts[probes[q, p] + 1]):
                even = odd = zeros(blocks)
                for d in range(n_dims):
                    step = load(blocks, block * n_dims + d, 0) - queries[q, d]
                    even, odd = odd, even + step * step
                store(seen, n, 0, even + odd)
                seen_blocks[n] = block
                n += 1
        found = _shortlist(seen_bits, n, k, short)
        for i in range(k):
            rows[q, i] = -1
        for i in range(found):
            rank = 0
            for j in range(0, found, WIDTH):
                rank += count_below(load(short, 0, j), short[0, i])
            while rank < k and rows[q, rank] >= 0:  # ties
                rank += 1
            if rank < k:
                place = short[1, i]
                rows[q, rank] = block_rows[seen_blocks[place // WIDTH] * WIDTH + place % WIDTH]
                bits[q, rank] = short[0, i]


@register_jitable
def _shortlist(bits: np.ndarray, n: int, k: int, short: np.ndarray) -> int:
    """Put the least k values, and up to 8 more, in `short[0]` with their places in `short[1]`."""
    low, high, n_low = 0, _FAR, 0  # fewer than k values lie below `low`
    while high - low > 1:
        middle, count = (low + high) // 2, 0
        for i in range(n):
            count += count_below(load(bits, i, 0), middle)
        if count < k:
            low, n_low = middle, count
        else:
            high = middle
            if count <= k + 8:
                break
    found, room = 0, k + 8 - n_low  # ties may not crowd out what is nearer
    for i in range(n):
        if count_below(load(bits, i, 0), high):
            for lane in range(WIDTH):
                value = bits[i, lane]
                short[0, found], short[1, found] = value, i * WIDTH + lane
                borderline = (low <= value) & (value < high) & (room > 0)
                found += (value < low) | borderline
                room -= borderline
    for i in range(found, found + WIDTH):
        short[0, i] = _FAR
    return found
