"""DeepLabCut H5: a DataFrame as pandas stores it, in its table or its fixed layout."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import hdf, plain_pickle
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.trackers import deeplabcut
from posekin.poses.poses import Poses
from posekin.poses.source import Source

_KEYS = ("df_with_missing", "tracks")


# The levels' names, and the columns' labels in the order shown.
Levels = tuple[list[str], list[tuple[Any, ...]]]


class _Block(NamedTuple):
    """Columns of one type: a dataset or a field of one, their labels, and their numbers."""

    dataset: str
    field: str | None
    labels: list[tuple[Any, ...]]
    values: np.ndarray


def read(path: Path, options: ReadOptions) -> Poses:
    """Predictions as tracks, and labels as stills."""
    with hdf.opened(path) as file:
        keys = hdf.data_frames(file)
        key = next((key for key in _KEYS if key in keys), keys[0])
        group = hdf.member(file, key)
        (names, shown), blocks, index = (_read_table if "table" in group else _read_fixed)(group)
    labels = [label for block in blocks for label in block.labels]
    place = {label: j for j, label in enumerate(labels)}
    levels = dict(zip(names, zip(*labels, strict=True), strict=True))
    columns = deeplabcut.columns_of(levels, [place[label] for label in shown if label in place])
    numbers = blocks[0].values if len(blocks) == 1 else np.hstack([b.values for b in blocks])
    numbers = numbers if numbers.dtype in (np.float32, np.float64) else numbers.astype(float)
    poses = deeplabcut.poses_of(columns, numbers, index, path.name)
    homes = [(block.dataset, block.field, len(block.labels)) for block in blocks]
    source = Source((str(levels.get("scorer", ["posekin"])[0]), homes, columns))
    notes = [f"Of the file's {len(keys)} tables, {key} was read."] if len(keys) > 1 else []
    return poses.replace(source=source).noting(*notes)


def _read_table(group: h5py.Group) -> tuple[Levels, list[_Block], np.ndarray]:
    table = hdf.member(group, "table")
    names = _unpickled(group, "info").get(1, {}).get("names", [])
    _require_levels(len(names))
    records = table[()]
    blocks = [
        _Block(table.name, field, _unpickled(table, f"{field}_kind"), records[field])
        for field in _unpickled(group, "values_cols")
        if records[field].dtype.kind in "fiu"
    ]
    return (names, _unpickled(group, "non_index_axes")[0][1]), blocks, _decoded(records["index"])


def _read_fixed(group: h5py.Group) -> tuple[Levels, list[_Block], np.ndarray]:
    _require_levels(n_levels := group.attrs.get("axis0_nlevels", 1))
    names = [hdf.text(hdf.member(group, f"axis0_level{i}").attrs["name"]) for i in range(n_levels)]
    blocks = []
    for i in range(group.attrs["nblocks"]):
        dataset = hdf.member(group, f"block{i}_values")
        labels = list(zip(*_axis(group, f"block{i}_items"), strict=True))
        values = _content(dataset)
        with suppress(ValueError):  # text, such as Lightning Pose's column of train and test
            values = values if values.dtype.kind == "f" else values.astype(float)
            blocks.append(_Block(dataset.name, None, labels, values))
    index = _axis(group, "axis1")
    rows = index[0] if len(index) == 1 else deeplabcut.joined_paths(index)
    return (names, list(zip(*_axis(group, "axis0"), strict=True))), blocks, rows


def _require_levels(n_levels: int) -> None:
    if n_levels < 2:
        raise InputError("Its table lacks DeepLabCut's column levels, bodyparts and coords.")


def _axis(group: h5py.Group, key: str) -> list[np.ndarray]:
    """Each level of an index."""
    if hdf.text(group.attrs[f"{key}_variety"]) != "multi":
        return [_decoded(_content(hdf.member(group, key)))]
    n = group.attrs[f"{key}_nlevels"]
    levels = [_decoded(_content(hdf.member(group, f"{key}_level{i}"))) for i in range(n)]
    return [level[hdf.member(group, f"{key}_label{i}")[()]] for i, level in enumerate(levels)]


def _content(dataset: h5py.Dataset) -> np.ndarray:
    if "shape" in dataset.attrs:  # how pandas marks an empty array
        raise InputError("Its table is empty.")
    if dataset.dtype.hasobject:
        return np.asarray(plain_pickle.loads(dataset[0].tobytes()))
    return np.asarray(dataset[()])


def _unpickled(node: h5py.HLObject, name: str) -> Any:
    return plain_pickle.loads(bytes(node.attrs[name]))


def _decoded(index: np.ndarray) -> np.ndarray:
    return index.copy() if index.dtype.kind in "iuf" else np.array([*map(hdf.text, index)], str)


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' cells."""
    _, homes, columns = source.kept
    places = np.arange(len(poses))[:, None] // len(columns.individuals)
    rows, chosen, values = columns.edits(poses, source, places)
    with hdf.writing(path, source.path) as file:
        for name, field, width in homes:
            if (here := (chosen >= 0) & (chosen < width)).any():
                content = file[name][()]
                cells = content[field] if field else content
                if cells.dtype.kind != "f":  # whole pixels or a pickle cannot take the new values
                    break
                cells[rows[here], chosen[here]] = values[here]
                file[name][...] = content
            chosen -= width
        else:
            return []
    return write(poses, path, WriteOptions())


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new table in pandas' fixed layout, which needs no pickles."""
    table = deeplabcut.Table(poses)
    with hdf.writing(path) as file:
        group = file.create_group(_KEYS[0])
        _label(group, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8")
        _label(group, errors="strict", ndim=2, nblocks=1, axis1_variety="regular")
        for key in ("axis0", "block0_items"):
            _label(group, **{f"{key}_variety": "multi"})
            group.attrs[f"{key}_nlevels"] = len(table.levels)
            for i, (name, row) in enumerate(table.levels.items()):
                distinct, codes = np.unique(row, return_inverse=True)
                level = _store_index(group, f"{key}_level{i}", distinct)
                _label(level, name=name, **{f"{key}_name{i}": name})
                group[f"{key}_label{i}"] = codes
        _store_index(group, "axis1", table.index)
        shape = (len(table.index), len(table.chosen))
        values = group.create_dataset("block0_values", shape, float)
        _label(values, transposed=1)
        for rows, block in table.blocks():
            values[rows] = block
    return table.grid.notes


def _store_index(group: h5py.Group, name: str, labels: np.ndarray) -> h5py.Dataset:
    is_text = labels.dtype.kind == "U"
    dataset = group.create_dataset(name, data=hdf.encoded(labels.tolist()) if is_text else labels)
    _label(dataset, kind="string" if is_text else "integer")
    return dataset


def _label(node: h5py.HLObject, **attributes: str | int) -> None:
    """Attributes as PyTables stores them: text of fixed length, marked as UTF-8."""
    for name, value in attributes.items():
        kind = h5py.string_dtype("utf-8", len(value)) if isinstance(value, str) else int
        node.attrs[name] = np.array(value, kind)
