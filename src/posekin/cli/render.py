"""`posekin render`: silhouettes or shaded pictures of a library."""

from pathlib import Path

import typer

import posekin
from posekin.cli.options import Options, Reading, destination, flag, option, show_notes
from posekin.errors import InputError

BUILT_IN_FRAMES = 2000


class Scene(Options):
    """For a `Rendering`."""

    shaded: bool | None = flag("--shaded", "Grey and lit, not masks.")
    size: int = option("The pictures' side.", "PIXELS", default=128)
    yaw: float | None = option("The camera's place around the subject.", "DEGREES")
    elevation: float | None = option("The camera's angle above level; 90 looks down.", "DEGREES")
    roll: float | None = option("The camera's turn about its own axis.", "DEGREES")
    distance: float | None = option("The camera's distance, in the poses' units.", "NUMBER")
    variety: float = option("How much builds differ; 0 for not.", default=1.0)


def render(
    library: list[Path] = typer.Argument(help="3D pose files or folders; or `human` or `hand`."),
    output: Path = destination("A new folder.", "DIR"),
    frames: int | None = option("Render only this many.", "COUNT", min=1),
    seed: int = option("Of the random cameras and builds.", default=0, min=0),
    *,
    scene: Scene,
    reading: Reading,
) -> None:
    """Draw silhouettes or shaded pictures of a 3D library; each clip gets a camera and build."""
    from posekin.body.human.library import human_library
    from posekin.body.library import prepare_library
    from posekin.formats.table import read_each, write
    from posekin.storage.atomic import staged
    from posekin.vision.rendering import Rendering
    from posekin.vision.studio import complete

    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} is in use. Choose a new folder.")
    if list(map(str, library)) in (["human"], ["hand"]) and not library[0].exists():
        make = human_library if library[0].name == "human" else posekin.hand_library
        poses = make(frames or BUILT_IN_FRAMES, seed)
    else:
        poses = complete(prepare_library(read_each(library, **reading)))[:frames]
    rendering = Rendering(poses, random_state=seed, **scene)
    with staged(output.resolve()) as folder:
        rendering.save(folder)
        write(rendering.poses, folder / "poses.npz")
        write(rendering.keypoints, folder / "keypoints.npz")
    show_notes(*poses.notes)
    print(f"Wrote {len(rendering):,} pictures to {output}, with poses.npz and keypoints.npz.")
