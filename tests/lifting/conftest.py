import numpy as np
import pytest

from posekin import Lifter
from posekin.body.camera import film
from posekin.body.human.routine import human_movement


@pytest.fixture(scope="session")
def human():
    return Lifter.human()


@pytest.fixture(scope="session")
def footage():
    """Four takes of made-up movement, with a centimetre of noise."""
    return film(human_movement(10, n_clips=2), np.random.default_rng(3), noise=0.02)


@pytest.fixture(scope="session")
def lifted(human, footage):
    return human.lift(footage.poses, repair=False)
