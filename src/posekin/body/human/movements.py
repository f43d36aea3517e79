"""The built-in human: statistics of short movements, and libraries sampled from them.

`scripts/fit_movements.py` makes the statistics from the CMU Graphics Lab's motion capture
(mocap.cs.cmu.edu, funded by NSF EIA-0196217). They hold no recorded frame.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from posekin.body.human import limbs, stance
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.storage import archive

STATISTICS = Path(__file__).with_suffix(".posekin")
CLIP_FRAMES = 120

_CLIPS_AT_ONCE = 128
_OVERLAP_RANK = 48
_SEAM = 0.1  # how far a movement may start from where the last one ended, per coordinate
_TOLERANCE = 0.5  # likewise, when it is chosen


@dataclass(frozen=True)
class Movements:
    """A mixture of M low-rank Gaussians over windows of W frames, and which may follow which.

    A window is `centre + code @ basis`. Consecutive windows overlap by half. Component M + i is
    the mirror image of component i.

    Attributes:
        centre, basis: (W, 49) and (P, W, 49), in the terms of `stance.describe`.
        parity: (P,) 1, or -1 where a mirror image negates the code.
        means, factors: (M, P) and (M, R, P). A code is `mean + normal(R) @ factor`.
        counts: (M,) how many windows each component sums up.
        successors: (M, S) equally likely components for half a window later.
    """

    centre: np.ndarray
    basis: np.ndarray
    parity: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    counts: np.ndarray
    successors: np.ndarray

    def save(self, path: archive.FilePath, steps: dict[str, float]) -> None:
        """Write compactly: the arrays named in `steps` are rounded to whole steps."""
        whole = {name: np.rint(getattr(self, name) / step) for name, step in steps.items()}
        small = {n: a.astype(np.min_scalar_type(-int(abs(a).max()) - 1)) for n, a in whole.items()}
        state = {"arrays": vars(self) | small, "steps": steps}
        archive.save(path, "Movements", state, compress=True)

    @classmethod
    def load(cls, path: archive.FilePath = STATISTICS) -> Self:
        """Read what `save` wrote."""
        state = archive.load(path)[1]
        arrays = state["arrays"]
        for name, step in state["steps"].items():
            arrays[name] = arrays[name].astype(np.float32) * step
        return cls(**arrays)


def human_library(
    n_frames: int,
    random_state: int | np.random.Generator | None = 0,
    *,
    movements: Movements | None = None,
) -> Poses:
    """A 3D library of `n_frames` rows of new human movement, in clips of 4 s.

    It is at 30 Hz, in metres, with y up and the floor at zero. Each clip has its own body and
    heading. Mirror images are as likely as their originals.
    """
    if n_frames < 1:
        raise InputError(f"n_frames is {n_frames}; a library needs at least 1.")
    rng = np.random.default_rng(random_state)
    chain = _Chain(movements or Movements.load())
    n_clips = -(-n_frames // CLIP_FRAMES)
    positions = np.empty((n_clips, CLIP_FRAMES, len(limbs.KEYPOINTS), 3), np.float32)
    firsts = chain.firsts(n_clips, rng)
    for start in range(0, n_clips, _CLIPS_AT_ONCE):
        some = firsts[start : start + _CLIPS_AT_ONCE]
        lengths = limbs.LENGTHS * limbs.random_proportions(rng, len(some))
        headings = rng.uniform(0, 2 * np.pi, len(some))
        stances = chain.stances(some, rng)
        positions[start : start + len(some)] = stance.perform(stances, lengths, headings)
    rows = positions.reshape(-1, *positions.shape[2:])[:n_frames]
    return limbs.as_poses(rows, np.arange(n_frames) // CLIP_FRAMES)


class _Chain:
    """Draws each window given the half that it shares with the one before."""

    def __init__(self, movements: Movements) -> None:
        m = self.movements = movements
        self.means = np.concatenate([m.means, m.means * m.parity])
        self.factors = np.concatenate([m.factors, m.factors * m.parity])
        self.successors = np.r_[m.successors, (m.successors + len(m.means)) % len(self.means)]
        self.hop = m.basis.shape[1] // 2
        head, tail = m.basis.reshape(len(m.basis), 2, -1).transpose(1, 0, 2)
        overlap = np.linalg.svd(m.means @ head, full_matrices=False)[2][:_OVERLAP_RANK].T
        self.to_tail = tail @ overlap
        self.head_means = self.means @ (head @ overlap)
        self.head_factors = f = self.factors @ (head @ overlap)
        gram, one = f @ f.transpose(0, 2, 1), np.eye(f.shape[1], dtype=np.float32)
        self.gains = np.linalg.inv(gram + _SEAM**2 * one) @ f
        self.explained = np.linalg.inv(np.linalg.cholesky(gram + _TOLERANCE**2 * one)) @ f

    def firsts(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Components for n clips to start from, spread evenly so that few clips cover much."""
        shares = np.cumsum(np.tile(self.movements.counts, 2))
        marks = (np.arange(n) + rng.random()) / n * shares[-1]
        return rng.permutation(np.searchsorted(shares, marks))

    def stances(self, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(clips, CLIP_FRAMES, 49), from the first component of each clip."""
        m, n = self.movements, len(components)
        codes = np.empty((n, CLIP_FRAMES // self.hop + 1, len(m.basis)), np.float32)
        for step in range(codes.shape[1]):
            latent = rng.standard_normal((n, 1, m.factors.shape[1]), np.float32)
            if step:
                ended = codes[:, step - 1] @ self.to_tail
                components = self._next(components, ended, rng)
                miss = ended - self.head_means[components] + rng.normal(0, _SEAM, ended.shape)
                miss = miss[:, None] - latent @ self.head_factors[components]
                latent += miss @ self.gains[components].transpose(0, 2, 1)  # Matheron's rule
            codes[:, step] = self.means[components] + (latent @ self.factors[components])[:, 0]
        windows = codes.reshape(-1, len(m.basis)) @ m.basis.reshape(len(m.basis), -1)
        windows = windows.reshape(n, -1, *m.basis.shape[1:]) + m.centre
        progress = (np.arange(self.hop, dtype=np.float32)[:, None] + 0.5) / self.hop
        fade = np.sin(np.pi / 2 * progress) ** 2
        blended = (1 - fade) * windows[:, :-1, self.hop :] + fade * windows[:, 1:, : self.hop]
        return blended.reshape(n, CLIP_FRAMES, -1)

    def _next(
        self, components: np.ndarray, ended: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One of each component's successors, favouring those that can start where it ended."""
        options = self.successors[components]
        miss = ended[:, None] - self.head_means[options]
        explained = (self.explained[options] @ miss[..., None])[..., 0]
        cost = ((miss**2).sum(axis=2) - (explained**2).sum(axis=2)) / (2 * _TOLERANCE**2)
        return options[np.arange(len(options)), (rng.gumbel(size=cost.shape) - cost).argmax(axis=1)]
