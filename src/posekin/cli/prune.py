"""`posekin prune`."""

from pathlib import Path
from typing import Annotated

import typer

from posekin.cli.train import HOLDS_EXAMPLES, check_model_path
from posekin.errors import InputError


def prune(
    model: Annotated[Path, typer.Argument(help="A .posekin file.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The .posekin file to write.")
    ],
    fraction: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Of the examples, to remove. Default: 0.5."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="NATS", help="Instead, remove those under this KL divergence."),
    ] = None,
) -> None:
    """Make a model smaller by removing its most redundant examples."""
    from posekin.lifting.lifter import Lifter
    from posekin.models import load
    from posekin.storage.atomic import staged

    check_model_path(output, [model])
    if fraction is None and threshold is None:
        fraction = 0.5
    whole = load(model)
    if not hasattr(whole, "prune"):
        raise InputError(
            f"{model} holds a {type(whole).__name__} model, which has no experts to prune. "
            "Give a model from `posekin train`, or a LocalGPRegressor."
        )
    with staged(output) as place:  # a folder that cannot be written fails before the pruning
        smaller = whole.prune(fraction=fraction, threshold=threshold)
        smaller.save(place)
    if not isinstance(smaller, Lifter) or smaller.adaptation_:
        print(HOLDS_EXAMPLES)
    before, after = (path.stat().st_size / 1e6 for path in (model, output))
    print(
        f"Wrote {output}: {smaller.n_examples_:,} of {whole.n_examples_:,} examples, "
        f"{after:.1f} MB instead of {before:.1f}."
    )
