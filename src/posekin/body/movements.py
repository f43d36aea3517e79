"""`Movements`: statistics of any skeleton's movement, which give new clips and hold no frame.

A frame is its K keypoints about the root, and then the root's step along x, height and step along
z, all in body sizes. A window of frames is turned as a whole, so that its first half faces one way.
A foot at rest is then a linear fact, which Gaussians keep.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from posekin.body.skeleton import Skeleton, growth_of
from posekin.numerics.search import Index, k_means
from posekin.poses.poses import Poses
from posekin.storage.fields import Record, Shape


@dataclass(frozen=True)
class Detail:
    """How finely movement is summed up. The defaults fit in seconds; all were set on people's."""

    n_components: int = 500
    fewest_windows: int = 40  # in a component, so that none stands for one recorded moment
    most_windows: int = 60_000
    rank: int = 16  # of a component, and at most a quarter of its windows
    n_pose_axes: int = 56
    n_harmonics: int = 7
    n_codes: int = 96
    n_successors: int = 16
    steps: int = 6  # of k-means


WINDOW_SECONDS, CLIP_SECONDS = 0.4, 4.0
_STEP_SECONDS, _HEIGHT = 0.07, 0.26  # what the root's speed and height weigh against the whole pose
_OVERLAP_RANK = 48
_SEAM = 0.01  # RMS body sizes along each axis by which a window may miss the last one's end
_TOLERANCE = 0.05  # likewise, when its component is chosen
_FARTHEST = 3.0  # standard deviations that a window may go to meet the last, lest clips run away
_VALUES_AT_ONCE = 2_000_000


class _Overlap(NamedTuple):
    axes: np.ndarray  # (W / 2 * Q, H) that describe half a window
    means: np.ndarray  # (M, H) and
    factors: np.ndarray  # (M, R, H) of each component's first half
    gains: np.ndarray  # (M, R, H) from a miss to the latent values that mend it
    explained: np.ndarray  # (M, R, H) from a miss to the part of it that costs nothing


