"""`posekin adapt`."""

from pathlib import Path

import typer

from posekin.cli.lift import Viewing
from posekin.cli.options import Reading, destination, flag, option, show_notes
from posekin.cli.train import HOLDS_EXAMPLES, model_file, open_model
from posekin.errors import InputError


def adapt(
    keypoints: list[Path] = typer.Argument(help="2D keypoints, a camera a file."),
    truth: list[Path] | None = option(
        "3D poses for each, or one for all. Without, list where examples lack.", "FILE..."
    ),
    output: Path | None = destination("The model to write.", "MODEL", None),
    model: Path = option("The base.", "MODEL", "--model", default="human"),
    truth_map: str | None = option("Rename the truth's keypoints.", "OLD=NEW,..."),
    truth_fps: float | None = option("The truth's frames per second.", "NUMBER"),
    force: bool | None = flag("--force", "Take a truth that fits badly."),
    *,
    viewing: Viewing,
    reading: Reading,
) -> None:
    """Teach a model your detector, joints and people, from keypoints with their true 3D."""
    from posekin.formats.table import read_each

    if bool(truth) != bool(output):
        raise InputError("Adapting needs both --truth and -o.")
    recordings, base = list(read_each(keypoints, **reading)), open_model(model, "Lifter")
    if not (truth and output):
        for poses in recordings:
            rows = base.where_to_add(poses, 5, **viewing)
            frames = ", ".join(map(str, rows if poses.frame is None else poses.frame[rows]))
            print(f"{poses.files[0]} most needs examples like frames {frames}.")
        return
    with model_file(output, *keypoints, *truth, model) as place:
        truths = list(read_each(truth, map=truth_map, fps=truth_fps))
        adapted = base.adapt(recordings, truths, force=bool(force), **viewing)
        adapted.save(place)
    show_notes(*adapted.notes_, *[HOLDS_EXAMPLES] * bool(adapted.adaptation_))
    print(f"Wrote {output}. Use it with `posekin lift --model`.")
