import numpy as np
import pytest

from posekin import Poses
from posekin.poses.layouts import LAYOUTS

# A standing figure's left half, in centimetres to its left and down from the top of its head.
_FIGURE = {
    "head_top": (0, 0), "eye": (3, 11), "nose": (0, 15), "ear": (8, 13), "neck": (0, 28),
    "shoulder": (19, 33), "elbow": (27, 60), "wrist": (31, 84), "spine": (0, 58),
    "pelvis": (0, 84), "hip": (11, 84), "knee": (13, 125), "ankle": (14, 165), "heel": (13, 171),
    "big_toe": (17, 177), "small_toe": (23, 175), "foot_index": (17, 177), "pinky": (34, 92),
    "index": (31, 93), "thumb": (28, 90),
}  # fmt: skip


@pytest.fixture
def walker():
    """Make (frames, K, 2) pixels of a figure that drifts to the right, in a layout's order."""

    def make(layout="coco17", n_frames=12, x=300.0, size=3.0):
        figure = np.array([
            np.multiply(
                _FIGURE.get(name.removeprefix("left_").removeprefix("right_"), (0, 15)),
                (-1 if name.startswith("right_") else 1, 1),
            )
            for name in LAYOUTS[layout].keypoints
        ])  # fmt: skip
        return size * figure + (x, 50.25) + np.arange(n_frames)[:, None, None] * np.array([4.5, 0])

    return make


@pytest.fixture
def random_poses():
    """Make tracks of a few individuals, with gaps, awkward names and perhaps confidence."""

    def make(seed, n_dims=2, scored=True):
        rng = np.random.default_rng(seed)
        n_frames, n_individuals = rng.integers(5, 12), rng.integers(1, 4)
        names = ["nose", "Tail (tip)", "paw,left", 'say "x"', "=1+1", "épaule", "7", "a_x"]
        names = list(rng.permutation(names)[: rng.integers(2, 9)])
        frame, who = np.divmod(np.arange(n_frames * n_individuals), n_individuals)
        positions = rng.uniform(-50, 900, (len(frame), len(names), n_dims))
        positions[:, 1:][rng.random((len(frame), len(names) - 1)) < 0.2] = np.nan
        return Poses(
            positions,
            names,
            confidence=rng.uniform(0.2, 1, positions.shape[:2]) if scored else None,
            frame=frame,
            clip=who,
            individual=np.array(["zed", "-amy", "bo b"])[who],
            edges=[(0, 1)],
        )

    return make


@pytest.fixture
def saved(tmp_path):
    """Save text under a name, exactly as it is."""

    def save(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save