@dataclass(frozen=True)
class Movements(Record):
    """A mixture of M low-rank Gaussians over windows of W frames, and which may follow which.

    A code is `mean + normal(R) @ factor`, and its window `code @ basis @ pose_axes`. Consecutive
    windows overlap by half. Stills are windows of one frame.

    Attributes:
        fps, n_frames: The rate, if known, and the length of a new clip.
        facing: (K, 2) x and z of the usual pose, from which headings are measured.
        counts: (M,) how many windows each component sums up.
        successors: (M, S) equally likely components for half a window later.
    """

    skeleton: Skeleton
    fps: float | None
    n_frames: int
    facing: Annotated[np.ndarray, Shape("K", 2)]
    pose_axes: Annotated[np.ndarray, Shape("Q", "D")]
    basis: Annotated[np.ndarray, Shape("P", "W", "Q")]
    means: Annotated[np.ndarray, Shape("M", "P")]
    factors: Annotated[np.ndarray, Shape("M", "R", "P")]
    counts: Annotated[np.ndarray, Shape("M", kinds="i")]
    successors: Annotated[np.ndarray, Shape("M", "S", below="M")]

    @classmethod
    def fit(
        cls,
        library: Poses,
        skeleton: Skeleton,
        rng: np.random.Generator,
        detail: Detail | None = None,
    ) -> Self:
        """Sum up an evenly timed, y-up library that has no gaps."""
        detail, tracks = detail or Detail(), library.tracks().split()
        first, last = tracks.bounds[tracks.track], tracks.bounds[tracks.track + 1] - 1
        fps, usual = round(1 / tracks.period, 6), int(np.median(last + 1 - first))
        hop = min(max(round(WINDOW_SECONDS * fps / 2), 1), usual // 2)
        width = max(2 * hop, 1)

        sizes = skeleton.size * growth_of(library, skeleton.tree)
        points = (library.positions / sizes[:, None, None])[tracks.order].astype(np.float32)
        root = skeleton.root @ points
        later = np.clip(np.arange(len(root)), first + 1, last)
        travel = root[later] - root[np.maximum(later - 1, first)]
        travel[:, 1] = root[:, 1]
        frames = np.hstack([points - root[:, None], (travel * _weights(skeleton, fps))[:, None]])
        frames = frames.astype(np.float32)

        # A clip that is shorter than a window holds its last pose.
        starts = np.flatnonzero(np.arange(len(root)) <= np.maximum(last + 1 - width, first))
        starts = starts[:: max(width // 12, -(-len(starts) // detail.most_windows))]
        rows = np.minimum(starts[:, None] + np.arange(width), last[starts, None])
        facing = _usual_facing(frames[rng.choice(len(frames), 5000)])
        bearing = _bearings(frames, facing)
        turns = _unit(bearing[rows[:, : max(hop, 1)]].sum(axis=1)).conj()

        picks = rng.integers([[len(rows)], [width]], size=(2, 20_000))
        some = _turned(frames[rows[tuple(picks)]], turns[picks[0], None])
        pose_axes = _principal(some.reshape(len(some), -1), detail.n_pose_axes)
        # Turning is linear, so each frame is projected once for all the windows that it is in.
        level, quarter, upward = (
            frames.reshape(len(frames), -1) @ axes.reshape(len(pose_axes), -1).T
            for axes in _parts(pose_axes.reshape(len(pose_axes), -1, 3))
        )
        waves = np.cos(np.outer(range(min(detail.n_harmonics, width)), np.arange(width) + 0.5)
                       * np.pi / width).astype(np.float32)  # fmt: skip
        waves /= np.linalg.norm(waves, axis=1, keepdims=True)
        smooth = np.concatenate([
            waves @ (level[at] * by.real + quarter[at] * by.imag + upward[at])
            for at, by in zip(np.array_split(rows, 50), np.array_split(turns[:, None, None], 50),
                              strict=True)
        ]).reshape(len(rows), -1)  # fmt: skip
        axes = _principal(smooth[:: 1 + len(smooth) // 30_000], detail.n_codes)
        scale = np.float32(np.sqrt(width * len(skeleton)))
        codes = smooth @ axes.T / scale
        basis = scale * waves.T @ axes.reshape(len(axes), len(waves), -1)

        labels = _clusters(codes, detail, rng)
        counts = np.bincount(labels)
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
        following = np.searchsorted(starts, starts + hop).clip(max=len(starts) - 1)
        follows = (starts[following] >= starts + hop) & (first[starts[following]] == first[starts])
        means = np.array([codes[group].mean(axis=0) for group in groups])
        factors = np.zeros((len(groups), detail.rank, codes.shape[1]), np.float32)
        successors = np.empty((len(groups), detail.n_successors), np.int16)
        for i, group in enumerate(groups):
            spread = codes[group] - means[i]
            main = _principal(spread, min(detail.rank, len(group) // 4))
            factors[i, : len(main)] = (spread @ main.T).std(axis=0)[:, None] * main
            onward = following[group[follows[group]]]
            seen = np.sort(labels[onward]) if len(onward) else [i]
            marks = (np.arange(detail.n_successors) + 0.5) / detail.n_successors
            successors[i] = np.take(seen, (marks * len(seen)).astype(int))
        n_frames = min(max(round(CLIP_SECONDS * fps), width), usual)
        rate = fps if library.fps and hop else None
        return cls(skeleton, rate, n_frames, facing, pose_axes, basis, means, factors, counts,
                   successors)  # fmt: skip

    def check(self) -> None:
        n_keypoints, width = len(self.skeleton), self.basis.shape[1]
        fits = len(self.facing) == n_keypoints and self.pose_axes.shape[1] == 3 * n_keypoints + 3
        if not (fits and (width == 1 or width % 2 == 0) and 0 < self.n_frames < 1e6):
            raise ValueError("its movements are inconsistent")

    def sample(self, n: int, rng: np.random.Generator) -> Poses:
        """`n` rows of new movement in the library's units, with bones at their usual lengths."""
        skeleton, clips = self.skeleton, self.clips(-(-n // self.n_frames), rng)
        drawn = clips.reshape(-1, len(skeleton), 3)[:n]
        lengths = np.zeros((len(skeleton), len(skeleton)))
        lengths[tuple(skeleton.links.T)] = skeleton.size * skeleton.lengths * skeleton.steady
        points = drawn.copy()
        for parent, child in skeleton.tree:
            line = drawn[:, child] - drawn[:, parent]
            if length := lengths[parent, child] + lengths[child, parent]:
                line *= length / (np.linalg.norm(line, axis=1, keepdims=True) + 1e-30)
            points[:, child] = points[:, parent] + line
        points += (skeleton.root @ (drawn - points))[:, None]
        clip = np.arange(n) // self.n_frames if self.n_frames > 1 else None
        return Poses(points, skeleton.keypoints, fps=self.fps, clip=clip, up="y")

    def clips(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """(n, n_frames, K, 3) as drawn, with any heading, and mirrored as often as not."""
        shares = np.cumsum(self.counts)
        marks = (np.arange(n) + rng.random()) / n * shares[-1]  # so that few clips cover much
        firsts = rng.permutation(np.searchsorted(shares, marks))
        n_batches = min(n, 1 + n * self.n_frames * self.pose_axes.shape[1] // _VALUES_AT_ONCE)
        frames = np.concatenate([self._chain(f, rng) for f in np.array_split(firsts, n_batches)])
        root = frames[:, :, -1] / _weights(self.skeleton, self.fps or 30)
        root[..., ::2] = root[..., ::2].cumsum(axis=1)
        points = (frames[:, :, :-1] + root[:, :, None]) * np.float32(self.skeleton.size)
        if self.skeleton.symmetric:
            flipped = rng.random(n) < 0.5
            points[flipped] = self.skeleton.mirrored(points[flipped])
        return points

    def _chain(self, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Frames (n, n_frames, K + 1, 3). Each window is drawn given the half that it shares."""
        n, (n_codes, width, _), hop = len(components), self.basis.shape, self.basis.shape[1] // 2

        def window(components: np.ndarray, latent: np.ndarray, heading: np.ndarray) -> np.ndarray:
            codes = self.means[components] + (latent @ self.factors[components])[:, 0]
            poses = (codes @ self.basis.reshape(n_codes, -1)).reshape(n * width, -1)
            return _turned((poses @ self.pose_axes).reshape(n, width, -1, 3), heading)

        shape = (n, 1, self.factors.shape[1])
        heading = np.exp(2j * np.pi * rng.random((n, 1, 1))).astype(np.complex64)
        drawn = window(components, rng.standard_normal(shape, np.float32), heading)
        halves = [drawn[:, : max(hop, 1)]]
        fade = np.sin(np.pi / 2 * (np.arange(hop, dtype=np.float32) + 0.5) / max(hop, 1)) ** 2
        while len(halves) * max(hop, 1) < self.n_frames:
            tail, overlap = drawn[:, hop:], self._overlap
            heading = _unit(_bearings(tail, self.facing).sum(axis=1))[:, None, None]
            ended = _turned(tail, heading.conj()).reshape(n * hop, -1) @ self.pose_axes.T
            ended = ended.reshape(n, -1) @ overlap.axes

            options = self.successors[components]
            miss = ended[:, None] - overlap.means[options]
            free = (overlap.explained[options] @ miss[..., None])[..., 0]
            cost = ((miss**2).sum(axis=2) - (free**2).sum(axis=2)) / (2 * _TOLERANCE**2)
            components = options[np.arange(n), (rng.gumbel(size=cost.shape) - cost).argmax(axis=1)]

            latent = rng.standard_normal(shape, np.float32)
            miss = ended - overlap.means[components] + rng.normal(0, _SEAM, ended.shape)
            miss = miss[:, None] - latent @ overlap.factors[components]
            latent += miss @ overlap.gains[components].transpose(0, 2, 1)  # Matheron's rule
            drawn = window(components, latent.clip(-_FARTHEST, _FARTHEST), heading)
            halves.append(tail + fade[:, None, None] * (drawn[:, :hop] - tail))
        return np.hstack(halves)[:, : self.n_frames]

    @cached_property
    def _overlap(self) -> _Overlap:
        n_codes, width, _ = self.basis.shape
        head = self.basis[:, : width // 2].reshape(n_codes, -1).astype(np.float32)
        axes = np.linalg.svd(head * self.means.std(axis=0, dtype=np.float32)[:, None]
                             + 1e-3 * head, full_matrices=False)[2][:_OVERLAP_RANK].T  # fmt: skip
        axes /= np.sqrt(width * len(self.skeleton))
        factors = self.factors @ (head @ axes)
        gram, one = factors @ factors.transpose(0, 2, 1), np.eye(factors.shape[1], dtype=np.float32)
        gains = np.linalg.inv(gram + _SEAM**2 * one) @ factors
        explained = np.linalg.inv(np.linalg.cholesky(gram + _TOLERANCE**2 * one)) @ factors
        return _Overlap(axes, self.means @ (head @ axes), factors, gains, explained)


def _weights(skeleton: Skeleton, fps: float) -> np.ndarray:
    weights = np.array([_STEP_SECONDS * fps, _HEIGHT, _STEP_SECONDS * fps]) * len(skeleton) ** 0.5
    return weights.astype(np.float32)


def _usual_facing(frames: np.ndarray) -> np.ndarray:
    """(K, 2) the Procrustes mean of the poses as seen from above."""
    plans = frames[:, :-1, 0] + 1j * frames[:, :-1, 2]
    plans /= np.linalg.norm(plans, axis=1, keepdims=True) + 1e-30
    mean = np.linalg.eigh(plans.T @ plans.conj())[1][:, -1]
    return np.column_stack([mean.real, mean.imag])


def _bearings(frames: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """(...,) complex numbers whose angles are the headings of frames (..., K + 1, 3)."""
    return (frames[..., :-1, 0] + 1j * frames[..., :-1, 2]) @ (facing[:, 0] - 1j * facing[:, 1])


def _unit(bearings: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.angle(bearings))


def _turned(points: np.ndarray, turns: np.ndarray) -> np.ndarray:
    plans = (points[..., 0] + 1j * points[..., 2]) * turns
    return np.stack([plans.real, points[..., 1], plans.imag], axis=-1)


def _parts(axes: np.ndarray) -> tuple[np.ndarray, ...]:
    """What `axes` (Q, K + 1, 3) see of a turned frame: per cosine, per sine, and regardless."""
    level = axes * np.array([1, 0, 1], np.float32)
    return level, _turned(level, np.array(-1j, np.complex64)), axes - level


def _principal(rows: np.ndarray, n: int) -> np.ndarray:
    """Up to `n` orthonormal axes (n, D) that hold the most of `rows`, about zero."""
    if len(rows) < rows.shape[1]:
        return np.linalg.svd(rows, full_matrices=False)[2][:n]
    return np.linalg.eigh((rows.T @ rows).astype(float))[1].T[::-1][:n].astype(np.float32)


def _clusters(codes: np.ndarray, detail: Detail, rng: np.random.Generator) -> np.ndarray:
    """(n,) labels by k-means, less the clusters that are too small."""
    k = int(np.clip(len(codes) // (1.25 * detail.fewest_windows), 1, detail.n_components))
    centres = k_means(codes, k, rng, steps=detail.steps, per_centre=3 * detail.fewest_windows)
    labels, kept = Index(centres).nearest(codes), np.arange(len(centres))
    while True:
        counts = np.bincount(labels, minlength=len(centres))
        small = kept[counts[kept] < min(detail.fewest_windows, len(codes))]
        if not len(small):
            return np.unique(labels, return_inverse=True)[1]
        # Half of them go at a time, since their windows may fill up the others.
        kept = np.setdiff1d(kept, small[counts[small].argsort()][: -(-len(small) // 2)])
        if (homeless := ~np.isin(labels, kept)).any():
            labels[homeless] = kept[Index(centres[kept]).nearest(codes[homeless])]
