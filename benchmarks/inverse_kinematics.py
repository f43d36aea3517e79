"""Compare the .mot file with OpenSim's own inverse kinematics on the TRC of the same take.

    pip install opensim
    python benchmarks/inverse_kinematics.py ../shared OPENSIM_SETUP RAJAGOPAL.osim [PART...]

OPENSIM_SETUP is that folder of the pose2sim package, and the model comes with OpenSim. The parts
are exact, filmed and real. Each take is solved twice: by Pose2Sim's Halpe-26 setup as it is, and on
the Rajagopal model with a sacrum marker. OpenSim prints much: `| grep "^|"` leaves the table.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import opensim
from gait import filmed, takes

from posekin import Lifter, read, write

ANGLES = ("pelvis_tilt", "hip_flexion", "knee_angle", "ankle_angle", "pelvis_list",
          "pelvis_rotation", "hip_adduction", "hip_rotation", "arm_flex", "elbow_flex")  # fmt: skip
# Keypoints on the Rajagopal model's right side: joint centres and the sole, as the TRC has them.
MARKERS = {"Hip": ("femur", 0, 0, 0), "Knee": ("femur", -0.014, -0.408, -0.003),
           "Ankle": ("talus", 0, 0, 0), "Heel": ("calcn", 0.006, 0.016, -0.006),
           "BigToe": ("calcn", 0.22, -0.003, -0.029), "SmallToe": ("calcn", 0.193, -0.003, 0.017),
           "Shoulder": ("humerus", 0, 0, 0), "Elbow": ("ulna", 0, 0, 0),
           "Wrist": ("hand", 0, 0, 0)}  # fmt: skip
SACRUM = ("pelvis", -0.162, -0.008, 0)


def columns(path):
    table = opensim.TimeSeriesTable(str(path))
    return {name: table.getDependentColumn(name).to_numpy() for name in table.getColumnLabels()}


def pose2sim(setup):
    model = opensim.Model(str(setup / "Model_Pose2Sim_simple.osim"))
    model.set_MarkerSet(opensim.MarkerSet(str(setup / "Markers_Halpe26.xml")))
    return model


def rajagopal(path):
    model = opensim.Model(str(path))
    model.updMarkerSet().clearAndDestroy()
    model.updForceSet().clearAndDestroy()
    places = {"sacrum": SACRUM} | {
        side.upper() + name: (f"{body}_{side}", x, y, sign * z)
        for side, sign in (("r", 1), ("l", -1))
        for name, (body, x, y, z) in MARKERS.items()
    }
    for name, (body, *place) in places.items():
        model.addMarker(opensim.Marker(name, model.getBodySet().get(body), opensim.Vec3(*place)))
    for coordinate in model.getCoordinateSet():
        coordinate.set_clamped(coordinate.get_clamped() and "pelvis" not in coordinate.getName())
        coordinate.set_locked(coordinate.getName().startswith(("mtp", "wrist", "pro_sup")))
    return model


def solve(model, setup, seconds):
    """Scale `model` to take.trc and fit it. Returns the coordinates, and the unscaled bodies."""
    scaling = opensim.ScaleTool(str(setup / "Scaling_Setup_Pose2Sim_Halpe26.xml"))
    scaler = scaling.getModelScaler()
    has_sacrum = model.getMarkerSet().contains("sacrum")
    if has_sacrum:  # wide hips must not make the pelvis taller, and the trunk with it
        across = opensim.ArrayStr()
        across.append("Z")
        scaler.getMeasurementSet().get("pelvis").getBodyScaleSet().get(0).setAxisNames(across)
    span = opensim.ArrayDouble()
    span.append(0)
    span.append(seconds)
    scaler.setMarkerFileName("take.trc")
    scaler.setTimeRange(span)
    scaler.setPrintResultFiles(False)
    model.initSystem()
    assert scaler.processModel(model, "", 70)
    model.initSystem()
    tool = opensim.InverseKinematicsTool(str(setup / "IK_Setup_Pose2Sim_Halpe26.xml"), False)
    if has_sacrum:
        tasks = tool.getIKTaskSet()
        tasks.remove(tasks.getIndex("L5_S1_Flex_Ext"))
        task = opensim.IKMarkerTask()
        task.setName("sacrum")
        task.setWeight(2)
        tasks.cloneAndAppend(task)
    tool.setModel(model)
    tool.setMarkerDataFileName(f"{Path.cwd()}/take.trc")
    tool.setStartTime(0)
    tool.setEndTime(seconds)
    tool.setResultsDir(str(Path.cwd()))
    tool.setOutputMotionFileName(f"{Path.cwd()}/solved.mot")
    tool.run()
    shapes = [
        (b, b.get_attached_geometry(0))
        for b in model.getBodySet()
        if b.getPropertyByName("attached_geometry").size()
    ]
    unscaled = {
        b.getName() for b, mesh in shapes if (mesh.get_scale_factors().to_numpy() == 1).all()
    }
    return columns("solved.mot"), unscaled


def played(model):
    """Millimetres from the TRC's markers to the model's, when it plays take.mot."""
    state, motion, trc = model.initSystem(), opensim.TimeSeriesTable("take.mot"), read("take.trc")
    model.getSimbodyEngine().convertDegreesToRadians(motion)
    distances = []
    for row in range(0, len(trc), 5):
        for name, value in zip(
            motion.getColumnLabels(), motion.getRowAtIndex(row).to_numpy(), strict=True
        ):
            model.getCoordinateSet().get(name).setValue(state, value, False)
        model.realizePosition(state)
        distances += [
            marker.getLocationInGround(state).to_numpy()
            - trc.positions[row, trc.keypoints.index(marker.getName())]
            for marker in model.getMarkerSet()
        ]
    return 1000 * np.linalg.norm(distances, axis=1)


def compare(label, motions, setup, model_path):
    differences, unscaled, distances = defaultdict(list), set(), []
    for poses in motions:
        poses = poses.replace(frame=None, time=None)
        write(poses, "take.trc", marker_names="pose2sim")
        write(poses, "take.mot")
        ours = columns("take.mot")
        for title, model in (("Pose2Sim", pose2sim(setup)), ("Rajagopal", rajagopal(model_path))):
            theirs, left = solve(model, setup, len(poses) / poses.fps)
            unscaled |= left if title == "Pose2Sim" else set()
            for name in ours.keys() & theirs.keys():
                kind = name.removesuffix("_r").removesuffix("_l")
                differences[title, kind] += list((ours[name] - theirs[name] + 180) % 360 - 180)
        distances += list(played(model))
    for title in ("Pose2Sim", "Rajagopal"):
        found = [differences[title, kind] for kind in ANGLES]
        cells = [f"{np.abs(some).mean():.1f}° ({np.mean(some):+.1f})" for some in found]
        extra = (
            f"{np.mean(distances):.0f} mm"
            if title == "Rajagopal"
            else ", ".join(unscaled) or "all scaled"
        )
        print(f"| {label}, {title} | {' | '.join(cells)} | {extra} |", flush=True)


def main(shared, setup, model, parts):
    print("| Mean difference (and bias) | " + " | ".join(ANGLES) + " | Unscaled; played off by |")
    print("|---" * (2 + len(ANGLES)) + "|")
    for activity, every in (("walking", 8), ("running", 4), ("jumping", 6)):
        some = [take[:75] for take in takes(shared, activity)[::every]]
        if "exact" in parts:
            compare(f"Exact {activity}", some, setup, model)
        if "filmed" in parts:
            lifted = [filmed(take, Lifter.human(), seed) for seed, take in enumerate(some)]
            compare(f"Filmed {activity}", lifted, setup, model)
    if "real" in parts:
        poses = read(shared / "data/real/lift_opencap_lab.npz")
        lifted = Lifter.human().lift(poses)
        for label, clips, every in (
            ("Real walks", (2, 3), 1),
            ("Real squats and rises", (0, 1), 8),
        ):
            some = [
                lifted[lifted.clip == clip][::every].replace(fps=poses.fps / every)
                for clip in clips
            ]
            compare(label, some, setup, model)


if __name__ == "__main__":
    paths = [Path(path).absolute() for path in sys.argv[1:4]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        opensim.Logger.removeFileSink()
        opensim.Logger.setLevelString("error")
        main(*paths, sys.argv[4:] or ["exact", "filmed", "real"])
