"""From a library without gaps to a calibrated `Model`."""

from dataclasses import dataclass, field, replace

import numpy as np

from posekin.body.camera import film
from posekin.body.floor import contacts
from posekin.body.skeleton import Skeleton
from posekin.lifting.answer import Lifted
from posekin.lifting.examples import Examples, Filming
from posekin.lifting.features import window_offsets
from posekin.lifting.fit.scene import Scene
from posekin.lifting.fit.tracks import lift_tracks
from posekin.lifting.input.lens import Camera, Lens
from posekin.lifting.input.observations import Rays, apparent_sizes
from posekin.lifting.model import NOISE_LEVELS, Model, joined
from posekin.lifting.proposer import Proposer, tried
from posekin.lifting.settings import Settings
from posekin.lifting.trend import RATE, Trend
from posekin.numerics.splits import folds, stretches
from posekin.order.constraints import OrderConstraints
from posekin.poses.poses import Z_90, Poses
from posekin.simulation.error_model import ErrorModel

STEPS, N_EXAMPLES = 4600, 50_000  # at an effort of 1, for a library of FULL_LIBRARY poses or more
FULL_LIBRARY = 30_000
HELD_OUT = 0.12  # the share of the library that the first part of training does not see
FIRST_PART = 0.85  # of the steps
N_TRIALS = 4000  # frames that each calibration looks at


@dataclass(frozen=True)
class Training:
    """One run of training on a `library` that has no gaps."""

    library: Poses
    effort: float
    rng: np.random.Generator
    filming: Filming = field(default_factory=Filming)
    detector: ErrorModel = field(default_factory=ErrorModel.typical)

    def trend(self, skeleton: Skeleton, shape: tuple[int, int] = (128, 8)) -> tuple[Trend, float]:
        """A trend of the whole library, and its `Model.surprise` on clips held out until late."""
        library, rng, (steps, _) = self.library, self.rng, self._budget(len(self.library))
        offsets, runs = window_offsets(len(skeleton), library.is_video), library.tracks().split()
        pieces = stretches(runs.order, runs.bounds, HELD_OUT * len(library) / 3)
        held, first = folds(pieces, HELD_OUT, rng) == 0, round(FIRST_PART * steps)
        trend = Trend.untrained(skeleton, offsets, shape, rng)
        trend = trend.trained(self._examples(trend, ~held), rng, first)
        errors = tried(trend, self._examples(trend, held), min(N_TRIALS, 20 * steps), rng)[1]
        trend = trend.trained(self._examples(trend, 1 + 2 * held), rng, steps - first, RATE / 6)
        return trend, float(np.abs(errors).mean())

    def refreshed(self, model: Model, n_new: int) -> Model:
        """A model that has gone on to learn the library's last `n_new` rows, among the others."""
        n_old, trend = len(self.library) - n_new, model.proposer.trend
        share = np.clip(20 * n_new / n_old, 0.1, 0.5)  # of the batches, beside one for the old rows
        emphasis = np.r_[np.ones(n_old), np.full(n_new, max(share * n_old / n_new, 1))]
        steps = max(self._budget(n_new)[0] // 2, 20)
        trend = trend.trained(self._examples(trend, emphasis), self.rng, steps, RATE / 4)
        return self.model(trend, model.surprise, model.settings, emphasis)

    def model(
        self, trend: Trend, surprise: float, settings: Settings, emphasis: np.ndarray | None = None
    ) -> Model:
        """Fit the experts and the order constraints around a trend, and calibrate the whole."""
        library, skeleton, (_, n) = self.library, trend.skeleton, self._budget(len(self.library))
        examples = self._examples(trend, np.ones(len(library)) if emphasis is None else emphasis)
        proposer, optimism = Proposer.fit(trend, examples, n, surprise, self.rng)
        runs = library.tracks().split()
        clearance = contacts(library.positions[runs.order] / skeleton.size, runs)[1]
        hinges = _hinges(library, skeleton)
        model = Model(proposer, hinges, clearance, surprise, np.ones((2, 3)), np.inf, settings)
        return self._calibrated(model, min(N_TRIALS, n // 8), optimism)

    def _budget(self, n_poses: int) -> tuple[int, int]:
        """Training steps and expert examples. A small library is learned sooner."""
        effort = self.effort * min(n_poses / FULL_LIBRARY, 1) ** 0.4
        return max(round(STEPS * effort), 20), round(N_EXAMPLES * np.clip(effort**0.5, 0.05, 2))

    def _examples(self, trend: Trend, emphasis: np.ndarray) -> Examples:
        parts = trend.skeleton, trend.offsets, emphasis, self.filming, self.detector
        return Examples(self.library, *parts, self.rng)

    def _calibrated(self, model: Model, n_frames: int, optimism: float) -> Model:
        """Make 90 % intervals hold on filmed takes, less the `optimism` of known movement."""
        library, skeleton, runs = self.library, model.skeleton, self.library.tracks().split()
        take = round(2 / runs.period) if library.is_video else 1
        starts = self.rng.integers(len(library), size=max(n_frames // take, 4))
        places = starts[:, None] + np.arange(take)
        inside = places < runs.bounds[runs.track[starts] + 1, None]
        clip = np.nonzero(inside)[0] if library.is_video else None
        takes = library[runs.order[places[inside]]].replace(clip=clip)
        widening, misfits = [], []
        for noise in NOISE_LEVELS:
            footage = film(takes, self.rng, noise=noise, take=take, upright=skeleton.upright)
            rows, lifted = _lifted(model, footage.poses)
            found, truth = (skeleton.centred(p) for p in (lifted.points[:, 0], footage.truth[rows]))
            track = takes.tracks().track[rows]
            sums = [np.bincount(track, np.sum(found * p, axis=(1, 2))) for p in (truth, found)]
            sizes = sums[0] / (sums[1] + 1e-12)
            errors = found - truth / (sizes[track, None, None] if take > 1 else skeleton.size)
            needed = np.quantile((errors / Z_90) ** 2 / lifted.variances, 0.9, axis=(0, 1))
            widening.append(np.maximum(needed, 0.05) * optimism**2)
            misfits.append(np.quantile(lifted.misfit, 0.99))
        return replace(model, widening=np.array(widening), worst_misfit=2 * float(max(misfits)))


def _lifted(model: Model, poses: Poses) -> tuple[np.ndarray, Lifted]:
    """Rows of filmed `poses`, and the fit of each."""
    rays = Lens.assumed(poses.positions, poses.image_size, None).rays(poses.positions)
    sizes = apparent_sizes(rays, model.skeleton)
    seen = Rays.of(rays, np.zeros(rays.shape[:2]), sizes, poses.tracks(), False, model.settings)
    scene, parts = Scene.measure(model, seen, np.arange(len(seen.tracks)), Camera()), {}
    lift_tracks(model, seen, scene, Camera(), np.nan, lambda r, x: parts.update({r[0]: (r, x)}))
    rows, lifted = zip(*(parts[first] for first in sorted(parts)), strict=True)
    return np.concatenate(rows), joined(list(lifted))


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
