"""`posekin convert`."""

from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.options import Options, shared_options, show_notes


@shared_options
def convert(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A pose file or a folder.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write; its suffix is the format.")
    ],
    *,
    reading: Options,
    writing: Options,
) -> None:
    """Write poses in another format, and say what it cannot keep."""
    from posekin.formats.summary import headline
    from posekin.formats.table import read, write

    poses = read(source, **reading)
    written = write(poses, output, inputs=[source], **writing)
    show_notes(*poses.notes, *written.notes)
    print(f"Wrote {output} as {written.format.title}: {headline(poses)}.")
