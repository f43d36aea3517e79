"""Nearest neighbours among vectors: exact on small data, by k-means cells on large."""

from __future__ import annotations

import numpy as np
from numba.extending import register_jitable

from posekin.numerics.simd import (
    WIDTH,
    add_square,
    aligned,
    count_bits,
    helper,
    least,
    load,
    mask_below,
    store,
    whole,
    zeros,
)
from posekin.storage.compiled import compiled
from posekin.storage.fields import Shape, State
from posekin.threads import in_chunks

EXACT_ROWS = 4096  # up to here, reading every row is as quick as choosing cells
CELL_ROWS = 96
RECALL = 0.9
_TYPICAL_K = 32
_BLOCKS_AT_ONCE = 2**17  # of distances, 64 bytes each
_SLACK = 2  # values too many that a limit may let through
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
        wanted = index.cells[index._scan(sample, _TYPICAL_K)[0]]
        probed = coarse.search(sample, 32)[0]
        recall = (wanted[:, :, None] == probed[:, None, :]).mean((0, 1)).cumsum()
        index.n_probes = int(np.clip(np.searchsorted(recall, RECALL) + 1, 8, 32))
        return index

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and squared distances, (n, k) each, nearest first. There must be k rows."""
        if self.coarse is None:
            return self._scan(queries, k)
        n_probes = int(self.n_probes * max(1, k / _TYPICAL_K) ** 0.5)
        probes = self.coarse.search(queries, min(n_probes, len(self.largest)))[0]
        rows, squared = self._scan(queries, k, probes)
        if rows.min(initial=0) < 0:  # those cells held fewer than k rows
            short = rows[:, -1] < 0
            rows[short], squared[short] = self._scan(queries[short], k)
        return rows, squared

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The nearest row to each query, on all cores."""
        parts = in_chunks(lambda a, b: self.search(queries[a:b], 1)[0][:, 0], len(queries), 4096)
        return np.concatenate(parts)

    def over(self, points: np.ndarray, kept: np.ndarray) -> Index:
        """An index of our rows `kept`, then new ones: on the old cells, while they suit so many."""
        if self.coarse is None or not 0.4 < len(points) / (CELL_ROWS * len(self.largest)) < 2.5:
            return Index.build(points, np.random.default_rng(0))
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
        centres, cells = state["centres"], state["cells"]
        Shape("m", points.shape[1]).measure("centres", centres, {})
        Shape(len(points), kinds="i").measure("cells", cells, {})
        if cells.min() < 0 or cells.max() >= len(centres) or state["n_probes"] < 1:
            raise ValueError("its search index is inconsistent")
        coarse = cls.from_state(state["coarse"], centres)
        return cls(points, centres, cells.astype(np.int32), int(state["n_probes"]), coarse)

    def _scan(
        self, queries: np.ndarray, k: int, probes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Search each query's cells in `probes`, or else every cell."""
        if probes is None:
            probes = np.arange(len(self.largest), dtype=np.int32)[None].repeat(len(queries), 0)
        queries = np.ascontiguousarray(queries, np.float32)
        if queries.shape[1] < self.n_dims:
            raise ValueError(f"queries need {self.n_dims} columns, and have {queries.shape[1]}")
        most = self.largest[probes.shape[1] - 1]
        return _scan(queries, probes, self.blocks, self.n_dims, self.starts, self.rows, most, k)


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


@compiled
def _scan(
    queries: np.ndarray,
    probes: np.ndarray,
    blocks: np.ndarray,
    n_dims: int,
    starts: np.ndarray,
    block_rows: np.ndarray,
    most: int,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The k nearest in each query's probed cells, of `most` blocks at most; -1 if there are fewer.

    Distances are compared by their bits, which order as the numbers do. Counting replaces a heap,
    whose branches cannot be predicted and cost more than the distances.
    """
    rows, squared = np.full((len(queries), k), -1, np.int32), np.zeros((len(queries), k), np.int32)
    enough = 16 * (len(starts) - 1) // probes.shape[1]  # queries, for many to visit each cell
    batch = max(min(len(queries), enough, max(_BLOCKS_AT_ONCE // most, 4)), 1)
    seen = np.empty((batch * most, WIDTH), np.float32)
    bits, seen_blocks = seen.view(np.int32), np.empty(len(seen), np.int32)
    short = np.empty((2, whole(2 * k) + (most + 1) * WIDTH), np.int32)
    for first in range(0, len(queries), batch):
        some = slice(first, first + batch)
        ends = _measure(queries[some], probes[some], blocks, n_dims, starts, seen, seen_blocks)
        for q in range(first, first + len(ends) - 1):
            found = _shortlist(bits, ends[q - first], ends[q - first + 1], k, short)
            for i in range(found):
                rank = _count_below(short, found, short[0, i])
                while rank < k and rows[q, rank] >= 0:  # ties
                    rank += 1
                if rank < k:
                    place = short[1, i]
                    rows[q, rank] = block_rows[seen_blocks[place // WIDTH] * WIDTH + place % WIDTH]
                    squared[q, rank] = short[0, i]
    return rows, squared.view(np.float32)


@register_jitable
def _measure(
    queries: np.ndarray,
    probes: np.ndarray,
    blocks: np.ndarray,
    n_dims: int,
    starts: np.ndarray,
    seen: np.ndarray,
    seen_blocks: np.ndarray,
) -> np.ndarray:
    """Put query q's squared distances in `seen[ends[q]:ends[q + 1]]`, and return `ends`.

    The work goes by cell, four queries at a time, so that each cell comes from memory only once.
    """
    n, n_probes = probes.shape
    ends, places = np.zeros(n + 1, np.int64), np.empty(n * n_probes, np.int64)
    latest, earlier = np.full(len(starts) - 1, -1), np.empty(n * n_probes, np.int64)
    end = 0
    for q in range(n):
        for p in range(n_probes):
            cell, visit = probes[q, p], q * n_probes + p
            places[visit] = end - starts[cell]
            earlier[visit], latest[cell] = latest[cell], visit  # a linked list for each cell
            for block in range(starts[cell], starts[cell + 1]):
                seen_blocks[end] = block
                end += 1
        ends[q + 1] = end
    for cell in range(len(latest)):
        a = latest[cell]
        while a >= 0:
            b = earlier[a] if earlier[a] >= 0 else a
            c = earlier[b] if earlier[b] >= 0 else b
            e = earlier[c] if earlier[c] >= 0 else c
            qa, qb = np.uint64(a // n_probes), np.uint64(b // n_probes)
            qc, qe = np.uint64(c // n_probes), np.uint64(e // n_probes)
            for block in range(starts[cell], starts[cell + 1]):
                sa = sb = sc = se = zeros(blocks)
                for d in range(np.uint64(n_dims)):  # unsigned, or each index is tested for wrapping
                    x = load(blocks, block * n_dims + np.int64(d), 0)
                    sa, sb = add_square(sa, x - queries[qa, d]), add_square(sb, x - queries[qb, d])
                    sc, se = add_square(sc, x - queries[qc, d]), add_square(se, x - queries[qe, d])
                store(seen, places[a] + block, 0, sa)
                store(seen, places[b] + block, 0, sb)
                store(seen, places[c] + block, 0, sc)
                store(seen, places[e] + block, 0, se)
            a = earlier[e]
    return ends


@helper
def _shortlist(bits: np.ndarray, start: int, stop: int, k: int, short: np.ndarray) -> int:
    """Put the least k of `bits[start:stop]`, and some more, in `short[0]`; their places in `[1]`.

    The values are dealt into about 2k groups. A limit above k of the groups' minima is above k
    values, and above few others.
    """
    n_vectors = min(whole(2 * k) // WIDTH, stop - start)
    for j in range(n_vectors):
        minima = load(bits, start + j, 0)
        for i in range(start + j + n_vectors, stop, n_vectors):
            minima = least(minima, load(bits, i, 0))
        store(short, 0, j * WIDTH, minima)
    limit, found = _limit(short, n_vectors * WIDTH, k), 0
    for first in range(start, stop, 4):
        mask = 0
        for i in range(min(4, stop - first)):
            mask |= mask_below(load(bits, first + i, 0), limit) << (i * WIDTH)
        while mask:
            place = first * WIDTH + count_bits(~mask & (mask - 1))
            short[0, found], short[1, found] = bits[place // WIDTH, place % WIDTH], place
            found, mask = found + 1, mask & (mask - 1)
    _close(short, found)
    if found > 2 * k + WIDTH:  # many ties, which may not crowd out what is nearer
        last, room, n, found = _limit(short, found, k) - 1, k + _SLACK, found, 0
        for i in range(n):
            value = short[0, i]
            short[0, found], short[1, found] = value, short[1, i]
            room -= value == last
            found += value < last or (value == last and room >= 0)
        _close(short, found)
    return found


@helper
def _limit(short: np.ndarray, n: int, k: int) -> int:
    """A limit with at least k of `short[0, :n]` below it and, but for ties, hardly more."""
    low, high, count = 0, _FAR, k + _SLACK + 1
    while high - low > 1 and not k <= count <= k + _SLACK:
        middle = (low + high) // 2
        count = _count_below(short, n, middle)
        low, high = (middle, high) if count < k else (low, middle)
    return high


@helper
def _count_below(short: np.ndarray, n: int, limit: int) -> int:
    count = 0
    for j in range(0, n, WIDTH):
        count += count_bits(mask_below(load(short, 0, j), limit))
    return count


@helper
def _close(short: np.ndarray, n: int) -> None:
    """Fill the rest of the last vector with values that are below no limit."""
    for i in range(n, n + WIDTH):
        short[0, i] = _FAR
