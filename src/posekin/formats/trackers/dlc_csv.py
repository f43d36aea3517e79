"""DeepLabCut and Lightning Pose CSV: three or four header rows over a frame or picture a row."""

import itertools
from pathlib import Path

from posekin.errors import InputError
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.tables.cells import as_cell, csv_lines
from posekin.formats.tables.sheet import Sheet
from posekin.formats.trackers import deeplabcut
from posekin.poses.poses import Poses
from posekin.poses.source import Source

Levels = dict[str, list[str]]
_LEVELS = ("scorer", "individuals", "bodyparts", "coords")


def read(path: Path, options: ReadOptions) -> Poses:
    """Predictions as tracks, and labels as stills."""
    sheet = Sheet.find(path, _header)
    if sheet is None:
        raise InputError("It lacks DeepLabCut's header rows, bodyparts and coords.")
    columns = deeplabcut.columns_of(sheet.header)
    used = columns.used
    index = list(range(_margin(sheet.header["coords"]), used[0])) or [used[0] - 1]
    first_label = "".join(cell for row in sheet.below[:1] for cell in row[index[0] : used[0]])
    is_video = len(index) == 1 and _is_frame(first_label)
    numeric, textual = ([*index, *used], []) if is_video else (used, index)
    body = sheet.body(numeric, textual, columns.ends)
    names = [body.texts[j][body.numbers[:, j].astype(int)] for j in textual]
    rows = body.numbers[:, index[0]] if is_video else deeplabcut.joined_paths(names)
    poses = deeplabcut.poses_of(columns, body.numbers, rows, path.name, body.lines)
    scorer = sheet.header["scorer"][used[0]] if "scorer" in sheet.header else "posekin"
    return poses.replace(source=Source((scorer, sheet, columns, body.lines)))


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
        row = (levels[name] + [""] * width)[:width]
        for j in range(1, width):
            row[j] = row[j] or row[j - 1]
        levels[name] = row
    # pandas puts the index's name, if it has one, on a row of its own.
    below = rows[len(top) : len(top) + 2]
    names_index = (
        len(below) == 2
        and len(below[0]) == width
        and not any(below[0][1:])
        and _is_frame(below[1][0]) > _is_frame(below[0][0])
    )
    return levels, len(top) + names_index


def _is_frame(cell: str) -> bool:
    return not cell.strip("-0123456789.,")


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' cells."""
    _, sheet, columns, lines = source.kept
    lines = lines.repeat(len(columns.individuals))[:, None]
    sheet.copy_with(path, *columns.edits(poses, source, lines))
    return []


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new table."""
    table = deeplabcut.Table(poses)
    with path.open("w", encoding="utf-8", newline="") as file:
        for name, row in table.levels.items():
            file.write(",".join([name, *map(as_cell, row)]) + "\n")
        for rows, values in table.blocks():
            file.write(csv_lines([table.index[rows]], values))
    return table.grid.notes
