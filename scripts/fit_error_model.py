"""Measure real detectors against their truth:  python scripts/fit_error_model.py ../shared

Writes the statistics that `ErrorModel.typical` blends.
"""

import json
import sys
from pathlib import Path

import numpy as np

from posekin import read
from posekin.poses.names import mirror_order
from posekin.simulation import error_model
from posekin.simulation.error_model import ErrorModel

CREDIT = (
    "Statistics of data from OpenCap (Uhlrich, Falisse, Kidzinski and others), Pose2Sim (David "
    "Pagnon and others), Rat 7M as prepared for GIMBAL, and the Paninski lab (mirror, fly)."
)
SOURCES = {
    "opencap_lab": ["repair_opencap_lab", "lift_opencap_lab"],
    "pose2sim": [
        "repair_pose2sim_mediapipe",
        "repair_pose2sim_openpose",
        "lift_pose2sim_mediapipe",
    ],
    "rat": ["repair_rat"],
    "mirror": ["repair_mirror"],
    "fly": ["repair_fly"],
}


def projected(task: dict) -> tuple[np.ndarray, np.ndarray]:
    """The 3D truth in pixels, with each joint's steady offset in its clip, and the body's size."""
    rays = task["truth_all"] / task["truth_all"][..., 2:]
    truth = (rays @ task["truth_intrinsics"][task["clip"]].transpose(0, 2, 1))[..., :2]
    known = np.isfinite(truth[..., 0]).all(axis=0)
    size = np.empty(len(truth))
    for clip in np.unique(task["clip"]):
        cells = np.ix_(task["clip"] == clip, known)
        size[task["clip"] == clip] = np.median(np.sqrt(truth[cells].var(axis=1).sum(axis=1)))
        truth[cells] += np.nanmedian(task["positions"][cells] - truth[cells], axis=0)
    return truth, size


def fitted(path: Path) -> ErrorModel:
    poses, task = read(path), dict(np.load(path))
    truth, size = (task["truth"], task["size"]) if "size" in task else projected(task)
    twin = mirror_order(poses.keypoints)
    return ErrorModel.fit(poses.positions, poses.confidence, truth, size, poses.tracks().step, twin)


if __name__ == "__main__":
    folder, sources = Path(sys.argv[1]) / "data/real", {}
    for source, names in SOURCES.items():
        model = ErrorModel.blend([fitted(folder / f"{name}.npz") for name in names])
        sources[source] = {key: np.round(value, 4).tolist() for key, value in model.state().items()}
    lines = ",\n".join(f'  "{name}": {json.dumps(state)}' for name, state in sources.items())
    text = f'{{"credit": "{CREDIT}", "sources": {{\n{lines}\n}}}}\n'
    Path(error_model.__file__).with_name("detectors.json").write_text(text, "utf-8")
