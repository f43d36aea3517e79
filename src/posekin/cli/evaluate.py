"""`posekin evaluate`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.options import Options, shared_options, show_notes
from posekin.cli.train import Library, open_lifter


@shared_options
def evaluate(
    model: Annotated[Path, typer.Argument(help="A model from `posekin train`, or `human`.")],
    library: Library,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for a script.")] = False,
    seed: Annotated[int, typer.Option(help="Of the cameras and the held-out clips.", min=0)] = 0,
    *,
    reading: Options,
) -> None:
    """Measure a model's error and coverage on unseen clips, beside a nearest-neighbour baseline."""
    from posekin.formats.table import read_each
    from posekin.lifting import evaluation

    result = evaluation.evaluate(
        open_lifter(model), read_each(library, **reading), random_state=seed
    )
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
    for name, s in (
        ("Exact keypoints", result.clean),
        (f"Noise of {length(result.noise)}", result.noisy),
    ):
        coverage = f"{100 * s.coverage:.0f} %"
        rows.append(
            (name, length(s.error), length(s.best_error), coverage, length(s.baseline_error))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show_notes(*result.notes)
    print()
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")
