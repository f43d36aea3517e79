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
    """Say what a file holds and how it was understood."""
    from posekin.formats import summary

    if file.suffix.lower() == ".posekin":
        facts = summary.of_model(file)
    else:
        from posekin.formats.table import read

        facts = summary.of_poses(read(file, **reading), reading.get("format"))
    print(json.dumps(facts, indent=2) if as_json else summary.as_text(facts))
