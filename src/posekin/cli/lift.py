"""`posekin lift`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from posekin.cli import batching, footage
from posekin.cli.options import Options, option, shared_options
from posekin.cli.view import Report, Video, check_video, match_video
from posekin.errors import InputError

if TYPE_CHECKING:
    from posekin.poses.poses import Poses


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
        option("From `posekin train`. Default: the built-in human.", "MODEL"),
    ] = None,
    angles: Annotated[Path | None, option("Also write joint angles.", "FILE.csv")] = None,
    events: Annotated[Path | None, option("Also write steps and jumps.", "FILE.csv")] = None,
    report: Report = None,
    video: Video = None,
    height: Annotated[
        float | None, option("The subject's height, which sets the scale.", "METRES")
    ] = None,
    focal_length: Annotated[float | None, option("Default: a phone's.", "PIXELS")] = None,
    tilt: Annotated[
        float | None, option("How far the camera looks down. Default: estimated.", "DEGREES")
    ] = None,
    calibration: Annotated[
        str | None, option("From Pose2Sim or Anipose; FILE.toml:NAME for one camera.", "FILE.toml")
    ] = None,
    camera: Annotated[str, option("fixed (the default), or moving for a pan.", "KIND")] = "fixed",
    mirrored: Annotated[
        bool, typer.Option("--mirrored", help="The picture is a mirror image, as in selfie video.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Go on with input that seems turned, mistimed or unfamiliar."),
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
    from posekin.formats.detect import own_suffix
    from posekin.models import load

    if str(model) == "human" and not Path("human").is_file():
        model = None
    lifter = load(model) if model else None
    if model and not hasattr(lifter, "lift"):
        raise InputError(
            f"{model} holds a {type(lifter).__name__}. Make a model with `posekin train`."
        )
    is_footage = partial(_is_footage, lifter)
    scene = Path(background) if background and Path(background).is_file() else None
    lens = Path(re.sub(r"(?i)(\.toml):.*", r"\1", calibration)) if calibration else None
    plan = batching.plan(
        inputs,
        output,
        extras={"report": report, "angles": angles, "events": events},
        protect=[path for path in (model, video, scene, lens, writing.get("rig")) if path],
        format=writing.get("format"),
        suffix=lambda path: ".npz" if is_footage(path) else own_suffix(path, n_dims=3),
        find=partial(_recordings, lifter),
    )
    check_video(video, plan)
    if lifter is None and not any(is_footage(job.source) for job in plan.jobs):
        lifter = _human()
    viewing = {"focal_length": focal_length, "background": background, "detector": detector}
    given: Options = {"height": height, "tilt": tilt, "calibration": calibration}
    given |= {"camera": None if camera == "fixed" else camera}
    given |= {"mirrored": mirrored or None, "force": force or None}
    lifting = {name: value for name, value in given.items() if value is not None}
    request = _Request(reading, viewing, lifting, writing, repair, hypotheses, video)
    batching.run(
        plan, partial(_lift_one, lifter, request), jobs=jobs, scheduler=scheduler, redo=redo
    )


@dataclass(frozen=True)
class _Request:
    """The command's options, by the step that takes them."""

    reading: Options
    viewing: Options
    lifting: Options
    writing: Options
    repair: bool
    hypotheses: bool
    video: Path | None


def _human() -> Any:
    from posekin.lifting.lifter import Lifter

    return Lifter.human()


def _is_footage(lifter: object, path: Path) -> bool:
    """For a model of pictures, a folder is footage whatever lies beside the pictures."""
    return footage.is_footage(path) or (path.is_dir() and footage.reads_pictures(lifter))


def _recordings(lifter: object, path: Path) -> list[Path]:
    """The separate inputs at `path`. A folder's videos count if it has no pictures or keypoints."""
    from posekin.formats.detect import recordings
    from posekin.vision.sources import lone_videos

    return lone_videos(path) or ([path] if _is_footage(lifter, path) else recordings(path))


def _lift_one(lifter: Any, request: _Request, job: batching.Job) -> batching.Summary:
    from posekin.formats.catalogue import target_of
    from posekin.formats.table import read, write

    assert job.output is not None
    video, finished = request.video, False
    if _is_footage(lifter, job.source):
        poses, finished = footage.read_footage(
            job.source, lifter, **request.viewing, **request.reading
        )
        video = video or (None if finished else job.source)
    elif not footage.reads_pictures(lifter):
        poses = read(job.source, **request.reading)
    else:
        raise InputError(f"This model reads pictures, and {job.source} holds keypoints.")
    match_video(request.video, poses, request.reading)

    target = target_of(job.output, request.writing.get("format"))
    if refusal := target.refusal(poses, None if finished else 3):
        raise InputError(refusal)
    if "events" in job.extras and poses.fps is None:
        raise InputError("--events counts in seconds, and there is no frame rate. Give --fps.")

    stages: dict[str, Any] = {}
    if not finished:
        lifter, stages["observed"] = lifter or _human(), poses
        if request.repair and "report" in job.extras:
            stages["repaired"], stages["reasons"] = lifter.repaired(poses)
        focal_length = request.viewing["focal_length"]
        poses = lifter.lift(
            poses,
            repair=request.repair,
            focal_length=focal_length,
            hypotheses=request.hypotheses or not job.extras.keys().isdisjoint(["angles", "events"]),
            **request.lifting,
        )
    elif unused := [name for name in request.lifting if name != "force"]:
        raise InputError(f"--{unused[0]} is for keypoints, not silhouettes.")
    kept = poses if request.hypotheses else poses.replace(hypotheses=None, weights=None)
    lines = [*_summary(poses), *poses.notes, *write(kept, job.output, **request.writing).notes]
    if "angles" in job.extras:
        from posekin.formats.mocap.angles import write_angles

        write_angles(poses, job.extras["angles"])
    if "events" in job.extras:
        from posekin.formats.mocap.events import summary_lines, write_events

        lines += summary_lines(poses, write_events(poses, job.extras["events"]))
    if "report" in job.extras:
        from posekin.report.page import write_report

        write_report(
            job.extras["report"], lifted=poses, footage=video, title=job.source.name, **stages
        )
    return batching.Summary(lines)


def _summary(lifted: Poses) -> list[str]:
    """What was lifted, and how far to trust it."""
    import numpy as np

    from posekin.wording import counted

    done = np.isfinite(lifted.positions[:, 0, 0])
    kind = f" in {counted(len(lifted.tracks()), 'track')}" if lifted.is_video else ""
    lines = [f"Lifted {counted(int(done.sum()), 'pose')}{kind}."]
    if not done.all():
        lines.append(f"Left empty, with too few keypoints: {counted(int((~done).sum()), 'row')}.")
    if lifted.std is not None and lifted.unfamiliar is not None and done.any():
        usual = np.median(np.linalg.norm(lifted.std[done][:: 1 + len(done) // 5000], axis=2))
        lines.append(
            f"A keypoint's usual error bar is {usual:.2g} {lifted.units or 'units'}. "
            f"Unlike anything in the library: {counted(int(lifted.unfamiliar.sum()), 'pose')}."
        )
    return lines
