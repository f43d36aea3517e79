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
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = TemporaryDirectory(prefix=".posekin-", dir=target.parent)
    except OSError as error:
        reason = "it is a file" if target.parent.is_file() else error.strerror
        raise InputError(
            f"Cannot write in {target.parent} ({reason}). Choose another folder."
        ) from error
    with folder as stage:
        yield Path(stage) / target.name
        moves = {made: target.with_name(made.name) for made in Path(stage).iterdir()}
        for made, place in moves.items():
            if place.is_dir() and (made.is_file() or any(place.iterdir())):
                raise InputError(f"{place} is a folder that is in use. Choose another name.")
        for made, place in moves.items():
            made.replace(place)
