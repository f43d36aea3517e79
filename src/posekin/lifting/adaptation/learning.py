"""Learn an `Adaptation` from examples, and judge it on stretches that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from posekin.body.axes import METRES
from posekin.body.skeleton import Skeleton
from posekin.gp.fitting import fit_engine
from posekin.gp.settings import Settings as EngineSettings
from posekin.lifting.adaptation.correction import Adaptation, Prediction, poses_of
from posekin.lifting.adaptation.pairing import Examples
from posekin.lifting.adaptation.settings import Settings
from posekin.lifting.model import joined, taken
from posekin.poses.poses import Z_90
from posekin.poses.timeline import Timeline

_N_FOLDS, _STRETCH, _GUARD = 5, 10.0, 0.5  # seconds held out at once, and left out on either side
_FEWEST, _MOST_JUDGED = 24, 5000  # examples
_LEAST_GAIN = 0.03  # relative


@dataclass(frozen=True)
class Gain:
    """Before and after, on held-out stretches.

    Attributes:
        error: The mean distance of the truth's keypoints about the root, in the model's units.
        coverage: The share of coordinates inside their 90 % interval.
    """

    error: tuple[float, float]
    coverage: tuple[float, float]


def learn(
    new: Examples, old: Adaptation | None, skeleton: Skeleton, units: str | None, seed: int | None
) -> tuple[Adaptation | None, Gain | None, str]:
    """What the `new` examples and the `old` ones teach, or `old` if no better; and a verdict."""
    settings, n = Settings(), len(new.inputs)
    if n < _FEWEST:
        return old, None, f"Changed nothing: {n} examples are too few. Give a few seconds at least."
    columns, taught = [new.inputs, new.outputs, new.recording], new.known.sum(axis=0) > 0
    if old:
        database, taught = old.engine.database, taught | old.taught
        earlier = database.space.items, database.outputs, old.recording + new.recording[-1] + 1
        columns = [np.concatenate(pair) for pair in zip(columns, earlier, strict=True)]
    inputs, outputs, recording = columns
    fold, beside = _folds(new)
    held_out = np.r_[fold % 3 == 1, np.zeros(len(inputs) - n, bool)]
    experts = EngineSettings(neighbourhood="query", expert_size=settings.expert_size, half=True)
    engine = fit_engine(inputs, outputs, experts, held_out=held_out, random_state=seed)
    reach = max(settings.reach * engine.calibration.typical_gap**0.5, settings.least_reach)
    whole = Adaptation(engine, recording, taught, np.zeros(0), 0.0, reach, np.ones(3), settings)

    # Each fold is predicted without itself and its surroundings.
    judged, found = [], []
    for i in np.unique(fold):
        rest = np.r_[np.flatnonzero((fold != i) & ~beside[i]), n : len(inputs)]
        judged.append(some := taken(new, np.flatnonzero(fold == i)[:: 1 + n // _MOST_JUDGED]))
        found.append(_carrying(whole.take(rest), skeleton).predict(some.inputs, some.recording))
    test, after = joined(judged), joined(found)
    before = old.predict(test.inputs, test.recording) if old else None

    # The experts' variances get the factor that covers enough of these coordinates.
    near, scored = after.near[:, None, None], test.known & (skeleton.root == 0)
    lacking = (_misses(test, after) / Z_90) ** 2 - (1 - near) * test.std**2
    factors = lacking / (near * after.variances + 1e-12)
    widening = np.quantile(factors[scored], settings.coverage, axis=0).clip(0.3, 50)
    after = replace(after, variances=widening * after.variances)
    (was, held), (now, holds) = (_score(test, one, skeleton) for one in (before, after))

    gain = Gain((was, now), (held, holds))
    factor, unit = (1000 * METRES[units], "mm") if units in METRES else (1, "units")
    figures = (
        f"On held-out stretches the error went from {factor * was:.3g} to {factor * now:.3g} "
        f"{unit}, and the 90 % interval's coverage from {held:.0%} to {holds:.0%}."
    )
    if now > (1 - _LEAST_GAIN) * was:
        return old, gain, f"{figures} That is no clear gain, so nothing was changed."
    return replace(_carrying(whole, skeleton), widening=widening), gain, figures


def _folds(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold (n,), by stretches in turn, and the rows (folds, n) beside each fold."""
    bounds = np.flatnonzero(np.diff(examples.recording, prepend=-1, append=-1))
    rows = Timeline(np.arange(bounds[-1]), bounds, examples.seconds)
    seconds = (rows.seconds[bounds[1:] - 1] - rows.seconds[bounds[:-1]] + 1e-9)[rows.track]
    share, n_stretches = (rows.age + 0.5) / rows.length, np.maximum(seconds // _STRETCH, _N_FOLDS)
    margin = np.minimum(_GUARD / seconds, 0.8 / n_stretches)
    places = np.clip([share, share - margin, share + margin], 0, 1 - 1e-9) * n_stretches
    fold, *around = places.astype(int) % _N_FOLDS
    return fold, np.array([np.any(np.equal(around, i), axis=0) for i in range(_N_FOLDS)])


def _carrying(adaptation: Adaptation, skeleton: Skeleton) -> Adaptation:
    """With the `mixing` and `growth` of its examples. Each recording counts alike, however long.

    A joint that a lab defines otherwise is a blend of the keypoints near it, on both sides, in any
    view and in any pose. A size carries over only if all recordings agree on it.
    """
    database, settings, twin = adaptation.engine.database, adaptation.settings, skeleton.twin
    poses, outputs = poses_of(database.space.items), database.outputs
    errors, eye = outputs[:, :-1].reshape(poses.shape), np.eye(len(skeleton))
    _, first, which, counts = np.unique(adaptation.recording, True, True, True)
    weights = (len(counts) * counts[which, None, None]) ** -0.5 * [1, 1, settings.depth_weight]
    X, Y = ((a * weights).swapaxes(1, 2).reshape(-1, len(eye)) for a in (poses, errors))
    gram, cross = ((m + m[twin][:, twin]) / 2 for m in (X.T @ X, Y.T @ X))
    towards = eye - eye[:, None]  # (K, K, K) from each keypoint to every other
    grams = towards @ gram @ towards.swapaxes(1, 2)
    grams += settings.ridge * (skeleton.apart[..., None] + 0.1) ** 4 * eye
    shares = np.linalg.solve(grams, towards @ cross[..., None])
    mixing, sizes = np.einsum("kjo,kji->ki", shares, towards), outputs[first, -1]
    growth = float(sizes.mean()) / (1 + (float(sizes.std()) / settings.same_size) ** 4)
    return replace(adaptation, mixing=mixing.astype(np.float32), growth=growth)


def _misses(test: Examples, found: Prediction | None) -> np.ndarray:
    """(n, K, 3) from the truth to the base model's answer, or to that as corrected."""
    poses = poses_of(test.inputs)
    truth = np.exp(test.outputs[:, -1:, None]) * (poses + test.outputs[:, :-1].reshape(poses.shape))
    if found:
        poses = np.exp(found.growth)[:, None, None] * (poses + found.errors)
    return poses - truth


def _score(test: Examples, found: Prediction | None, skeleton: Skeleton) -> tuple[float, float]:
    """The error in the model's units, and the coverage."""
    misses, std = _misses(test, found), found.std(test.std) if found else test.std
    inside = (np.abs(misses) <= Z_90 * std)[test.known & (skeleton.root == 0)]
    return skeleton.size * float(np.linalg.norm(misses, axis=2)[test.known].mean()), inside.mean()
