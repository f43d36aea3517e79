"""How close the built-in human's samples are to real motion: python benchmarks/human.py SHARED"""

import sys
import time
from pathlib import Path

import faiss
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posekin.body.human import limbs, stance
from posekin.body.human.movements import STATISTICS, human_library


def clips_of(positions, clip):
    return np.split(positions, np.flatnonzero(np.diff(clip)) + 1)


def shapes(clips, mirror=False):
    """Poses without size, place and heading, and half-second movements as three such poses."""
    stances = [stance.describe(clip).astype(np.float32) for clip in clips if len(clip) >= 15]
    stances += [stance.mirrored(s) for s in stances] if mirror else []
    moves = [sliding_window_view(s[:, :45], 15, axis=0)[..., ::7].swapaxes(1, 2) for s in stances]
    return np.concatenate(stances)[:, :45], np.concatenate(moves).reshape(-1, 135)


def nearest_mm(queries, examples):
    """The mean distance per keypoint from about 1,500 of the queries to their nearest example."""
    queries = np.ascontiguousarray(queries[:: len(queries) // 1500])
    found = examples[faiss.knn(queries, np.ascontiguousarray(examples), 1)[1][:, 0]]
    return 1000 * np.linalg.norm((queries - found).reshape(-1, 3), axis=1).mean()


def dynamics(clips):
    """Figures that tell natural movement from blurred, jittery or impossible movement."""
    points = np.concatenate(clips)
    vectors = limbs.FROM_POINTS @ points
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    hinge = np.cross(vectors[:, 8:10], vectors[:, 10:12])
    backwards = (hinge * vectors[:, :1]).sum(axis=2) < -np.sin(np.radians(10))
    speed, jolt = (
        np.concatenate([np.linalg.norm(np.diff(c, n, axis=0), axis=2) for c in clips]) * 30**n
        for n in (1, 2)
    )
    return {
        "Knees over 10° backwards, %": 100 * backwards.mean(),
        "Median speed, m/s": np.median(speed),
        "95th percentile of speed, m/s": np.percentile(speed, 95),
        "Median acceleration, m/s²": np.median(jolt),
        "Median speed of the stillest foot point, m/s": np.median(speed[:, -4:].min(axis=1)),
    }


def compare(clips, held_out, recorded, mirror=False):
    poses, moves = shapes(clips, mirror)
    return {
        "Held-out pose to nearest example, mm": nearest_mm(held_out[0], poses),
        "Held-out half second to nearest example, mm": nearest_mm(held_out[1], moves),
        "Example to nearest training pose, mm": nearest_mm(poses, recorded[0]),
    } | dynamics(clips)


def main(shared):
    train, test = (np.load(shared / f"data/motion/cmu_{part}.npz") for part in ("train", "test"))
    train, test = (clips_of(data["positions"], data["clip"]) for data in (train, test))
    held_out, recorded = shapes(test), shapes(train, mirror=True)
    columns = {"cmu_train, mirrored": compare(train, held_out, recorded, mirror=True)}
    for n_frames in (60_000, 300_000):
        start = time.process_time()
        library = human_library(n_frames)
        print(f"{n_frames:,} frames sampled in {time.process_time() - start:.2f} core-seconds")
        clips = clips_of(library.positions, library.clip)
        columns[f"{n_frames:,} sampled"] = compare(clips, held_out, recorded)
    print(f"Statistics: {STATISTICS.stat().st_size:,} bytes")
    print(f"cmu_test to nearest training pose: {nearest_mm(held_out[0], recorded[0]):.1f} mm\n")
    print("| |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{c[row]:.3g}" for c in columns.values()), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
