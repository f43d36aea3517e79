"""Which format a path holds, and which paths under a folder are separate recordings."""

import os
import re
import shutil
import zipfile
from pathlib import Path

from posekin.errors import InputError
from posekin.formats.catalogue import FORMATS, Format
from posekin.formats.text import natural_key
from posekin.progress import tracked
from posekin.storage.archive import FilePath, blaming

_HEAD = 2**16  # bytes that are enough to tell text formats apart
_BY_SUFFIX = {".trc": "trc", ".c3d": "c3d", ".bvh": "bvh", ".amc": "amc", ".tps": "tps",
              ".slp": "sleap", ".nwb": "nwb", ".nc": "movement", ".mat": "dannce"}  # fmt: skip
_JSON_MARKS = (
    ("alphapose", rb'^\W*"[^"]+\.\w+"\s*:\s*\{\s*"(version|people|bodies)"'),
    ("openpose", rb'"(people|bodies)"\s*:\s*\['),
    ("label-studio", rb'"(keypointlabels|was_cancelled)"\s*:'),
    ("ultralytics", rb'"keypoints"\s*:\s*\{\s*"(x|y|visible)"\s*:\s*\['),
    ("mmpose", rb'"(meta_info|instance_info|instances)"\s*:'),
    ("coco", rb'"(annotations|images|categories|licenses)"\s*:\s*\['),
    ("alphapose", rb'"image_id"\s*:\s*"|"idx"\s*:'),
    ("coco", rb'"image_id"\s*:'),
    ("mmpose", rb'"keypoint_scores"\s*:'),
)
_DEEPLABCUT_ROW = rb'(?im)(?:^|\r)[^\w\n]*(?:scorer|bodyparts|coords)[ "]*[,;\t|]'
_VICON_TITLE = (
    rb"(?s)(\W*(Devices|Model Outputs|Joints|Segments|Events)|(.*\n)?[^\w\n]*Trajectories)"
    rb'[",;\s]+\d'
)
_FRAMEWISE = {"openpose": ".json", "ultralytics": ".json", "yolo": ".txt"}
_YOLO_LINE = rb"\W*\d+(\.0*)?([ \t]+[-+.\deE]+){6,}\s*$"


def format_of(path: FilePath) -> Format:
    """The format of a file, or of a folder that holds one recording, frame by frame."""
    path = Path(path)
    check_readable(path)
    name = _folder_format(path) if path.is_dir() else _file_format(path)
    if name is None:
        raise InputError(
            f"{path} is not in a pose format that posekin knows, or is damaged. If it is one of "
            f"{', '.join(FORMATS)}, say which with --input-format."
        )
    return FORMATS[name]


def check_readable(path: Path) -> None:
    """Refuse a path that is absent or empty."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its name and folder.")
    if not path.is_dir() and not path.stat().st_size:
        raise InputError(f"{path} is empty. Export or copy it again.")


def recordings(path: FilePath) -> list[Path]:
    """The separate inputs at or under `path`, in natural order.

    A folder of OpenPose or YOLO frames is one. Of DeepLabCut's CSV and H5 twins only the H5 is
    listed. Hidden entries and files of other kinds are left out.
    """
    path = Path(path)
    check_readable(path)
    if not (found := _recordings(path, set()) if path.is_dir() else [path]):
        raise InputError(f"{path} holds no pose files that posekin can read.")
    return found


def _recordings(folder: Path, visited: set[Path]) -> list[Path]:
    if folder.resolve() in visited:  # a link back up the tree
        return []
    visited.add(folder.resolve())
    framewise = _folder_format(folder)
    found = [folder] if framewise else []
    frames = names_in(folder, _FRAMEWISE[framewise]) if framewise else []
    for name in sorted({*names_in(folder)} - {*frames}, key=lambda x: (natural_key(x), x)):
        entry = folder / name
        if entry.is_dir():
            found += _recordings(entry, visited)
        elif entry.is_file() and _holds_poses(entry):
            found.append(entry)
    return found


def _holds_poses(path: Path) -> bool:
    """Whether a file found in a folder is an input. A damaged one is, so that it gets reported."""
    if path.suffix.lower() in (".csv", ".json") and not path.stat().st_size:
        return True
    try:
        name = _file_format(path, among_others=True)
        if name == "dlc-csv":
            return _file_format(path.with_suffix(".h5")) != "dlc-h5"
        if name in ("csv", "nwb", "movement", "dannce"):  # their suffixes are used for much else
            return bool(FORMATS[name].module.has_poses(path))
    except InputError:
        return True
    return name is not None and path.suffix.lower() != ".npy"


def names_in(folder: Path, suffix: str | tuple[str, ...] = "") -> list[str]:
    """The visible entries of a folder that end with `suffix`, in no order."""
    names = os.listdir(folder)  # noqa: PTH208 (a Path per frame doubles the time)
    return [name for name in names if name.lower().endswith(suffix) and not name.startswith(".")]


def frame_files(path: Path, suffix: str) -> tuple[Path, list[str]]:
    """The folder and the names, in natural order, of a folder's frames or of a single one."""
    if path.is_dir():
        return path, sorted(names_in(path, suffix), key=natural_key)
    return path.parent, [path.name]


