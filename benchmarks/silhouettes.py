"""Lifting from masks: accuracy, other builds, damaged masks, speed and memory.

python benchmarks/silhouettes.py ../shared [train] [accuracy] [speed] [--model FILE]

`train` writes the model that the other parts read.
"""

import argparse
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import posekin
from posekin.body import camera
from posekin.vision.rendering import Rendering

SIZE = (960, 540)
# Radii in metres: upper arm, forearm, thigh, shank, flank, girdles, foot, head.
ADULT = np.array([0.05, 0.04, 0.075, 0.055, 0.075, 0.06, 0.04, 0.1])
BUILDS = {
    "average": ADULT,
    "slight": ADULT * [0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.8, 0.9],
    "heavy": ADULT * [1.4, 1.3, 1.45, 1.3, 1.9, 1.5, 1.1, 1.1],
    "no feet": ADULT * [1, 1, 1, 1, 1, 1, 0, 1],
}
LINES = [(1, 3), (2, 4), (3, 5), (4, 6), (7, 9), (8, 10), (9, 11), (10, 12), (1, 7), (2, 8),
         (1, 2), (7, 8), (11, 13), (12, 14)]  # fmt: skip


def drawn(pose, radii):
    """A mask by other means than posekin's renderer: thick lines, a flat trunk and a disc."""
    focal = camera.USUAL_FOCAL * SIZE[0]
    points = np.rint(16 * camera.project(pose, focal, SIZE)).astype(np.int32)
    widths = np.rint(2 * radii * focal / pose[:, 2].mean()).astype(int)
    mask = np.zeros(SIZE[::-1], np.uint8)
    for (a, b), width in zip(LINES, widths[:7].repeat(2), strict=True):
        if width:
            cv2.line(mask, points[a], points[b], 1, width, shift=4)
    cv2.fillConvexPoly(mask, cv2.convexHull(points[[1, 2, 8, 7]]), 1, shift=4)
    cv2.line(mask, points[0], (points[1] + points[2]) // 2, 1, widths[1], shift=4)
    return cv2.circle(mask, points[0], 8 * widths[7], 1, -1, shift=4)


def damaged(mask, rng):
    """Inverted, with holes in the body, blots around it, and one pixel in 200 flipped."""
    mask, inside = mask.copy(), np.argwhere(mask)[:, ::-1]
    radius = max(round(0.04 * len(inside) ** 0.5), 1)
    for centre in rng.choice(inside, 8):
        cv2.circle(mask, centre, radius, 0, -1)
    for centre in rng.integers(SIZE, size=(20, 2)):
        cv2.circle(mask, centre, radius, 1, -1)
    mask.ravel()[rng.integers(mask.size, size=mask.size // 200)] ^= 1
    return 1 - mask


def train(shared, model, n_examples):
    library = posekin.read(shared / "data/motion/cmu_train.npz")
    start = time.perf_counter()
    posekin.ImageLifter(n_examples=n_examples).fit(library).save(model)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"training: {time.perf_counter() - start:.0f} s, peak {peak:.0f} MB, "
          f"file {model.stat().st_size / 1e6:.0f} MB")  # fmt: skip


def accuracy(shared, model):
    lifter, score = posekin.load(model), runpy.run_path(shared / "bench/score.py")["score"]

    def show(name, task, masks, clip):
        found = lifter.lift(masks, clip=clip, fps=30)
        print(name, score(task, {"keypoints": found.keypoints, **found.row_arrays()}), flush=True)

    task = dict(np.load(shared / "data/tasks/lift_masks.npz"))
    masks, rng = task.pop("masks"), np.random.default_rng(0)
    show("lift_masks", task, masks, task["clip"])
    show("lift_masks, single frames", task, masks, np.arange(len(masks)))
    show("lift_masks, damaged", task, [damaged(m.view("u1"), rng) for m in masks], task["clip"])

    film = camera.film(posekin.read(shared / "data/motion/cmu_test.npz"), rng, take=120)
    flat = camera.project(film.truth, camera.USUAL_FOCAL * SIZE[0], SIZE)
    clip, leaves = film.poses.clip, ((flat < 30) | (flat > np.subtract(SIZE, 30))).any(axis=(1, 2))
    rows = np.isin(clip, np.setdiff1d(clip, clip[leaves])[::4])
    task = {"keypoints": film.poses.keypoints[:13], "truth": film.truth[rows, :13]}
    for name, radii in BUILDS.items():
        masks = [drawn(pose, radii) for pose in film.truth[rows]]
        show(f"{rows.sum()} frames of cmu_test, {name}", task, masks, clip[rows])


def rate(name, n, work):
    work()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    print(f"{name}: {n / seconds:,.0f} per second ({seconds:.2f} s)", flush=True)


def speed(shared, model):
    task_file, library = shared / "data/tasks/lift_masks.npz", shared / "data/motion/cmu_train.npz"
    task = dict(np.load(task_file))
    masks, clip, rng = task["masks"], task["clip"], np.random.default_rng(0)
    rate("load and lift", len(masks), lambda: posekin.load(model).lift(masks, clip=clip, fps=30))
    noisy, lifter = [damaged(mask.view("u1"), rng) for mask in masks[:500]], posekin.load(model)
    rate("lift, damaged", len(noisy), lambda: lifter.lift(noisy, fps=30))
    poses = posekin.read(library)
    rate("silhouettes in memory", len(poses), lambda: Rendering(poses).pictures())
    rate("shaded in memory", 10_000, lambda: Rendering(poses[:10_000], shaded=True).pictures())

    with tempfile.TemporaryDirectory() as folder:

        def command(*arguments, suffix=""):
            output = Path(tempfile.mkdtemp(dir=folder)) / f"out{suffix}"
            line = [sys.executable, "-m", "posekin", *arguments, "-o", output]
            subprocess.run(line, check=True, capture_output=True)

        rate("posekin render", len(poses), lambda: command("render", library))
        lift = ("lift", task_file, "--model", model)
        rate("posekin lift", len(masks), lambda: command(*lift, suffix=".npz"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=["train", "accuracy", "speed"])
    parser.add_argument("--model", type=Path, default=Path("silhouettes.posekin"))
    parser.add_argument("--examples", type=int, help="how many to render; default: the model's")
    options = parser.parse_args()
    if "train" in options.parts:
        train(options.shared, options.model, options.examples)
    for part in (accuracy, speed):
        if part.__name__ in options.parts:
            part(options.shared, options.model)


if __name__ == "__main__":
    main()
