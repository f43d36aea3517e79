"""`posekin lift`."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import typer

import posekin
from posekin.batch.job import Job, Summary
from posekin.cli.footage import Seeing, read_footage, reads_pictures
from posekin.cli.options import Options, Reading, Running, Writing, destination, flag, option
from posekin.cli.train import open_model
from posekin.cli.view import REPORT, VIDEO, match_video
from posekin.errors import InputError
from posekin.vision.sources import is_footage, lone_videos
from posekin.wording import counted


class Viewing(Options):
    """For `Lifter.lift` and `Lifter.adapt`."""

    focal_length: float | None = option("Default: a phone's.", "PIXELS")
    calibration: str | None = option(
        "From Pose2Sim or Anipose; FILE.toml:NAME for one camera.", "FILE.toml"
    )
    mirrored: bool | None = flag("--mirrored", "The picture is a mirror image, as in selfie video.")


class Lifting(Viewing):
    """For `Lifter.lift`."""

    height: float | None = option("The subject's height, which sets the scale.", "METRES")
    tilt: float | None = option("How far the camera looks down. Default: estimated.", "DEGREES")
    camera: str = option("fixed, or moving for a pan.", "KIND", default="fixed")
    force: bool | None = flag("--force", "Go on if the input seems turned, mistimed or unfamiliar.")
    repair: bool = option("Undo side swaps and jumps first.", default=True)
    hypotheses: bool = option("Keep the alternative poses.", default=True)


def lift(
    inputs: list[Path] = typer.Argument(metavar="INPUT...", help="2D keypoints, video or masks."),
    output: Path = destination("A file, or a folder for many."),
    model: Path = option("From `posekin train`.", "MODEL", "--model", default="human"),
    angles: Path | None = option("Also write joint angles.", "FILE.csv"),
    events: Path | None = option("Also write steps and jumps.", "FILE.csv"),
    report: Path | None = REPORT,
    video: Path | None = VIDEO,
    *,
    lifting: Lifting,
    seeing: Seeing,
    running: Running,
    reading: Reading,
    writing: Writing,
) -> None:
    """Infer 3D poses from one camera, with alternatives and error bars."""
    from posekin.cli import batching
    from posekin.formats.detect import own_suffix

    is_built_in = str(model) == "human" and not model.is_file()  # of masks or of keypoints
    lifter = None if is_built_in else open_model(model, "Lifter", "ImageLifter")
    lens = re.sub(r"(?i)(\.toml):.*", r"\1", lifting.get("calibration", ""))
    named = model, lens, seeing.get("background"), writing.get("rig")
    plan = batching.plan(
        inputs,
        output,
        video,
        extras={"report": report, "angles": angles, "events": events},
        protect=[Path(name) for name in named if name and Path(name).is_file()],
        format=writing.get("format"),
        suffix=lambda path: ".npz" if _is_footage(lifter, path) else own_suffix(path, n_dims=3),
        find=partial(_recordings, lifter),
    )
    if is_built_in and not any(is_footage(job.source) for job in plan.jobs):
        lifter = posekin.Lifter.human()
    work = partial(_lift_one, lifter, video, lifting, seeing, reading, writing)
    batching.run(plan, work, **running)


def _is_footage(lifter: object, path: Path) -> bool:
    """For a model of pictures, a folder is footage whatever lies beside the pictures."""
    return is_footage(path) or (path.is_dir() and reads_pictures(lifter))


def _recordings(lifter: object, path: Path) -> list[Path]:
    """The separate inputs at `path`. A folder's videos count if it has no pictures or keypoints."""
    from posekin.formats.detect import recordings

    return lone_videos(path) or ([path] if _is_footage(lifter, path) else recordings(path))


def _lift_one(
    lifter: Any,
    video: Path | None,
    lifting: Lifting,
    seeing: Seeing,
    reading: Reading,
    writing: Writing,
    job: Job,
) -> Summary:
    from posekin.formats.catalogue import target_of

    assert job.output is not None
    backdrop, finished = video, False
    if _is_footage(lifter, job.source):
        focal_length = lifting.get("focal_length")
        poses, finished = read_footage(job.source, lifter, reading, seeing, focal_length)
        backdrop = video or (None if finished else job.source)
    elif reads_pictures(lifter):
        raise InputError(f"This model reads pictures, and {job.source} holds keypoints.")
    else:
        poses = posekin.read(job.source, **reading)
    match_video(video, poses, reading)

    target = target_of(job.output, writing.get("format"))
    if refusal := target.refusal(poses, None if finished else 3):
        raise InputError(refusal)
    if "events" in job.extras and poses.fps is None:
        raise InputError("--events counts in seconds, and there is no frame rate. Give --fps.")

    stages: dict[str, Any] = {"footage": backdrop}
    if finished:
        for name in ("height", "tilt", "calibration", "camera", "mirrored"):
            if lifting.get(name) not in (None, "fixed"):
                raise InputError(f"--{name} is for keypoints, not silhouettes.")
    else:
        lifter, stages["observed"] = lifter or posekin.Lifter.human(), poses
        if lifting["repair"] and "report" in job.extras:
            stages["repaired"], stages["reasons"] = lifter.repaired(poses)
        hypotheses = lifting["hypotheses"] or "angles" in job.extras or "events" in job.extras
        poses = lifter.lift(poses, **lifting | {"hypotheses": hypotheses})
    kept = poses if lifting["hypotheses"] else poses.replace(hypotheses=None, weights=None)
    lines = [*_summary(poses), *poses.notes, *posekin.write(kept, job.output, **writing).notes]
    if "angles" in job.extras:
        from posekin.formats.mocap.angles import write_angles

        write_angles(poses, job.extras["angles"])
    if "events" in job.extras:
        from posekin.formats.mocap.events import summary_lines, write_events

        lines += summary_lines(poses, write_events(poses, job.extras["events"]))
    if "report" in job.extras:
        from posekin.report.page import write_report

        write_report(job.extras["report"], lifted=poses, title=job.source.name, **stages)
    return Summary(lines)


def _summary(lifted: "posekin.Poses") -> list[str]:
    """What was lifted, and how far to trust it."""
    import numpy as np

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