def copied_frames(old: Path, new: Path, suffix: str) -> dict[str, Path]:
    """Copy a folder's frames, or a single one, and return each copy's path by its name."""
    folder, names = frame_files(old, suffix)
    if is_folder := old.is_dir() or not new.suffix:
        new.mkdir()
    copying = tracked(names, "Writing", len(names))
    return {x: shutil.copyfile(folder / x, new / x if is_folder else new) for x in copying}


def companions(path: FilePath) -> list[Path]:
    """Other files that reading `path` may depend on."""
    path = Path(path)
    if path.suffix.lower() == ".amc":
        return sorted(path.parent / name for name in names_in(path.parent, ".asf"))
    if path.is_dir() or path.suffix.lower() == ".txt":
        return FORMATS["yolo"].module.descriptions(path)
    return []


def own_suffix(path: FilePath, n_dims: int | None = None) -> str:
    """The suffix under which a result goes back into the format of `path`, or else ".npz".

    `n_dims` is given for a result with other keypoints, which has to be written afresh.
    """
    entry = format_of(path)
    if n_dims is None and (entry.writable or entry.editable):
        return "" if Path(path).is_dir() else Path(path).suffix
    return entry.suffix if entry.name == "csv" or entry.one_body else ".npz"


def _folder_format(folder: Path) -> str | None:
    for name, suffix in _FRAMEWISE.items():
        files = sorted(names_in(folder, suffix))
        spread = files[:: max(1, len(files) // 16)]
        if any(_file_format(folder / file) == name for file in spread):
            return name
    return None


def _file_format(path: Path, among_others: bool = False) -> str | None:
    suffix = path.suffix.lower()
    if not path.is_file():
        return None
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix == ".npz":
        with blaming(path, "an .npz file"), zipfile.ZipFile(path) as archive:
            members = set(archive.namelist())
        if members & {"positions_2d.npy", "positions_3d.npy"}:
            return "videopose3d"
        return "npz" if "positions.npy" in members or not among_others else None
    if suffix == ".npy":
        return "videopose3d"
    if suffix in (".h5", ".hdf5", ".hdf"):
        from posekin.formats.containers.hdf import kind_of

        return kind_of(path)
    if suffix not in (".json", ".csv", ".tsv", ".txt"):
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if suffix == ".json":
        return next((name for name, mark in _JSON_MARKS if re.search(mark, head)), None)
    if suffix == ".txt" and re.match(_YOLO_LINE, head.lstrip().partition(b"\n")[0]):
        return "yolo"
    if re.match(_VICON_TITLE, head):
        return "vicon"
    rows = re.finditer(_DEEPLABCUT_ROW, head)
    return "dlc-csv" if next(rows, None) and next(rows, None) else "csv"
