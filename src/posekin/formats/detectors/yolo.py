"""YOLO-pose: a text file per picture, a line per body, in fractions of the picture's size.

A line is class, box (centre and size), points of two or three numbers, then perhaps the box's
confidence and a track's number. Nothing in the file says which.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.detect import copied_frames, frame_files, names_in
from posekin.formats.detectors.detections import in_sequence, unnamed
from posekin.formats.interpretation import in_pixels
from posekin.formats.mocap import numberlines
from posekin.formats.options import ReadOptions
from posekin.formats.text import read_text
from posekin.poses import layouts
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.progress import tracked
from posekin.wording import counted

_BOX = 5  # numbers before the points
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


def descriptions(path: Path) -> list[Path]:
    """The YAML files that may describe a folder of labels, nearest first."""
    folder = (path if path.is_dir() else path.parent).absolute()
    above = [folder, *folder.parents[:2]]
    return [file for f in above for end in ("*.yaml", "*.yml") for file in sorted(f.glob(end))]


def _description(path: Path) -> dict[str, Any]:
    import yaml

    for file in descriptions(path):
        if b"kpt_shape" in (data := file.read_bytes()):
            try:
                return dict(yaml.safe_load(data))
            except yaml.YAMLError as error:
                cause = " ".join(str(error).split())
                raise InputError(f"{file} is not valid YAML: {cause}") from error
    return {}


def read(path: Path, options: ReadOptions) -> Poses:
    """Tracks if the files are a video's frames, and otherwise stills."""
    folder, files = frame_files(path, ".txt")
    files = [name for name in files if name != "classes.txt"]
    values, places, n_repeats = _lines(folder, files)
    description = _description(path)
    n_points, width = _shape(values, description, options)
    points = values[:, _BOX : _BOX + n_points * width].reshape(len(values), n_points, width)
    third = points[..., 2] if width == 3 else np.ones(points.shape[:2])
    for row in np.flatnonzero(np.isnan(third[:, -1]))[:1]:  # flags can pass for track numbers
        raise InputError(f"{folder / places[row][0]}, line {places[row][1] + 1}, is cut short.")
    is_missing = (third <= 0) | ~points[..., :2].any(axis=2)
    confidence = None if np.isin(third, (0, 1, 2)).all() else third.copy()
    index = {name: i for i, name in enumerate(files)}
    picture = np.array([index[name] for name, _ in places])
    sizes = _sizes(folder, files, picture, options)
    positions = np.where(is_missing[..., None], np.nan, points[..., :2]) * sizes
    names = description.get("kpt_names")
    names = next(iter(names.values()), None) if isinstance(names, dict) else names
    if options.layout is None and names:
        options = replace(options, layout=[str(name) for name in names])
    poses = unnamed(positions, confidence, options).replace(
        image_size=tuple(sizes[0, 0].tolist()) if (sizes == sizes[0]).all() else None,
        labelled=confidence is None and values.shape[1] == _BOX + n_points * width,
        source=Source((places, sizes, width)),
    )
    if n_repeats:
        poses = poses.noting(f"Left out: {counted(n_repeats, 'line')} that a second run repeated.")
    has_tracks = values.shape[1] > _BOX + n_points * width and _are_track_numbers(values[:, -1])
    identity = values[:, -1].astype(int) if has_tracks else None
    poses = in_sequence(poses, [Path(name).stem for name in files], picture, options, identity)
    return poses.replace(labelled=poses.labelled and not poses.is_video)


def _lines(folder: Path, files: list[str]) -> tuple[np.ndarray, list[tuple[str, int]], int]:
    """Each distinct line's numbers, its file and index there, and how many were repeats."""
    rows, places, n_repeats = list[bytes](), [], 0
    for name in tracked(files, "Reading", len(files)):
        lines = read_text(folder / name).encode().splitlines()
        distinct = {line: i for i, line in enumerate(lines) if line.strip()}
        n_repeats += sum(line in distinct for line in lines) - len(distinct)
        rows += distinct
        places += [(name, i) for i in distinct.values()]
    if not rows:
        raise InputError(f"{folder} has no labels: every file is empty.")

    def where(row: int) -> str:
        return f"{folder / places[row][0]}, line {places[row][1] + 1},"

    widths = np.array([len(row.split()) for row in rows])
    longest = int(widths.max())
    for row in np.flatnonzero(widths == longest - 1):
        rows[row] += b" nan"
    values = numberlines.parse(rows, range(len(rows)), longest, where=where)
    # A tracker leaves the number off a body that it has not confirmed yet.
    least = max(_BOX + 2, longest - _are_track_numbers(values[widths == longest, -1]))
    for row in np.flatnonzero(widths < least)[:1]:
        raise InputError(f"{where(row)} has {widths[row]} numbers where {least} belong.")
    return values, places, n_repeats


