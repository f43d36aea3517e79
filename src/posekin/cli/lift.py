"""`posekin lift`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from posekin.cli import batching, footage
from posekin.cli.options import Options, shared_options
from posekin.errors import InputError

if TYPE_CHECKING:
    from posekin.poses.poses import Poses


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


@shared_options
def lift(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="2D keypoints, video or masks.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A file, or a folder for many.")
    ],
    model: Annotated[
        Path | None,
        _option("--model", "MODEL", "From `posekin train`. Default: the built-in human."),
    ] = None,
    angles: Annotated[
        Path | None, _option("--angles", "FILE.csv", "Also write joint angles.")
    ] = None,
    report: Annotated[Path | None, _option("--report", "FILE.html", "Also write a report.")] = None,
    video: Annotated[
        Path | None, _option("--video", "PATH", "Video or pictures to show in the report.")
    ] = None,
    height: Annotated[
        float | None, _option("--height", "METRES", "The subject's height, which sets the scale.")
    ] = None,
    focal_length: Annotated[
        float | None, _option("--focal-length", "PIXELS", "Default: a phone's.")
    ] = None,
    camera: Annotated[
        str, _option("--camera", "KIND", "fixed (the default), or moving for a pan.")
    ] = "fixed",
    mirrored: Annotated[
        bool, typer.Option("--mirrored", help="The picture is a mirror image, as in selfie video.")
    ] = False,
    repair: Annotated[bool, typer.Option(help="Undo side swaps and jumps first.")] = True,
    hypotheses: Annotated[bool, typer.Option(help="Keep the alternative poses.")] = True,
    background: footage.BackgroundOption = None,
    detector: footage.DetectorOption = None,
    jobs: batching.Jobs = None,
    scheduler: batching.Scheduler = None,
    redo: batching.Redo = False,
    *,
    reading: Options,
    writing: Options,
) -> None:
    """Infer 3D poses from one camera, with alternatives and error bars."""
    from posekin.formats.detect import recordings
    from posekin.lifting.lifter import Lifter
    from posekin.models import load

    plan = batching.plan(
        inputs,
        output,
        extras={"report": report, "angles": angles},
        protect=[path for path in (model, video) if path],
        format=writing.get("format"),
        suffix=_suffix,
        find=lambda path: [path] if footage.is_footage(path) else recordings(path),
    )
    lifter = load(model) if model else None
    if model and not hasattr(lifter, "lift"):
        raise InputError(
            f"{model} holds a {type(lifter).__name__}. Make a model with `posekin train`."
        )
    if lifter is None and not any(map(footage.is_footage, inputs)):
        lifter = Lifter.human()
    lifting = {
        "height": height,
        "focal_length": focal_length,
        "camera": camera,
        "mirrored": mirrored,
        "hypotheses": hypotheses,
    }
    viewing = {"focal_length": focal_length, "background": background, "detector": detector}
    work = partial(_lift_one, lifter, reading, viewing, repair, lifting, writing, video)
    batching.run(plan, work, jobs=jobs, scheduler=scheduler, redo=redo)


def _suffix(path: Path) -> str:
    from posekin.formats.detect import own_suffix

    return ".npz" if footage.is_footage(path) else own_suffix(path, n_dims=3)


def _lift_one(
    lifter: Any,
    reading: Options,
    viewing: Options,
    repair: bool,
    lifting: Options,
    writing: Options,
    video: Path | None,
    job: batching.Job,
) -> batching.Summary:
    from posekin.formats.table import read, write
    from posekin.lifting.lifter import Lifter

    if footage.is_footage(job.source):
        poses, finished = footage.read_footage(
            job.source, lifter, fps=reading.get("fps"), **viewing
        )
        video = job.source
    elif isinstance(lifter, Lifter | None):
        poses, finished = read(job.source, **reading), False
    else:
        raise InputError(f"This model reads pictures, and {job.source} holds keypoints.")

    stages: dict[str, Any] = {}
    if not finished:
        lifter, stages["observed"] = lifter or Lifter.human(), poses
        if repair:
            poses, stages["reasons"] = lifter.repaired(poses)
            stages["repaired"] = poses
        poses = lifter.lift(poses, repair=False, **lifting)
    written = write(poses, job.output, **writing)
    if "angles" in job.extras:
        from posekin.formats.angles import write_angles

        write_angles(poses, job.extras["angles"])
    if "report" in job.extras:
        from posekin.report.page import write_report

        write_report(
            job.extras["report"], lifted=poses, footage=video, title=job.source.name, **stages
        )
    return batching.Summary([*summary(poses), *poses.notes, *written.notes])


def summary(lifted: Poses) -> list[str]:
    """What was lifted, and how far to trust it."""
    import numpy as np

    from posekin.body.cleaning import counted

    done = np.isfinite(lifted.positions[:, 0, 0])
    kind = f" in {counted(len(lifted.tracks()), 'track')}" if lifted.is_video else ""
    lines = [f"Lifted {counted(int(done.sum()), 'pose')}{kind}."]
    if not done.all():
        lines.append(f"Left empty, with too few keypoints: {counted(int((~done).sum()), 'row')}.")
    if lifted.std is not None and lifted.unfamiliar is not None and done.any():
        usual = np.median(np.linalg.norm(lifted.std[done][:: 1 + len(done) // 5000], axis=2))
        lines.append(
            f"A keypoint's usual error bar is {usual:.2g} {lifted.units or 'units'}. Unlike anything "
            f"in the library: {counted(int(lifted.unfamiliar.sum()), 'pose')}."
        )
    return lines
