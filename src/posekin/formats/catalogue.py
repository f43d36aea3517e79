"""The table of formats: what each can hold, and which one a file name asks for.

A format's module is imported when first used. It has `read(path, options)`, and may have
`write(poses, path, options)`, which returns notes, and `patch(poses, source, path)`, which copies
the source's file with the edited points changed. `write_chunks(chunks, path)` writes from pieces.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from posekin.errors import InputError
from posekin.poses.poses import ROW_FIELDS, Poses
from posekin.storage.archive import FilePath


@dataclass(frozen=True)
class Format:
    """One row of the table.

    Attributes:
        suffix: Of the files that are written; "" for a folder.
        writable: Whether any poses can be written. Some others can still be patched.
        dims: The numbers of coordinates that a point may have.
        keeps: The optional fields of `Poses` that survive being written.
        one_body: Whether a file holds one body's motion, in seconds.
        min_confidence: The floor under which this detector's points are not to be believed.
    """

    folder: str
    name: str
    title: str
    suffix: str
    writable: bool = True
    dims: tuple[int, ...] = (2,)
    keeps: tuple[str, ...] = ("confidence",)
    one_body: bool = False
    min_confidence: float = 0.0

    @property
    def module(self) -> ModuleType:
        """The code that reads and writes this format."""
        return import_module(f"posekin.formats.{self.folder}.{self.name.replace('-', '_')}")

    @property
    def editable(self) -> bool:
        """Whether a file can be copied with only some points changed."""
        return hasattr(self.module, "patch")

    def refusal(self, poses: Poses, n_dims: int | None = None) -> str | None:
        """Why a new file of this format cannot hold `poses` (once they have `n_dims`), if so."""
        n_dims = n_dims or poses.n_dims
        if not self.writable:
            how = (
                "written only to give back a whole, edited input" if self.editable else "only read"
            )
            return f"{self.title} files are {how}. Choose one of: {', '.join(WRITABLE)}."
        is_its_own = poses.source and poses.source.format == self.name and n_dims == poses.n_dims
        if n_dims not in self.dims and not is_its_own:
            cure = "Lift them with `posekin lift`, or write" if n_dims == 2 else "Write .trc, .c3d,"
            return (
                f"{self.title} holds {self.dims[0]}D points, and these poses are {n_dims}D. "
                f"{cure} .npz or .csv."
            )
        if self.one_body and poses.fps is None:
            what = "no frame rate" if poses.is_video else "no frame rate, being stills"
            return f"{self.title} counts in seconds, and these poses have {what}. Give --fps."
        return None


_EVERYTHING = (*ROW_FIELDS, "fps", "units", "up", "image_size", "edges")
_MOTION = ("fps", "time", "units", "up", "edges", "image_size")  # their writers explain the rest
_BOTH = (2, 3)

FORMATS = {
    entry.name: entry
    for entry in (
        Format("containers", "npz", "posekin .npz", ".npz", dims=_BOTH, keeps=_EVERYTHING),
        Format("tables", "csv", "CSV", ".csv", dims=_BOTH, min_confidence=0.1,
               keeps=("confidence", "fps", "time", "units", "std", "unfamiliar", "changed",
                      "suspicion", "contact")),
        Format("mocap", "trc", "TRC", ".trc", dims=(3,), keeps=_MOTION, one_body=True),
        Format("mocap", "c3d", "C3D", ".c3d", dims=(3,), keeps=(*_MOTION, "changed"),
               one_body=True),
        Format("mocap", "bvh", "BVH", ".bvh", dims=(3,), keeps=_MOTION, one_body=True),
        Format("mocap", "mot", "OpenSim motion", ".mot", dims=(3,), keeps=_MOTION, one_body=True),
        Format("mocap", "amc", "ASF/AMC", ".amc", writable=False, dims=(3,)),
        Format("trackers", "dlc-csv", "DeepLabCut CSV", ".csv", dims=_BOTH, min_confidence=0.1),
        Format("trackers", "dlc-h5", "DeepLabCut H5", ".h5", dims=_BOTH, min_confidence=0.1),
        Format("trackers", "sleap", "SLEAP .slp", ".slp", min_confidence=0.1,
               keeps=("confidence", "edges", "fps", "image_size")),
        Format("trackers", "sleap-analysis", "SLEAP analysis H5", ".h5", min_confidence=0.1,
               keeps=("confidence", "edges")),
        Format("detectors", "coco", "COCO JSON", ".json", min_confidence=0.1,
               keeps=("confidence", "edges", "image_size", "fps")),
        Format("detectors", "openpose", "OpenPose JSON", "", dims=_BOTH, min_confidence=0.1),
        Format("detectors", "alphapose", "AlphaPose JSON", ".json", writable=False,
               min_confidence=0.1),
        Format("detectors", "mmpose", "MMPose JSON", ".json", writable=False, dims=_BOTH,
               min_confidence=0.3),
        Format("detectors", "yolo", "YOLO-pose", "", writable=False, min_confidence=0.5),
        Format("detectors", "videopose3d", "VideoPose3D .npz", ".npz", writable=False, dims=_BOTH),
        Format("tables", "tps", "TPS", ".tps", writable=False, dims=_BOTH),
        Format("detectors", "ultralytics", "Ultralytics JSON", "", writable=False,
               min_confidence=0.5),
        Format("mocap", "vicon", "Vicon Nexus CSV", ".csv", writable=False),
        Format("trackers", "label-studio", "Label Studio JSON", ".json", writable=False),
        Format("trackers", "sleap-anipose", "SLEAP points3d.h5", ".h5", writable=False),
        Format("trackers", "dannce", "DANNCE .mat", ".mat", writable=False),
        Format("trackers", "nwb", "NWB", ".nwb", writable=False, min_confidence=0.1),
        Format("trackers", "movement", "movement .nc", ".nc", writable=False, min_confidence=0.1),
    )
}  # fmt: skip
WRITABLE = [name for name, entry in FORMATS.items() if entry.writable]


def format_named(name: str) -> Format:
    """The format that a user asked for."""
    key = name.lower().lstrip(".").replace("_", "-").replace("deeplabcut", "dlc")
    key = {"slp": "sleap", "dlc": "dlc-csv"}.get(key, key)
    if key not in FORMATS:
        raise InputError(f"No format is called {name!r}. There are: {', '.join(FORMATS)}.")
    return FORMATS[key]


def target_of(path: FilePath, format: str | None = None, poses: Poses | None = None) -> Format:
    """The format to write at `path`. A shared suffix means the format that `poses` came from."""
    name, suffix = Path(path).name.lower(), Path(path).suffix.lower()
    if format is not None:
        is_table = format.lower() in ("dlc", "deeplabcut") and suffix == ".h5"
        return format_named("dlc-h5" if is_table else format)
    if name.endswith(".analysis.h5"):
        return FORMATS["sleap-analysis"]
    if suffix != ".npz" and poses is not None and poses.source and poses.source.describes(poses):
        own = FORMATS[poses.source.format]
        if own.name == "dlc-h5" and suffix == ".csv":
            return FORMATS["dlc-csv"]
        same_kind = suffix == poses.source.path.suffix.lower() and poses.source.path.is_file()
        can_write = own.writable or (own.editable and poses.source.is_whole)
        if (suffix == own.suffix or same_kind) and can_write:
            return own
    for entry in FORMATS.values():
        if suffix and entry.suffix == suffix:
            return entry
    suffixes = dict.fromkeys(FORMATS[name].suffix for name in WRITABLE if FORMATS[name].suffix)
    raise InputError(
        f"{path} does not say which format to write. End it with one of {' '.join(suffixes)}, "
        "or give --format."
    )
