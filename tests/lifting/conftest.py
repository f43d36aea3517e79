from dataclasses import replace

import numpy as np
import pytest

from posekin import Lifter
from posekin.body.camera import film
from posekin.body.human.actions import human_routine


@pytest.fixture(scope="session")
def human():
    return Lifter.human()


@pytest.fixture(scope="session")
def footage():
    """Four takes of made-up movement, seen as 15 points with a centimetre of noise."""
    filmed = film(human_routine(10, n_clips=2), np.random.default_rng(3), noise=0.02)
    return replace(filmed, poses=filmed.poses.select(range(15)))


@pytest.fixture(scope="session")
def lifted(human, footage):
    return human.lift(footage.poses, repair=False)