def _are_track_numbers(values: np.ndarray) -> bool:
    return bool(((values >= 1) & (values == np.round(values))).all())


def _shape(
    values: np.ndarray, description: dict[str, Any], options: ReadOptions
) -> tuple[int, int]:
    """The number of points, and of numbers to a point."""
    n = values.shape[1] - _BOX
    shapes = [((n - rest) // w, w) for w in (3, 2) for rest in range(3) if (n - rest) % w == 0]
    if "kpt_shape" in description:
        if (stated := tuple(description["kpt_shape"])) not in shapes:
            raise InputError(f"The YAML's kpt_shape is {stated}; lines have {n + _BOX} numbers.")
        return stated
    if options.layout is not None and (layout := layouts.look_up(options.layout)):
        shapes = [shape for shape in shapes if shape[0] == len(layout.keypoints)] or shapes
    if len(shapes) > 1:
        shapes = [(k, w) for k, w in shapes if k and _is_plausible(values, k, w, options.floor)]
    if len(shapes) != 1:
        raise InputError(
            f"Lines have {n + _BOX} numbers, which does not show how many are points. Give "
            "--layout, or put the dataset's YAML, with its kpt_shape, beside the labels."
        )
    return shapes[0]


def _is_plausible(values: np.ndarray, n_points: int, width: int, floor: float) -> bool:
    """Whether each point is mostly in its box, and what follows is a confidence or a track."""
    points = values[:, _BOX : _BOX + n_points * width].reshape(len(values), n_points, width)
    rest = values[:, _BOX + n_points * width :]
    placed = points[..., :2].any(axis=2) & (points[..., 2:] >= floor).all(axis=2)
    reach = 0.75 * values[:, None, 3:5] + 0.01
    strays = placed & ~(np.abs(points[..., :2] - values[:, None, 1:3]) <= reach).all(axis=2)
    return bool(
        placed.any()
        and (strays.sum(axis=0) <= 0.4 * placed.sum(axis=0)).all()
        and (rest.shape[1] < 2 or _are_track_numbers(rest[~np.isnan(rest[:, 1]), 1]))
    )


def _sizes(folder: Path, files: list[str], picture: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Each row's width and height (n, 1, 2): the one given, or that of its picture."""
    parts = list(folder.absolute().parts)
    if "labels" in parts:
        parts[len(parts) - 1 - parts[::-1].index("labels")] = "images"
    homes = [home for home in (folder, Path(*parts)) if home.is_dir() and not options.image_size]
    found = {Path(name).stem: home / name for home in homes for name in names_in(home, _PICTURES)}
    used, place = np.unique(picture, return_inverse=True)
    stems = [Path(files[i]).stem for i in used]
    if not all(stem in found for stem in stems):
        return in_pixels(np.ones((len(picture), 1, 2), int), options.image_size, "YOLO's points")
    return np.array([_size_of(found[stem]) for stem in stems])[place, None]


def _size_of(picture: Path) -> tuple[int, int]:
    from PIL import ExifTags, Image

    with Image.open(picture) as image:
        is_turned = image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if is_turned else image.size


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the files, changing only the edited points."""
    places, sizes, width = source.kept
    copies, edited = copied_frames(source.path, path, ".txt"), source.edited(poses)
    for row in np.flatnonzero(edited.any(axis=1)):
        name, i = places[row]
        lines = read_text(copies[name]).splitlines()
        cells = lines[i].split()
        for k in np.flatnonzero(edited[row]):
            at = _BOX + k * width
            point = poses.positions[row, k] / sizes[row, 0]
            flag = (width == 3 and float(cells[at + 2])) or 2
            third = flag if poses.confidence is None else poses.confidence[row, k]
            numbers = [0, 0, 0] if np.isnan(point).any() else [*point, third]
            cells[at : at + width] = [f"{number:.9g}" for number in numbers[:width]]
        lines = [" ".join(cells) if line == lines[i] else line for line in lines]  # repeats too
        copies[name].write_text("\n".join([*lines, ""]), encoding="utf-8")
    return []
