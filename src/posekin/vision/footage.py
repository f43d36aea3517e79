"""Frames from a video, a folder of pictures or an array. Colour frames are RGB.

Nothing here needs OpenCV: the one that MediaPipe installs does not load on a server.
"""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageOps

from posekin.errors import InputError
from posekin.progress import tracked
from posekin.storage import archive
from posekin.threads import workers
from posekin.vision import sources
from posekin.vision.video import Video as Video

Result = TypeVar("Result")

CHUNK = 32  # pictures that a thread takes at once


class Pictures:
    """Separate pictures, as arrays or files.

    Attributes:
        labels: What the source says of its frames, as fields of `Poses`.
        files: Where they are read from.
        notes: What the user should know of the reading.
    """

    def __init__(self, items: Any, files: Sequence[Path] = (), **labels: Any) -> None:
        if not len(items):
            raise InputError("There are no frames. Give at least one picture.")
        self.items, self.files, self.labels = items, tuple(files), labels
        self.notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.items)

    def pick(self, numbers: Iterable[int]) -> Iterator[np.ndarray]:
        """The frames with these numbers."""
        for number in numbers:
            item = self.items[number]
            yield read_picture(item) if isinstance(item, Path) else checked(item)

    def each(
        self, work: Callable[[int, np.ndarray], Result], doing: str, *, in_order: bool = False
    ) -> list[Result]:
        """`work(number, frame)` for every frame: on all cores, unless it must be `in_order`."""
        numbers = range(len(self))
        if in_order:
            return [
                work(*each) for each in tracked(enumerate(self.pick(numbers)), doing, len(self))
            ]
        chunks = [numbers[start : start + CHUNK] for start in numbers[::CHUNK]]
        with workers() as pool:
            done = pool.map(lambda chunk: list(map(work, chunk, self.pick(chunk))), chunks)
            return [result for part in tracked(done, doing, len(chunks)) for result in part]


Footage = Pictures | Video
Source = str | os.PathLike[str] | np.ndarray | Iterable[np.ndarray] | Footage


def open_footage(
    source: Source, *, fps: float | None = None, clip: np.ndarray | None = None
) -> Footage:
    """The frames of a path or an array. In a folder of folders, each one is a clip.

    `fps` and `clip` override what the source says.
    """
    footage = _opened(source)
    footage.labels |= {k: v for k, v in {"fps": fps, "clip": clip}.items() if v is not None}
    if (clip := footage.labels.get("clip")) is not None:
        footage.labels["clip"] = clip = np.asarray(clip)
        if clip.shape != (len(footage),):
            raise InputError(
                f"clip has shape {clip.shape}; give one for each of {len(footage)} frames."
            )
    return footage


def _opened(source: Source) -> Footage:
    if isinstance(source, Footage):
        return source
    if not isinstance(source, str | os.PathLike):
        return Pictures(list(source) if isinstance(source, Iterator) else source)
    path = Path(source)
    path.stat()
    if path.is_dir():
        return _folder(path)
    if path.suffix.lower() in sources.IMAGE_SUFFIXES:
        return Pictures([path], [path], image=np.array([path.name]))
    if path.suffix.lower() in sources.VIDEO_SUFFIXES:
        return Video(path)
    if not (key := sources.stack_key(path)):
        raise InputError(
            f"{path} is not footage. Give a video, a folder of pictures, or an .npz with `masks`."
        )
    with archive.blaming(path, "a stack of pictures"), zipfile.ZipFile(path) as stack:
        present = [name for name in (key, "clip", "fps") if f"{name}.npy" in stack.namelist()]
        arrays = {name: archive.read_array(stack, f"{name}.npy") for name in present}
        fps = float(arrays["fps"]) if "fps" in arrays else None
        return Pictures(arrays[key], [path], clip=arrays.get("clip"), fps=fps)


def numbers_named(footage: Footage, names: np.ndarray) -> np.ndarray:
    """The picture with each of these names, or -1 for none or several.

    Labels name a picture from some other folder, so either path may start with more folders.
    """
    own = {PurePosixPath(name).parts: i for i, name in enumerate(footage.labels["image"])}
    endings: dict[tuple[str, ...], int] = {}
    for parts, number in own.items():
        for start in range(1, len(parts)):
            endings[parts[start:]] = -1 if parts[start:] in endings else number
    found = []
    for name in names:
        parts = PurePosixPath(str(name).replace("\\", "/")).parts
        shorter = (own[parts[i:]] for i in range(len(parts)) if parts[i:] in own)
        found.append(own.get(parts, endings.get(parts, next(shorter, -1))))
    return np.array(found)


def read_picture(path: Path) -> np.ndarray:
    """A picture at its own bit depth. Of a cut-out with transparency, only the outline counts."""
    with path.open("rb") as file:
        try:
            image: Image.Image = Image.open(file)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode not in ("1", "L", "LA", "RGB", "RGBA", "F") and image.mode[0] != "I":
                image = image.convert("RGBA")  # a palette, or another colour space
            picture = np.array(image.convert("L") if image.mode == "1" else image)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(
                f"{path} is damaged, or is not a picture. Replace or remove it."
            ) from error
    return checked(picture)


def as_rgb(frame: np.ndarray, *, brighten_masks: bool = True) -> np.ndarray:
    """A frame as uint8 (height, width, 3). Deep pictures and masks of 0 and 1 fill the range."""
    if frame.dtype != np.uint8 or (brighten_masks and frame.ndim == 2 and frame.max() == 1):
        frame = np.rint(np.abs(frame) * (255 / (float(np.abs(frame).max()) or 1))).astype(np.uint8)
    return np.dstack([frame] * 3) if frame.ndim == 2 else frame


def checked(picture: Any) -> np.ndarray:
    """A contiguous frame (height, width) or (height, width, 3), as uint8 or float32."""
    picture = np.asarray(picture)
    if picture.ndim == 3 and picture.shape[2] in (1, 2, 4):
        alpha = picture[..., -1]
        colours = picture[..., :3] if picture.shape[2] == 4 else picture[..., 0]
        picture = alpha if alpha.min() < alpha.max() else colours
    is_shaped = picture.ndim >= 2 and picture.shape[2:] in ((), (3,)) and picture.size
    if not is_shaped or picture.dtype.kind not in "biuf":
        raise InputError(
            f"A frame has shape {picture.shape} and type {picture.dtype}. Give numbers, as "
            "(frames, height, width) or (frames, height, width, 3); [mask] for a single one."
        )
    if picture.dtype in (bool, np.uint8):
        return np.ascontiguousarray(picture).view(np.uint8)
    return np.nan_to_num(np.ascontiguousarray(picture, np.float32), posinf=0, neginf=0)


def _folder(folder: Path) -> Pictures:
    files = sources.picture_files(folder)
    if not files:
        kinds = ", ".join(sorted(sources.IMAGE_SUFFIXES))
        raise InputError(f"{folder} holds no pictures. They are found by their suffix: {kinds}.")
    clip = np.cumsum([False, *(a.parent != b.parent for a, b in pairwise(files))])
    names = np.array([file.relative_to(folder).as_posix() for file in files])
    return Pictures(files, files, image=names, clip=clip if clip[-1] else None)
