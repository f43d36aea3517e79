"""`posekin train`, and how any command opens or writes a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

import posekin
from posekin.cli.footage import BACKGROUND
from posekin.cli.options import Options, Reading, destination, option, show_notes
from posekin.errors import InputError
from posekin.wording import listed

LIBRARY = typer.Argument(help="3D pose files, or folders of them.")
HOLDS_EXAMPLES = "This model holds its examples. Share it only as you would share your recordings."


class OfKeypoints(Options):
    """For a `Lifter`."""

    add_to: Path | None = option("Add the examples to this model, or to `human`.", "MODEL")
    effort: float | None = option("Scales the training time. Default: 1.", "NUMBER")
    views: str | None = option(
        "Your cameras: upright, as for people, or any. Default: by the skeleton.", "KIND"
    )
    seed: int | None = option("Of the training. Default: 0.", "NUMBER", min=0)


class OfPictures(Options):
    """For an `ImageLifter`."""

    pose: str | None = option("What to learn from pictures: 3d, 2d or angles.", "FORM")
    background: str | None = BACKGROUND
    elevation: float | None = option(
        "For rendered examples, your camera's angle above level.", "DEGREES"
    )
    examples: int | None = option("How many pictures to render and learn from.", "COUNT", min=1)


def train(
    library: list[Path] = LIBRARY,
    output: Path = destination("The .posekin file to write.", "MODEL"),
    features: str = option(
        "What the model sees: keypoints; silhouette, chamfer or shape-context for masks; "
        "hierarchical, sift or steerable for pictures.",
        "KIND",
        default="keypoints",
    ),
    images: Path | None = option("A folder or video that shows the library's poses.", "PATH"),
    *,
    of_keypoints: OfKeypoints,
    of_pictures: OfPictures,
    reading: Reading,
) -> None:
    """Learn a model for `lift` from 3D poses of any skeleton."""
    from posekin.formats.table import read_each

    is_visual = features != "keypoints" or images is not None
    if misplaced := list(of_keypoints if is_visual else of_pictures):
        name, kind = misplaced[0].replace("_", "-"), "keypoints" if is_visual else "pictures"
        raise InputError(f"--{name} is for models of {kind} only. See --features.")
    if {"add_to", "views"} <= of_keypoints.keys():
        raise InputError("A model keeps its --views when examples are added. Leave that out.")
    with model_file(output, *library, of_keypoints.get("add_to")) as place:
        files = list(read_each(library, **reading))
        if is_visual:
            summary = _on_pictures(files, place, features, images, **of_pictures)
        else:
            summary = _on_keypoints(files, place, **of_keypoints)
    print(f"Wrote {output}: {summary}. Use it with `posekin lift --model`.")


def open_model(path: Path, *kinds: str) -> Any:
    """A model of one of these `kinds` from its file, or a built-in one by its name."""
    built_in = {"human": "Lifter", "silhouettes": "ImageLifter"}.get(str(path), "")
    if built_in in kinds and not path.is_file():
        return getattr(posekin, built_in).human()
    model = posekin.load(path)
    if (kind := type(model).__name__) not in kinds:
        raise InputError(
            f"{path} holds a model of the kind {kind}, and this takes a {' or '.join(kinds)}. "
            "`posekin train` makes one."
        )
    return model


@contextmanager
def model_file(output: Path, *inputs: Path | None) -> Iterator[Path]:
    """Where to save a model. Refuses, before any work, to replace anything but another model."""
    from posekin.formats.output import protect
    from posekin.storage.atomic import staged

    if output.is_dir() or (output.exists() and output.suffix != ".posekin"):
        raise InputError(f"{output} exists and is no model. Give -o a name that ends in .posekin.")
    protect([output], filter(None, inputs))
    with staged(output) as place:
        yield place


def _on_keypoints(
    files: list["posekin.Poses"], path: Path, add_to: Path | None = None, **options: Any
) -> str:
    from posekin.poses.names import side_pairs

    lifter = open_model(add_to, "Lifter") if add_to else posekin.Lifter()
    vars(lifter).update(random_state=options.pop("seed", lifter.random_state), **options)
    n_before = len(lifter.library_) if add_to else 0
    lifter.partial_fit(files).save(path)
    library = lifter.library_
    show_notes(*lifter.notes_, f"Keypoints: {listed(library.keypoints, 40)}.")
    if len(side_pairs(library.keypoints, library.pairs)) == 0:
        print("The names show no left-right pairs. If there are some, give --pairs.")
    what = "more poses" if add_to else "poses"
    return f"{len(library) - n_before:,} {what} of {len(library.keypoints)} keypoints"


def _on_pictures(
    files: list["posekin.Poses"], path: Path, features: str, images: Path | None, **options: Any
) -> str:
    """If `images` come with no choice of features, they decide."""
    from posekin.vision.background import shows_masks
    from posekin.vision.footage import open_footage

    footage, background = images and open_footage(images), options.pop("background", None)
    if footage and features == "keypoints":
        features = "silhouette" if shows_masks(footage) else "hierarchical"
    lifter = posekin.ImageLifter(features, n_examples=options.pop("examples", None), **options)
    lifter.fit(files, images=footage, background=background).save(path)
    show_notes(*lifter.notes_, HOLDS_EXAMPLES)
    return f"{lifter.n_examples_:,} pictures"
