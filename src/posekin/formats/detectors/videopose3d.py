"""VideoPose3D: an .npz of pickled dicts by subject, action and camera, or 3D output in .npy."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from posekin.errors import InputError
from posekin.formats.containers import plain_pickle
from posekin.formats.detectors.detections import unnamed
from posekin.formats.memory import coordinates_last, from_array
from posekin.formats.options import ReadOptions
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.wording import listed

_MOVING_JOINTS = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]  # of Human3.6M's 32
_LAYOUTS = {"coco": "coco17", "h36m": "h36m"}


def _load(path: Path) -> dict[str, Any]:
    content = {}
    with zipfile.ZipFile(path) as archive:
        for key in ("positions_2d", "positions_3d", "metadata"):
            if f"{key}.npy" in archive.namelist():
                with archive.open(f"{key}.npy") as member:
                    is_first = npy.read_magic(member) == (1, 0)
                    header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                    shape, _, dtype = header(member)
                    if not dtype.hasobject or math.prod(shape) != 1:
                        raise InputError(f"`{key}` should be a dict, as VideoPose3D saves it.")
                    content[key] = plain_pickle.loads(member.read()).item()
    return content


def _clips(content: dict[str, Any]) -> Iterator[tuple[str, np.ndarray, Any]]:
    """Each recording's subject, its array, and the array's joints that are used."""
    for subject, actions in (content.get("positions_2d") or content["positions_3d"]).items():
        for views in actions.values():
            for array in views if isinstance(views, list) else [views]:
                joints = _MOVING_JOINTS if array.shape[1] == 32 else range(array.shape[1])
                yield str(subject), array, np.array(joints)


def read(path: Path, options: ReadOptions) -> Poses:
    """A clip for each subject, action and camera."""
    if path.suffix.lower() == ".npy":
        return from_array(np.array(npy.open_memmap(path, "r")), options)
    content = _load(path)
    clips = list(_clips(content))
    if not clips:
        raise InputError(f"{path} holds no poses.")
    points = np.concatenate([array[:, joints] for _, array, joints in clips])
    n_dims = 2 if "positions_2d" in content else 3
    confidence = points[..., 2].copy() if points.shape[2] > n_dims else None
    metadata = content.get("metadata", {})
    stated = _LAYOUTS.get(metadata.get("layout_name")) if points.shape[1] == 17 else None
    if options.layout is None and stated:
        options = replace(options, layout=stated)
    lengths = [len(array) for _, array, _ in clips]
    sizes = {(int(v["w"]), int(v["h"])) for v in metadata.get("video_metadata", {}).values()}
    subjects = [subject for subject, _, _ in clips]
    poses = unnamed(points[..., :n_dims], confidence, options).replace(
        clip=np.repeat(np.arange(len(clips)), lengths),
        frame=np.concatenate([np.arange(length) for length in lengths]),
        individual=np.repeat(subjects, lengths) if len(set(subjects)) > 1 else None,
        image_size=sizes.pop() if len(sizes) == 1 else None,
    )
    if len(sizes) > 1:
        return poses.noting(f"The videos differ in size ({listed(f'{w}x{h}' for w, h in sizes)}).")
    return poses


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Write the file again, with the edited points."""
    if source.path.suffix.lower() == ".npy":
        points, edited = np.load(source.path), source.edited(poses)
        view = coordinates_last(points)
        view[edited.reshape(view.shape[:-1]), : poses.n_dims] = poses.positions[edited]
        if poses.confidence is not None:
            view[..., -1] = poses.confidence.reshape(view.shape[:-1])
        with path.open("wb") as file:
            np.save(file, points)
        return []
    content, start = _load(source.path), 0
    for _, array, joints in _clips(content):
        array[:, joints, : poses.n_dims] = poses.positions[start : start + len(array)]
        start += len(array)
    with path.open("wb") as file:
        np.savez_compressed(file, **content)
    return []
