"""Carry out a plan: skip what is finished, spread the rest, and put each result in its place."""

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from posekin.batch import fingerprints
from posekin.batch.attempt import Attempt, Task, attempt, failure_of
from posekin.batch.job import Failure, Job, Summary, Work
from posekin.batch.ledger import Entry, Receipt
from posekin.batch.plan import Plan, check_distinct, spelling
from posekin.errors import InputError
from posekin.formats.output import protect
from posekin.progress import tracked
from posekin.storage.atomic import staged
from posekin.threads import n_threads

if TYPE_CHECKING:
    from posekin.batch.cores import Results


@dataclass(frozen=True)
class Done:
    """A job's summary and files, and whether an earlier run had already made them."""

    summary: Summary
    written: Sequence[Path] = ()
    was_skipped: bool = False


def run_one(plan: Plan, work: Work, scheduler: str | None = None) -> Done:
    """Do a plan's only job. Its files appear together or not at all, and errors are raised."""
    with ExitStack() as stack:
        stand_ins = {path: stack.enter_context(staged(path)) for path in plan.jobs[0].targets}
        job = plan.jobs[0].redirected(stand_ins.__getitem__)
        doing = work if scheduler is None else partial(_remotely, work, scheduler)
        summary = plan.jobs[0].run_as(job, doing)
        written = [
            path.with_name(made.name)
            for path, stand_in in stand_ins.items()
            for made in sorted(stand_in.parent.iterdir(), key=lambda made: (made != stand_in, made))
        ]
        protect(written, plan.protected)
        check_distinct(written)
    return Done(summary, written)


def _remotely(work: Work, scheduler: str, job: Job) -> Summary:
    [(_, result)] = _spread(fingerprints.freeze(work), [Task(job, None)], None, scheduler)
    if isinstance(result, Failure):
        raise InputError(result.reason)
    return result.summary


def run_many(
    plan: Plan,
    work: Work,
    *,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    redo: bool = False,
) -> list[Done | Failure]:
    """Do every job that is not finished already, and return each one's outcome, in order."""
    frozen = fingerprints.freeze(work)
    digests = [fingerprints.of_posekin(), *map(fingerprints.of_input, plan.also_read)]
    desk = _Desk(plan, "".join([*digests, fingerprints.of_bytes(frozen)]))
    outcomes: dict[int, Done | Failure] = {} if redo else dict(desk.finished())
    to_do = [index for index in range(len(plan.jobs)) if index not in outcomes]
    # The largest first, so that no core is left with one at the end.
    to_do.sort(key=lambda index: -_size(plan.jobs[index].source))
    tasks = [desk.task(index) for index in to_do]
    if plan.folder and tasks:
        with staged(plan.folder / ".posekin"):
            pass  # a folder that cannot be written is one error, not one for each job
    try:
        with closing(_spread(frozen, tasks, n_jobs, scheduler)) as results:
            for position, result in tracked(results, "Recordings", len(tasks)):
                outcomes[to_do[position]] = desk.accept(to_do[position], result)
    finally:
        for entry in desk.entries:
            entry.clear_stage()
    return [outcomes[index] for index in range(len(plan.jobs))]


def _size(source: Path) -> int:
    return source.stat().st_size if os.path.exists(source) else 0  # noqa: PTH110 (never raises)


def _spread(
    frozen: bytes, tasks: list[Task], n_jobs: int | None, scheduler: str | None
) -> "Results":
    n_processes = min(n_jobs or n_threads(), len(tasks))
    if scheduler is not None and tasks:
        from posekin.batch.cluster import on_cluster

        return on_cluster(frozen, tasks, scheduler)
    if n_processes > 1:
        from posekin.batch.cores import on_cores

        return on_cores(frozen, tasks, n_processes)
    work = pickle.loads(frozen)  # as a worker would, so that results agree to the last bit
    return ((index, attempt(work, task)) for index, task in enumerate(tasks))


class _Desk:
    """Hands out tasks and takes in their results. Only it writes where the user will look."""

    def __init__(self, plan: Plan, work: str) -> None:
        self.jobs = plan.jobs
        folder = plan.folder
        self.entries = [Entry.of(job, folder, work) for job in plan.jobs] if folder else []
        self.inputs = {spelling(os.path.realpath(path)): path for path in plan.protected}
        self.owners = {spelling(path): job for job in plan.jobs for path in job.targets}

    def finished(self) -> Iterator[tuple[int, Done]]:
        for index, entry in enumerate(tracked(self.entries, "Comparing", len(self.entries))):
            if receipt := entry.finished():
                written = [entry.place / name for name in receipt.made]
                if all(self._claim(path, entry) for path in written):
                    yield index, Done(receipt.summary, written, was_skipped=True)

    def task(self, index: int) -> Task:
        return Task(self.jobs[index], self.entries[index].stage if self.entries else None)

    def accept(self, index: int, result: Attempt | Failure) -> Done | Failure:
        if isinstance(result, Failure):
            return result
        if result.folder is None:
            return Done(result.summary)
        try:
            return Done(result.summary, self._publish(self.entries[index], result, result.folder))
        except (InputError, OSError) as error:
            return failure_of(error)

    def _publish(self, entry: Entry, result: Attempt, made_in: Path) -> list[Path]:
        if not made_in.is_dir():
            raise InputError(f"The workers do not share {entry.place} with this machine.")
        written = [entry.place / name for name in result.made]
        for path in written:  # a writer may add files, such as one per person
            if not self._claim(path, entry):
                rival = self.owners[spelling(path)].source
                raise InputError(f"Its {path} is also a result of {rival}. Rename one of the two.")
        earlier = [path for path in entry.earlier() if self._claim(path, entry)]
        for path in written + earlier:
            if namesake := self.inputs.get(spelling(os.path.realpath(path))):
                protect([path], [namesake])
        lines, faulty = list(result.summary.lines), result.summary.faulty
        receipt = Receipt(result.input, entry.work, result.made, lines, faulty)
        entry.publish(receipt, made_in, earlier)
        entry.clear_stage()
        return written

    def _claim(self, path: Path, entry: Entry) -> bool:
        return self.owners.setdefault(spelling(path), entry.job) is entry.job
