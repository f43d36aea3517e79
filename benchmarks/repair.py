"""Accuracy and speed of the repair:  python benchmarks/repair.py SHARED [PART...]

The parts are tasks, simulated, real and speed. Everything runs with the default settings.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np

from posekin import Poses, Repairer, read
from posekin.body import camera
from posekin.body.human.movements import human_library
from posekin.poses.layouts import look_up
from posekin.repair.faults import add_faults, add_mixups
from posekin.repair.stretch import Stretch

SHARED = Path(sys.argv[1])
sys.path.insert(0, str(SHARED / "bench"))
score, filters = import_module("score").score, import_module("filters")
COLUMNS = ("error", "faults_left", "swaps_left", "jumps_left", "gaps_left", "sound_broken")


def show(name, scores):
    error, *shares = (scores.get(column) for column in COLUMNS)
    cells = ["" if share is None else f"{100 * share:.2f} %" for share in shares]
    print(f"| {name} | {error:.2f} | {' | '.join(cells)} |", flush=True)


def heading(title):
    print(
        f"\n| {title} | Error | Faults left | Swaps left | Jumps left | Gaps left | Sound broken |"
    )
    print("|---" * 7 + "|")


def varied(repairer, *, order=True, **options):
    state = repairer.state()
    state["options"] |= options
    for prior in () if order else state["lessons"]["priors"]:
        prior["order"] = None
    return Repairer.from_state(state)


def tasks():
    folder = SHARED / "data/tasks"
    mouse = Repairer().fit(read(folder / "repair_mouse_examples.npz"))
    for name, repairer in ("repair_body", Repairer.human()), ("repair_mouse", mouse):
        task, poses = dict(np.load(folder / f"{name}.npz")), read(folder / f"{name}.npz")
        heading(name)
        for kind in "median 5", "median 11", "median 31":
            show(kind.capitalize(), score(task, {"positions": filters.run(task, kind)}))
        stills = poses.replace(fps=None, clip=None)
        for label, model, given in (
            ("**posekin**", repairer, poses),
            ("with `--smooth`", varied(repairer, smooth=True), poses),
            ("without order constraints", varied(repairer, order=False), poses),
            ("`--from-track`", Repairer().fit(poses), poses),
            ("each frame alone", repairer, stills),
            ("each frame alone, without order constraints", varied(repairer, order=False), stills),
        ):
            show(label, score(task, {"positions": model.repair(given).positions}))
    changed = Repairer.human().repair(read(folder / "lift_noisy.npz")).changed
    print(f"\nOn the fault-free lift_noisy, {100 * changed.mean():.3f} % of the points change.")


def sizes(poses):
    tracks, size = poses.tracks(), np.empty(len(poses))
    size[tracks.order] = Stretch.of(poses.usable()[tracks.order], tracks.bounds, 30).size
    return size


def trial(name, truth, teacher, noise, spoil=add_faults):
    """`teacher` is a Repairer, or None to learn from the faulty poses themselves."""
    rng, size = np.random.default_rng(0), sizes(truth)
    clean = truth.usable()
    noisy = rng.normal(clean, noise * size[:, None, None])
    faulty = spoil(truth.replace(positions=noisy, confidence=None, labelled=False), rng)
    repaired = (teacher or Repairer().fit(faulty.poses)).repair(faulty.poses)
    known = np.isfinite(clean[..., 0])
    task = {
        "truth": clean[known][:, None],
        "positions": faulty.poses.positions[known][:, None],
        "size": np.broadcast_to(size[:, None], known.shape)[known],
        # The scorer's three kinds: mix-ups count as swaps, and coincident points as jumps.
        "fault": np.array([0, 1, 2, 3, 2, 1, 1])[faulty.fault[known]][:, None],
    }
    before = score(task, task)["error"]
    show(
        f"{name} (error {before:.2f})",
        score(task, {"positions": repaired.positions[known][:, None]}),
    )


def simulated():
    rng = np.random.default_rng(0)
    motion, human = SHARED / "data/motion", Repairer.human()
    people, mouse = read(motion / "cmu_test.npz"), read(motion / "mouse.npz")
    slow = people[::2].replace(fps=15, frame=None)
    heading("Simulated faults")
    trial("People, 2D", camera.film(people, rng, take=300).poses, human, 0.02)
    trial("People, 2D, 15 Hz", camera.film(slow, rng).poses, human, 0.03)
    trial("People, 3D", people, human, 0.015)
    trial(
        "People, 2D stills", camera.film(slow.replace(fps=None, clip=None), rng).poses, human, 0.02
    )
    early, late = mouse[:1800], mouse[1800:]
    trial("Mouse, 3D, from 40 stills", late, Repairer().fit(early[::45].replace(fps=None)), 0.015)
    anywhere = camera.film(late, rng, take=300, upright=False).poses
    trial("Mouse, any camera, from a 3D library", anywhere, Repairer().fit(early), 0.015)

    # Real tracks stand in for the truth, so the detector's own faults count against the repair.
    dlc = SHARED / "samples/dlc"
    for name, track, labels in (
        ("Open field, 4 points", "pred_openfield.h5", "CollectedData_Pranav.csv"),
        ("Mirror mouse", "pred_mirror_mouse_lp.csv", "CollectedData_mirror_mouse.csv"),
    ):
        trial(f"{name}, from labels", read(dlc / track), Repairer().fit(read(dlc / labels)), 0)
    flies = read(SHARED / "samples/sleap/demo-flies13-preds.slp")
    trial("Flies, from the track", flies, None, 0)
    trial("Two flies mixed up, from the track", flies, None, 0, add_mixups)
    above = np.concatenate([early.positions, late.positions])[..., [0, 2]]
    who, frame = np.divmod(np.arange(3600), 1800)
    two = Poses(above, mouse.keypoints, fps=50, clip=who, individual=who, frame=frame)
    trial("Two mice mixed up, from the track", two, None, 0.015, add_mixups)


def real():
    """Detectors' own errors, against a triangulation from four cameras."""
    path = SHARED / "data/tasks/lift_balancing.npz"
    seen, truth = read(path), np.load(path)["truth"]
    rays = truth[..., :2] / truth[..., 2:]
    shown = np.isfinite(seen.usable()[..., 0])
    lines = [np.polyfit(rays[shown][:, c], seen.positions[shown][:, c], 1) for c in range(2)]
    pixels = np.stack([np.polyval(lines[c], rays[..., c]) for c in range(2)], axis=-1)

    frames = json.loads((SHARED / "samples/mediapipe/balancing_cam01.json").read_text())["frames"]
    world = np.array([frame["pose_world_landmarks"] for frame in frames])[..., :3]
    solid = Poses(world, look_up("mediapipe").keypoints, fps=60).select(seen.keypoints)
    hips = [seen.keypoints.index(f"{side}_hip") for side in ("left", "right")]
    metres = truth - truth[:, hips].mean(axis=1, keepdims=True)

    print(
        "\n| Real errors | As given | Repaired | With `--smooth` | Points changed |\n"
        + "|---" * 5
        + "|"
    )
    for name, poses, right, unit in (
        ("OpenPose, px", seen, pixels, 1),
        ("MediaPipe 3D, mm", solid, metres, 1000),
    ):
        results = [
            poses,
            *(Repairer.human(smooth=smooth).repair(poses) for smooth in (False, True)),
        ]
        had = np.isfinite(poses.positions[..., 0])
        errors = [
            unit * np.linalg.norm(each.positions - right, axis=-1)[had].mean() for each in results
        ]
        print(f"| {name} | {' | '.join(f'{e:.2f}' for e in errors)} | {results[1].changed.sum()} |")


