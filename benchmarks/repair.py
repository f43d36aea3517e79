"""Accuracy and speed of the repair:  python benchmarks/repair.py SHARED [PART...]

The parts are real, calibration, tasks and speed. A real set is held out: its settings were chosen
(by scripts/choose_repair_settings.py), and its error model was fitted, without its source. `real`
also scores the defaults, which have seen every source. The other parts run with the defaults.
"""

import json
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

from posekin import Repairer, read
from posekin.repair.settings import FAR, RIGHT, Settings
from posekin.simulation.error_model import ErrorModel

REAL = {  # each set's source
    "opencap_lab": "opencap_lab",
    "pose2sim_mediapipe": "pose2sim",
    "pose2sim_openpose": "pose2sim",
    "rat": "rat",
    "mirror": "mirror",
    "fly": "fly",
}
FROM_TRACK = ("repair_rat", "repair_fly")


def repairer_for(path, **options):
    """From the examples beside the file, from the track itself, or the built-in human."""
    examples = path.with_name(f"{path.stem}_examples.npz")
    if examples.exists():
        return Repairer(**options).fit(read(examples))
    if path.stem in FROM_TRACK:
        return Repairer(**options).fit(read(path))
    return Repairer.human(**options)


def scored(task, poses):
    return import_module("score").score(task, poses.row_arrays())


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def repaired_real(shared, held_out=True):
    folds = json.loads(Path(__file__).with_name("repair_settings.json").read_text())
    for name, source in REAL.items():
        path = shared / f"data/real/repair_{name}.npz"
        options = {"errors": ErrorModel.typical(source), "settings": Settings(**folds[source])}
        repairer = repairer_for(path, **(options if held_out else {}))
        yield name, dict(np.load(path)), repairer.repair(read(path))


def real(shared):
    real_table("Held out", repaired_real(shared))
    real_table("With the defaults", repaired_real(shared, held_out=False))
    print("\nThe smoother's figures are in brackets.")


def real_table(title, repaired):
    heading(title, "Untouched", "Error", "Far left", "Damaged", "Precision", "Far trusted")
    for name, task, poses in repaired:
        with warnings.catch_warnings(action="ignore"):
            rival = import_module("score").score(task, import_module("smoother").run(task))
        ours = scored(task, poses)
        forms = {"error": ".3f", "far_left": ".0%", "damaged": ".2%", "precision": ".2f"}
        cells = [f"{ours[key]:{form}} ({rival[key]:{form}})" for key, form in forms.items()]
        row(name, f"{ours['error_before']:.3f}", *cells, f"{ours['far_trusted']:.2f}")


def calibration(shared):
    found = []
    for _, task, poses in repaired_real(shared):
        before, after = (
            np.linalg.norm(points - task["truth"], axis=2) / task["size"][:, None]
            for points in (task["positions"], poses.positions)
        )
        stated = np.nan if poses.confidence is None else poses.confidence
        confidence = np.where(poses.changed & np.isfinite(after), stated, np.nan)
        suspicion = np.where(np.isfinite(before), poses.suspicion, np.nan)
        each = confidence, after < RIGHT, suspicion, before > FAR
        found.append(np.reshape(each, (4, -1)))
    confidence, right, suspicion, far = np.hstack(found)
    heading("Stated", "Repaired points that are right", "Suspected points that were far off")
    for low, high in (0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1):
        groups = [
            truth[(low < stated) & (stated <= high)]
            for stated, truth in ((confidence, right), (suspicion, far))
        ]
        row(
            f"{low} to {high}", *(f"{g.mean():.0%} of {len(g):,}" if len(g) else "" for g in groups)
        )


def tasks(shared):
    columns = ("faults_left", "swaps_left", "jumps_left", "gaps_left", "sound_broken")
    for name in "repair_body", "repair_mouse":
        path = shared / f"data/tasks/{name}.npz"
        task, poses = dict(np.load(path)), read(path)
        stills, plain = poses.replace(fps=None, clip=None), Settings(order_weight=0.0)
        heading(name, "Error", *(column.replace("_", " ").capitalize() for column in columns))
        for label, repairer, given in (
            ("**posekin**", repairer_for(path), poses),
            ("with `--smooth`", repairer_for(path, smooth=True), poses),
            ("`--from-track`", Repairer().fit(poses), poses),
            ("each frame alone", repairer_for(path), stills),
            ("and without order constraints", repairer_for(path, settings=plain), stills),
        ):
            scores = scored(task, repairer.repair(given))
            row(label, f"{scores['error']:.2f}", *(f"{scores[key]:.2%}" for key in columns))
    changed = Repairer.human().repair(read(shared / "data/tasks/lift_noisy.npz")).changed
    print(f"\nOn the fault-free lift_noisy, {changed.mean():.3%} of the points change.")


def speed(shared):
    path, human = shared / "data/tasks/repair_body.npz", Repairer.human()
    faulty = read(path)
    human.repair(faulty[:300])
    heading("13 keypoints", "Frames", "Seconds", "Frames per second")

    def timed(name, work, given, n):
        start = time.perf_counter()
        work(given)
        seconds = time.perf_counter() - start
        row(name, f"{n:,}", f"{seconds:.2f}", f"{n / seconds:,.0f}")

    with warnings.catch_warnings(action="ignore"):
        timed("The smoother", import_module("smoother").run, dict(np.load(path)), len(faulty))
    timed("`repair_body`", human.repair, faulty, len(faulty))
    clean = read(shared / "data/tasks/lift_noisy.npz")
    timed("No faults", human.repair, clean, len(clean))
    for n in 100_000, 1_000_000:
        rows = np.arange(n) % len(faulty)
        clip = np.cumsum(np.diff(faulty.clip[rows], prepend=0) != 0)
        timed("`repair_body`, repeated", human.repair, faulty[rows].replace(clip=clip), n)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(sys.argv[1]) / "bench"))
    for part in sys.argv[2:] or ("real", "calibration", "tasks", "speed"):
        globals()[part](Path(sys.argv[1]))
