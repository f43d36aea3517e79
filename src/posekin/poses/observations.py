"""`Observations`: points, each with how far off it may be."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Observations:
    """What is known of some `Poses`' points, in their rows, keypoints and units.

    Attributes:
        points: (n, K, C), NaN where nothing is known.
        variances: (n, K) the expected squared error of each point, along one axis.
    """

    points: np.ndarray
    variances: np.ndarray
