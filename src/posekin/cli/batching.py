"""What `lift`, `check` and `repair` call to do their work on one input or many."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from posekin.batch.job import Failure, Work
from posekin.batch.job import Job as Job
from posekin.batch.job import Summary as Summary

if TYPE_CHECKING:
    from posekin.batch.plan import Plan

Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Files to work on at once. Default: one per core."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
Redo = Annotated[
    bool, typer.Option("--redo", help="Do again the files that an earlier run has finished.")
]


def plan(inputs: Sequence[Path], output: Path | None, **options: Any) -> "Plan":
    """The jobs to do. Quick, so call it before loading a model. `make_plan` lists the options."""
    from posekin.batch.plan import make_plan

    return make_plan(inputs, output, **options)


def run(
    plan: "Plan",
    work: Work,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    redo: bool = False,
) -> list[Summary]:
    """Call `work` on each job and print what came of it. Exit with status 2 if any failed.

    `work` is a `functools.partial` of a module-level function. It holds everything that affects
    the result, as plain data and models, and prints nothing.
    """
    from posekin.batch.running import run_many, run_one
    from posekin.formats.text import counted, listed

    if plan.is_single:
        done = run_one(plan, work, scheduler)
        for line in dict.fromkeys(done.summary.lines):
            print(line)
        if done.written:
            print(f"Wrote {listed(map(str, done.written), 6)}.")
        return [done.summary]

    outcomes = run_many(plan, work, n_jobs=jobs, scheduler=scheduler, redo=redo)
    summaries, failures, n_skipped = [], [], 0
    for job, outcome in zip(plan.jobs, outcomes, strict=True):
        if isinstance(outcome, Failure):
            is_named = str(job.source) in outcome.reason
            failures.append(outcome.reason if is_named else f"{job.source}: {outcome.reason}")
            continue
        summaries.append(outcome.summary)
        n_skipped += outcome.was_skipped
        print(f"{job.source} -> {job.output}" if job.output in outcome.written else job.source)
        for line in dict.fromkeys(outcome.summary.lines):
            print(f"  {line}")
    if extras := plan.jobs[0].extras:
        print(f"Each result has its other files beside it: {listed(extras.values())} and so on.")
    earlier = f" ({n_skipped} by an earlier run)" if n_skipped else ""
    print(f"Finished {len(summaries)} of {counted(len(plan.jobs), 'recording')}{earlier}.")
    if failures:
        sys.stdout.flush()
        print(f"posekin: {len(failures)} failed:", *failures, sep="\n  ", file=sys.stderr)
        raise typer.Exit(2)
    return summaries
