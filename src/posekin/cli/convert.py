"""`posekin convert`."""

from pathlib import Path

import typer

import posekin
from posekin.cli.footage import DETECTOR, detector_named
from posekin.cli.options import Reading, Writing, destination, show_notes
from posekin.vision.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES


def convert(
    source: Path = typer.Argument(metavar="INPUT", help="Poses, or a video of people."),
    output: Path = destination("The file to write; its suffix is the format."),
    detector: str | None = DETECTOR,
    *,
    reading: Reading,
    writing: Writing,
) -> None:
    """Write poses in another format, and say what it cannot keep. Of a video, its keypoints."""
    from posekin.formats.catalogue import target_of
    from posekin.formats.options import ReadOptions
    from posekin.formats.selection import applied
    from posekin.formats.summary import headline
    from posekin.formats.table import read, write

    if detector or source.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        target_of(output, writing.get("format"))  # refused now, and not after the long part
        options = ReadOptions.parse(reading)
        poses = applied(posekin.detect(source, detector_named(detector), fps=options.fps), options)
    else:
        poses = read(source, **reading)
    written = write(poses, output, inputs=[source], **writing)
    show_notes(*poses.notes, *written.notes)
    print(f"Wrote {output} as {written.format.title}: {headline(poses)}.")
