"""Measure steps, jumps and joint angles against the truth.

    python benchmarks/gait.py ../shared [exact] [filmed] [real]

`exact` gives the detector the recorded motion, `filmed` gives it what `lift` makes of a simulated
camera's noisy keypoints, and `real` scores the angles lifted from real detections.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from posekin import Lifter, Poses, read
from posekin.body.angles import joint_angles
from posekin.body.gait import analyse

SOLE = ("heel", "big_toe", "small_toe")
HALPE = ["nose", "head_top", "neck"] + [
    f"{side}_{part}"
    for side in ("left", "right")
    for part in ("ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle", *SOLE)
]
EDGE = 0.15  # seconds at each end of a take in which no event is scored
NOISE = 0.02  # metres an axis; half of the variance drifts
ANKLE = 0.045  # metres above the floor


def takes(shared, *activities, part="test"):
    path = shared / f"data/motion/body_{part}.npz"
    library, kinds = read(path), np.load(path)["clip_activity"]
    return [library[library.clip == c] for c in np.flatnonzero(np.isin(kinds, activities))]


def filmed(take, lifter, seed):
    """The take, lifted with its height given from one level-ish camera at a random bearing."""
    rng, points = np.random.default_rng(seed), take.select(HALPE).positions
    low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    view = Rotation.from_euler("yxz", rng.uniform([0, 178, -2], [360, 192, 2]), degrees=True)
    distance = 3.5 + 0.6 * np.linalg.norm((high - low)[::2])
    seen = (points - (low + high) / 2) @ view.as_matrix().T + [0, 0, distance]
    jitter, drift = rng.normal(size=(2, *points.shape[:2], 2))
    drift = gaussian_filter1d(drift, 0.15 * take.fps, axis=0, mode="wrap")
    off = NOISE * (jitter + drift / drift.std()) / np.sqrt(2)
    pixels = 1536 * (seen[..., :2] + off) / seen[..., 2:] + [960, 540]
    at = dict(zip(take.keypoints, take.positions.swapaxes(0, 1), strict=True))
    leg = [at[f"left_{joint}"] for joint in ("ankle", "knee", "hip")]
    trunk = [
        (at["left_hip"] + at["right_hip"]) / 2,
        *map(at.get, ("spine", "neck", "head", "head_top")),
    ]
    bones = [
        np.median(np.linalg.norm(np.diff(c, axis=0), axis=2), axis=1).sum() for c in (leg, trunk)
    ]
    poses = Poses(pixels, HALPE, fps=take.fps, image_size=(1920, 1080), units="px")
    return lifter.lift(poses, height=float(sum(bones)) + ANKLE)


def changes(flags, seconds):
    """The times (n, 2) at which each run of true values starts and stops."""
    return np.r_[seconds, np.inf][np.flatnonzero(np.diff(np.r_[0, flags, 0])).reshape(-1, 2)]


def true_events(take):
    """By the recorded floor, which the detector never sees.

    A foot is down while a point of its sole is within 25 mm of the floor and slower than 1 m/s
    along it. (Height alone will not do: heels skim the floor before they strike.) A body flies
    while no point is within 15 mm of the floor, and jumps if that lasts over 0.25 s. It hops, skips
    or leaps if one foot is 6 cm above the other at either end.
    """
    frames = np.arange(len(take)) / take.fps
    seconds, strikes, lowest = np.arange(0, frames[-1], 0.002), [], []
    for side in ("left", "right"):
        sole = CubicSpline(frames, take.select([f"{side}_{part}" for part in SOLE]).positions)
        height, speed = sole(seconds)[..., 1], np.linalg.norm(sole(seconds, 1)[..., ::2], axis=2)
        swings = changes(~((height < 0.025) & (speed < 1)).any(axis=1), seconds)
        times = [b for a, b in swings if b < np.inf and (b - a > 0.15 or a == 0)]
        lengths = np.linalg.norm(np.diff(sole(times)[:, 0, ::2], axis=0), axis=1)
        strikes += zip([side] * len(times), times, [*lengths, np.nan], strict=False)
        lowest.append(height.min(axis=1))
    flights = changes(np.min(lowest, axis=0) > 0.015, seconds)
    flights = [(a, b - a) for a, b in flights if a > 0 and 0.25 < b - a < np.inf]
    apart = np.abs(np.subtract(*lowest))
    return strikes, [
        (a, span, np.interp([a, a + span], seconds, apart).max() < 0.06) for a, span in flights
    ]


def score_events(label, pairs):
    """For pairs of a take and the poses that stand for it."""
    found = defaultdict(list)
    for take, poses in pairs:
        (analysis,), (strikes, flights) = analyse(poses), true_events(take)
        end = (len(take) - 1) / take.fps - EDGE

        def nearest(kind, time, side=None, events=analysis.events):
            near = [e for e in events if e.kind == kind and side in (None, e.side)]
            return min(
                (e for e in near if abs(e.time - time) < EDGE),
                key=lambda event: abs(event.time - time),
                default=None,
            )

        def note(event, name, truth, scale=1.0):
            measure = event and event.measures.get(name)
            found[name].append((measure.value - truth) / scale if measure else np.inf)
            if measure and measure.std is not None:
                found[f"{name} covered"].append(measure.low <= truth <= measure.high)

        if label.startswith(("Jumps", "Hops")):
            for time, flight, _ in (f for f in flights if f[2] == (label == "Jumps")):
                note(nearest("take_off", time), "flight_time", flight)
            continue
        for side, time, length in (strike for strike in strikes if EDGE < strike[1] < end):
            note(event := nearest("foot_strike", time, side), "time", time)
            if event and "stride_length" in event.measures and length > 0.5:
                note(event, "stride_length", length, scale=length)
        found["invented"] += [
            not any(side == e.side and abs(time - e.time) < EDGE for side, time, _ in strikes)
            for e in analysis.events
            if e.kind in ("foot_strike", "landing") and EDGE < e.time < end
        ]
    for name, limit, unit in (
        ("time", 35, "ms"),
        ("stride_length", 4, "%"),
        ("flight_time", 35, "ms"),
    ):
        if len(errors := np.array(found[name]) * (100 if unit == "%" else 1000)):
            met, covered = errors[np.isfinite(errors)], found[f"{name} covered"]
            print(
                f"| {label}: {name} | {len(errors)} | {len(errors) - len(met)} "
                f"| {sum(found['invented']) if name == 'time' else ''} "
                f"| {met.mean():+.1f} {unit} | {np.abs(met).mean():.1f} {unit} "
                f"| {np.mean(np.abs(errors) <= limit):.0%} within {limit} {unit} "
                f"| {f'{np.mean(covered):.0%}' if covered else ''} |"
            )


def events(shared, title, stand_in, part="test"):
    print(f"\n| {title} | True | Missed | Invented | Bias | Mean error | Share | In the interval |")
    print("|---" * 8 + "|")
    for label, activity in (("Walks", "walking"), ("Runs", "running"), ("Jumps", "jumping")):
        some = takes(shared, activity, part=part)
        score_events(label, pairs := [(take, stand_in(take, i)) for i, take in enumerate(some)])
        if label == "Jumps":
            score_events("Hops, skips and leaps", pairs)
        else:
            belted = [(take, on_treadmill(take)) for take in some]
            pairs = [(take, stand_in(belt, i)) for i, (take, belt) in enumerate(belted) if belt]
            score_events(f"{label} on a treadmill", pairs)


def on_treadmill(take):
    """The take less its mean velocity, if that keeps it in one place."""
    path = take.select(["sacrum"]).positions * [1, 0, 1]
    line = np.linspace(path[0], path[-1], len(path))
    return take.replace(positions=take.positions - line) if abs(path - line).max() < 0.25 else None


def angle_errors(lifted, truth):
    """By kind of angle: the absolute errors, and whether the interval held the truth."""
    found, true, scores = joint_angles(lifted), joint_angles(truth), defaultdict(list)
    for name in (name for name in true.names if name in found.names):
        i, value = found.names.index(name), true.degrees[:, true.names.index(name)]
        error = (value - found.degrees[:, i] + 180) % 360 - 180
        value = found.degrees[:, i] + error
        held = (found.low[:, i] <= value) & (value <= found.high[:, i])
        kind = name.removeprefix("left_").removeprefix("right_")
        scores[kind] += list(np.column_stack([np.abs(error), held])[np.isfinite(error)])
    return scores


def print_angles(columns):
    print("\n| Mean error, and share in the 90 % interval | " + " | ".join(columns) + " |")
    print("|---" * (1 + len(columns)) + "|")
    for scores in columns.values():
        scores["All"] = [row for rows in scores.values() for row in rows]
    kinds = dict.fromkeys(kind for scores in columns.values() for kind in scores)
    for kind in sorted(kinds, key="All".__eq__):
        cells = ["{:.1f}°, {:.0%}".format(*np.mean(s[kind], axis=0)) if s.get(kind) else ""
                 for s in columns.values()]  # fmt: skip
        print(f"| {kind} | {' | '.join(cells)} |")


def exact(shared):
    events(shared, "Exact motion", lambda take, _: take)


def simulated(shared):
    lifter, scores = Lifter.human(), defaultdict(list)

    def lifted(take, seed):
        poses = filmed(take, lifter, seed)
        for kind, rows in angle_errors(poses, take).items():
            scores[kind] += rows
        return poses

    events(shared, "Filmed", lifted)
    print_angles({"Filmed": scores})


def real(shared):
    columns = {}
    for name in ("opencap_lab", "pose2sim_openpose", "pose2sim_mediapipe"):
        path = shared / f"data/real/lift_{name}.npz"
        poses, truth = read(path), np.load(path)["truth_all"]
        known = np.flatnonzero(np.isfinite(truth).any(axis=(0, 2)))
        lifted = Lifter.human().lift(poses)
        columns[name] = angle_errors(lifted, Poses(truth, poses.keypoints).select(known))
        if name == "opencap_lab":
            for clip, analysis in zip(np.load(path)["clip_name"], analyse(lifted), strict=True):
                print(f"Events in {clip}: {len(analysis.events)}")
    print_angles(columns)


if __name__ == "__main__":
    parts = {"exact": exact, "filmed": simulated, "real": real}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))
