"""Whether a file that the user never named is posekin's own, untouched result.

Only then may it be replaced. Each such result has its digest recorded in a hidden folder beside
it, so the record follows when the results are moved or copied.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from posekin.errors import InputError


def check_replaceable(path: Path, replacement: Path) -> None:
    """Refuse to put `replacement` at `path` if that would lose somebody's work."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not is_untouched(path) and digest(path) != digest(replacement):
        if record_of(path).exists():
            reason = "has been changed since posekin wrote it"
        else:
            reason = "is there already, and posekin has no record of writing it"
        raise InputError(f"{path} {reason}. Move it away, or choose another output.")


def is_untouched(path: Path) -> bool:
    """Whether `path` is as it was when it was last recorded."""
    with suppress(OSError):
        return record_of(path).read_bytes() == digest(path).encode()
    return False


def record(path: Path) -> None:
    """Note that posekin has just written `path`."""
    record_of(path).parent.mkdir(exist_ok=True)
    record_of(path).write_text(digest(path))


def digest(path: Path) -> str:
    """Of a file's contents, or of the names and contents of the files under a folder."""
    if path.is_dir():
        return digest_of_all(files_under(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of_all(paths: Iterable[Path]) -> str:
    """Of the names and contents of those `paths` that are files."""
    return digest_of_text([(path.name, digest(path)) for path in paths if path.is_file()])


def digest_of_text(value: object) -> str:
    """Of a string, or of lists and dictionaries of them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or the visible files in and below a folder, in a fixed order."""
    if not path.is_dir():
        yield path
    for folder, below, names in os.walk(path):
        below[:] = sorted(name for name in below if not name.startswith((".", "__pycache__")))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def record_of(path: Path, suffix: str = ".sha256") -> Path:
    """Where something is noted about `path`."""
    return path.parent / ".posekin" / (digest_of_text(path.name)[:20] + suffix)
