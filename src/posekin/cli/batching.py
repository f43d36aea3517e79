"""What `lift`, `check` and `repair` call to do their work on one input or many."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer

from posekin.batch.job import Failure, Job, Summary, Work
from posekin.batch.plan import Plan, make_plan
from posekin.batch.running import run_many, run_one
from posekin.cli.options import show_notes
from posekin.errors import InputError
from posekin.wording import counted, listed


def plan(
    inputs: list[Path], output: Path | None, video: Path | None = None, **options: Any
) -> Plan:
    """The jobs to do. Quick, so call it before loading a model. `make_plan` lists the options."""
    found = make_plan(inputs, output, protect=[*options.pop("protect"), video], **options)
    if video and not (found.is_single and "report" in found.jobs[0].extras):
        raise InputError("--video goes with --report, and with a single recording.")
    return found


def run(
    plan: Plan,
    work: Work,
    jobs: int | None = None,
    scheduler: str | None = None,
    redo: bool = False,
) -> list[Summary]:
    """Call `work` on each job and print what came of it. Exit with status 2 if any failed.

    `work` can be pickled, holds everything that affects the result, and prints nothing.
    """
    if plan.is_single:
        done = run_one(plan, work, scheduler)
        show_notes(*done.lines)
        if done.written:
            print(f"Wrote {listed(map(str, done.written), 6)}.")
        return [done]

    outcomes = run_many(plan, work, n_jobs=jobs, scheduler=scheduler, redo=redo)
    paired = list(zip(plan.jobs, outcomes, strict=True))
    finished = [(job, done) for job, done in paired if not isinstance(done, Failure)]
    _show(finished)
    n_skipped = sum(done.was_skipped for _, done in finished)
    earlier = f" ({n_skipped} by an earlier run)" if n_skipped else ""
    print(f"Finished {len(finished)} of {counted(len(paired), 'recording')}{earlier}.", flush=True)
    failures = [
        failure.reason if str(job.source) in failure.reason else f"{job.source}: {failure.reason}"
        for job, failure in paired
        if isinstance(failure, Failure)
    ]
    if failures:
        print(f"posekin: {len(failures)} failed:", *failures, sep="\n  ", file=sys.stderr)
        raise typer.Exit(2)
    return [done for _, done in finished]


def _show(finished: list[tuple[Job, Summary]]) -> None:
    """Each recording's summary. What follows the headline in all of them is said once."""
    counts = Counter(line for _, done in finished for line in dict.fromkeys(done.lines[1:]))
    common = [line for line, count in counts.items() if count == len(finished) > 1]
    for job, done in finished:
        written = ", ".join(str(path) for path in job.targets if path in done.written)
        own = [line for line in dict.fromkeys(done.lines) if line not in common]
        print(f"{job.source} -> {written}" if written else job.source, *own, sep="\n  ")
    if common:
        print("For all of them:", *common, sep="\n  ")
