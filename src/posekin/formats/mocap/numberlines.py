"""Lines of numbers with blanks between them, as BVH, AMC and TRC files hold their frames."""

import codecs
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.tables.numerals import format_rows
from posekin.formats.text import not_utf8
from posekin.wording import counted

MAX_POINTS = 200_000_000
_MANY = 1_000_000  # numbers, from which pandas repays the time that it takes to load
_NANS = [s + "".join(n) for s in ("", "-", "+") for n in itertools.product("nN", "aA", "nN")]


def read_lines(path: Path) -> list[bytes]:
    """The file's lines with their endings, so that unedited ones can be written back unchanged."""
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if b"\0" in data[:16]:
        raise not_utf8(path)
    return io.BytesIO(data).readlines() if b"\n" in data[:-1] else data.splitlines(keepends=True)


def filled_lines(lines: list[bytes], start: int) -> list[int]:
    """The indices, from `start`, of the lines that are not blank."""
    return [i for i in range(start, len(lines)) if not lines[i].isspace()]


def parse(lines: Sequence[bytes], chosen: Sequence[int], width: int) -> np.ndarray:
    """(len(chosen), width) numbers with blanks between them. A comma is a decimal point."""
    table = np.empty((len(chosen), width))
    for block in row_blocks(len(chosen), 1 + width // 8):
        rows = [lines[i].rstrip().replace(b",", b".") or b"nothing" for i in chosen[block]]
        if (part := _parsed(rows, width, table.size > _MANY)) is None:
            bad = next(i for i, row in enumerate(rows) if _parsed([row], width) is None)
            raise InputError(f"Line {chosen[block][bad] + 1:,} {_fault(rows[bad], width)}.")
        table[block] = part
    return table


def _parsed(rows: list[bytes], width: int, are_many: bool = False) -> np.ndarray | None:
    try:
        if are_many:
            import pandas as pd

            table = pd.read_csv(
                io.BytesIO(b"\n".join(rows)), sep=r"\s+", header=None, dtype=float,
                na_values=_NANS, keep_default_na=False, low_memory=False,
            ).to_numpy()  # fmt: skip
        else:
            table = np.loadtxt(rows, ndmin=2, comments=None, encoding="latin-1")
    except ValueError:
        return None
    return table if table.shape == (len(rows), width) and not np.isinf(table).any() else None


def _fault(row: bytes, width: int) -> str:
    cells = row.split()
    for cell in cells[: width + 1]:
        if _parsed([cell], 1) is None:
            return f"has {cell[:40].decode(errors='replace')!r} where a number belongs"
    cause = "is cut short" if len(cells) < width else "is damaged"
    return f"has {counted(len(cells), 'number')}, and the header calls for {width:,}: it {cause}"


def check_count(found: int, stated: int, line: int) -> list[str]:
    """Refuse a file with fewer frames than its header states in `line`. Many miscount by one."""
    if found < stated - 1:
        raise InputError(
            f"The file ends after {counted(found, 'frame')}, and line {line + 1} promises "
            f"{stated:,}. If it was shortened on purpose, correct that number."
        )
    if found != stated:
        return [f"The header counts {stated:,} frames; the {found:,} in the file were read."]
    return []


def formatted(table: np.ndarray, between: str, counts: bool = False) -> Iterator[bytes]:
    """Blocks of whole lines. With `counts`, the first column is written as whole numbers."""
    for block in row_blocks(*table.shape):
        rows = format_rows(table[block] + 0.0, "NaN")  # no negative zeros
        if counts:
            rows = [row.replace(".0", "", 1) for row in rows]
        yield "\n".join([*rows, ""]).replace(",", between).encode()


def ending_of(line: bytes) -> bytes:
    """What ends a line."""
    return line[len(line.rstrip(b"\r\n")) :]


def write_rows(path: Path, lines: list[bytes], rows: list[int], kept: np.ndarray) -> None:
    """Write `lines` back. Of the frames, which are the lines at `rows`, a stretch is `kept`."""
    if len(kept) < len(rows):
        lines = lines[: rows[0]] + lines[rows[kept[0]] : rows[kept[-1]] + 1]
    with path.open("wb") as file:
        file.writelines(lines)
