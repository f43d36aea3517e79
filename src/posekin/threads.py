"""Run `nogil` kernels over ranges of rows on all cores, and overlap other work."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_lock, _limit, _pools = Lock(), ExitStack(), set[ThreadPoolExecutor]()


def n_threads() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS, which joblib and Dask also set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """A thread per core. While any such pool is open, BLAS starts no threads of its own."""
    pool = ThreadPoolExecutor(n_threads())
    with _lock:
        if not _pools:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _pools.add(pool)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        with _lock:
            _pools.remove(pool)
            if not _pools:
                _limit.close()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def in_chunks(work: Callable[[int, int], Result], n_rows: int, chunk: int) -> list[Result]:
    """Call `work(start, stop)` on each range of `chunk` rows, and return the results in order.

    The ranges do not depend on the number of threads, so neither do the results. No thread
    outlives the call, which keeps a later fork safe.
    """
    if n_rows <= chunk:
        return [work(0, n_rows)]
    with workers() as pool:
        return list(pool.map(lambda i: work(i, min(i + chunk, n_rows)), range(0, n_rows, chunk)))


def ahead(items: Iterator[Result], count: int) -> Generator[Result, None, None]:
    """`items`, none of which is None, made by another thread up to `count` before their use."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
