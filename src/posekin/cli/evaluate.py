"""`posekin evaluate`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.options import Options, shared_options, show_notes
from posekin.cli.train import Library
from posekin.errors import InputError


@shared_options
def evaluate(
    model: Annotated[
        Path, typer.Argument(help="A model from `posekin train`, `human` or `silhouettes`.")
    ],
    library: Library,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")] = False,
    seed: Annotated[int, typer.Option(help="Of the cameras and the held-out clips.", min=0)] = 0,
    *,
    reading: Options,
) -> None:
    """Measure a model's error and coverage on unseen clips, beside a nearest-neighbour baseline."""
    from posekin.formats.table import read_each
    from posekin.lifting import evaluation
    from posekin.lifting.images.lifter import ImageLifter
    from posekin.lifting.lifter import Lifter
    from posekin.models import load

    built_in = {"human": Lifter.human, "silhouettes": ImageLifter.human}
    lifter = (
        built_in[str(model)]() if str(model) in built_in and not model.is_file() else load(model)
    )
    if not isinstance(lifter, Lifter | ImageLifter):
        raise InputError(f"{model} holds a {type(lifter).__name__}. Give one from `posekin train`.")
    result = evaluation.evaluate(lifter, read_each(library, **reading), random_state=seed)
    if as_json:
        print(json.dumps(dataclasses.asdict(result), indent=2))
        return
    factor, units = (1000, "mm") if result.units == "m" else (1, result.units or "units")

    def length(value: float) -> str:
        return f"{float(f'{factor * value:.3g}'):g} {units}"

    rows = [
        (
            f"{result.n_poses:,} poses",
            "Error",
            "Best hypothesis",
            "90 % coverage",
            "Nearest neighbour",
        )
    ]
    names = ["Usual build", "Varied builds"]
    if result.noise is not None:
        names = ["Exact keypoints", f"Noise of {length(result.noise)}"]
    for name, s in zip(names, (result.clean, result.noisy), strict=True):
        coverage = f"{100 * s.coverage:.0f} %"
        rows.append(
            (name, length(s.error), length(s.best_error), coverage, length(s.baseline_error))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show_notes(*result.notes)
    print()
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")
