"""`posekin convert`."""

from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.footage import DetectorOption, detector_named
from posekin.cli.options import Options, shared_options, show_notes
from posekin.vision.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES


@shared_options
def convert(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="Poses, or a video of people.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write; its suffix is the format.")
    ],
    detector: DetectorOption = None,
    *,
    reading: Options,
    writing: Options,
) -> None:
    """Write poses in another format, and say what it cannot keep. Of a video, its keypoints."""
    from posekin.formats.catalogue import target_of
    from posekin.formats.options import ReadOptions
    from posekin.formats.selection import applied
    from posekin.formats.summary import headline
    from posekin.formats.table import read, write

    if detector or source.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        from posekin.vision.detectors import detect

        target_of(output, writing.get("format"))  # refused now, and not after the long part
        options = ReadOptions.parse(reading)
        poses = applied(detect(source, detector_named(detector), fps=options.fps), options)
    else:
        poses = read(source, **reading)
    written = write(poses, output, inputs=[source], **writing)
    show_notes(*poses.notes, *written.notes)
    print(f"Wrote {output} as {written.format.title}: {headline(poses)}.")
