"""What a file cannot say, and which part of it is wanted."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from posekin.errors import InputError
from posekin.formats.catalogue import format_named
from posekin.storage.archive import FilePath


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read`. All but `world` are options of every command that reads poses.

    Attributes:
        format: The input's format, where its name and content mislead.
        layout: A layout's name, "numbered", or the keypoints' names, for unnamed points.
        fps, units, up: Supply or overrule what the file says. Coordinates are not converted.
        image_size: Width and height in pixels, or "1080x1920".
        person: An individual's name, or its rank in prominence from 1.
        start, end: The first and last frame to keep, by the source's frame numbers.
        min_confidence: Points below it count as missing for inference.
        map: New names by old name, or "old=new,old=new".
        pairs: Left and right keypoints' names, or "left:right,left:right".
        world: Whether to take MediaPipe's world landmarks, in 3D, and not those in the picture.
        negative_missing: Whether a negative coordinate marks a missing point, as in tpsDig.
    """

    format: str | None = None
    layout: str | Sequence[str] | None = None
    fps: float | None = None
    units: str | None = None
    up: str | None = None
    image_size: tuple[int, int] | None = None
    person: str | int | None = None
    start: int | None = None
    end: int | None = None
    min_confidence: float | None = None
    map: Mapping[str, str] | None = None
    pairs: Sequence[Sequence[str]] | None = None
    negative_missing: bool = False
    world: bool = False

    @property
    def floor(self) -> float:
        """The confidence under which the format's points are not to be believed."""
        return format_named(self.format).min_confidence if self.format else 0.0

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Checked options, from Python's values or the command line's text."""
        values = {name: value for name, value in given.items() if value is not None}
        known = cls.__dataclass_fields__
        if unknown := [name for name in values if name not in known]:
            raise InputError(f"{unknown[0]} is not a reading option. Use {', '.join(known)}.")
        if "image_size" in values:
            values["image_size"] = _image_size(values["image_size"])
        if isinstance(values.get("map"), str):
            values["map"] = dict(_couples(values["map"], "=", "--map snout=nose,LHip=left_hip"))
        if isinstance(values.get("pairs"), str):
            values["pairs"] = _couples(values["pairs"], ":", "--pairs paw1:paw2,ear1:ear2")
        if "up" in values:
            values["up"] = str(values["up"]).lower().removeprefix("+")
        if not 0 < values.get("fps", 1) < float("inf"):
            raise InputError(f"--fps is {values['fps']}; it must be a positive number.")
        if not (floor := values.get("min_confidence", 0)) >= 0:
            raise InputError(f"--min-confidence is {floor}; it must be 0 or more.")
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """The options of `write` that reach a format's writer.

    Attributes:
        marker_names: "pose2sim" names a TRC's markers as Pose2Sim's OpenSim models do.
        rig: A BVH file whose hierarchy a person's motion is put on.
        force: Write even poses that are nearly all unfamiliar to a format that drops that mark.
    """

    marker_names: str | None = None
    rig: FilePath | None = None
    force: bool = False


def _image_size(size: str | Sequence[int]) -> tuple[int, int]:
    text = size if isinstance(size, str) else "x".join(f"{side:.0f}" for side in size)
    found = re.fullmatch(r"\s*([1-9]\d{0,6})\s*[xX×*, ]\s*([1-9]\d{0,6})\s*", text)
    if not found:
        raise InputError(f"--image-size is {size!r}. Give width and height, as in 1920x1080.")
    return int(found[1]), int(found[2])


def _couples(text: str, between: str, example: str) -> list[tuple[str, str]]:
    couples = [[name.strip() for name in part.split(between)] for part in text.split(",")]
    if any(len(couple) != 2 or not all(couple) for couple in couples):
        raise InputError(f"{text!r} was not understood. Write it as in {example}.")
    return [(first, second) for first, second in couples]
