"""Output that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from posekin.errors import InputError


@contextmanager
def staged(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden stand-in for `path`, with the same name, and move it there on success.

    Whatever else is written beside the stand-in moves beside `path`, so several files can succeed
    or fail together. A folder replaces only an empty folder.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".posekin-", dir=target.parent) as stage:
        yield Path(stage) / target.name
        moves = {made: target.with_name(made.name) for made in Path(stage).iterdir()}
        for made, place in moves.items():
            if place.is_dir() and (made.is_file() or any(place.iterdir())):
                raise InputError(f"{place} is a folder that is in use. Choose another name.")
        for made, place in moves.items():
            made.replace(place)
