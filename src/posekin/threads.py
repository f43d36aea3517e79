"""Run `nogil` kernels over ranges of rows on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def n_threads() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS, which joblib and Dask also set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_chunks(work: Callable[[int, int], Result], n_rows: int, chunk: int) -> list[Result]:
    """Call `work(start, stop)` on each range of `chunk` rows, and return the results in order.

    The ranges do not depend on the number of threads, so neither do the results. No thread
    outlives the call, which keeps a later fork safe.
    """
    if n_rows <= chunk:
        return [work(0, n_rows)]
    with ThreadPoolExecutor(n_threads()) as pool:
        return list(pool.map(lambda i: work(i, min(i + chunk, n_rows)), range(0, n_rows, chunk)))
