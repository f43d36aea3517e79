"""`posekin view`: a page that plays pose files."""

from pathlib import Path
from typing import Any

import typer

import posekin
from posekin.cli.options import Reading, destination, option
from posekin.errors import InputError
from posekin.vision.sources import is_footage

VIDEO = option("The video or pictures to show in the report.", "PATH")
REPORT = option("Also write a report.", "FILE.html")


def match_video(video: Path | None, poses: "posekin.Poses", reading: Reading) -> None:
    """Refuse footage that `poses` did not come from. Call it as soon as they are read."""
    if video:
        from posekin.report.backdrops import check_footage

        check_footage(video, poses, is_whole=reading.keys().isdisjoint(["end", "person"]))


def view(
    files: list[Path] = typer.Argument(
        metavar="FILE...",
        help="Files of one recording: its keypoints, the same repaired, the same in 3D, its "
        "video. Any of them, with before ahead of after.",
    ),
    output: Path = destination("The page to write.", "FILE.html"),
    video: Path | None = VIDEO,
    *,
    reading: Reading,
) -> None:
    """Write a page that plays poses in a browser, offline."""
    from posekin.batch.plan import check_suffix
    from posekin.formats.table import read
    from posekin.report.page import write_report

    check_suffix("report", output)
    footage = [path for path in files if is_footage(path)] + ([video] if video else [])
    paths = [path for path in files if path not in footage]
    if not paths or len(footage) > 1:
        raise InputError("Give one or more pose files, and at most one video or picture folder.")
    later = {name: value for name, value in reading.items() if name not in ("layout", "format")}
    recordings = [read(paths[0], **reading), *(read(path, **later) for path in paths[1:])]
    flat = [poses for poses in recordings if poses.n_dims == 2]
    solid = [poses for poses in recordings if poses.n_dims == 3]
    compared, lifted = (flat, solid) if flat else (solid, [])
    if len(compared) > 2 or len(lifted) > 1:
        raise InputError(
            "A page shows one recording: at most a file before repair, one after, and one lifted "
            "to 3D. Make a page for each recording."
        )
    compared.sort(key=lambda poses: poses.changed is not None)
    stages: dict[str, Any] = dict(zip(("observed", "repaired"), compared, strict=False))
    stages |= {"lifted": next(iter(lifted), None), "footage": next(iter(footage), None)}
    match_video(stages["footage"], stages["observed"], reading)
    write_report(output, **stages)
    print(f"Wrote {output}.")
