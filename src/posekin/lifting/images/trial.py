"""An ImageLifter's side of `evaluate`: it is tried on renderings of a library."""

from collections.abc import Iterator

import numpy as np

from posekin.body.library import Files, conform, prepare_library
from posekin.errors import InputError
from posekin.lifting.images.lifter import ImageLifter
from posekin.poses.poses import Poses
from posekin.vision.crops import crops_of
from posekin.vision.footage import open_footage
from posekin.vision.rendering import Rendering
from posekin.vision.studio import complete

Trial = tuple[np.ndarray, Poses, np.ndarray]  # the truth, what was lifted, the nearest examples
FOCAL = 320.0  # pixels: a person who fills a rendering is about 5 m away


def conformed(lifter: ImageLifter, files: Files) -> Poses:
    """A library in the model's keypoints and units."""
    if not lifter.rendered_ or lifter.like_.n_dims == 2:
        raise InputError(
            "Renderings can only score a 3D model that learned from renderings. Lift pictures "
            "that this one has not seen, and compare with their poses."
        )
    library, examples = prepare_library(files), lifter.model_.examples(slice(500))
    return conform(library, lifter.like_.replace(positions=examples, fps=library.fps))


def rendered(lifter: ImageLifter, test: Poses, rng: np.random.Generator) -> Iterator[Trial]:
    """In the usual build, and then in varied ones."""
    shown, seed = np.isfinite(test.positions).any(axis=(0, 2)), int(rng.integers(2**31))
    test = complete(test.select(np.flatnonzero(shown)))
    model, grey, elevation = lifter.model_, lifter.is_grey, lifter.elevation
    for variety in (0, 1):
        scene = Rendering(
            test, shaded=grey, elevation=elevation, variety=variety, random_state=seed
        )
        pictures, clip = scene.pictures(), scene.poses.tracks().track
        footage = open_footage(pictures if grey else pictures > 127, fps=test.fps, clip=clip)
        X = lifter.appearances(crops_of(footage, "plain", grey=grey).pictures)
        space = model.proposer.engine.database.space
        rows = space.neighbours(space.accept(model.proposer.inputs(X)), 1)[0][:, 0]
        truth = np.full((len(test), len(shown), 3), np.nan)
        truth[:, shown] = scene.poses.positions
        lifted = lifter.lift(footage, focal_length=FOCAL, background="plain")
        yield truth, lifted, model.examples(rows)
