"""Measure gravity and the floor on lifted poses.

    python benchmarks/upright.py ../shared [MODEL]

The model is the built-in human unless one is given.
"""

import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from posekin import Lifter, load, read, write
from posekin.body.camera import film


def as_written(lifted):
    """The positions in the TRC file of the most prominent body."""
    with tempfile.TemporaryDirectory() as folder:
        write(lifted, Path(folder) / "out.trc")
        return read(Path(folder) / "out.trc").positions


def up_of(upright, seen):
    """The camera-frame direction that became y, given the same points before and after."""
    known = np.isfinite(upright).all(axis=2)
    a, b = upright[known], seen[known]
    return Rotation.align_vectors(b - b.mean(axis=0), a - a.mean(axis=0))[0].apply([0, 1, 0])


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip(np.dot(a, b), -1, 1)))


def balancing(shared, lifter):
    camera = tomllib.loads((shared / "samples/video/Calib_qualisys.toml").read_text())["cam_01"]
    truth = Rotation.from_rotvec(camera["rotation"]).apply([0, 0, 1])
    folder = shared / "samples/openpose/body25b_balancing_cam01"
    tilt = degrees_between(truth, [0, -1, 0])
    print(f"| Balancing recording; the camera is tilted by {tilt:.1f}° | Error |\n|---|---|")
    for label, focal in (("Defaults", None), ("With its focal length", camera["matrix"][0][0])):
        poses = read(folder, layout="body25b", fps=60, image_size="1080x1920")
        lifted = lifter.lift(poses, focal_length=focal)
        found = up_of(as_written(lifted), lifted.positions[lifted.individual == "person1"])
        print(f"| {label} | {degrees_between(found, truth):.1f}° |")


def filmed(shared, lifter):
    library = read(shared / "data/motion/cmu_test.npz")
    footage = film(library, np.random.default_rng(0), noise=0.036)
    lifted = lifter.lift(footage.poses, hypotheses=False)
    errors, floors = [], []
    for rows in (rows for rows in lifted.tracks() if len(rows) >= 45):
        truth = up_of(library.positions[rows], footage.truth[rows])
        written = as_written(lifted[rows])
        blind = as_written(lifted[rows].replace(vertical=None))
        ups = [up_of(some, lifted.positions[rows]) for some in (written, blind)]
        ups += [lifted.vertical[rows].mean(axis=0), [0, -1, 0]]
        errors.append([degrees_between(up / np.linalg.norm(up), truth) for up in ups])
        lowest = written[..., 1].min(axis=1), library.positions[rows, :, 1].min(axis=1)
        floors.append(np.abs(lowest[0] - lowest[1]))
    print(f"\n| Gravity in {len(errors)} noisy takes | Median | 90th percentile | Within 5° |")
    print("|---|---|---|---|")
    labels = ("As written", "Geometry alone", "The lifter's vertical alone", "A level camera")
    for label, some in zip(labels, np.transpose(errors), strict=True):
        middle, high = np.quantile(some, [0.5, 0.9])
        print(f"| {label} | {middle:.1f}° | {high:.1f}° | {np.mean(some < 5):.0%} |")
    print(
        f"\nHeight of the lowest point: median error {1000 * np.median(np.hstack(floors)):.0f} mm"
    )


if __name__ == "__main__":
    model = load(sys.argv[2]) if sys.argv[2:] else Lifter.human()
    for measure in (balancing, filmed):
        measure(Path(sys.argv[1]), model)
