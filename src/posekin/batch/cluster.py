"""Jobs on a Dask cluster whose workers see the same files under the same paths."""

import pickle
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from posekin.batch import fingerprints
from posekin.batch.attempt import Result, Results, attempt
from posekin.batch.job import Failure, Job, Work
from posekin.errors import InputError

try:
    import distributed
except ImportError as error:
    raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from error

SECONDS_TO_CONNECT = 10
SECONDS_FOR_A_WORKER = 120


class _Delivery(distributed.WorkerPlugin):
    """Brings the model to each worker once, including those that join or restart later."""

    work: Work

    def __init__(self, frozen: bytes) -> None:
        self.frozen = frozen
        self.posekin = fingerprints.of_posekin()

    def setup(self, worker: distributed.Worker) -> None:
        if self.posekin != fingerprints.of_posekin():
            raise InputError(f"The worker at {worker.address} has another version of posekin.")
        self.work = pickle.loads(self.frozen)
        self.frozen = b""


def on_cluster(frozen: bytes, jobs: list[Job], stage: Path | None, address: str) -> Results:
    """Yield each job's index and result as it finishes. Dask reruns a lost worker's jobs."""
    name = f"posekin-{uuid.uuid4().hex}"
    with _connect(address) as client:
        try:
            try:
                client.register_plugin(_Delivery(frozen), name=name)
            except (InputError, ImportError) as error:
                raise InputError(f"{error} Install this posekin on every worker.") from error
            futures = client.map(_attempt, [_anywhere(job, stage) for job in jobs], delivery=name)
            indices = {future: index for index, future in enumerate(futures)}
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    result = future.result()
                except Exception as error:
                    result = Failure(f"The cluster gave no result: {error}")
                yield indices[future], result
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.unregister_worker_plugin(name)


def _connect(address: str) -> distributed.Client:
    try:
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786."
        ) from error
    try:
        client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
    except TimeoutError as error:
        client.close()
        raise InputError(
            f"The scheduler at {address} has no workers. Start some with `dask worker {address}`."
        ) from error
    return client


def _anywhere(job: Job, stage: Path | None) -> bytes:
    """These with absolute paths, packed so that Dask does not look inside them."""
    job = replace(job.redirected(Path.absolute), source=job.source.absolute())
    return pickle.dumps((job, stage and stage.absolute()))


def _attempt(packed: bytes, delivery: str) -> Result:
    (job, stage), worker = pickle.loads(packed), distributed.get_worker()
    if absent := [path for path in (job.source, stage) if path and not path.exists()]:
        return Failure(
            f"The worker at {worker.address} finds no {absent[0]}. Workers need the inputs "
            "and the output folder under the same paths as here."
        )
    work = getattr(worker.plugins.get(delivery), "work", None)
    if work is None:
        return Failure(f"The worker at {worker.address} needs the same posekin as this machine.")
    return attempt(work, stage, job)
