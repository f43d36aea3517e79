"""The .npz pose file: every field of `Poses`, as an array under its own name."""

import json
import struct
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from posekin.errors import InputError
from posekin.formats.containers import jsonfile
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.poses.poses import AXES, Poses
from posekin.poses.rig import Rig
from posekin.storage.archive import read_array

_SCALARS = {"fps": float, "min_confidence": float, "labelled": bool, "units": str, "up": str}
_OTHERS = ("keypoints", "edges", "pairs", "parents", "image_size", "notes")
_LABELS = ("clip", "individual", "image")  # the arrays by row that may hold text
_VERSION = 2  # the first, which states none, had no suspicion or contact
_MOST_LOADED = 2**24  # bytes of hypotheses or std. Few commands use them, so more are mapped


def read(path: Path, options: ReadOptions) -> Poses:
    """The rows in the file's order. Unknown keys are not even unpacked."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        if absent := [key for key in ("positions", "keypoints") if key not in keys]:
            raise InputError(f"{path} is not a pose file: it has no `{absent[0]}` array.")
        version = _member(archive, "format_version").item() if "format_version" in keys else 1
        if version > _VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade posekin to read it.")
        known = [key for key in (*AXES, *_SCALARS, *_OTHERS) if key in keys]
        fields: dict[str, Any] = {key: _member(archive, key) for key in known}
        if "rig" in keys:
            fields["rig"] = Rig.from_state(jsonfile.parse(_member(archive, "rig").item()))
    for key in {"suspicion", "contact"} & fields.keys() if version == 1 else ():
        if fields[key].shape != fields["positions"].shape[:2]:  # the user's own array
            del fields[key]
    fields |= {key: kind(fields[key].item()) for key, kind in _SCALARS.items() if key in fields}
    if "image_size" in fields:
        width, height = fields["image_size"].tolist()
        fields["image_size"] = (int(width), int(height))
    if "frame" in fields:
        if not np.array_equal(fields["frame"], np.round(fields["frame"])):
            raise InputError("`frame` must hold whole numbers.")
        fields["frame"] = fields["frame"].astype(np.int64, copy=False)
    for key in {"changed", "unfamiliar"} & fields.keys():
        fields[key] = fields[key].astype(bool, copy=False)
    fields["notes"] = tuple(str(note) for note in fields.get("notes", ()))
    return Poses(**fields)


def _member(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    entry = archive.getinfo(f"{key}.npy")
    if key in ("hypotheses", "std") and entry.file_size > _MOST_LOADED and not entry.compress_type:
        return _mapped(archive, entry)
    try:
        array = read_array(archive, f"{key}.npy")
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"`{key}` holds Python objects, which could run code. Save it as numbers or str."
        ) from error
    if key in AXES and key not in _LABELS and array.dtype.kind not in "fiub":
        raise InputError(f"`{key}` must hold numbers, not {array.dtype}.")
    return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array


def _mapped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    """An uncompressed array of floats, which takes memory only where it is used."""
    with open(str(archive.filename), "rb") as file:  # noqa: PTH123
        file.seek(entry.header_offset + 26)  # the lengths of the name and the extras that follow
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        npy.read_magic(file)
        shape, is_fortran, dtype = npy.read_array_header_1_0(file)
        if dtype.kind != "f":
            raise InputError(f"{entry.filename} must hold floats, not {dtype}.")
        return np.memmap(file, dtype, "c", file.tell(), shape, "F" if is_fortran else "C")


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """Write every field. Arrays are streamed, so they may be mapped from disk."""
    with zipfile.ZipFile(path, "w") as archive:
        _store(archive, poses.row_arrays() | _constants(poses))
    return []


def write_chunks(chunks: Iterable[Poses], path: Path) -> None:
    """Spool the chunks to disk, then copy each array's pieces into its member."""
    places: dict[str, list[int]] = {}
    dtypes: dict[str, np.dtype] = {}
    first, n_rows, n_chunks, notes = None, 0, 0, dict[str, None]()
    with tempfile.TemporaryFile(dir=path.parent) as spool, zipfile.ZipFile(path, "w") as archive:
        for chunk in chunks:
            first = chunk[np.arange(0)] if first is None else first
            n_rows, n_chunks = n_rows + len(chunk), n_chunks + 1
            notes |= dict.fromkeys(chunk.notes)
            for key, array in map(_plain, chunk.row_arrays().items()):
                places.setdefault(key, []).append(spool.tell())
                dtypes[key] = np.promote_types(dtypes.get(key, array.dtype), array.dtype)
                npy.write_array(spool, array, allow_pickle=False)
            if _shapes(chunk) != _shapes(first) or chunk.keypoints != first.keypoints:
                raise InputError(f"Chunk {n_chunks} has other keypoints or fields than the first.")
        assert first is not None
        for key, shape in _shapes(first).items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                header = {"descr": dtypes[key].str, "fortran_order": False}
                npy.write_array_header_1_0(member, header | {"shape": (n_rows, *shape)})
                for place in places[key]:
                    spool.seek(place)
                    member.write(npy.read_array(spool).astype(dtypes[key]).tobytes())
        _store(archive, _constants(first.replace(notes=tuple(notes))))


def _shapes(poses: Poses) -> dict[str, tuple[int, ...]]:
    return {key: array.shape[1:] for key, array in poses.row_arrays().items()}


def _constants(poses: Poses) -> dict[str, np.ndarray]:
    values = {key: getattr(poses, key) for key in (*_SCALARS, *_OTHERS)}
    values["format_version"] = _VERSION
    if poses.rig:
        values["rig"] = json.dumps(poses.rig.state(), default=np.ndarray.tolist)
    said = {key: v for key, v in values.items() if isinstance(v, np.ndarray) or v}
    return {key: np.asarray(value) for key, value in said.items()}


def _plain(item: tuple[str, np.ndarray]) -> tuple[str, np.ndarray]:
    """Names that came as Python objects, from a DataFrame say, as text."""
    key, array = item
    return key, array.astype(str) if array.dtype.hasobject else array


def _store(archive: zipfile.ZipFile, arrays: dict[str, np.ndarray]) -> None:
    for key, array in map(_plain, arrays.items()):
        with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
            npy.write_array(member, array, allow_pickle=False)
