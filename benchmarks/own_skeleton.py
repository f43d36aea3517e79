"""Preparing libraries, and lifting other skeletons: python benchmarks/own_skeleton.py SHARED"""

import sys
import time
from pathlib import Path

import numpy as np

from posekin import Lifter, read
from posekin.body.human.library import human_library
from posekin.body.library import prepare_library
from posekin.lifting import holdout
from posekin.lifting.evaluation import evaluate
from posekin.vision.hand import hand_library


def preparation(shared):
    cmu = read(shared / "data/motion/cmu_train.npz")
    libraries = {
        "cmu_train": cmu,
        "cmu_train as 139 files with no units or up axis": [
            cmu[rows].replace(up=None, units=None) for rows in cmu.tracks()
        ],
        "1,000,000 sampled frames": human_library(1_000_000),
    }
    print("| Library | Poses kept | Core-seconds |\n|---|---|---|")
    for name, files in libraries.items():
        start = time.process_time()
        library = prepare_library(files)
        print(f"| {name} | {len(library):,} | {time.process_time() - start:.2f} |")


def accuracy(shared):
    libraries = {
        "mouse": read(shared / "data/motion/mouse.npz"),
        "mouse_labels": read(shared / "data/motion/mouse_labels.npz"),
        "Simulated hand": hand_library(3000, 0),
    }
    print(
        "\n| Library | Trained on | Keypoints | Error | Best of 10 | Coverage | Nearest neighbour |"
    )
    print("|---" * 7 + "|")
    for name, library in libraries.items():
        rest, test, _ = holdout.split(prepare_library(library), np.random.default_rng(0))
        result = evaluate(Lifter().fit(rest), test)
        mm = 1000 if result.units == "m" else 1
        for kind, s in (
            ("Exact", result.clean),
            (f"{mm * result.noise:.1f} mm noise", result.noisy),
        ):
            print(
                f"| {name} | {len(rest):,} | {kind} | {mm * s.error:.1f} mm | "
                f"{mm * s.best_error:.1f} mm | {100 * s.coverage:.0f} % | "
                f"{mm * s.baseline_error:.1f} mm |"
            )


if __name__ == "__main__":
    preparation(Path(sys.argv[1]))
    accuracy(Path(sys.argv[1]))
