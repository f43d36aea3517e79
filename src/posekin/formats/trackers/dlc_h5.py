"""DeepLabCut H5: a DataFrame as pandas stores it, in its table or its fixed layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import hdf, plain_pickle
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.tables.columns import Columns
from posekin.formats.trackers import deeplabcut
from posekin.poses.poses import Poses
from posekin.poses.source import Source

_KEYS = ("df_with_missing", "tracks")


@dataclass(frozen=True)
class _Block:
    """Columns of one type: a dataset, or a field of one, and the columns' labels."""

    dataset: str
    field: str | None
    labels: list[tuple[Any, ...]]
    is_pickled: bool = False


@dataclass(frozen=True)
class _Kept:
    blocks: list[_Block]
    columns: Columns
    scorer: str


def read(path: Path, options: ReadOptions) -> Poses:
    """Predictions as tracks, and labels as stills."""
    with hdf.opened(path) as file:
        keys = hdf.data_frames(file)
        key = next((key for key in _KEYS if key in keys), keys[0])
        group = hdf.member(file, key)
        layout = _read_table if "table" in group else _read_fixed
        names, shown, blocks, values, index = layout(group)
    labels = [label for block in blocks for label in block.labels]
    order = {label: place for place, label in enumerate(shown)}
    levels = dict(zip(names, zip(*labels, strict=True), strict=True))
    columns = deeplabcut.columns_of(levels, [order[label] for label in labels])
    arrays = columns.gather(values[0] if len(values) == 1 else np.concatenate(values, axis=1))
    del values
    poses = deeplabcut.poses_of(columns, arrays, index, name=path.name)
    scorer = str(levels.get("scorer", ["posekin"])[0])
    notes = [f"Of the file's {len(keys)} tables, {key} was read."] if len(keys) > 1 else []
    return poses.replace(source=Source(_Kept(blocks, columns, scorer))).noting(*notes)


# The levels' names, the columns' labels in the order shown, the blocks, their values, the index.
_Frame = tuple[list[str], list[tuple[Any, ...]], list[_Block], list[np.ndarray], np.ndarray]


def _read_table(group: h5py.Group) -> _Frame:
    table = hdf.member(group, "table")
    names = _unpickled(group, "info").get(1, {}).get("names", [])
    _require_levels(len(names))
    records = table[()]
    blocks = [
        _Block(table.name, field, _unpickled(table, f"{field}_kind"))
        for field in _unpickled(group, "values_cols")
        if records[field].dtype.kind in "fiu"
    ]
    values = [_floats(records[block.field]) for block in blocks]
    return (
        names,
        _unpickled(group, "non_index_axes")[0][1],
        blocks,
        values,
        _decoded(records["index"]),
    )


def _read_fixed(group: h5py.Group) -> _Frame:
    _require_levels(group.attrs.get("axis0_nlevels", 1))
    levels = [hdf.member(group, f"axis0_level{i}") for i in range(group.attrs["axis0_nlevels"])]
    names = [hdf.text(level.attrs["name"]) for level in levels]
    blocks, values = [], []
    for i in range(group.attrs["nblocks"]):
        dataset = hdf.member(group, f"block{i}_values")
        labels = list(zip(*_axis(group, f"block{i}_items"), strict=True))
        try:
            values.append(_floats(_content(dataset)))
        except InputError:
            raise
        except ValueError:  # text, such as Lightning Pose's column of train and test
            continue
        blocks.append(_Block(dataset.name, None, labels, dataset.dtype.hasobject))
    index = _axis(group, "axis1")
    rows = index[0] if len(index) == 1 else deeplabcut.joined_paths(index)
    return names, list(zip(*_axis(group, "axis0"), strict=True)), blocks, values, rows


def _require_levels(n_levels: int) -> None:
    if n_levels < 2:
        raise InputError("Its table lacks DeepLabCut's column levels, bodyparts and coords.")


def _axis(group: h5py.Group, key: str) -> list[np.ndarray]:
    """Each level of an index."""
    if hdf.text(group.attrs[f"{key}_variety"]) != "multi":
        return [_decoded(_content(hdf.member(group, key)))]
    return [
        _decoded(_content(hdf.member(group, f"{key}_level{i}")))[
            hdf.member(group, f"{key}_label{i}")[()]
        ]
        for i in range(group.attrs[f"{key}_nlevels"])
    ]


def _content(dataset: h5py.Dataset) -> np.ndarray:
    if "shape" in dataset.attrs:  # how pandas marks an empty array
        raise InputError("Its table is empty.")
    if dataset.dtype.hasobject:
        return np.asarray(plain_pickle.loads(dataset[0].tobytes()))
    return np.asarray(dataset[()])


def _unpickled(node: h5py.HLObject, name: str) -> Any:
    return plain_pickle.loads(bytes(node.attrs[name]))


def _floats(values: np.ndarray) -> np.ndarray:
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)


def _decoded(index: np.ndarray) -> np.ndarray:
    return index.copy() if index.dtype.kind in "iuf" else np.array([*map(hdf.text, index)], str)


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' cells."""
    kept: _Kept = source.kept
    rows, columns, values = kept.columns.edits(poses, source)
    if any(block.is_pickled for block in kept.blocks):
        return write(poses, path, WriteOptions())
    first = 0
    with hdf.writing(path, source.path) as file:
        for block in kept.blocks:
            here = (first <= columns) & (columns < first + len(block.labels))
            if here.any():
                content = file[block.dataset][()]
                cells = content[block.field] if block.field else content
                if cells.dtype.kind != "f":  # whole pixels cannot hold the new values
                    break
                cells[rows[here], columns[here] - first] = values[here]
                file[block.dataset][...] = content
            first += len(block.labels)
        else:
            return []
    return write(poses, path, WriteOptions())


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new table in pandas' fixed layout, which needs no pickles."""
    table = deeplabcut.Table.of(poses, poses.source.kept.scorer if poses.source else "posekin")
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
        if isinstance(value, str):
            node.attrs[name] = np.array(value.encode(), h5py.string_dtype("utf-8", len(value)))
        else:
            node.attrs[name] = value
