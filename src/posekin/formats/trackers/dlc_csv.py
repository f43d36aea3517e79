"""DeepLabCut and Lightning Pose CSV: three or four header rows over a frame or picture a row."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.tables.cells import as_cell, as_cells
from posekin.formats.tables.columns import Arrays, Columns
from posekin.formats.tables.numerals import format_rows
from posekin.formats.tables.sheet import Sheet
from posekin.formats.trackers import deeplabcut
from posekin.poses.poses import Poses
from posekin.poses.source import Source

Levels = dict[str, list[str]]
_LEVELS = ("scorer", "individuals", "bodyparts", "coords")


@dataclass(frozen=True)
class _Kept:
    sheet: Sheet[Levels]
    columns: Columns
    lines: np.ndarray
    scorer: str


def read(path: Path, options: ReadOptions) -> Poses:
    """Predictions as tracks, and labels as stills."""
    sheet = Sheet.find(path, _header)
    if sheet is None:
        raise InputError(f"{path} lacks DeepLabCut's header rows, bodyparts and coords.")
    columns = deeplabcut.columns_of(sheet.header)
    used = columns.used
    index = list(range(_margin(sheet.header["coords"]), used[0]))
    index = index or [used[0] - 1]
    is_video = len(index) == 1 and _is_frame("".join(sheet.first_row[index[0] : used[0]]))

    def gather(numbers: np.ndarray) -> Arrays:
        return columns.gather(numbers) | {"index": numbers[:, index]}

    numeric, textual = ([*index, *used], []) if is_video else (used, index)
    body = sheet.body(numeric, textual, columns.ends, gather)
    cells = body.arrays.pop("index").T
    names = [body.texts[j][cells[i].astype(int)] for i, j in enumerate(textual)]
    rows = cells[0] if is_video else deeplabcut.joined_paths(names)
    poses = deeplabcut.poses_of(columns, body.arrays, rows, body.lines, path.name)
    scorer = sheet.header["scorer"][used[0]] if "scorer" in sheet.header else "posekin"
    return poses.replace(source=Source(_Kept(sheet, columns, body.lines, scorer)))


def _margin(row: list[str]) -> int:
    """The number of empty columns left of the table."""
    return next(j for j, cell in enumerate(row) if cell)


def _header(rows: list[list[str]]) -> tuple[Levels, int] | None:
    top = list(itertools.takewhile(lambda row: row[_margin(row)].lower() in _LEVELS, rows))
    levels = {row[_margin(row)].lower(): row for row in top}
    if not {"bodyparts", "coords"} <= levels.keys():
        return None
    width = len(levels["coords"])
    for name in levels.keys() - {"coords"}:  # a merged cell is saved as its first, then blanks
        padded = (levels[name] + [""] * width)[:width]
        levels[name] = list(itertools.accumulate(padded, _or_left))
    # pandas puts the index's name, if it has one, on a row of its own.
    below = rows[len(top) : len(top) + 2]
    names_index = (
        len(below) == 2
        and len(below[0]) == width
        and not any(below[0][1:])
        and _is_frame(below[1][0]) > _is_frame(below[0][0])
    )
    return levels, len(top) + names_index


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _is_frame(cell: str) -> bool:
    return not cell.strip("-0123456789.,")


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' cells."""
    kept: _Kept = source.kept
    rows, columns, values = kept.columns.edits(poses, source)
    kept.sheet.copy_with(path, kept.lines[rows], columns, values)
    return []


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new table."""
    table = deeplabcut.Table.of(poses, poses.source.kept.scorer if poses.source else "posekin")
    with path.open("w", encoding="utf-8", newline="") as file:
        for name, row in table.levels.items():
            file.write(",".join([name, *map(as_cell, row)]) + "\n")
        for rows, values in table.blocks():
            lines = zip(as_cells(table.index[rows]), format_rows(values), strict=True)
            file.write("\n".join(map(",".join, lines)) + "\n")
    return table.grid.notes
