"""`posekin render`: silhouettes or shaded pictures of a library."""

from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.options import Options, option, shared_options, show_notes
from posekin.errors import InputError

BUILT_IN_FRAMES = 2000


@shared_options
def render(
    library: Annotated[
        list[Path], typer.Argument(help="3D pose files or folders; or `human` or `hand`, built in.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.", metavar="DIR")],
    shaded: Annotated[bool, typer.Option("--shaded", help="Grey and lit, not masks.")] = False,
    size: Annotated[int, typer.Option(help="The pictures' side.", metavar="PIXELS")] = 128,
    frames: Annotated[
        int | None, typer.Option(help="Render only this many.", min=1, metavar="COUNT")
    ] = None,
    yaw: Annotated[
        float | None, option("The camera's place around the subject, in degrees.", "NUMBER")
    ] = None,
    elevation: Annotated[
        float | None, option("The camera's degrees above level; 90 looks down.", "NUMBER")
    ] = None,
    roll: Annotated[
        float | None, option("The camera's turn about its own axis, in degrees.", "NUMBER")
    ] = None,
    distance: Annotated[
        float | None, option("The camera's distance, in the poses' units.", "NUMBER")
    ] = None,
    variety: Annotated[float, typer.Option(help="How much builds differ; 0 for not.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Of the random cameras and builds.", min=0)] = 0,
    *,
    reading: Options,
) -> None:
    """Draw silhouettes or shaded pictures of a 3D library; each clip gets a camera and build."""
    from posekin.body.human.library import human_library
    from posekin.body.library import prepare_library
    from posekin.formats.table import read_each, write
    from posekin.storage.atomic import staged
    from posekin.vision.hand import hand_library
    from posekin.vision.rendering import Rendering
    from posekin.vision.studio import complete

    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} is in use. Choose a new folder.")
    if list(map(str, library)) in (["human"], ["hand"]) and not library[0].exists():
        make = human_library if library[0].name == "human" else hand_library
        poses = make(frames or BUILT_IN_FRAMES, seed)
    else:
        poses = complete(prepare_library(read_each(library, **reading)))[:frames]
    rendering = Rendering(poses, size=size, shaded=shaded, yaw=yaw, elevation=elevation, roll=roll,
                          distance=distance, variety=variety, random_state=seed)  # fmt: skip
    with staged(output.resolve()) as folder:
        rendering.save(folder)
        write(rendering.poses, folder / "poses.npz")
        write(rendering.keypoints, folder / "keypoints.npz")
    show_notes(*poses.notes)
    print(f"Wrote {len(rendering):,} pictures to {output}, with poses.npz and keypoints.npz.")
