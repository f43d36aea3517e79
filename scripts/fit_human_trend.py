"""Train the built-in human's trend:  python scripts/fit_human_trend.py body_train.npz

The motion is that of the CMU Graphics Lab (mocap.cs.cmu.edu, funded by NSF EIA-0196217), of ACCAD
and of OpenCap, widened by `human_library.py`. The file that this writes holds network weights, a
skeleton and fingerprints, and no frames.
"""

import sys
from dataclasses import replace

import numpy as np
from human_library import widened_library

from posekin import read
from posekin.body.fingerprints import fingerprints
from posekin.body.human.anatomy import ADULT_STATURE
from posekin.body.skeleton import Skeleton
from posekin.lifting.examples import Filming
from posekin.lifting.human import HUMAN_TREND
from posekin.lifting.training import Training
from posekin.simulation.error_model import ErrorModel
from posekin.simulation.variation import Variety
from posekin.storage import archive

# More of a detector, and of what the library lacks, than a lab needs for its own movements.
# `choose_lifting_settings.py` compares this with less and with more.
VARIETY = Variety(shared=0.8, odd=0.25, grafted=0.25, mistimed=0.06, treadmill=0.1)
FILMING = Filming(detected=0.5, variety=VARIETY)
ADULT_SPREAD = 0.06  # of size. The library has children too, whose users give a height
EFFORT, SHAPE = 1.2, (128, 6)  # a larger network, trained for longer, gains only when simulated


def train(recordings, target, filming, errors):
    """Write a trend to `target`, with its weights in half precision."""
    library, _ = widened_library(recordings, 0)
    training = Training(library, EFFORT, np.random.default_rng(0), filming, errors)
    trend, surprise = training.trend(Skeleton.of(library), SHAPE)
    height = ADULT_STATURE / trend.skeleton.size
    adult = replace(trend.skeleton, size_spread=ADULT_SPREAD, height=height)
    state = replace(trend, skeleton=adult).state()
    state["network"] = {"weights": [matrix.astype(np.float16) for matrix in trend.network.weights]}
    shipped = {"trend": state, "surprise": surprise, "seen": fingerprints(read(recordings))}
    archive.save(target, "Trend", shipped, compress=True)
    print(f"Wrote {target.name}: {target.stat().st_size / 1e6:.2f} MB", flush=True)


if __name__ == "__main__":
    train(sys.argv[1], HUMAN_TREND, FILMING, ErrorModel.typical())
