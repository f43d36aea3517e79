"""The built-in human's lifter. The package holds its trend, and the rest is made on first use."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from posekin.body.human.library import human_library, human_movements
from posekin.lifting.memory import Memory
from posekin.lifting.model import Model
from posekin.lifting.settings import Settings
from posekin.lifting.training import Training
from posekin.lifting.trend import Trend
from posekin.simulation.error_model import ErrorModel
from posekin.storage import archive

HUMAN_TREND = Path(__file__).with_suffix(".posekin")
_FRAMES, _EFFORT = 60_000, 0.4  # for its experts
# From scripts/choose_lifting_settings.py. The library's face is made up, and real ones mislead this
# trend about the rest of the body. Most other trainings gain from them, so choose again after one.
_SETTINGS = Settings(
    withheld=("nose", "left_ear", "right_ear"),
    detector_noise=0.04,
    detector_offset=0.02,
    offset_share=0.0,
    lasting_error=0.5,
)


def built(trend: Path, errors: ErrorModel) -> tuple[Model, Memory, np.ndarray]:
    """The model and memory around a stored `trend`, and the fingerprints of its recordings."""
    shipped, memory = archive.load(trend)[1], Memory.of(human_library(_FRAMES))
    training = Training(memory.library, _EFFORT, np.random.default_rng(0), detector=errors)
    model = training.model(Trend.from_state(shipped["trend"]), shipped["surprise"], _SETTINGS)
    return model, replace(memory, source=human_movements()), shipped["seen"]
