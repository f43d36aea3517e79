"""`posekin check`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from posekin.cli import batching, repair
from posekin.cli.options import Options, option, shared_options
from posekin.cli.view import Report, Video


@shared_options
def check(
    inputs: repair.Inputs,
    examples: repair.Examples = None,
    from_track: repair.FromTrack = False,
    model: repair.Model = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="Suspect frames to print.")] = 10,
    output: Annotated[
        Path | None,
        option("List them all in this CSV file, or folder.", "OUT", "-o", "--output"),
    ] = None,
    max_gap: repair.MaxGap = 2.0,
    ignore: repair.Ignore = None,
    report: Report = None,
    video: Video = None,
    jobs: batching.Jobs = None,
    scheduler: batching.Scheduler = None,
    redo: batching.Redo = False,
    *,
    reading: Options,
) -> None:
    """Rank the suspect frames and say why. Exits with status 1 if there are faults."""
    from posekin.batch.plan import check_suffix

    plan = batching.plan(
        inputs,
        output,
        extras={"report": report},
        protect=[*repair.example_files(examples), model, video],
        suffix=lambda _: ".suspects.csv",
    )
    if table := plan.jobs[0].output:
        check_suffix("list of suspects", table)
    options = {
        "max_gap": max_gap,
        "smooth": False,
        "blank": False,
        "ignore": repair.names_in(ignore),
    }
    examiner = repair.Examiner.of(plan, examples, from_track, model, options, reading, video)
    work = partial(_check_one, examiner, top)
    summaries = batching.run(plan, work, jobs=jobs, scheduler=scheduler, redo=redo)
    if any(summary.faulty for summary in summaries):
        raise typer.Exit(1)


def _check_one(examiner: repair.Examiner, top: int, job: batching.Job) -> batching.Summary:
    import numpy as np

    from posekin.wording import counted

    found = examiner.examine(job, proposed=True)
    ranking, scores = found.ranked()
    rows = ranking[: None if job.output else top]
    whys = [found.why(row) for row in rows]
    columns = {name: values[rows] for name, values in repair.places(found.poses).items()}

    lines = [*repair.tally(found, "A repair would change"), *found.poses.notes]
    if len(rows) and top:
        lines.append(
            f"The worst of {counted(len(ranking), 'suspect pose')} (body sizes off in all):"
        )
    for i, why in enumerate(whys[:top]):
        place = ", ".join(f"{name} {values[i]}" for name, values in columns.items())
        lines.append(f"{scores[rows[i]]:7.2f}  {place}: {why}")
    if job.output:
        columns |= {"score": np.round(scores[rows], 3), "why": np.array(whys, str)}
        repair.write_table(job.output, columns)
    return batching.Summary(lines, faulty=len(found.changes) > 0 or bool(found.doubtful.any()))
