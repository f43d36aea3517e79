"""Lay a truth on its recording: find the lag between their clocks, and the camera."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from posekin.lifting.adaptation.settings import Settings
from posekin.lifting.input.observations import interpolated
from posekin.numerics.medians import median
from posekin.numerics.procrustes import best_rotation, standardise, without_gaps

_SEARCH_STEP = 0.05  # seconds between the lags that are tried
_N_LAGS, _N_FRAMES = 4, 100  # for which, and on which, a camera is fitted
_N_SHARING = 7  # earlier takes that a shared camera is fitted to
_OFF_CENTRE = 0.08  # radians by which a lens's axis may miss the middle of its picture


@dataclass(frozen=True)
class Take:
    """One body's n frames and m rows of truth, in body sizes and in the model's keypoints.

    Attributes:
        rays: (n, K, 2) x/z and y/z of the detections.
        points, std: (n, K, 3) the base model's answer.
        truth: (m, K, 3) in its own frame at the times `clock` (m,), and NaN where unknown.
        focal, noise: The assumed focal length in pixels, and the detector's noise.
    """

    name: str
    seconds: np.ndarray
    rays: np.ndarray
    points: np.ndarray
    std: np.ndarray
    clock: np.ndarray
    truth: np.ndarray
    focal: float
    noise: float

    def truth_at(self, seconds: np.ndarray) -> np.ndarray:
        """The truth at times of its own clock, and NaN beyond its ends."""
        within = seconds.clip(self.clock[0], self.clock[-1])
        found = interpolated(self.truth, self.clock, within)
        found[np.abs(within - seconds) > 1e-3] = np.nan
        return found


@dataclass(frozen=True)
class Alignment:
    """The camera sees `truth @ rotation + shift`, which its clock shows `lag` seconds earlier.

    Its lens turns those rays into `zoom * rays + centre` of the assumed one's.
    """

    lag: float
    rotation: np.ndarray
    shift: np.ndarray
    zoom: float = 1.0
    centre: np.ndarray | float = 0.0

    def truth(self, take: Take, rows: np.ndarray) -> np.ndarray:
        """The truth of these frames, in the camera's frame."""
        return take.truth_at(take.seconds[rows] + self.lag) @ self.rotation + self.shift

    def misses(self, take: Take, rows: np.ndarray) -> np.ndarray:
        """(n, K, 2) from detections to the projected truth, in body sizes at the body."""
        points = self.truth(take, rows)
        rays = self.zoom * points[..., :2] / np.maximum(points[..., 2:], 0.1) + self.centre
        return (rays - take.rays[rows]) * take.points[rows, :1, 2:]

    def rows(self, take: Take, most: int = 1000) -> np.ndarray:
        """Evenly spread frames within the truth's time."""
        ends = take.clock[[0, -1]] - self.lag + [-1e-3, 1e-3]
        rows = np.arange(*np.searchsorted(take.seconds, ends))
        return rows[:: 1 + len(rows) // most]

    def miss(self, take: Take) -> float:
        """The median length of `misses`."""
        return typical(self.misses(take, self.rows(take)))


def align(takes: list[Take], settings: Settings) -> list[Alignment]:
    """For each take the simplest explanation that fits: its own frame, or a camera of others.

    A detector's steady offsets turn a fitted camera by degrees, and less so when takes share it.
    """

    def fits(simple: Alignment, i: int) -> bool:
        return simple.miss(takes[i]) <= (1 + settings.tolerance) * least[i] + 1e-3

    found = [_best_alone(take, settings) for take in takes]
    least = [*map(Alignment.miss, found, takes)]
    groups: list[list[int]] = []
    for i, take in enumerate(takes):
        if fits(own := _own_frame(take, found[i].lag), i):
            found[i] = own
            continue
        for group in groups:
            members = [*group[:_N_SHARING], i]
            starts = [replace(found[group[0]], lag=found[j].lag) for j in members]
            if starts[-1].miss(take) < settings.worst_miss:
                shared = _refined([takes[j] for j in members], starts, settings)
                if all(map(fits, shared, members)):
                    group.append(i)
                    for j in group:
                        found[j] = replace(shared[0], lag=found[j].lag)
                    break
        else:
            groups.append([i])
    return found


def misfit(take: Take, found: Alignment, settings: Settings) -> float:
    """Above 1 if the truth lies too far from the detections, or does not move as they do."""
    rows = found.rows(take)
    misses = found.misses(take, rows)
    rays = take.rays[rows] + 0 * misses
    moving = typical((rays - median(rays)) * take.points[rows, :1, 2:])
    allowed = settings.worst_unsteady * take.noise + settings.movement_miss * moving
    unsteady = typical(misses - median(misses)) / allowed
    return np.maximum(typical(misses) / settings.worst_miss, unsteady)


def typical(vectors: np.ndarray) -> float:
    """The median length of those of `vectors` (..., C) that are known. Infinite if none is."""
    lengths = np.linalg.norm(vectors, axis=-1).ravel()
    return float(median(lengths)) if np.isfinite(lengths).any() else np.inf


def _best_alone(take: Take, settings: Settings) -> Alignment:
    def cost(found: Alignment) -> float:  # a short overlap is easy to fit
        return found.miss(take) / (len(found.rows(take, 2**62)) + 1) ** 0.5

    best = min((_refined([take], [start], settings)[0] for start in _starts(take)), key=cost)
    timely = replace(best, lag=0.0)
    return timely if cost(timely) <= (1 + settings.tolerance) * cost(best) else best


def _starts(take: Take) -> list[Alignment]:
    """The lags at which one rotation lays the truth's poses best on the lifted ones."""
    has = np.isfinite(take.truth).any(axis=(0, 2))
    lifted, truth = (
        interpolated(values[:, has], t, np.arange(t[0], t[-1] + 1e-6, _SEARCH_STEP))
        for values, t in ((take.points, take.seconds), (take.truth, take.clock))
    )
    known, n = np.isfinite(truth[..., :1]), len(truth) + len(lifted) - 1
    a, b = (without_gaps(standardise(poses)[0]) for poses in (truth, lifted))

    def summed(a: np.ndarray, b: np.ndarray) -> np.ndarray:  # a.T @ b over the overlap at each lag
        first, second = (rfft(v.astype(float), next_fast_len(n), axis=0) for v in (a, b[::-1]))
        return irfft(first.swapaxes(1, 2) @ second, next_fast_len(n), axis=0)[:n]

    cross, ones = summed(a, b), np.ones_like(b[..., :1])
    sizes = summed(a**2, ones).sum(axis=(1, 2)) * summed(known, b**2).sum(axis=(1, 2)) + 1e-30
    overlap = summed(known, ones).ravel()
    overlap = (overlap / overlap.max(initial=1)).clip(0.01)
    unlike = 1 - np.linalg.svd(cross, compute_uv=False).sum(axis=1) ** 2 / sizes
    cost = np.where(overlap > 0.4, unlike / overlap, 9)
    dips = np.flatnonzero((cost < np.r_[10, cost[:-1]]) & (cost <= np.r_[cost[1:], 10]))
    starts = []
    for dip in dips[np.argsort(cost[dips])[:_N_LAGS]]:
        turns = [best_rotation(cross[dip]), -best_rotation(-cross[dip])]
        proper, mirrored = (1 - np.sum(r * cross[dip]) ** 2 / sizes[dip] for r in turns)
        rotation, ahead = turns[int(mirrored < proper / 2)], dip - len(b) + 1  # left-handed axes
        here, there = lifted[max(-ahead, 0) :][: len(a) - ahead], truth[max(ahead, 0) :]
        shift = median((here[: len(there)] - there[: len(here)] @ rotation).reshape(-1, 3))
        lag = take.clock[0] - take.seconds[0] + ahead * _SEARCH_STEP
        starts.append(Alignment(lag, rotation, without_gaps(shift)))
    return starts


def _refined(takes: list[Take], starts: list[Alignment], settings: Settings) -> list[Alignment]:
    """One camera and a lag for each take, by robust least squares on the reprojection."""
    rows = [start.rows(take, _N_FRAMES) for take, start in zip(takes, starts, strict=True)]
    first, body = starts[0], takes[0].points.mean(axis=(0, 1))

    def moved(x: np.ndarray) -> list[Alignment]:
        # Turning about the body, and backing off with the zoom, keep the unknowns independent.
        turn, zoom = Rotation.from_rotvec(x[:3]).as_matrix(), np.exp(x[6])
        shift = (first.shift - body) @ turn + body * [1, 1, zoom] + x[3:6]
        camera = first.rotation @ turn, shift, first.zoom * zoom
        return [Alignment(s.lag + late, *camera) for s, late in zip(starts, x[7:], strict=True)]

    def residuals(x: np.ndarray) -> np.ndarray:
        misses = np.concatenate([*map(Alignment.misses, moved(x), takes, rows)])[:, has]
        prior = (x[6] + np.log(first.zoom)) * settings.focal_weight
        return np.r_[np.nan_to_num(misses.ravel() / settings.usual_miss, nan=0.7), prior]

    has = np.any([np.isfinite(take.truth).any(axis=(0, 2)) for take in takes], axis=0)
    start = np.r_[np.zeros(7), np.full(len(takes), 0.002)]  # off the frames, where lags have a kink
    found = least_squares(residuals, start, loss="soft_l1", x_scale="jac", ftol=1e-4, max_nfev=25)
    return moved(found.x)


def _own_frame(take: Take, lag: float) -> Alignment:
    """The truth as it is, through the lens that fits it best."""
    plain = Alignment(lag, np.eye(3), np.zeros(3))
    points, rays = plain.truth(take, rows := plain.rows(take, _N_FRAMES)), take.rays[rows]
    known = np.isfinite(rays[..., 0]) & (points[..., 2] > 0.1)
    if not known.any():
        return plain
    projected, rays = points[known, :2] / points[known, 2:], rays[known]
    seen, expected = (typical(values - median(values)) for values in (rays, projected))
    zoom = min(max(seen / (expected + 1e-9), 0.2), 8)
    centre = median(rays - zoom * projected).clip(-_OFF_CENTRE, _OFF_CENTRE)
    return replace(plain, zoom=zoom, centre=centre)
