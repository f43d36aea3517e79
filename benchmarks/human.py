"""How close the built-in human's samples are to real motion: python benchmarks/human.py SHARED"""

import sys
import time
from pathlib import Path

import numpy as np

from posekin.body.camera import turn, unit
from posekin.body.human import anatomy, footing
from posekin.body.human.anatomy import index
from posekin.body.human.library import STATISTICS, human_library
from posekin.numerics.search import Index
from posekin.poses.names import mirror_order


def recorded(path):
    with np.load(path) as data:
        names = list(data["keypoints"])
        columns = [names.index(name if name in names else "head") for name in anatomy.KEYPOINTS]
        points, clip = data["positions"][:, columns], data["clip"]
    toes = index("toe")
    points[:, toes] = points[:, index("big_toe", "small_toe")].reshape(-1, 2, 2, 3).mean(axis=1)
    return points, clip


def moments(points, clip):
    """Half seconds (n, 3, 29, 3), as three poses of the mean adult that start by facing +z."""
    poses = anatomy.retarget(points, anatomy.ADULT)
    rows = np.flatnonzero(clip[14:] == clip[:-14])
    x, _, z = (np.array([2, -2, 1, -1]) @ poses[rows][:, index("hip", "shoulder")]).T
    return poses[rows[:, None] + [0, 7, 14]] @ turn(1, np.arctan2(-z, x)).astype("f")[:, None]


def nearest_mm(queries, examples):
    """The mean distance per keypoint from about 1,000 of the queries to their nearest example."""
    queries = queries[:: len(queries) // 1000]
    found = Index(examples.reshape(len(examples), -1)).nearest(queries.reshape(len(queries), -1))
    return 1000 * np.linalg.norm(queries - examples[found], axis=-1).mean()


def dynamics(points, clip):
    """Figures that tell natural movement from blurred, jittery or impossible movement."""
    hip, knee, ankle = (points[:, index(name)] for name in ("hip", "knee", "ankle"))
    thigh, shin = unit(knee - hip), unit(ankle - knee)
    backwards = (np.cross(thigh, shin) * unit(hip[:, :1] - hip[:, 1:])).sum(axis=2) < -0.174
    straight = ((thigh * shin).sum(axis=2) > np.cos(np.radians(8))).all(axis=1)
    speed, jolt = (
        np.linalg.norm(np.diff(points, n, axis=0)[clip[n:] == clip[:-n]], axis=2) * 30**n
        for n in (1, 2)
    )
    soles = footing.sole_motion(points)[1:][clip[1:] == clip[:-1]]
    slip = 30 * np.linalg.norm(soles[..., ::2], axis=2)[soles[..., 1] < 0.01]
    return {
        "Knees over 10° backwards, %": 100 * backwards.mean(),
        "Both knees within 8° of straight, %": 100 * straight.mean(),
        "Median speed, m/s": np.median(speed),
        "95th percentile of speed, m/s": np.percentile(speed, 95),
        "Median acceleration, m/s²": np.median(jolt),
        "Median slip of a sole within 1 cm of the floor, m/s": np.median(slip),
        "Its 75th percentile, m/s": np.percentile(slip, 75),
        "Median speed of the stillest ankle or toe, m/s": np.median(speed[:, 11:15].min(axis=1)),
    }


def main(shared):
    train, test = (recorded(shared / f"data/motion/body_{part}.npz") for part in ("train", "test"))
    start = time.process_time()
    library = human_library(130_000)
    print(f"{len(library):,} frames sampled in {time.process_time() - start:.2f} core-seconds")
    print(f"Statistics: {STATISTICS.stat().st_size:,} bytes\n")
    held_out, seen = moments(*test), moments(*train)
    seen = np.r_[seen, seen[:, :, mirror_order(anatomy.KEYPOINTS)] * np.float32([-1, 1, 1])]
    columns = {}
    for name, (points, clip) in {
        "body_train": train,
        "Sampled": (library.positions, library.clip),
    }.items():
        examples = moments(points, clip)
        columns[name] = {
            "Held-out pose to nearest example, mm": nearest_mm(held_out[:, 0], examples[:, 0]),
            "Held-out half second to nearest example, mm": nearest_mm(held_out, examples),
            "Example to nearest pose of body_train, mm": nearest_mm(examples[:, 0], seen[:, 0]),
        } | dynamics(points, clip)
    print("| |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for row in columns["Sampled"]:
        print(f"| {row} |", " | ".join(f"{c[row]:.3g}" for c in columns.values()), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
