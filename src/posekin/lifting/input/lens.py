"""The camera: its `Lens`, by a calibration or by what is usual, and how it is held."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from posekin.body.camera import USUAL_DISTANCE, USUAL_FOCAL, body_size, unit
from posekin.errors import InputError
from posekin.storage.archive import FilePath, blaming
from posekin.wording import listed

TILT_ERROR = np.radians(0.7)  # the error of a tilt that the user knows
_NEAREST = 4.5  # body sizes; a subject that seems nearer was cropped or zoomed in on
_TINY = 5  # coordinates that all stay below this are not pixels
_OUTSIDE = 0.75  # of a picture's side, from its centre; no detector finds a subject that far out


@dataclass(frozen=True)
class Lens:
    """A camera, in OpenCV's terms.

    Attributes:
        centre, focal: (2,) in pixels.
        size: The picture's, if known.
        distortions: k1, k2, p1, p2, k3, or a fisheye's k1 to k4.
        up: (3,) the z axis of the calibration's room, if it has one.
    """

    centre: np.ndarray
    focal: np.ndarray
    size: tuple[int, int] | None
    distortions: np.ndarray = field(default_factory=lambda: np.zeros(5))
    fisheye: bool = False
    up: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def assumed(
        cls, points: np.ndarray, image_size: tuple[int, int] | None, focal: float | None
    ) -> Self:
        """What is not given is taken from `points` (n, K, 2) that show a body."""
        some, notes, doubt = points[:: 1 + len(points) // 2000], [], "is unknown"
        if (size := image_size) is not None:
            is_tiny = np.nanmax(np.abs(some)) < _TINY < min(size)
            if is_tiny or np.abs(np.nanmedian(some, (0, 1)) / size - 0.5).max() > _OUTSIDE:
                doubt = f"{size[0]:g}x{size[1]:g} does not fit the points"
                size = None
        if size is None:
            low, high = np.nanquantile(some, [0.01, 0.99], (0, 1))
            centre, least = (low + high) / 2, USUAL_FOCAL * (high - low).max()
            guess = max(least, USUAL_DISTANCE * body_size(some))
            notes.append(
                f"The image size {doubt}, so the subject was taken to be central (--image-size)."
            )
        else:
            centre = np.divide(size, 2)
            guess = max(USUAL_FOCAL * max(size), _NEAREST * body_size(some))
        if focal is None:
            notes.append(f"Assumed a focal length of {guess:.0f} px (--focal-length).")
        return cls(centre, np.full(2, focal or guess), size, notes=tuple(notes))

    @classmethod
    def read(
        cls, path: FilePath, image_size: tuple[int, int] | None, sources: tuple[Path, ...] = ()
    ) -> Self:
        """From a Pose2Sim or Anipose TOML file.

        Of several cameras, this takes the one in `FILE.toml:NAME`, or the one that the paths of
        the `sources` name.
        """
        file, colon, wanted = str(path).partition(".toml:")
        file += colon[:-1]
        with blaming(file, "a Pose2Sim or Anipose calibration"):
            tables = tomllib.loads(Path(file).read_text("utf-8-sig")).items()
            cameras = {
                str(table.get("name", key)): table
                for key, table in tables
                if isinstance(table, dict) and "matrix" in table
            }
            if not cameras:
                raise ValueError("no camera has a matrix")
            name = _chosen(list(cameras), wanted, sources, file)
            camera = cameras[name]
            matrix, size = np.reshape(camera["matrix"], (3, 3)), np.reshape(camera["size"], 2)
            distortions = np.pad(np.ravel(camera.get("distortions", [])), (0, 5))[:5]
            if not (np.isfinite([*matrix.flat, *distortions]).all() and min(matrix.diagonal()) > 0):
                raise ValueError("its matrix is no camera's")
            turns = {key: np.reshape(c.get("rotation", [0, 0, 0]), 3) for key, c in cameras.items()}
            up = None
            # Without a room, a calibration measures its rotations from one of the cameras.
            if min(np.abs(turn).max() for turn in turns.values()) > 0.1:
                from scipy.spatial.transform import Rotation

                up = Rotation.from_rotvec(turns[name]).apply([0, 0, 1])
        scale = np.ones(2) if image_size is None else np.divide(image_size, size)
        if abs(np.log(scale[0] / scale[1])) > 0.02:
            raise InputError(
                f"{name} was calibrated at {size[0]:g}x{size[1]:g}, and these pictures have "
                f"another shape: {size[0] * scale[0]:g}x{size[1] * scale[1]:g}."
            )
        if abs(np.log(scale).mean()) > 0.02:  # the same picture, resized
            matrix = matrix * scale.mean()
        picture = image_size or (int(size[0]), int(size[1]))
        fisheye, notes = bool(camera.get("fisheye")), (f"Used the calibration of {name}.",)
        return cls(matrix[:2, 2], matrix.diagonal()[:2], picture, distortions, fisheye, up, notes)

    def rays(self, points: np.ndarray) -> np.ndarray:
        """x/z and y/z of pixels (..., 2)."""
        bent = (points - self.centre.astype(np.float32)) / self.focal.astype(np.float32)
        rays = bent.astype(np.float32, copy=False)
        if self.fisheye:
            seen = angle = np.linalg.norm(bent, axis=-1, keepdims=True) + 1e-9
            for _ in range(10):
                angle = seen / np.polyval([*self.distortions[3::-1], 1], angle**2)
            rays = bent * np.tan(angle.clip(0, 1.5)) / seen
        elif self.distortions.any():
            k1, k2, p1, p2, k3 = self.distortions
            for _ in range(10):
                square = np.sum(rays**2, axis=-1, keepdims=True)
                tangential = 2 * rays * (rays @ [p2, p1])[..., None] + square * [p2, p1]
                rays = (bent - tangential) / np.polyval([k3, k2, k1, 1], square).clip(0.3, 3)
        return rays.astype(np.float32, copy=False)


@dataclass(frozen=True)
class Camera:
    """What is known of the camera.

    Attributes:
        size, focal: The picture's, and the focal length in pixels.
        calibrated: Its lens. That has an axis, which is used if it proves to be the vertical.
        moving, mirrored: Whether it pans or travels, and whether its picture is a mirror image.
        tilt: Degrees by which it looks down.
        roll: Radians by which it is turned about its axis, in whole quarters.
    """

    size: tuple[int, int] | None = None
    focal: float | None = None
    calibrated: Lens | None = None
    moving: bool = False
    mirrored: bool = False
    tilt: float | None = None
    roll: float = 0.0

    @classmethod
    def described(
        cls,
        size: tuple[int, int] | None,
        sources: tuple[Path, ...],
        focal_length: float | None = None,
        mirrored: bool = False,
        camera: str = "fixed",
        tilt: float | None = None,
        calibration: FilePath | None = None,
    ) -> Self:
        """From the options of `Lifter.lift`, which are checked."""
        check_camera(size, focal_length)
        if camera not in ("fixed", "moving"):
            raise InputError(f"camera is {camera!r}; it must be fixed or moving.")
        if tilt is not None and not -90 <= tilt <= 90:
            raise InputError(
                f"The tilt is {tilt}; give degrees from -90 (up) to 90 (straight down)."
            )
        lens = None
        if calibration is not None:
            if focal_length is not None:
                raise InputError(
                    "A calibration has its own focal length. Leave out --focal-length."
                )
            lens = Lens.read(calibration, size, sources)
            size, focal_length = lens.size, lens.focal[0]
        return cls(size, focal_length, lens, camera == "moving", mirrored, tilt)

    def lens(self, points: np.ndarray) -> Lens:
        """The calibrated one, or else one that is assumed from `points` (n, K, 2) of a body."""
        return self.calibrated or Lens.assumed(points, self.size, self.focal)

    def vertical(self, up: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimates `up` (n, 3) and their `error` (n,), corrected by what is known."""
        if self.tilt is not None:
            tilt, sideways = np.radians(self.tilt), unit(up * [1, 1, 0])
            return np.cos(tilt) * sideways - [0, 0, np.sin(tilt)], np.full(len(up), TILT_ERROR)
        if self.calibrated and (axis := self.calibrated.up) is not None and not self.moving:
            agrees = np.abs(cosine := up @ axis) > np.cos(np.radians(20))
            told = np.sign(cosine)[:, None] * axis
            return np.where(agrees[:, None], told, up), np.where(agrees, TILT_ERROR, error)
        return up, error


