"""Names and text, going in and out of files."""

import re
from collections.abc import Iterable

from posekin.errors import InputError
from posekin.storage.archive import FilePath


def read_text(path: FilePath) -> str:
    """All of a UTF-8 file, but for its byte-order mark."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path per frame doubles the time)
        try:
            return file.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise not_utf8(path) from error


def not_utf8(path: FilePath) -> InputError:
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
