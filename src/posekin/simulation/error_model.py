"""`ErrorModel`: how a keypoint detector errs. Lengths are in body sizes, and times in seconds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from typing import Annotated, Self

import numpy as np

from posekin.errors import InputError
from posekin.storage.compiled import compiled
from posekin.storage.fields import Record, Shape

FAULTS = ("sound", "swap", "jump", "gap", "coincident")
SOUND, SWAP, JUMP, GAP, COINCIDENT = range(len(FAULTS))
WRONG = 0.3  # body sizes: beyond this an error is a fault, and no longer noise
DOUBTS = np.linspace(0, 1, 9)  # the edges of the bins of `doubt`
_LONGEST = 5.0  # seconds that a sampled fault may last
_LIMB = 0.4  # body sizes: the mean distance over which points go wrong together


@dataclass(frozen=True)
class Detections:
    """`points` (n, K, C), their `confidence` (n, K), and each `fault` as an index into `FAULTS`."""

    points: np.ndarray
    confidence: np.ndarray
    fault: np.ndarray


@dataclass(frozen=True)
class ErrorModel(Record):
    """Noise on every point, and runs of faults on some.

    Attributes:
        jitter, drift: Standard deviations per axis of the white noise and of the slow noise.
        drift_seconds: The time in which the slow noise's correlation falls to 1/e.
        shares: (4,) of the points that have each of `FAULTS[1:]`.
        whole: (4,) the part of each share in which the whole body has the fault.
        log_seconds: (4, 2) the mean and standard deviation of the log of a run's duration.
        log_distance: (2,) the same for the distance by which a jumped point is off.
        doubts: (2, 8) the histograms of `doubt` among sound points and among wrong ones.
    """

    jitter: float
    drift: float
    drift_seconds: float
    shares: Annotated[np.ndarray, Shape(4)]
    whole: Annotated[np.ndarray, Shape(4)]
    log_seconds: Annotated[np.ndarray, Shape(4, 2)]
    log_distance: Annotated[np.ndarray, Shape(2)]
    doubts: Annotated[np.ndarray, Shape(2, len(DOUBTS) - 1)]

    @classmethod
    def typical(cls, without: str | None = None) -> "ErrorModel":
        """The blend of five real sources: opencap_lab, pose2sim, rat, mirror and fly."""
        sources = _sources()
        if without is not None and without not in sources:
            raise InputError(f"There is no source {without!r}. Choose from: {', '.join(sources)}.")
        return cls.blend([model for name, model in sources.items() if name != without])

    @classmethod
    def blend(cls, models: Sequence[Self]) -> Self:
        """One model for several detectors. Each describes a fault as far as it has that fault."""
        each = {f.name: np.array([getattr(m, f.name) for m in models]) for f in fields(cls)}
        weights = np.sqrt(each["shares"]) + 1e-9
        weights /= weights.sum(axis=0)
        rated = [m.doubts for m in models if not np.allclose(*m.doubts)]
        return cls(
            jitter=float(np.median(each["jitter"])),
            drift=float(np.median(each["drift"])),
            drift_seconds=float(np.median(each["drift_seconds"])),
            shares=each["shares"].mean(axis=0),
            whole=np.sum(weights * each["whole"], axis=0),
            log_seconds=np.sum(weights[..., None] * each["log_seconds"], axis=0),
            log_distance=weights[:, JUMP - 1] @ each["log_distance"],
            doubts=np.mean(rated or each["doubts"], axis=0),
        )

    @classmethod
    def fit(
        cls,
        points: np.ndarray,
        confidence: np.ndarray | None,
        truth: np.ndarray,
        size: np.ndarray,
        step: np.ndarray,
        twin: np.ndarray,
    ) -> Self:
        """Measure `points` against the `truth`, which is NaN where unknown. See `sample`."""
        error = (points - truth) / size[:, None, None]
        distance, known = np.linalg.norm(error, axis=2), np.isfinite(truth[..., 0])
        wrong = distance > WRONG
        on_twin = wrong & (np.linalg.norm(points - truth[:, twin], axis=2) < WRONG * size[:, None])
        kinds = [np.isnan(distance), on_twin & on_twin[:, twin], on_twin, wrong]
        fault = np.select(kinds, [GAP, SWAP, COINCIDENT, JUMP]) * known

        # The noise's covariance at lags of 0, 1 and 6 rows parts the jitter from the drift.
        noise, track = np.where(wrong[..., None], np.nan, error), np.cumsum(np.isinf(step))
        period = float(np.median(step[np.isfinite(step)]))
        total, near, far = (
            np.nanmean(
                (noise[lag:] * noise[: len(step) - lag])[track[lag:] == np.roll(track, lag)[lag:]]
            )
            for lag in (0, 1, 6)
        )
        kept = np.clip(far / near, 1e-3, 0.999) ** (1 / 5)
        slow = min(near / kept, 0.97 * total)

        shares, whole, log_seconds = np.zeros(4), np.zeros(4), np.zeros((4, 2))
        for i in range(4):
            has = fault == i + 1
            continues = has & np.roll(has, 1, axis=0) & np.isfinite(step)[:, None]
            lengths = np.bincount(np.cumsum((has & ~continues).T)[has.T.ravel()])[1:]
            shares[i] = has.sum() / known.sum()
            whole[i] = has[has.sum(axis=1) > known.sum(axis=1) / 2].sum() / max(has.sum(), 1)
            # Long runs hold most of the points, so fit the duration that a point finds itself in.
            mean, spread = _log_moments(period * lengths.repeat(lengths))
            log_seconds[i] = mean - spread**2, spread
        doubted = np.zeros(wrong.shape) if confidence is None else doubt(confidence)
        counts = [np.histogram(doubted[some], DOUBTS)[0] for some in (distance <= WRONG, wrong)]
        return cls(
            jitter=float(np.sqrt(total - slow)),
            drift=float(np.sqrt(slow)),
            drift_seconds=float(-period / np.log(kept)),
            shares=shares,
            whole=whole,
            log_seconds=log_seconds,
            log_distance=_log_moments(distance[fault == JUMP]),
            doubts=np.array([count / max(count.sum(), 1) for count in counts]),
        )

    def sample(
        self,
        points: np.ndarray,
        size: float | np.ndarray,
        step: np.ndarray,
        twin: np.ndarray,
        rng: np.random.Generator,
    ) -> Detections:
        """What such a detector reports. A fault may be under way when a track begins.

        Args:
            points: (n, K, C) the truth, in the order of a `Timeline`.
            size: The body's, as one number or (n,).
            step: (n,) seconds since the row before, and infinite where a track starts.
            twin: (K,) each keypoint's partner on the other side, or itself.
        """
        (n, K, C), size = points.shape, np.broadcast_to(size, len(points))
        slow = rng.standard_normal((n, K * (C + 1)), np.float32)
        _autoregress(slow, np.exp(-step / self.drift_seconds).astype(np.float32))
        slow = slow.reshape(n, K, C + 1)
        white = rng.standard_normal((n, K, C), np.float32)
        noise = self.jitter * white + self.drift * slow[..., 1:]
        found, fault = points.copy(), np.zeros((n, K), np.int8)

        for kind in COINCIDENT, SWAP, JUMP, GAP:
            row, k, run, phase = self._runs(kind, points, size, step, twin, rng)
            if kind == JUMP:
                n_runs = run.max(initial=0) + 1
                away = rng.normal(size=(n_runs, C))
                away /= np.linalg.norm(away, axis=1, keepdims=True)
                away *= rng.lognormal(self.log_distance[0], self.log_distance[1], (n_runs, 1))
                # Half of the runs leap away. The others slide off, and snap back.
                reached = np.where(rng.random(n_runs)[run] < 0.5, 1, np.minimum(0.3 + 2 * phase, 1))
                found[row, k] = points[row, k] + (reached * size[row])[:, None] * away[run]
            else:
                found[row, k] = np.nan if kind == GAP else points[row, twin[k]]
            fault[row, k] = kind
        found += noise * size[:, None, None].astype(found.dtype)

        z = slow[..., 0]
        rank = 0.5 + 0.5 * np.tanh(z * (0.798 + 0.0357 * z * z))  # the normal distribution function
        sound, wrong = np.cumsum(np.pad(self.doubts, ((0, 0), (1, 0))), axis=1)
        doubted = np.interp(rank, sound, DOUBTS)
        doubted[fault > 0] = np.interp(rank[fault > 0], wrong, DOUBTS)
        confidence = np.where(fault == GAP, 0, 1 - doubted**2).astype(np.float32)
        return Detections(found + 0 * points, confidence, fault)

    def evidence(self, confidence: np.ndarray) -> np.ndarray:
        """(..., K) the log likelihood ratio of wrong to sound, given the `confidence` (..., K)."""
        sound, wrong = self.doubts + 1e-3
        ratios = np.maximum.accumulate(np.log(wrong / sound))
        return np.interp(doubt(confidence), (DOUBTS[1:] + DOUBTS[:-1]) / 2, ratios)

    def chance_wrong(self, confidence: np.ndarray | None) -> np.ndarray:
        """(..., K) the probability that a point is off by over `WRONG`, by `confidence` alone."""
        share = self.shares.sum() - self.shares[GAP - 1]
        odds = share / (1 - share) * np.exp(0 if confidence is None else self.evidence(confidence))
        return np.asarray(odds / (1 + odds))

    def variances(
        self, confidence: np.ndarray | None, jitter: float | np.ndarray | None = None
    ) -> np.ndarray:
        """(..., K) the expected squared error along one axis, in body sizes squared.

        One frame is enough. `jitter` is the track's own, if it has been measured.
        """
        noise = (self.jitter if jitter is None else jitter) ** 2 + self.drift**2
        return np.asarray(noise + self.chance_wrong(confidence) * self.fault_variance)

    @property
    def fault_variance(self) -> float:
        """The mean squared error of a wrong point along one of two axes."""
        return float(np.exp(2 * self.log_distance[0] + 2 * self.log_distance[1] ** 2) / 2)

    def score(self, errors: np.ndarray, confidence: np.ndarray | None = None) -> float:
        """The mean log density of `errors` (n, K, C), which are NaN where unknown."""
        squares, wrong = np.sum(errors**2, axis=2), self.chance_wrong(confidence)
        sound, faulty = (
            -(squares / variance + errors.shape[2] * np.log(2 * np.pi * variance)) / 2
            for variance in (self.jitter**2 + self.drift**2, self.fault_variance)
        )
        both = np.stack([np.log1p(-wrong) + sound, np.log(wrong) + faulty])
        return float(np.logaddexp(*both[:, np.isfinite(squares)]).mean())

    def _runs(
        self,
        kind: int,
        points: np.ndarray,
        size: np.ndarray,
        step: np.ndarray,
        twin: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, ...]:
        """For each point with this fault: its row, keypoint, run, and how far into the run."""
        K, (mean, spread), whole = len(twin), self.log_seconds[kind - 1], self.whole[kind - 1]
        able = (twin != np.arange(K)) | (kind in (JUMP, GAP))
        clock = np.cumsum(np.minimum(step, _LONGEST))  # so that no run reaches from track to track
        span = clock.max(initial=0)
        count = rng.poisson(self.shares[kind - 1] * K * span / np.exp(mean + spread**2 / 2))
        start = rng.uniform(0, span, count * able.any())
        seconds = np.minimum(rng.lognormal(mean, spread, len(start)), _LONGEST)
        first, stop = np.searchsorted(clock, [start, start + seconds])
        start, seconds, first, stop = (a[stop > first] for a in (start, seconds, first, stop))

        centre = rng.choice(np.flatnonzero(able), len(first))
        apart = np.linalg.norm(points[first] - points[first, centre][:, None], axis=2)
        members = apart <= rng.exponential(_LIMB * size[first])[:, None]
        members &= apart <= apart[:, twin]  # a limb is on one side
        is_whole = rng.random(len(first)) < whole
        members[is_whole] = (twin > np.arange(K)) if kind == COINCIDENT else True
        members = able & (members | members[:, twin] if kind == SWAP else members)
        # The count was for runs of one point, so a run of m points is kept once in m times.
        members[rng.random(len(first)) * members.sum(axis=1) > 1] = False
        run, k = np.nonzero(members)
        lengths = (stop - first)[run]
        row = np.arange(lengths.sum()) + (first[run] - np.cumsum(lengths) + lengths).repeat(lengths)
        run = run.repeat(lengths)
        return row, k.repeat(lengths), run, (clock[row] - start[run]) / seconds[run]


def doubt(confidence: np.ndarray) -> np.ndarray:
    """(..., K) from 0 to 1: how far each `confidence` is below its detector's high ones.

    Detectors have their own scales: a sure point has 0.7 in OpenPose, and 0.99 in MediaPipe.
    """
    some = confidence.ravel()[:: 1 + confidence.size // 9973]
    high = np.quantile(some[some > 0], 0.75) if (some > 0).any() else 1.0
    return np.sqrt(np.clip(1 - np.nan_to_num(confidence / high, nan=1.0), 0, 1))


@cache
def _sources() -> dict[str, ErrorModel]:
    stored = json.loads((files("posekin.simulation") / "detectors.json").read_text("utf-8"))
    return {
        name: ErrorModel.from_state(
            {k: np.array(v) if isinstance(v, list) else v for k, v in state.items()}
        )
        for name, state in stored["sources"].items()
    }


def _log_moments(values: np.ndarray) -> np.ndarray:
    return np.array([np.log(values).mean(), np.log(values).std()]) if len(values) else np.zeros(2)


@compiled
def _autoregress(noise: np.ndarray, kept: np.ndarray) -> None:
    """Make white `noise` (n, D) keep the correlation `kept` (n,) with the row before."""
    for t in range(1, len(noise)):
        fresh = np.sqrt(np.float32(1) - kept[t] * kept[t])
        for d in range(noise.shape[1]):
            noise[t, d] = kept[t] * noise[t - 1, d] + fresh * noise[t, d]
