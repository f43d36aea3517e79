"""Jobs on this machine: a process per core, each of which receives the model once."""

import os
import pickle
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import loky

from posekin.batch.attempt import Result, Results, attempt
from posekin.batch.job import Failure, Job, Work
from posekin.threads import n_threads

_DIED = Failure("Its process died, twice. The file is damaged, or too large for this memory.")
_work: Work  # in a worker


def on_cores(frozen: bytes, jobs: list[Job], stage: Path | None, n_processes: int) -> Results:
    """Yield each job's index and result as it finishes.

    When a process dies, the jobs that were under way get one more try, each alone, since the
    usual cause is that several large files ran out of memory together.
    """
    left = dict(enumerate(jobs))
    while left:
        yield from _until_a_death(frozen, left, stage, n_processes)
        for index in list(left)[:n_processes]:  # jobs start in order
            alone = {index: left.pop(index)}
            yield from _until_a_death(frozen, alone, stage, 1)
            if alone:
                yield index, _DIED


def _until_a_death(frozen: bytes, left: dict[int, Job], stage: Path | None, size: int) -> Results:
    """Do the jobs, and remove from `left` those that finish."""
    threads = {"OMP_NUM_THREADS": str(max(1, n_threads() // size))}
    pool = loky.ProcessPoolExecutor(
        size, initializer=_receive, initargs=(frozen, os.getpid()), env=threads
    )
    try:
        with suppress(loky.BrokenProcessPool):
            futures = {pool.submit(_attempt, stage, job): index for index, job in left.items()}
            for future in loky.as_completed(futures):
                yield futures[future], future.result()
                del left[futures[future]]
    finally:
        pool.shutdown(kill_workers=bool(left))


def _receive(frozen: bytes, parent: int) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _work = pickle.loads(frozen)


def _end_with(parent: int) -> None:
    """loky's workers would outlive a parent that is killed."""
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _attempt(stage: Path | None, job: Job) -> Result:
    return attempt(_work, stage, job)
