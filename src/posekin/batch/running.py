"""Carry out a plan: skip what is finished, spread the rest, and put each result in its place."""

import os
import pickle
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from posekin.batch import fingerprints
from posekin.batch.attempt import Attempt, Results, Task, attempt
from posekin.batch.job import Failure, Job, Summary, Work
from posekin.batch.ledger import Receipt
from posekin.batch.plan import Plan, check_distinct, spelling
from posekin.errors import InputError
from posekin.formats.output import protect
from posekin.progress import tracked
from posekin.storage import atomic, ownership
from posekin.threads import n_threads

_KEPT = "{} has been changed since it was made, and is kept. Delete it to make it again."


@dataclass(frozen=True)
class Done:
    """A job's summary and files, and whether an earlier run had already made them."""

    summary: Summary
    written: Sequence[Path] = ()
    was_skipped: bool = False


def run_one(plan: Plan, work: Work, scheduler: str | None = None) -> Done:
    """Do a plan's only job. Its files appear together or not at all, and errors are raised."""
    job = plan.jobs[0]
    with atomic.staged_together(job.targets, plan.named) as places:
        stand_ins = dict(zip(job.targets, places, strict=True))
        doing = work if scheduler is None else partial(_remotely, work, scheduler)
        summary = job.run_as(job.redirected(stand_ins.__getitem__), doing)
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
    plan: Plan, work: Work, *, n_jobs: int | None, scheduler: str | None, redo: bool
) -> list[Done | Failure]:
    """Do every job that is not finished already, and return each one's outcome, in order."""
    frozen = fingerprints.freeze(work)
    folder = _OutputFolder(plan, fingerprints.of_work(frozen, plan.also_read))
    outcomes: dict[int, Done | Failure] = {}
    if plan.folder and not redo:
        earlier = map(folder.finished, tracked(plan.jobs, "Comparing", len(plan.jobs)))
        outcomes = {index: done for index, done in enumerate(earlier) if done}
    to_do = [index for index in range(len(plan.jobs)) if index not in outcomes]
    # The largest first, so that no core is left with one at the end.
    to_do.sort(key=lambda index: -_size(plan.jobs[index].source))
    with ExitStack() as stack:
        stage = stack.enter_context(atomic.stage_in(plan.folder)) if plan.folder and to_do else None
        tasks = [Task(plan.jobs[index], stage) for index in to_do]
        results = stack.enter_context(closing(_spread(frozen, tasks, n_jobs, scheduler)))
        for position, result in tracked(results, "Recordings", len(tasks)):
            outcomes[to_do[position]] = folder.accept(tasks[position].job, result)
    return [outcomes[index] for index in range(len(plan.jobs))]


def _size(source: Path) -> int:
    return source.stat().st_size if os.path.exists(source) else 0  # noqa: PTH110 (never raises)


def _spread(frozen: bytes, tasks: list[Task], n_jobs: int | None, scheduler: str | None) -> Results:
    n_processes = min(n_jobs or n_threads(), len(tasks))
    if scheduler is not None and tasks:
        from posekin.batch.cluster import on_cluster

        return on_cluster(frozen, tasks, scheduler)
    if n_processes > 1:
        from posekin.batch.cores import on_cores

        return on_cores(frozen, tasks, n_processes)
    work = pickle.loads(frozen)  # as a worker would, so that results agree to the last bit
    return ((index, attempt(work, task)) for index, task in enumerate(tasks))


class _OutputFolder:
    """Finds earlier results and takes in new ones. Only it writes where the user will look."""

    def __init__(self, plan: Plan, work: str) -> None:
        self.work = work
        self.inputs = {spelling(os.path.realpath(path)): path for path in plan.protected}
        self.owners = {spelling(path): job for job in plan.jobs for path in job.targets}

    def finished(self, job: Job) -> Done | None:
        output = job.targets[0]
        receipt = Receipt.of(output)
        if receipt is None or not receipt.is_current(job, self._asked_of(job)):
            return None
        written, intact = [output.with_name(name) for name in receipt.made], receipt.intact(output)
        changed = [path for path in written if path not in intact]
        is_superseded = any(map(ownership.is_untouched, changed))  # by another command's result
        if is_superseded or not all(self._claim(path, job) for path in written):
            return None
        summary = Summary([*receipt.lines, *map(_KEPT.format, changed)], receipt.faulty)
        return Done(summary, written, was_skipped=True)

    def accept(self, job: Job, result: Attempt | Failure) -> Done | Failure:
        if isinstance(result, Failure):
            return result
        if result.folder is None:
            return Done(result.summary)
        try:
            return Done(result.summary, self._publish(job, result, result.folder))
        except (InputError, OSError) as error:
            return Failure.of(error)
        finally:
            shutil.rmtree(result.folder, ignore_errors=True)

    def _publish(self, job: Job, result: Attempt, made_in: Path) -> list[Path]:
        output = job.targets[0]
        moves = {made_in / name: output.with_name(name) for name in result.made}
        written = list(moves.values())
        for path in written:  # a writer may add files, such as one per person
            if not self._claim(path, job):
                rival = self.owners[spelling(path)].source
                raise InputError(f"Its {path} is also a result of {rival}. Rename one of the two.")
        last = Receipt.of(output)
        earlier = [path for path in (last.intact(output) if last else ()) if self._claim(path, job)]
        for path in written + earlier:
            if namesake := self.inputs.get(spelling(os.path.realpath(path))):
                protect([path], [namesake])
        output.parent.mkdir(parents=True, exist_ok=True)
        atomic.publish(moves)
        for path in set(earlier) - set(written):
            shutil.move(path, made_in / path.name)  # which is about to go
        lines, faulty = list(result.summary.lines), result.summary.faulty
        Receipt(result.input, self._asked_of(job), result.made, lines, faulty).save(output)
        return written

    def _asked_of(self, job: Job) -> str:
        extras = {purpose: path.name for purpose, path in job.extras.items()}
        return ownership.digest_of_text([self.work, job.source.name, extras])

    def _claim(self, path: Path, job: Job) -> bool:
        return self.owners.setdefault(spelling(path), job) is job
