"""Find keypoints in ordinary video with a 2D detector. Frames never leave the machine."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, metadata
from threading import Lock
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.vision.footage import Footage, Source, open_footage
from posekin.vision.opencv import cv2

Body = Mapping[str, Sequence[float]]  # name -> x, y in pixels, and optionally a confidence
Detector = Callable[[np.ndarray], Body | Sequence[Body] | None]  # of an RGB frame, uint8

MIN_CONFIDENCE = 0.3
QUIET_MEDIAPIPE = "0.10.21"  # holds its weights; current releases hold none, and report their use
