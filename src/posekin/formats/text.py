"""Names and text, going in and out of files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from posekin.errors import InputError


@contextmanager
def opened_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, without its byte-order mark and with every line ending as "\\n"."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise not_utf8(path) from error


def read_text(path: Path) -> str:
    """All the text of `opened_text`."""
    with opened_text(path) as file:
        return file.read()


def not_utf8(path: Path) -> InputError:
    """The error for a text file in another encoding."""
    return InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as “CSV UTF-8”).")


def plain_names(
    names: Iterable[str], forbidden: str = r"[\s\x00-\x1f\x7f\ud800-\udfff]"
) -> list[str]:
    """Distinct names, with an underscore for each run of `forbidden` characters."""
    plain: dict[str, None] = {}
    for name in names:
        candidate = stem = re.sub(f"(?:{forbidden})+", "_", name) or "_"
        number = 1
        while candidate in plain:
            number += 1
            candidate = f"{stem}_{number}"
        plain[candidate] = None
    return list(plain)


def natural_key(name: object) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]{1,18})", str(name))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]