def check_camera(image_size: tuple[int, int] | None, focal: float | None) -> None:
    """Refuse what no camera has."""
    if focal is not None and not 0 < focal < np.inf:
        raise InputError(f"The focal length is {focal}; it must be a positive number of pixels.")
    if image_size is not None and (np.shape(image_size) != (2,) or not np.min(image_size) > 0):
        raise InputError(f"image_size is {image_size!r}; give (width, height) in pixels.")


def pixels_per_unit(points: np.ndarray, image_size: tuple[int, int] | None) -> np.ndarray | None:
    """The picture's size (2,) if `points` (n, K, 2) are fractions of it, and otherwise None."""
    some = points[:: 1 + len(points) // 2000]
    known = some[np.isfinite(some) & (some != 0)]
    # A detector puts a few points outside the picture.
    if not known.size or np.abs(known).max() > _TINY or np.mean((known > 0) & (known < 1)) < 0.75:
        return None
    if image_size is None:
        raise InputError(
            "The points lie between 0 and 1, as fractions of the picture do, and its shape is "
            "unknown. Give its size, such as --image-size 1920x1080."
        )
    return np.array(image_size, np.float32) if min(image_size) > _TINY else None


def _chosen(names: list[str], wanted: str, sources: tuple[Path, ...], file: str) -> str:
    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    typed = [plain(part) for source in sources for part in source.parts[-2:]]
    if wanted:
        found = [name for name in names if plain(name) == plain(wanted)]
    else:
        found = [n for n in names if len(plain(n)) > 3 and any(plain(n) in t for t in typed)]
        found = found if len(names) > 1 else names
    if len(found) != 1:
        raise InputError(
            f"{file} has the cameras {listed(names)}. Say which one filmed this, as in "
            f"--calibration {file}:{names[0]}"
        )
    return found[0]
