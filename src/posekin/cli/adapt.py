"""`posekin adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.options import Options, option, shared_options, show_notes
from posekin.cli.train import HOLDS_EXAMPLES, check_model_path, open_lifter
from posekin.errors import InputError


@shared_options
def adapt(
    keypoints: Annotated[list[Path], typer.Argument(help="2D keypoints, a camera a file.")],
    truth: Annotated[
        list[Path] | None,
        option("3D poses for each, or one for all. Without, list where examples lack.", "FILE..."),
    ] = None,
    output: Annotated[Path | None, option("The model to write.", "MODEL", "-o", "--output")] = None,
    model: Annotated[Path, option("The base. Default: the built-in human.", "MODEL")] = Path(
        "human"
    ),
    truth_map: Annotated[str | None, option("Rename the truth's keypoints.", "OLD=NEW,...")] = None,
    truth_fps: Annotated[float | None, option("The truth's frames per second.", "NUMBER")] = None,
    focal_length: Annotated[float | None, option("As for lift.", "PIXELS")] = None,
    calibration: Annotated[str | None, option("As for lift.", "FILE.toml")] = None,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="As for lift.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Take a truth that fits badly.")] = False,
    *,
    reading: Options,
) -> None:
    """Teach a model your detector, joints and people, from keypoints with their true 3D."""
    from posekin.formats.table import read_each
    from posekin.storage.atomic import staged

    if bool(truth) != bool(output):
        raise InputError("Adapting needs both --truth and -o.")
    viewing = {"focal_length": focal_length, "calibration": calibration, "mirrored": mirrored}
    recordings, base = list(read_each(keypoints, **reading)), open_lifter(model)
    if not (truth and output):
        for poses in recordings:
            rows = base.where_to_add(poses, 5, **viewing)
            frames = ", ".join(map(str, rows if poses.frame is None else poses.frame[rows]))
            print(f"{poses.files[0]} most needs examples like frames {frames}.")
        return
    check_model_path(output, [*keypoints, *truth, model])
    truths = list(read_each(truth, map=truth_map, fps=truth_fps))
    with staged(output) as place:  # a folder that cannot be written fails before the learning
        adapted = base.adapt(recordings, truths, force=force, **viewing)
        adapted.save(place)
    show_notes(*adapted.notes_, *[HOLDS_EXAMPLES] * bool(adapted.adaptation_))
    print(f"Wrote {output}. Use it with `posekin lift --model`.")
