"""From a library without gaps to a calibrated `Model`."""

from dataclasses import replace

import numpy as np

from posekin.body.camera import film
from posekin.body.skeleton import Skeleton
from posekin.lifting.examples import Examples
from posekin.lifting.experts import Experts, tried
from posekin.lifting.features import window_offsets
from posekin.lifting.model import NOISE_LEVELS, Model, joined
from posekin.lifting.sightings import sight
from posekin.lifting.tracks import lift_tracks
from posekin.lifting.trend import RATE, Trend
from posekin.order.constraints import OrderConstraints
from posekin.poses.poses import Z_90, Poses

WIDTH, N_BLOCKS = 128, 8
STEPS, N_EXAMPLES = 4600, 50_000  # at an effort of 1, for a library of FULL_LIBRARY poses or more
FULL_LIBRARY = 30_000
HELD_OUT = 0.12  # the share of the library that the first part of training does not see
FIRST_PART = 0.85  # of the steps
N_TRIALS = 4000  # frames that each calibration looks at


def _budget(n_poses: int, effort: float) -> tuple[int, int]:
    """Training steps and expert examples. A small library is learned sooner."""
    effort *= min(n_poses / FULL_LIBRARY, 1) ** 0.4
    return max(round(STEPS * effort), 20), round(N_EXAMPLES * np.clip(effort**0.5, 0.05, 2))


def learn_trend(
    library: Poses,
    skeleton: Skeleton,
    effort: float,
    rng: np.random.Generator,
    shape: tuple[int, int] = (WIDTH, N_BLOCKS),
) -> tuple[Trend, float]:
    """A trend of the whole library, and its `Model.surprise` on clips held out until late."""
    offsets = window_offsets(len(skeleton), library.is_video)
    held, (steps, _) = _held_out(library, rng), _budget(len(library), effort)

    def examples(rows: np.ndarray) -> Examples:
        return Examples(library, skeleton, offsets, rng, rows)

    trend = Trend.untrained(skeleton, offsets, *shape, rng)
    trend = trend.trained(examples(~held), rng, round(FIRST_PART * steps))
    surprise = float(np.abs(tried(trend, examples(held), min(N_TRIALS, 20 * steps), rng)[1]).mean())
    rest = steps - round(FIRST_PART * steps)
    return trend.trained(examples(1 + 2 * held), rng, rest, RATE / 6), surprise


def _held_out(library: Poses, rng: np.random.Generator) -> np.ndarray:
    """Whole tracks or, where there are only a few, stretches of them."""
    tracks = library.tracks().split()
    counts = np.diff(tracks.bounds)
    longest = max(round(HELD_OUT * len(library) / 3), 1)
    age = np.arange(len(library)) - tracks.bounds[:-1].repeat(counts)
    piece = np.cumsum(age % longest == 0) - 1
    order = rng.permutation(piece[-1] + 1)
    enough = np.searchsorted(np.bincount(piece)[order].cumsum(), HELD_OUT * len(library))
    return np.isin(piece, order[: enough + 1])[np.argsort(tracks.order)]


def refreshed(
    model: Model, library: Poses, n_new: int, effort: float, rng: np.random.Generator
) -> Model:
    """A model that has gone on to learn the last `n_new` rows of `library`, among the others."""
    n_old = len(library) - n_new
    share = np.clip(20 * n_new / n_old, 0.1, 0.5)  # of the batches, beside one for the old rows
    emphasis = np.r_[np.ones(n_old), np.full(n_new, max(share * n_old / n_new, 1))]
    examples = Examples(library, model.skeleton, model.trend.offsets, rng, emphasis)
    trend = model.trend.trained(examples, rng, _budget(n_new, effort / 2)[0], RATE / 4)
    return assemble(trend, model.surprise, library, effort, rng, emphasis)


def assemble(
    trend: Trend,
    surprise: float,
    library: Poses,
    effort: float,
    rng: np.random.Generator,
    emphasis: np.ndarray | None = None,
) -> Model:
    """Fit the experts and the order constraints around a trend, and calibrate the whole."""
    examples = Examples(library, trend.skeleton, trend.offsets, rng, emphasis)
    _, n_examples = _budget(len(library), effort)
    experts, optimism = Experts.fit(trend, examples, n_examples, surprise, rng)
    model = Model(
        trend, experts, _hinges(library, trend.skeleton), surprise, np.ones((2, 3)), np.inf
    )
    return _calibrated(model, library, min(N_TRIALS, n_examples // 8), optimism, rng)


def _hinges(library: Poses, skeleton: Skeleton) -> OrderConstraints | None:
    """Watch each limb's first two bones against the line between it and its twin."""
    twin, (a, b) = skeleton.twin, skeleton.links[skeleton.steady].T
    bones = {*zip(a, b, strict=True), *zip(b, a, strict=True)}
    rows = [
        [top, twin[top], middle, end]
        for top, middle in sorted(bones)
        if (top, twin[top]) in bones and middle != twin[top] and skeleton.root[top] > 0
        for start, end in sorted(bones)
        if start == middle and end not in (top, twin[top])
    ]
    if not rows:
        return None
    return OrderConstraints(rows=rows, n_tables=32).fit(library.positions, groups=library.clip)


def _calibrated(
    model: Model, library: Poses, n_frames: int, optimism: float, rng: np.random.Generator
) -> Model:
    """Make 90 % intervals hold on filmed takes, allowing for the `optimism` of known movement."""
    skeleton, tracks = model.skeleton, library.tracks().split()
    take = 60 if library.is_video else 1
    starts = rng.integers(len(library), size=max(n_frames // take, 4))
    ends = tracks.bounds[np.searchsorted(tracks.bounds, starts, side="right")]
    places = starts[:, None] + np.arange(take)
    number = np.nonzero(places < ends[:, None])[0]
    rows = tracks.order[places[places < ends[:, None]]]
    takes = Poses(
        library.positions[rows],
        library.keypoints,
        fps=library.fps,
        clip=number if library.is_video else None,
    )

    widening, misfits = [], []
    for noise in NOISE_LEVELS:
        footage = film(takes, rng, noise=noise, upright=skeleton.upright)
        seen, timeline, _ = sight(footage.poses, skeleton)
        parts = list(lift_tracks(model, seen, timeline, moving=False))
        rows, lifted = (
            np.concatenate([rows for rows, _ in parts]),
            joined([part for _, part in parts]),
        )
        errors = lifted.poses - skeleton.centred(footage.truth[rows]) / skeleton.size
        unexplained = (errors / Z_90) ** 2 - (skeleton.size_spread * lifted.poses) ** 2
        needed = np.quantile(unexplained / (lifted.variances + 1e-12), 0.9, axis=(0, 1))
        widening.append(np.maximum(needed, 0.05) * optimism**2)
        misfits.append(np.quantile(lifted.misfit, 0.99))
    return replace(model, widening=np.array(widening), worst_misfit=2 * float(max(misfits)))
