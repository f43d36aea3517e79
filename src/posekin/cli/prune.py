"""`posekin prune`."""

from pathlib import Path

import typer

from posekin.cli.options import destination, option
from posekin.cli.train import HOLDS_EXAMPLES, model_file, open_model


def prune(
    model: Path = typer.Argument(help="A .posekin file."),
    output: Path = destination("The .posekin file to write.", "MODEL"),
    fraction: float | None = option("Of the examples, to remove. Default: 0.5.", "SHARE"),
    threshold: float | None = option("Instead, remove those under this KL divergence.", "NATS"),
) -> None:
    """Make a model smaller by removing its most redundant examples."""
    if fraction is None and threshold is None:
        fraction = 0.5
    with model_file(output, model) as place:
        before = model.stat().st_size
        whole = open_model(model, "Lifter", "ImageLifter", "LocalGPRegressor")
        smaller = whole.prune(fraction=fraction, threshold=threshold)
        smaller.save(place)
    if getattr(smaller, "adaptation_", True):  # only a Lifter can be without any
        print(HOLDS_EXAMPLES)
    print(
        f"Wrote {output}: {smaller.n_examples_:,} of {whole.n_examples_:,} examples, "
        f"{output.stat().st_size / 1e6:.1f} MB instead of {before / 1e6:.1f}."
    )
