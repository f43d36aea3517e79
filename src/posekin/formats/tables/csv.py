"""Plain CSV with named columns. It is read wide or long, and written wide."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.tables.cells import as_cell, csv_lines
from posekin.formats.tables.column_names import Header
from posekin.formats.tables.columns import MARKS
from posekin.formats.tables.named_columns import poses_of
from posekin.formats.tables.sheet import Sheet
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.poses.tracking import frames_of


def _header(rows: list[list[str]]) -> tuple[Header, int] | None:
    header = Header.of(rows[0])
    return None if header is None else (header, 1)


def has_poses(path: Path) -> bool:
    """Whether this is a table of poses, sound or not, rather than some other text."""
    try:
        return Sheet.find(path, _header) is not None
    except (InputError, UnicodeDecodeError):
        return path.suffix.lower() != ".txt"


def read(path: Path, options: ReadOptions) -> Poses:
    """The rows in the file's order."""
    sheet = Sheet.find(path, _header)
    if sheet is None:
        raise InputError(
            "It has no header that names the points. Its columns should be called nose_x, "
            "nose_y and so on, or frame, keypoint, x, y."
        )
    header = sheet.header
    body = sheet.body(header.numeric, header.textual, header.columns.ends)
    poses, rows = poses_of(header, body, options)
    assert body.lines is not None
    return poses.replace(source=Source((sheet, np.append(body.lines, 0)[rows])))


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' cells."""
    sheet, lines = source.kept  # each point's line, or 0 if a long table has none for it
    edits = sheet.header.columns.edits(poses, source, lines)
    if not edits[0].all():
        write_chunks([poses], path)
        return [f"{source.path.name} has no rows for some filled points, so it was made wide."]
    sheet.copy_with(path, *edits)
    return []


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new table, with a row for each row of `poses`."""
    write_chunks([poses], path)
    return []


def write_chunks(chunks: Iterable[Poses], path: Path) -> None:
    """A new table, from pieces of one recording."""
    names, n_rows = None, 0
    with path.open("w", encoding="utf-8", newline="") as file:
        for chunk in chunks:
            about, quantities = _about_rows(chunk, n_rows), _quantities(chunk)
            header = [*about, *(_name(k, q, chunk) for k in chunk.keypoints for q in quantities)]
            if names is None:
                names = header
                file.write(",".join(map(as_cell, header)) + "\n")
            elif header != names:
                raise InputError("A chunk has other keypoints or fields than the first.")
            for rows in row_blocks(len(chunk), len(header)):
                values = np.stack([array[rows] for array in quantities.values()], axis=2)
                labels = (column[rows] for column in about.values())
                file.write(csv_lines(labels, values.reshape(len(values), -1)))
            n_rows += len(chunk)


def _name(keypoint: str, quantity: str, poses: Poses) -> str:
    has_units = quantity in "xyz" and poses.units in ("mm", "cm", "m")
    return f"{keypoint}_{quantity}" + f" ({poses.units})" * has_units


def _about_rows(poses: Poses, first_row: int) -> dict[str, np.ndarray]:
    frame = frames_of(poses) + (first_row if poses.frame is None else 0)
    time = poses.time if poses.time is not None or not poses.fps else frame / poses.fps
    about = {
        "frame" if poses.is_video else "still": frame,
        "time": time if poses.is_video else None,
        "clip": poses.clip,
        "individual": poses.individual,
        "image": poses.image,
        "unfamiliar": None if poses.unfamiliar is None else poses.unfamiliar.astype(int),
    }
    return {name: column for name, column in about.items() if column is not None}


def _quantities(poses: Poses) -> dict[str, np.ndarray]:
    """The (n, K) arrays that each keypoint has a column for."""
    axes = "xyz"[: poses.n_dims]
    quantities = {axis: poses.positions[..., i] for i, axis in enumerate(axes)}
    if poses.confidence is not None:
        quantities["confidence"] = poses.confidence
    if poses.std is not None:
        quantities |= {f"std_{axis}": poses.std[..., i] for i, axis in enumerate(axes)}
    marks = {name: getattr(poses, name) for name in MARKS}
    return quantities | {name: mark for name, mark in marks.items() if mark is not None}
