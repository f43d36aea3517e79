"""`posekin view`: a page that plays pose files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from posekin.cli.options import Options, option, shared_options
from posekin.errors import InputError

if TYPE_CHECKING:
    from posekin.batch.plan import Plan
    from posekin.poses.poses import Poses

Video = Annotated[Path | None, option("The video or pictures to show in the report.", "PATH")]
Report = Annotated[Path | None, option("Also write a report.", "FILE.html")]


def check_video(video: Path | None, plan: "Plan") -> None:
    """Refuse footage that no report would show, or that would go behind several recordings."""
    if video and not (plan.is_single and "report" in plan.jobs[0].extras):
        raise InputError("--video goes with --report, and with a single recording.")


def match_video(video: Path | None, poses: "Poses", reading: Options) -> None:
    """Refuse footage that `poses` did not come from. Call it as soon as they are read."""
    if video:
        from posekin.report.backdrops import check_footage

        is_whole = reading.get("end") is None and reading.get("person") is None
        check_footage(video, poses, is_whole=is_whole)


@shared_options
def view(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Files of one recording: its keypoints, the same repaired, the same in 3D, "
            "its video. Any of them, with before ahead of after.",
        ),
    ],
    output: Annotated[Path, option("The page to write.", "FILE.html", "-o", "--output")],
    video: Video = None,
    *,
    reading: Options,
) -> None:
    """Write a page that plays poses in a browser, offline."""
    from posekin.batch.plan import check_suffix
    from posekin.formats.table import read
    from posekin.report.page import write_report
    from posekin.vision.sources import is_footage

    check_suffix("report", output)
    footage = [path for path in files if is_footage(path)] + ([video] if video else [])
    paths = [path for path in files if path not in footage]
    if not paths or len(footage) > 1:
        raise InputError(
            "Give one or more pose files, and at most one video or folder of pictures."
        )
    later = {name: value for name, value in reading.items() if name not in ("layout", "format")}
    recordings = [read(paths[0], **reading), *(read(path, **later) for path in paths[1:])]
    observed, repaired, lifted = _stages(recordings)
    backdrop = footage[0] if footage else None
    match_video(backdrop, observed or recordings[0], reading)
    write_report(output, observed=observed, repaired=repaired, lifted=lifted, footage=backdrop)
    print(f"Wrote {output}.")


def _stages(recordings: list["Poses"]) -> list["Poses | None"]:
    """The poses before repair, after it, and lifted, with None for those not given."""
    flat = [poses for poses in recordings if poses.n_dims == 2]
    solid = [poses for poses in recordings if poses.n_dims == 3]
    compared, lifted = (flat, solid) if flat else (solid, [])
    if len(compared) > 2 or len(lifted) > 1:
        raise InputError(
            "A page shows one recording: at most a file before repair, one after, and one lifted "
            "to 3D. Make a page for each recording."
        )
    compared.sort(key=lambda poses: poses.changed is not None)
    return [*[*compared, None][:2], lifted[0] if lifted else None]
