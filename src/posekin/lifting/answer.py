"""Lifted rows as `Poses`: in the library's units, in the input's order."""

import tempfile
from dataclasses import dataclass

import numpy as np

from posekin.body.axes import METRES
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting.fit.fitting import Fit
from posekin.lifting.memory import Memory
from posekin.lifting.model import Model
from posekin.lifting.proposer import N_HYPOTHESES

GRAVITY = 9.81  # m/s²
_MOST_IN_MEMORY = 2**24  # numbers; a larger array goes to a temporary file
# How each hypothesis's size is off, in standard deviations.
_SIZES = np.array([0.13, -0.13, -0.41, 0.41, 0.72, -0.72, -1.1, 1.1, 1.75, -1.75], np.float32)


@dataclass(frozen=True)
class Lifted:
    """n rows in the camera's frame, in body sizes.

    Attributes:
        points: (n, 1 + T, K, 3) the answer, then its hypotheses.
        variances: (n, K, 3) about the root, for a body of known size.
        up, contact, misfit, unfamiliar: As in `Guess`, `Fit` and `Poses`.
        size, size_error: (n,) as in `Scene`.
    """

    points: np.ndarray
    variances: np.ndarray
    up: np.ndarray
    contact: np.ndarray
    misfit: np.ndarray
    unfamiliar: np.ndarray
    size: np.ndarray
    size_error: np.ndarray


def deviations(fitted: Fit, variances: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(n, 1 + T, K, 3) how the answer, by nothing, and its hypotheses differ about their roots.

    They are in standard deviations, and scaled to be as far apart as `variances` say.
    """
    apart = skeleton.centred(fitted.points - fitted.points[:, :1])
    found = np.einsum("ntkc,ntkc->nc", apart, apart) / (apart.shape[1] - 1)
    gain = variances.sum(axis=1) / (found + 1e-12)
    return apart * np.sqrt(gain[:, None] / variances)[:, None]


class Answer:
    """Gathers `Lifted` rows into `Poses` that are `like` the library's."""

    def __init__(self, model: Model, memory: Memory, height: float | None) -> None:
        skeleton, like, metres = model.skeleton, memory.like, memory.metres
        self.skeleton, self.like = skeleton, like
        self.size, self.size_spread = skeleton.size, skeleton.size_spread
        units = like.units if like.units in METRES else "of the library's units"
        usual = skeleton.size * skeleton.height
        self.note = f"Assumed the library's body size, {usual:.3g} {units} tall or long (--height)."
        if height is not None:
            usual *= metres or 1
            if not usual / 5 < height < usual * 5:
                raise InputError(
                    f"A height of {height:g} is far from the library's {usual:.3g}. Give it in "
                    + ("metres." if metres else "the library's units.")
                )
            self.size = skeleton.size * height / usual
            self.size_spread = model.settings.height_error
            self.note = f"Scaled the body to a height of {height:g}."
        self.g = GRAVITY / (self.size * (metres or np.nan))  # in body sizes

    def blank(self, n: int, hypotheses: bool = True) -> dict[str, np.ndarray]:
        """The fields of `Poses` for `n` rows that have not been lifted."""
        K = len(self.skeleton)
        shapes = {"positions": (K, 3), "std": (K, 3), "vertical": (3,), "contact": (K,)}
        if hypotheses:
            shapes |= {"weights": (N_HYPOTHESES,), "hypotheses": (N_HYPOTHESES, K, 3)}
        found = {name: _missing((n, *shape)) for name, shape in shapes.items()}
        return found | {"unfamiliar": np.zeros(n, bool)}

    def fill(self, arrays: dict[str, np.ndarray], rows: np.ndarray, lifted: Lifted) -> None:
        """Write `lifted` into these `rows` of blank `arrays`.

        One camera cannot see size. So it adds to `std`, and each hypothesis has its own.
        """
        size = (self.size * lifted.size).astype(np.float32)[:, None, None]
        spread = np.hypot(self.size_spread, lifted.size_error).astype(np.float32)[:, None, None]
        best = lifted.points[:, 0]
        arrays["positions"][rows] = size * best
        sizing = spread * self.skeleton.centred(best)
        arrays["std"][rows] = size * np.sqrt(lifted.variances + sizing**2)
        arrays["vertical"][rows], arrays["contact"][rows] = lifted.up, lifted.contact
        arrays["unfamiliar"][rows] = lifted.unfamiliar
        if "hypotheses" in arrays:
            sizes = size * np.exp(spread * _SIZES[:, None])
            arrays["hypotheses"][rows] = sizes[..., None] * lifted.points[:, 1:]
            arrays["weights"][rows] = 1 / N_HYPOTHESES


def _missing(shape: tuple[int, ...]) -> np.ndarray:
    if np.prod(shape) <= _MOST_IN_MEMORY:
        return np.full(shape, np.nan, np.float32)
    block = np.full((1000, *shape[1:]), np.nan, np.float32)
    try:
        with tempfile.TemporaryFile() as file:
            # Written, and not just reserved: a mapped page that the disk cannot hold kills us.
            for start in range(0, shape[0], len(block)):
                file.write(block[: shape[0] - start].data)
            file.flush()
            return np.memmap(file, np.float32, "r+", shape=shape)
    except OSError as error:
        raise InputError(
            f"The result needs {4e-9 * np.prod(shape):.1f} GB of temporary space, which "
            f"{tempfile.gettempdir()} lacks ({error.strerror}). Set TMPDIR to a larger folder, or "
            "give --no-hypotheses."
        ) from error
