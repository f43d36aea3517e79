"""`posekin check`."""

from functools import partial
from pathlib import Path

import typer

from posekin.cli.options import Reading, Running, destination, option
from posekin.cli.repair import INPUTS, Judging
from posekin.cli.view import REPORT, VIDEO


def check(
    inputs: list[Path] = INPUTS,
    output: Path | None = destination("List them all in this CSV file, or folder.", default=None),
    top: int = option("Suspect frames to print.", "N", default=10, min=0),
    report: Path | None = REPORT,
    video: Path | None = VIDEO,
    *,
    judging: Judging,
    running: Running,
    reading: Reading,
) -> None:
    """Rank the suspect frames and say why. Exits with status 1 if there are faults."""
    from posekin.batch.plan import check_suffix
    from posekin.cli import batching, examining

    plan = batching.plan(
        inputs,
        output,
        video,
        extras={"report": report},
        protect=examining.files_in(judging),
        suffix=lambda _: ".suspects.csv",
    )
    if table := plan.jobs[0].output:
        check_suffix("list of suspects", table)
    examiner = examining.Examiner(plan, reading, video, **judging)
    summaries = batching.run(plan, partial(examiner.check, top), **running)
    if any(summary.faulty for summary in summaries):
        raise typer.Exit(1)
