"""`posekin repair`."""

from functools import partial
from pathlib import Path

import typer

from posekin.cli.options import Options, Reading, Running, Writing, destination, flag, option
from posekin.cli.view import REPORT, VIDEO

INPUTS = typer.Argument(metavar="INPUT...", help="2D or 3D keypoints: files or folders.")


class Judging(Options):
    """For the `Examiner` of `check` or `repair`."""

    examples: list[Path] | None = option(
        "Labels or 3D motion to learn from. Default: a human body.", "FILE..."
    )
    from_track: bool | None = flag("--from-track", "Learn from each input itself.")
    model: Path | None = option("A saved Repairer, or a trained model.", "MODEL", "--model")
    max_gap: float = option("The longest gap to fill.", "SECONDS", default=2.0)
    ignore: list[str] | None = option("Keypoints to leave alone.", "NAME,...")


class Mending(Judging):
    """For that of `repair`."""

    smooth: bool | None = flag("--smooth", "Also remove jitter.")
    blank: bool | None = flag("--blank", "Empty doubtful points, and guess none.")
    individuals: int | None = option("Join the tracks into this many animals.", "N", min=1)


def repair(
    inputs: list[Path] = INPUTS,
    output: Path = destination("A file, or a folder for many."),
    changes: Path | None = option("Where to list the changes. Default: beside OUT.", "FILE.csv"),
    report: Path | None = REPORT,
    video: Path | None = VIDEO,
    *,
    mending: Mending,
    running: Running,
    reading: Reading,
    writing: Writing,
) -> None:
    """Undo side swaps, jumps and mixed-up individuals, and fill gaps."""
    from posekin.cli import batching, examining

    plan = batching.plan(
        inputs,
        output,
        video,
        extras={"report": report, "list of changes": changes},
        protect=examining.files_in(mending),
        format=writing.get("format"),
    )
    examiner = examining.Examiner(plan, reading, video, **mending)
    batching.run(plan, partial(examiner.repair, writing), **running)
