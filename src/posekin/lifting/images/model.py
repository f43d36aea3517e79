"""`ImageModel`: what an ImageLifter has learned, and the stages from cut-outs to poses."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from posekin.body import camera
from posekin.body.skeleton import Skeleton
from posekin.gp.mixture import Mixture
from posekin.lifting.fit.bones import stiffen
from posekin.lifting.images.angles import JointAngles
from posekin.lifting.images.examples import Examples
from posekin.lifting.images.hypotheses import consensus, distances, follow
from posekin.lifting.images.proposer import ImageProposer, experts_share
from posekin.lifting.images.settings import Settings
from posekin.numerics.sequences import smooth
from posekin.poses.poses import Z_90
from posekin.poses.timeline import Timeline
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks
from posekin.vision.appearance import Appearance
from posekin.vision.crops import Crops
from posekin.vision.figure import Figure
from posekin.vision.studio import boxes_around


@dataclass(frozen=True)
class ImageModel(Record):
    """Poses are in body sizes: in 3D about the root, or in 2D within the cut-out.

    Attributes:
        skeleton: None in 2D.
        angles: The code in which poses are learned, if that is not their positions.
        figure: The usual shape, if poses can be placed before the camera.
        size: The body size, in the poses' units or, in 2D, in sides of the cut-out.
        profile: Each coordinate's standard deviation, over that of a hypothesis's code.
    """

    appearance: Appearance
    proposer: ImageProposer
    skeleton: Skeleton | None
    angles: JointAngles | None
    figure: Figure | None
    size: float
    profile: Annotated[np.ndarray, Shape("K", "C")]
    settings: Settings

    @classmethod
    def fit(cls, examples: Examples, as_angles: bool, rng: np.random.Generator) -> Self:
        """Learn from `examples`, which this overwrites."""
        skeleton, settings = examples.skeleton, examples.settings
        poses, size = examples.poses, camera.body_size(examples.poses)
        poses /= size
        angles = JointAngles.of(poses, skeleton) if skeleton and as_angles else None
        codes = angles.encode(poses) if angles else poses / settings.code_unit
        shares = np.ones(codes.shape[1], np.float32)
        if skeleton and not angles:  # or the many points of a face and feet outweigh the limbs
            shares *= skeleton.shares(settings.close)
        shares /= shares.sum()
        proposer, rows, tried = ImageProposer.fit(examples, codes, shares, rng)
        parts = examples.appearance, proposer, skeleton, angles, examples.figure
        self = cls(*parts, size, np.ones(poses.shape[1:]), settings)
        tried = replace(tried, means=self.decoded(tried.means))
        return replace(self, profile=_profile(tried, poses[rows], settings))

    def decoded(self, codes: np.ndarray) -> np.ndarray:
        """Flattened poses (..., KC) for flattened codes."""
        if self.angles is None:
            return codes * np.float32(self.settings.code_unit)
        poses = self.angles.decode(codes.reshape(-1, codes.shape[-1] // 3, 3))
        return np.ascontiguousarray(poses).reshape(*codes.shape[:-1], -1)

    def examples(self, rows: slice | np.ndarray) -> np.ndarray:
        """Poses (n, K, C) that the experts hold, in the library's units."""
        codes = self.proposer.engine.database.outputs[rows].astype(np.float32)
        return self.size * self.decoded(codes).reshape(-1, *self.profile.shape)

    def lift(
        self, X: np.ndarray, crops: Crops, tracks: Timeline, focal: float | None
    ) -> dict[str, np.ndarray]:
        """Fields of `Poses`, for appearances and cut-outs in the order of `tracks`."""
        settings, step, n, (K, C) = self.settings, tracks.step, len(X), self.profile.shape

        # Each picture suggests several poses, and time chooses among them.
        codes, trust = self.proposer.propose(X)
        variances = codes.variances * self.profile.ravel() ** 2
        alone = replace(codes, means=self.decoded(codes.means), variances=variances)
        mixture = follow(alone, C, step, experts_share(self.proposer.gate, codes.gap), settings)
        within = (mixture.weights[:, None] @ variances).reshape(n, K, C)
        seconds = settings.smoothing * within.sum(axis=2).mean(axis=1) ** 0.25
        best = smooth(consensus(mixture, C, settings.agreement), step, seconds)
        # A whole track can follow the wrong reading, so the others keep a part in the error.
        mixed = mixture.weights + settings.doubt * (alone.weights - mixture.weights)
        wary = replace(alone, weights=mixed)
        error = (wary.variance() + (wary.mean() - best.reshape(n, -1)) ** 2).reshape(n, K, C)

        # The answer and its hypotheses become one body.
        by_weight = np.arange(n)[:, None], np.argsort(-mixture.weights, axis=1)
        others, weights = mixture.means[by_weight].reshape(n, -1, K, C), mixture.weights[by_weight]
        points = np.hstack([best[:, None], others], dtype=np.float32)
        if self.angles:
            points[:, 0] = self.angles.decode(self.angles.encode(best))
        elif self.skeleton:
            points = self._steadied(points, weights, error, tracks)

        # It goes where its cut-out came from.
        turns, shifts = self._placing(self.size * points[:, 0], crops, step, focal)
        turns = (self.size * turns).astype(np.float32)
        points = points @ turns[:, None] + shifts.astype(np.float32)[:, None, None]
        return {
            "positions": points[:, 0],
            "std": np.sqrt(error @ turns**2),
            "hypotheses": points[:, 1:],
            "weights": weights,
            "unfamiliar": trust < settings.least_trust,
        }

    def _steadied(
        self, points: np.ndarray, weights: np.ndarray, error: np.ndarray, tracks: Timeline
    ) -> np.ndarray:
        """`points` (n, 1 + T, K, 3), of variance `error` (n, K, 3), with one set of bones a track.

        Lengths lie between those seen and the library's, as their errors say. Frames repeat each
        other's mistakes, so a track counts as one look.
        """
        skeleton = self.skeleton
        assert skeleton is not None
        pairs, give = skeleton.links[skeleton.steady], error + 1e-10
        usual = skeleton.lengths[skeleton.steady] * skeleton.size / self.size
        seen = np.linalg.norm(points[:, 1:, pairs[:, 0]] - points[:, 1:, pairs[:, 1]], axis=3)
        seen = np.einsum("nt,ntb->nb", weights, seen)
        spread = np.hypot(self.settings.build_spread, skeleton.size_spread) * usual
        sureness = (spread / self.settings.length_error) ** 2 / give[:, pairs].mean(axis=(2, 3))
        sums = np.add.reduceat([usual + sureness * seen, 1 + sureness], tracks.bounds[:-1], axis=1)
        builds, floor = np.ones((len(pairs), points.shape[1])), np.zeros((len(points), 4))
        stiffen(points, give, pairs, (sums[0] / sums[1])[tracks.track], builds, floor)
        return skeleton.centred(points)

    def _placing(
        self, poses: np.ndarray, crops: Crops, step: np.ndarray, focal: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Matrices (n, C, C) and shifts (n, C) into the picture, or before the camera.

        A 3D pose is as seen along its ray, and lies where the usual figure would fill its box.
        """
        n, figure = len(poses), self.figure
        if self.skeleton is None:
            return crops.boxes[:, 2, None, None] * np.eye(2), crops.boxes[:, :2]
        if figure is None:
            return np.tile(np.eye(3), (n, 1, 1)), np.zeros((n, 3))
        rays, usual = crops.rays(focal), figure.builds(np.random.default_rng(0), 1, variety=0)
        boxes = in_chunks(lambda a, b: boxes_around(figure.capsules(poses[a:b], usual)), n, 1024)
        drawn, turns = np.concatenate(boxes), camera.facing(rays)
        # Off the axis a picture is stretched, by the secant and its square in the two directions.
        stretch = np.linalg.norm(rays, axis=1) ** 0.5
        depth = drawn[:, 2] / crops.boxes[:, 2] * crops.focal(focal) * stretch
        depth = np.exp(smooth(np.log(depth)[:, None], step, self.settings.depth_smoothing))
        return turns, rays * depth - np.einsum("nc,ncd->nd", drawn[:, :2], turns[:, :2])

    def check(self) -> None:
        (K, C), proposer = self.profile.shape, self.proposer
        counts = {self.skeleton and len(self.skeleton), self.figure and self.figure.ends.shape[2]}
        if counts - {K, None} or {proposer.n_dims, 3 if self.skeleton else 2} != {C}:
            raise ValueError("its skeleton is inconsistent")
        Shape("D", len(proposer.gain)).measure("axes", self.appearance.axes, {})
        Shape(1, K, C).measure("examples", self.examples(slice(1)), {})


def _profile(tried: Mixture, truth: np.ndarray, settings: Settings) -> np.ndarray:
    """The `profile` with which 90 % intervals hold 90 % of held-out poses (n, K, C)."""
    (n, K, C), weights = truth.shape, tried.weights[:, None]
    truth, best = truth.reshape(n, 1, -1), consensus(tried, C, settings.agreement).reshape(n, 1, -1)
    needed = ((best - truth) / Z_90) ** 2 - weights @ (tried.means - best) ** 2
    # Where time has chosen, the others add nothing, so the nearest one's error must be covered too.
    nearest = tried.means[np.arange(n)[:, None], distances(truth, tried.means, C).argmin(axis=2)]
    ratios = np.array([needed, ((nearest - truth) / Z_90) ** 2]) / (weights @ tried.variances)
    return np.sqrt(np.quantile(ratios, 0.9, axis=1).max(axis=0)).reshape(K, C).astype(np.float32)
