"""Time the BVH, TRC and C3D readers beside other libraries, and measure the BVH writer.

    python benchmarks/mocap.py ../shared

Rivals that are not installed are left out: pip install ezc3d upc-pymotion pandas
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from posekin import Poses, read, write


def by_pybvh(path):
    import pybvh

    return pybvh.read_bvh_file(path).node_positions()


def by_pymotion(path):
    from pymotion.io.bvh import BVH
    from pymotion.ops.skeleton import fk

    bvh = BVH()
    bvh.load(str(path))
    rotations, positions, parents, offsets, *_ = bvh.get_data()
    return fk(rotations, positions[:, 0], offsets, parents)


def by_trc_data_reader(path):
    from trc import TRCData

    TRCData().load(path)


def by_pandas(path):
    import pandas

    return pandas.read_csv(path, sep="\t", skiprows=5, header=None).to_numpy()


def by_c3d(path):
    import c3d

    with path.open("rb") as file:
        return np.array([points for _, points, _ in c3d.Reader(file).read_frames()])


def by_ezc3d(path):
    import ezc3d

    return ezc3d.c3d(str(path))["data"]["points"]


RIVALS = {
    ".bvh": (by_pybvh, by_pymotion),
    ".trc": (by_trc_data_reader, by_pandas),
    ".c3d": (by_c3d, by_ezc3d),
    ".amc": (),
}


def milliseconds(work, *arguments):
    """The least processor time of a few runs."""
    times = []
    while len(times) < 2 or (sum(times) < 0.3 and len(times) < 20):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def race(path):
    ours, others = milliseconds(read, path), []
    for rival in RIVALS[path.suffix]:
        try:
            others.append((milliseconds(rival, path), rival.__name__[3:].replace("_", "-")))
        except ImportError:
            continue
    theirs = ", ".join(f"{name} {taken:.1f}" for taken, name in sorted(others))
    lead = f"{min(others)[0] / ours:.1f}" if others else ""
    print(f"| {path.name} | {len(read(path)):,} | {ours:.1f} | {theirs} | {lead} |")


_CONVERT = """
import sys
from posekin import read, write
write(read(sys.argv[1]), sys.argv[2])
print(next(int(s.split()[1]) for s in open("/proc/self/status") if "VmHWM" in s) // 1024)
"""


def hour(shared, folder):
    """Peak memory, in a process of its own, for an hour at 30 Hz with what `lift` adds."""
    body, n = read(shared / "data/motion/body_train.npz")[:300], 108_000
    points = (body.positions.astype("f4") * np.float32([1, -1, -1]))[np.arange(n) % len(body)]
    lifted = Poses(
        points, body.keypoints, fps=30, units="m", std=np.full_like(points, 0.03),
        hypotheses=np.broadcast_to(points[:, None], (n, 10, *points.shape[1:])),
        weights=np.full((n, 10), 0.1, "f4"), contact=np.zeros(points.shape[:2], "f4"),
    )  # fmt: skip
    write(lifted, folder / "hour.npz")
    command = [sys.executable, "-c", _CONVERT, folder / "hour.npz", folder / "hour.trc"]
    peak = int(subprocess.check_output(command))
    print(f"\nAn hour of {len(body.keypoints)} lifted points, .npz to TRC: {peak} MB")


def main(shared, folder):
    walk = read(shared / "samples/bvh/cmu_12_01_walk.bvh", units="0.0564m")
    long = walk[np.arange(20_000) % len(walk)].replace(frame=None, source=None, up="y")
    print("| Writing 20,000 frames of 38 points | ms |\n|---|---|")
    for name, poses in [("long.trc", long), ("long.c3d", long), ("long.bvh", long),
                        ("new_rig.bvh", long.replace(rig=None))]:  # fmt: skip
        print(f"| {name} | {milliseconds(write, poses, folder / name):.0f} |")
    write(long[:100], folder / "short.c3d")

    print("\n| Reading | Frames | posekin, ms | Others, ms | Lead |\n|---|---|---|---|---|")
    samples = ["bvh/bvh_test3.bvh", "bvh/cmu_12_01_walk.bvh", "trc/pose2sim_balancing.trc",
               "trc/test_file_06_2tab_one_space.trc", "amc/02_05.amc"]  # fmt: skip
    made = ["long.bvh", "long.trc", "short.c3d", "long.c3d"]
    for path in [shared / "samples" / name for name in samples] + [folder / name for name in made]:
        race(path)

    library, misses = read(shared / "data/motion/cmu_test.npz"), []
    for clip in np.unique(library.clip):
        poses = library[library.clip == clip]
        write(poses, folder / "clip.bvh")
        back = read(folder / "clip.bvh").select(poses.keypoints)
        misses.append(np.linalg.norm(back.positions - poses.positions, axis=2).max())
    print(
        f"\nBVH from positions, {len(misses)} clips: reads back within {1000 * max(misses):.2f} mm"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
        hour(Path(sys.argv[1]), Path(scratch))
