"""What a worker does with one job, in this process, in another, or on a cluster."""

import uuid
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

from posekin import progress
from posekin.batch import fingerprints
from posekin.batch.job import Failure, Job, Summary, Work
from posekin.formats.detect import check_readable
from posekin.storage import ownership
from posekin.storage.atomic import naming_targets


@dataclass(frozen=True)
class Task:
    """A job, and the folder under which to write its results. With none, they go to its targets."""

    job: Job
    stage: Path | None


@dataclass(frozen=True)
class Attempt:
    """Results that wait in `folder`: the digest of each by name, and that of the input."""

    summary: Summary
    folder: Path | None = None
    made: dict[str, str] = field(default_factory=dict)
    input: str = ""


Results = Generator[tuple[int, Attempt | Failure], None, None]  # by index, as they finish


def attempt(work: Work, task: Task) -> Attempt | Failure:
    """Do one job. Whatever goes wrong is returned, so that the other jobs carry on."""
    token = progress.display.set(None)
    try:
        if task.stage is None:
            return Attempt(work(task.job))
        check_readable(task.job.source)
        # Taken first, so that an input that changes meanwhile counts as changed next time.
        digest = fingerprints.of_input(task.job.source)
        # A cluster may run a task twice at once, so each attempt has a folder of its own.
        folder = task.stage / uuid.uuid4().hex[:12]
        folder.mkdir()
        with naming_targets({folder / path.name: path for path in task.job.targets}):
            summary = task.job.run_as(task.job.redirected(lambda path: folder / path.name), work)
        made = {path.name: ownership.digest(path) for path in sorted(folder.iterdir())}
        return Attempt(summary, folder, made, digest)
    except Exception as error:
        return Failure.of(error)
    finally:
        progress.display.reset(token)
