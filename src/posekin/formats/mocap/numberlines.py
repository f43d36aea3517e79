"""Lines of numbers with blanks between them, as BVH, AMC and TRC files hold their frames."""

import codecs
import io
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.tables.cells import MISSING, format_rows, read_csv
from posekin.wording import counted

MAX_POINTS = 200_000_000
# Each number goes on a line of its own, in lower case: pandas reads one column fastest.
_AS_COLUMN = bytes.maketrans(b"\t \r,\0", b"\n\n\n.?").lower()


def read_lines(path: Path) -> list[bytes]:
    """The file's lines with their endings, so that unedited ones can be written back unchanged."""
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    is_split_at_cr = data.find(b"\n", 0, -1) < 0
    return data.splitlines(keepends=True) if is_split_at_cr else io.BytesIO(data).readlines()


def filled_lines(lines: list[bytes], start: int) -> list[int]:
    """The indices, from `start`, of the lines that are not blank."""
    return [i for i in range(start, len(lines)) if not lines[i].isspace()]


def parse(
    lines: Sequence[bytes],
    chosen: Sequence[int],
    width: int,
    has_gaps: bool = False,
    where: Callable[[int], str] = lambda i: f"Line {i + 1:,}",
) -> np.ndarray:
    """(len(chosen), width) numbers with blanks between them. A comma is a decimal point.

    If the lines have gaps, each tab parts two cells. `where(i)` names `lines[i]` in a message.
    """
    table = np.empty((len(chosen), width))
    for block in row_blocks(len(chosen), 1 + width // 4):
        rows = [lines[i] for i in chosen[block]]
        if (part := _parsed(rows, width, has_gaps)) is None:
            ends = range(1, len(rows))
            bad = bisect_left(ends, True, key=lambda n: _parsed(rows[:n], width, has_gaps) is None)
            cells = rows[bad].split(b"\t" if has_gaps else None)
            raise InputError(f"{where(chosen[block][bad])} {_fault(cells, width)}.")
        table[block] = part
    return table


def _parsed(rows: Sequence[bytes], width: int, has_gaps: bool = False) -> np.ndarray | None:
    """Infinity, which no row may hold, marks the end of each, and so shows its width."""

    column = io.BytesIO(b" inf ".join([*rows, b""]).translate(_AS_COLUMN))
    try:
        table = read_csv(
            column, names=[0], dtype=float, na_values=MISSING, keep_default_na=False,
            skip_blank_lines=not has_gaps,
        ).to_numpy().reshape(len(rows), width + 1)  # fmt: skip
    except ValueError:
        return None
    is_sound = np.isinf(table[:, -1]).all() and np.count_nonzero(np.isinf(table)) == len(rows)
    return table[:, :-1] if is_sound else None


def _fault(cells: list[bytes], width: int) -> str:
    for cell in cells[: width + 1]:
        if cell and _parsed([cell], 1) is None:
            return f"has {cell[:40].decode(errors='replace')!r} where a number belongs"
    cause = "is cut short" if len(cells) < width else "is damaged"
    return f"has {counted(len(cells), 'number')} where {width:,} belong: it {cause}"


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


def rewrite(lines: list[bytes], i: int, text: bytes) -> None:
    """Put `text` in place of a line, whose ending stays."""
    lines[i] = text + lines[i][len(lines[i].rstrip(b"\r\n")) :]


def write_rows(path: Path, lines: list[bytes], rows: list[int], kept: np.ndarray) -> None:
    """Write `lines` back. Of the frames, which are the lines at `rows`, a stretch is `kept`."""
    if len(kept) < len(rows):
        lines = lines[: rows[0]] + lines[rows[kept[0]] : rows[kept[-1]] + 1]
    with path.open("wb") as file:
        file.writelines(lines)
