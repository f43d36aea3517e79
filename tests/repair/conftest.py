import numpy as np
import pytest

from posekin import Poses, Repairer
from posekin.body.camera import film
from posekin.body.human.actions import human_routine

CRITTER = ("snout", "leftear", "rightear", "neck", "frontL", "frontR", "hindL", "hindR", "tailbase")
_REST = np.array([[50, 0], [32, -11], [32, 11], [22, 0], [15, -22], [15, 22], [-25, -24], [-25, 24],
                  [-45, 0]])  # fmt: skip


@pytest.fixture(scope="session")
def critter():
    """Makes a four-legged animal that trots in curves, seen from above at 30 Hz, in pixels."""

    def make(n=300, seed=0, noise=0.4, start=(300, 300)):
        rng = np.random.default_rng(seed)
        t, phase = np.arange(n) / 30, rng.uniform(0, 6, 3)
        body = np.tile(_REST @ [1, 1j], (n, 1))
        body[:, 4:8] += 8 * np.outer(np.sin(9 * t + phase[0]), [1, -1, -1, 1])
        head = np.exp(0.4j * np.sin(1.7 * t + phase[1]))[:, None]
        body[:, :3] = body[:, 3:4] + (body[:, :3] - body[:, 3:4]) * head
        heading = np.exp(1j * (0.8 * t + np.sin(0.9 * t + phase[2]) + phase[0]))
        points = body * heading[:, None] + (complex(*start) + np.cumsum(2 * heading))[:, None]
        positions = np.stack([points.real, points.imag], axis=-1)
        return Poses(positions + rng.normal(0, noise, positions.shape), CRITTER, fps=30)

    return make


@pytest.fixture(scope="session")
def labels(critter):
    """Forty labelled stills of the critter."""
    return critter(1200, seed=1)[::30].replace(fps=None, labelled=True)


@pytest.fixture(scope="session")
def repairer(labels):
    return Repairer().fit(labels)


@pytest.fixture(scope="session")
def human():
    return Repairer.human()


@pytest.fixture(scope="session")
def person():
    """Someone who walks, turns, waves, squats and kicks, in 3D."""
    return human_routine(10, random_state=3, n_clips=3).select(range(15))


@pytest.fixture(scope="session")
def filmed(person):
    return film(person, np.random.default_rng(0), noise=0.015, take=300).poses
