"""`posekin info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.options import Options, shared_options


@shared_options
def info(
    file: Annotated[Path, typer.Argument(help="A pose file, a folder or a .posekin model.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    *,
    reading: Options,
) -> None:
    """Say what a file, or each recording in a folder, holds and how it was understood."""
    from posekin.formats import summary

    if file.suffix.lower() == ".posekin":
        found = [summary.of_model(file)]
    else:
        from posekin.formats.table import read_each

        found = [
            summary.of_poses(each, reading.get("format")) for each in read_each(file, **reading)
        ]
    if as_json:
        print(json.dumps(found[0] if len(found) == 1 else found, indent=2))
    else:
        print("\n\n".join(map(summary.as_text, found)))
