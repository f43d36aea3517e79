"""`posekin evaluate`."""

import dataclasses
import json
from pathlib import Path

import typer

from posekin.cli.options import Reading, flag, option, show_notes
from posekin.cli.train import LIBRARY, open_model


def evaluate(
    model: Path = typer.Argument(help="A model from `posekin train`, `human` or `silhouettes`."),
    library: list[Path] = LIBRARY,
    as_json: bool | None = flag("--json", "Print JSON, for a script."),
    seed: int = option("Of the cameras and the held-out clips.", default=0, min=0),
    *,
    reading: Reading,
) -> None:
    """Measure a model's error and coverage on unseen clips, beside a nearest-neighbour baseline."""
    from posekin.formats.table import read_each
    from posekin.lifting import evaluation

    lifter = open_model(model, "Lifter", "ImageLifter")
    result = evaluation.evaluate(lifter, read_each(library, **reading), random_state=seed)
    if as_json:
        print(json.dumps(dataclasses.asdict(result), indent=2))
        return
    factor, units = (1000, "mm") if result.units == "m" else (1, result.units or "units")

    def length(value: float) -> str:
        return f"{float(f'{factor * value:.3g}'):g} {units}"

    headings = ["Error", "Best hypothesis", "90 % coverage", "Nearest neighbour"]
    rows, names = [[f"{result.n_poses:,} poses", *headings]], ["Usual build", "Varied builds"]
    if result.noise is not None:
        names = ["Exact keypoints", f"Noise of {length(result.noise)}"]
    for name, scores in zip(names, (result.clean, result.noisy), strict=True):
        errors = length(scores.error), length(scores.best_error)
        rows.append(
            [name, *errors, f"{100 * scores.coverage:.0f} %", length(scores.baseline_error)]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show_notes(*result.notes, "")
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")
