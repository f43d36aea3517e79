"""`posekin info`."""

import json
from pathlib import Path

import typer

from posekin.cli.options import Reading, flag


def info(
    file: Path = typer.Argument(help="A pose file, a folder or a .posekin model."),
    as_json: bool | None = flag("--json", "Print JSON, for programs."),
    *,
    reading: Reading,
) -> None:
    """Say what a file, or each recording in a folder, holds and how it was understood."""
    from posekin.formats import summary
    from posekin.formats.table import read_each

    if file.suffix.lower() == ".posekin":
        found = [summary.of_model(file)]
    else:
        recordings = read_each(file, **reading)
        found = [summary.of_poses(poses, reading.get("format")) for poses in recordings]
    if as_json:
        print(json.dumps(found[0] if len(found) == 1 else found, indent=2))
    else:
        print("\n\n".join(map(summary.as_text, found)))
