"""The model of a Lifter that posekin 0.1 saved, in today's form."""

import numpy as np

from posekin.gp.engine import Engine
from posekin.lifting.features import N_WHOLE
from posekin.lifting.settings import Settings
from posekin.storage.fields import State

# Its network knows no steady offsets, so they count as noise, and stay in the answer whole.
_SETTINGS = Settings(detector_noise=0.04, offset_share=1.1, quick_step=0.0, sample_seconds=0.2)


def upgraded(old: State) -> State:
    """Its network ignores the inputs that are new, and finds no contacts and a usual pace."""
    trend, experts = old["trend"], old["experts"]
    first, *blocks, last = trend["network"]["weights"]
    K = len(trend["skeleton"]["keypoints"])
    first = np.insert(first, [-1] * (N_WHOLE - 4), 0, axis=0)
    last = np.pad(last, [(0, 0), (0, K + 2)])
    spread = Engine.from_state(experts["engine"]).database.outputs.std(axis=0, dtype=np.float32)
    proposer = {
        "trend": trend | {"network": {"weights": [first, *blocks, last]}},
        "engine": experts["engine"],
        "metric": experts["metric"],
        "covariance": experts["correlation"] * np.outer(spread, spread),
    }
    return old | {
        "proposer": proposer,
        "clearance": np.zeros(K),
        "widening": old["widening"] * [[1], [1.3]],  # calibrated when noisy rays counted for less
        "settings": _SETTINGS.state(),
    }