def speed():
    rng = np.random.default_rng(0)
    filmed = camera.film(human_library(20_000).select(range(13)), rng, noise=0.02).poses
    faulty = add_faults(filmed, rng).poses
    start = time.perf_counter()
    human = Repairer.human()
    human.repair(faulty[:100])
    print(f"\nLoading and the first 100 frames: {time.perf_counter() - start:.2f} s\n")
    print("| 13 keypoints | Frames | Seconds | Frames per second |\n" + "|---" * 4 + "|")

    def timed(name, poses):
        start = time.perf_counter()
        human.repair(poses)
        seconds = time.perf_counter() - start
        print(
            f"| {name} | {len(poses):,} | {seconds:.2f} | {len(poses) / seconds:,.0f} |", flush=True
        )

    timed("9 % faults", faulty[:100])
    timed("`repair_body`", read(SHARED / "data/tasks/repair_body.npz"))
    timed("No faults", filmed)
    for n in 100_000, 1_000_000:
        rows = np.arange(n) % len(faulty)
        timed(
            "9 % faults",
            faulty[rows].replace(clip=np.cumsum(np.diff(faulty.clip[rows], prepend=0) != 0)),
        )
    timed("9 % faults, tracks of 10 frames", faulty.replace(clip=np.arange(len(faulty)) // 10))
    timed("9 % faults, stills", faulty.replace(clip=None, fps=None))


for part in sys.argv[2:] or ("tasks", "simulated", "real", "speed"):
    globals()[part]()
