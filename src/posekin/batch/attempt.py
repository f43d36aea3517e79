"""What a worker does with one job, in this process, in another, or on a cluster."""

import uuid
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from posekin import progress
from posekin.batch import fingerprints
from posekin.batch.job import Failure, Job, Summary, Work
from posekin.batch.ledger import Receipt
from posekin.formats.detect import check_readable
from posekin.storage import ownership
from posekin.storage.atomic import naming_targets


@dataclass(frozen=True)
class Staged:
    """Results that wait in a `folder`, and their receipt but for its `work`."""

    folder: Path
    receipt: Receipt


Result = Staged | Summary | Failure
Results = Generator[tuple[int, Result], None, None]  # by index, as they finish


def attempt(work: Work, stage: Path | None, job: Job) -> Result:
    """Do one job, under any `stage`. Whatever goes wrong is returned, so that others carry on."""
    token = progress.display.set(None)
    try:
        if stage is None:
            return work(job)
        check_readable(job.source)
        # Taken first, so that an input that changes meanwhile counts as changed next time.
        digest = fingerprints.of_input(job.source)
        # A cluster may run a job twice at once, so each attempt has a folder of its own.
        folder = stage / uuid.uuid4().hex[:12]
        folder.mkdir()
        with naming_targets({folder / path.name: path for path in job.targets}):
            summary = job.run(work, lambda path: folder / path.name)
        made = {path.name: ownership.digest(path) for path in sorted(folder.iterdir())}
        return Staged(folder, Receipt(digest, made, list(summary.lines), summary.faulty))
    except Exception as error:
        return Failure.of(error)
    finally:
        progress.display.reset(token)
