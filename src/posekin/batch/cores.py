"""Jobs on this machine: a process per core, each of which receives the model once."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from posekin.batch.job import Failure
from posekin.threads import n_threads

if TYPE_CHECKING:
    from posekin.batch.attempt import Attempt, Task

Results = Generator[tuple[int, "Attempt | Failure"], None, None]

_DIED = Failure("Its process died, twice. The file is damaged, or too large for this memory.")


def on_cores(frozen: bytes, tasks: Sequence["Task"], n_processes: int) -> Results:
    """Yield each task's index and result as it finishes.

    A task whose process dies gets one more try at the end, alone, since the usual cause is that
    several large files ran out of memory together.
    """
    unlucky = []
    for index, result in _pool(frozen, dict(enumerate(tasks)), n_processes):
        if result is _DIED:
            unlucky.append(index)
        else:
            yield index, result
    yield from _pool(frozen, {index: tasks[index] for index in unlucky}, 1)


def _pool(frozen: bytes, tasks: dict[int, "Task"], size: int) -> Results:
    # Not forked: the OpenMP runtime in faiss does not survive a fork.
    context = multiprocessing.get_context("spawn")
    size = min(size, len(tasks))
    waiting = deque(tasks)
    processes = []
    busy: dict[Any, int] = {}

    def start() -> Any:
        ours, theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(theirs, max(1, n_threads() // size))))
        processes[-1].start()
        theirs.close()
        return ours

    def hand_out(pipe: Any, is_new: bool) -> None:
        busy[pipe] = waiting.popleft()
        with suppress(OSError):  # a dead process is noticed when its answer is read
            if is_new:
                pipe.send_bytes(frozen)
            pipe.send(tasks[busy[pipe]])

    try:
        for pipe in [start() for _ in range(size)]:
            hand_out(pipe, True)
        while busy:
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                index = busy.pop(pipe)
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    result = _DIED
                if waiting:
                    hand_out(start() if result is _DIED else pipe, result is _DIED)
                yield index, result
    finally:
        for process in processes:
            process.kill()
            process.join()


def _serve(pipe: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = str(threads)  # before NumPy is imported
    from posekin.batch.attempt import attempt

    with suppress(EOFError, ConnectionError):
        work = pickle.loads(pipe.recv_bytes())
        while True:
            pipe.send(attempt(work, pipe.recv()))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
