"""`posekin train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from posekin.cli import footage
from posekin.cli.options import Options, option, shared_options, show_notes
from posekin.errors import InputError

if TYPE_CHECKING:
    from posekin.lifting.lifter import Lifter
    from posekin.poses.poses import Poses

Library = Annotated[list[Path], typer.Argument(help="3D pose files, or folders of them.")]
HOLDS_EXAMPLES = "This model holds its examples. Share it only as you would share your recordings."


@shared_options
def train(
    library: Library,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The .posekin file to write.")
    ],
    add_to: Annotated[
        Path | None, option("Add the examples to this model, or to `human`.", "MODEL")
    ] = None,
    effort: Annotated[
        float | None, option("Scales the training time. Default: 1.", "NUMBER")
    ] = None,
    views: Annotated[
        str | None,
        option("Your cameras: upright, as for people, or any. Default: by the skeleton.", "KIND"),
    ] = None,
    seed: Annotated[int | None, option("Of the training. Default: 0.", "NUMBER", min=0)] = None,
    features: footage.FeaturesOption = "keypoints",
    images: footage.ImagesOption = None,
    pose: footage.PoseOption = None,
    background: footage.BackgroundOption = None,
    elevation: footage.ElevationOption = None,
    examples: Annotated[
        int | None, option("How many pictures to render and learn from.", "COUNT", min=1)
    ] = None,
    *,
    reading: Options,
) -> None:
    """Learn a model for `lift` from 3D poses of any skeleton."""
    from posekin.formats.table import read_each
    from posekin.storage.atomic import staged

    check_model_path(output, [path for path in (*library, add_to) if path])
    for_keypoints = {"add-to": add_to, "effort": effort, "views": views, "seed": seed}
    for_images = {
        "pose": pose,
        "background": background,
        "elevation": elevation,
        "examples": examples,
    }
    is_visual = features != "keypoints" or images is not None
    for name, value in (for_keypoints if is_visual else for_images).items():
        if value is not None:
            kind = "keypoints" if is_visual else "pictures"
            raise InputError(f"--{name} is for models of {kind} only. See --features.")
    if add_to and views:
        raise InputError("A model keeps its --views when examples are added. Leave that out.")

    files = list(read_each(library, **reading))
    with staged(output) as place:  # a folder that cannot be written fails before the training
        if is_visual:
            model = footage.train_on_images(
                files, features, images=images, pose=pose, background=background,
                n_examples=examples, elevation=elevation,
            )  # fmt: skip
            model.save(place)
            show_notes(*model.notes_, HOLDS_EXAMPLES)
            summary = f"{model.n_examples_:,} pictures"
        else:
            summary = _train_on_keypoints(
                files, place, add_to, effort=effort, views=views, random_state=seed
            )
    print(f"Wrote {output}: {summary}. Use it with `posekin lift --model`.")


def check_model_path(output: Path, inputs: list[Path]) -> None:
    """Refuse to write a model over an input, or over anything but another model."""
    from posekin.formats.output import protect

    if output.is_dir() or (output.exists() and output.suffix != ".posekin"):
        raise InputError(f"{output} exists and is no model. Give -o a name that ends in .posekin.")
    protect([output], inputs)


def open_lifter(path: Path) -> Lifter:
    """A model of keypoints from its file. The word `human` is the built-in one."""
    from posekin.lifting.lifter import Lifter

    return Lifter.human() if str(path) == "human" and not path.is_file() else Lifter.load(path)


def _train_on_keypoints(files: list[Poses], path: Path, base: Path | None, **options: Any) -> str:
    from posekin.lifting.lifter import Lifter
    from posekin.poses.names import side_pairs
    from posekin.wording import listed

    lifter = open_lifter(base) if base else Lifter()
    vars(lifter).update({name: value for name, value in options.items() if value is not None})
    n_before = len(lifter.library_) if base else 0
    lifter.partial_fit(files).save(path)
    library = lifter.library_
    show_notes(*lifter.notes_, f"Keypoints: {listed(library.keypoints, 40)}.")
    if len(side_pairs(library.keypoints, library.pairs)) == 0:
        print("The names show no left-right pairs. If there are some, give --pairs.")
    what = "more poses" if base else "poses"
    return f"{len(library) - n_before:,} {what} of {len(library.keypoints)} keypoints"
