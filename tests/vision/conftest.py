import numpy as np
import pytest

from posekin.body.human.actions import human_routine
from posekin.vision.studio import Studio


@pytest.fixture(scope="session")
def movement():
    return human_routine(seconds=10).select(range(15))


@pytest.fixture(scope="session")
def silhouettes(movement):
    rng = np.random.default_rng(0)
    return Studio(movement).examples(rng.integers(len(movement), size=120), rng, grey=False)[0]


@pytest.fixture
def figure_mask():
    """A person of about 3,000 pixels in a frame of 200 by 300."""
    mask = np.zeros((200, 300), np.uint8)
    mask[40:110, 130:160] = mask[110:160, 130:139] = mask[110:160, 151:160] = 1
    mask[50:57, 160:200] = 1
    return mask
