"""Carry out a plan: skip what is finished, spread the rest, and put each result in its place."""

import json
import os
import pickle
import shutil
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from posekin.batch import fingerprints
from posekin.batch.attempt import Result, Results, Staged, attempt
from posekin.batch.job import Failure, Job, Summary, Work
from posekin.batch.ledger import Receipt
from posekin.batch.plan import Plan, check_distinct, spelling
from posekin.errors import InputError
from posekin.formats.output import protect
from posekin.progress import tracked
from posekin.storage import atomic, ownership
from posekin.threads import n_threads

_KEPT = "{} has been changed since it was made, and is kept. Delete it to make it again."


def run_one(plan: Plan, work: Work, scheduler: str | None) -> Summary:
    """Do a plan's only job. Its files appear together or not at all, and errors are raised."""
    job = plan.jobs[0]
    with atomic.staged_together(job.targets, plan.named) as places:
        stand_ins = dict(zip(job.targets, places, strict=True))
        doing = work if scheduler is None else partial(_remotely, work, scheduler)
        summary = job.run(doing, stand_ins.__getitem__)
        written = [
            path.with_name(made.name)
            for path, stand_in in stand_ins.items()
            for made in sorted(stand_in.parent.iterdir(), key=lambda made: (made != stand_in, made))
        ]
        protect(written, plan.protected)
        check_distinct(written)
    return replace(summary, written=written)


def _remotely(work: Work, scheduler: str, job: Job) -> Summary:
    [(_, result)] = _spread(fingerprints.freeze(work), [job], None, None, scheduler)
    if isinstance(result, Failure):
        raise InputError(result.reason)
    assert isinstance(result, Summary)
    return result


def run_many(
    plan: Plan, work: Work, *, n_jobs: int | None, scheduler: str | None, redo: bool
) -> list[Summary | Failure]:
    """Do every job that is not finished already, and return each one's outcome, in order."""
    frozen = fingerprints.freeze(work)
    folder = _OutputFolder(plan, fingerprints.of_work(frozen, plan.also_read))
    outcomes: dict[int, Summary | Failure] = {}
    if plan.folder and not redo:
        earlier = map(folder.finished, tracked(plan.jobs, "Comparing", len(plan.jobs)))
        outcomes = {index: done for index, done in enumerate(earlier) if done}
    to_do = [index for index in range(len(plan.jobs)) if index not in outcomes]
    # The largest first, so that no core is left with one at the end.
    to_do.sort(key=lambda index: -_size(plan.jobs[index].source))
    jobs = [plan.jobs[index] for index in to_do]
    with ExitStack() as stack:
        stage = stack.enter_context(atomic.stage_in(plan.folder)) if plan.folder and to_do else None
        results = stack.enter_context(closing(_spread(frozen, jobs, stage, n_jobs, scheduler)))
        for position, result in tracked(results, "Recordings", len(jobs)):
            outcomes[to_do[position]] = folder.accept(jobs[position], result)
    return [outcomes[index] for index in range(len(plan.jobs))]


def _size(source: Path) -> int:
    return source.stat().st_size if os.path.exists(source) else 0  # noqa: PTH110 (never raises)


def _spread(
    frozen: bytes, jobs: list[Job], stage: Path | None, n_jobs: int | None, scheduler: str | None
) -> Results:
    if scheduler is not None and jobs:
        from posekin.batch.cluster import on_cluster

        return on_cluster(frozen, jobs, stage, scheduler)
    if (n_processes := min(n_jobs or n_threads(), len(jobs))) > 1:
        from posekin.batch.cores import on_cores

        return on_cores(frozen, jobs, stage, n_processes)
    work = pickle.loads(frozen)  # as a worker would, so that results agree to the last bit
    return ((index, attempt(work, stage, job)) for index, job in enumerate(jobs))


class _OutputFolder:
    """Finds earlier results and takes in new ones. Only it writes where the user will look."""

    def __init__(self, plan: Plan, work: str) -> None:
        self.work = work
        self.inputs = {spelling(os.path.realpath(path)): path for path in plan.protected}
        self.owners = {spelling(path): job for job in plan.jobs for path in job.targets}

    def finished(self, job: Job) -> Summary | None:
        output = job.targets[0]
        receipt = Receipt.of(output)
        if receipt is None or not receipt.is_current(job, self._asked_of(job)):
            return None
        written, intact = [output.with_name(name) for name in receipt.made], receipt.intact(output)
        changed = [path for path in written if path not in intact]
        is_superseded = any(map(ownership.is_untouched, changed))  # by another command's result
        if is_superseded or not all(self._claim(path, job) for path in written):
            return None
        lines = [*receipt.lines, *map(_KEPT.format, changed)]
        return Summary(lines, receipt.faulty, written, was_skipped=True)

    def accept(self, job: Job, result: Result) -> Summary | Failure:
        if not isinstance(result, Staged):
            return result
        try:
            return self._publish(job, result.folder, result.receipt)
        except (InputError, OSError) as error:
            return Failure.of(error)
        finally:
            shutil.rmtree(result.folder, ignore_errors=True)

    def _publish(self, job: Job, made_in: Path, receipt: Receipt) -> Summary:
        output = job.targets[0]
        moves = {made_in / name: output.with_name(name) for name in receipt.made}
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
        with atomic.staged(ownership.record_of(output, ".json")) as path:
            path.write_text(json.dumps(asdict(receipt) | {"work": self._asked_of(job)}))
        return Summary(receipt.lines, receipt.faulty, written)

    def _asked_of(self, job: Job) -> str:
        extras = {purpose: path.name for purpose, path in job.extras.items()}
        return ownership.digest_of_text([self.work, job.source.name, extras])

    def _claim(self, path: Path, job: Job) -> bool:
        return self.owners.setdefault(spelling(path), job) is job
