"""Output that appears whole or not at all, and replaces nothing that the user did not name."""

import errno
import os
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from posekin.errors import InputError
from posekin.storage import ownership

_PREFIX = ".posekin-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SECONDS_TO_LOCK = 600  # a stage with no lock is being set up, unless it is older than this
_next_sweep: dict[Path, float] = {}


@contextmanager
def staged(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden stand-in for `path`, with the same name, and move it there on success.

    Whatever else is written beside the stand-in moves beside `path`, so several files can succeed
    or fail together. Those replace only posekin's own, untouched results.
    """
    with staged_together([Path(path)], named=[Path(path)]) as (stand_in,):
        yield stand_in


@contextmanager
def staged_together(targets: Sequence[Path], named: Collection[Path]) -> Iterator[list[Path]]:
    """`staged` for several `targets` at once, of which the user has `named` some."""
    with ExitStack() as stack:
        stand_ins = [stack.enter_context(stage_in(path.parent)) / path.name for path in targets]
        pairs = dict(zip(stand_ins, targets, strict=True))
        with naming_targets(pairs):
            yield stand_ins
        moves = {
            made: target.with_name(made.name)
            for stand_in, target in pairs.items()
            for made in stand_in.parent.iterdir()
        }
        publish(moves, named)


def publish(moves: Mapping[Path, Path], named: Collection[Path] = ()) -> None:
    """Move each finished file or folder to its place, unless any of them must not replace it."""
    for made, place in moves.items():
        is_in_use = place.is_dir() and (made.is_file() or any(place.iterdir()))
        if is_in_use and not (made.is_dir() and ownership.is_untouched(place)):
            raise InputError(f"{place} is a folder that is in use. Choose another name.")
        if place not in named:
            ownership.check_replaceable(place, made)
    for made, place in moves.items():
        if place.is_dir():
            shutil.rmtree(place)
        if made.stat().st_dev == place.parent.stat().st_dev:
            made.replace(place)
        else:  # a sub-folder of the output is another disk
            shutil.move(made, place)
    for place in moves.values():
        if place not in named and not is_staged(place):
            ownership.record(place)


def is_staged(path: Path) -> bool:
    """Whether `path` is itself under a stage, and has yet to be published."""
    return any(part.startswith(_PREFIX) for part in path.parent.parts)


@contextmanager
def naming_targets(targets: Mapping[Path, Path]) -> Iterator[None]:
    """Make a full disk name the output. `targets` gives that of each stand-in, the main first."""
    try:
        yield
    except OSError as error:
        number = errno.ENOSPC if "requested and" in str(error) else error.errno  # NumPy's `tofile`
        for stand_in, target in targets.items() if number in _NO_ROOM else ():
            if error.filename is None or Path(str(error.filename)).is_relative_to(stand_in.parent):
                raise OSError(number, os.strerror(number or 0), str(target)) from error
        raise


@contextmanager
def stage_in(folder: Path) -> Iterator[Path]:
    """An empty, hidden folder under `folder`, which goes afterwards.

    It is locked while in use. A killed process loses its lock, so the next one removes its stage.
    """
    from filelock import FileLock

    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _sweep(folder)
            name = Path(stack.enter_context(TemporaryDirectory(prefix=_PREFIX, dir=folder))).name
            stack.enter_context(FileLock(folder / name / "lock"))
            (stage := folder / name / "files").mkdir()
        except OSError as error:
            reason = "it is a file" if folder.is_file() else error.strerror
            raise InputError(
                f"Cannot write in {folder} ({reason}). Choose another folder."
            ) from error
        yield stage


def _sweep(folder: Path) -> None:
    """Remove the stages of killed runs. A crowded folder is not listed anew for every file."""
    from filelock import FileLock

    start = time.monotonic()
    if start < _next_sweep.get(folder, 0) or is_staged(folder / "file"):
        return
    for stage in folder.glob(f"{_PREFIX}{'[a-z0-9_]' * 8}"):
        with suppress(OSError):  # it is locked, or another user's
            if (stage / "files").exists() or time.time() - stage.stat().st_mtime > _SECONDS_TO_LOCK:
                with FileLock(stage / "lock", blocking=False):
                    pass
                shutil.rmtree(stage)
    _next_sweep.clear()
    _next_sweep[folder] = start + 20 * (time.monotonic() - start)
