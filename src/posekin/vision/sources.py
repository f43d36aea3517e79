"""Which paths hold footage. Imports nothing heavy, so that any command can ask."""

import re
import zipfile
from pathlib import Path

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
KEYPOINT_SUFFIXES = {".csv", ".h5", ".json", ".slp"}
STACK_KEYS = ("masks", "images")  # of an .npz


def is_footage(path: Path) -> bool:
    """Whether `path` is a video, a picture, a stack of pictures, or a folder of pictures.

    Pictures beside keypoint files, as in a labelled data set, are that set's illustrations.
    """
    if not path.is_dir():
        return path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES or bool(stack_key(path))
    suffixes = [file.suffix.lower() for file in _visible(path)]
    is_labelled = not KEYPOINT_SUFFIXES.isdisjoint(suffixes) or suffixes.count(".txt") > 2  # YOLO's
    return not is_labelled and not IMAGE_SUFFIXES.isdisjoint(suffixes)


def lone_videos(path: Path) -> list[Path]:
    """The videos under a folder, unless they only illustrate keypoint files or pictures there."""
    files = _visible(path) if path.is_dir() else []
    if any(file.suffix.lower() in KEYPOINT_SUFFIXES | IMAGE_SUFFIXES | {".npz"} for file in files):
        return []
    return sorted(file for file in files if file.suffix.lower() in VIDEO_SUFFIXES)


def stack_key(path: Path) -> str | None:
    """The name under which an `.npz` holds pictures, if it does."""
    if path.suffix.lower() != ".npz" or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return next((key for key in STACK_KEYS if f"{key}.npy" in archive.namelist()), None)


def picture_files(folder: Path) -> list[Path]:
    """The pictures in a folder and below it, with numbers in order: 2.png before 10.png."""

    def order(file: Path) -> list[list[object]]:
        parts = (re.split(r"(\d+)", part) for part in file.relative_to(folder).parts)
        return [[int(bit) if i % 2 else bit for i, bit in enumerate(bits)] for bits in parts]

    return sorted((f for f in _visible(folder) if f.suffix.lower() in IMAGE_SUFFIXES), key=order)


def _visible(folder: Path) -> list[Path]:
    depth = len(folder.parts)
    files = folder.rglob("*")
    return [f for f in files if not any(part.startswith(".") for part in f.parts[depth:])]
