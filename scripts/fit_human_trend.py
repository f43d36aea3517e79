"""Train the built-in human's trend:  python scripts/fit_human_trend.py cmu_train.npz

The data was obtained from mocap.cs.cmu.edu, whose database was created with funding from NSF
EIA-0196217. The file that this writes holds network weights and a skeleton, and no frames.
"""

import argparse

import numpy as np

from posekin import read
from posekin.body.fingerprints import fingerprints
from posekin.body.library import prepare_library
from posekin.body.skeleton import Skeleton
from posekin.lifting.lifter import HUMAN_TREND
from posekin.lifting.training import learn_trend
from posekin.storage import archive

WIDTH, N_BLOCKS = 160, 10  # as large as the package's 3 MB of statistics allow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--effort", type=float, default=2.6)
    options = parser.parse_args()
    library = prepare_library(read(options.library))
    rng = np.random.default_rng(0)
    trend, surprise = learn_trend(
        library, Skeleton.of(library), options.effort, rng, (WIDTH, N_BLOCKS)
    )
    state = trend.state()
    state["network"] = {"weights": [matrix.astype(np.float16) for matrix in trend.network.weights]}
    shipped = {"trend": state, "surprise": surprise, "seen": fingerprints(library)}
    archive.save(HUMAN_TREND, "Trend", shipped, compress=True)
    print(f"Wrote {HUMAN_TREND.name}: {HUMAN_TREND.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
