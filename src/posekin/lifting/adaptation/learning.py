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

ENGINE = EngineSettings(neighbourhood="query", expert_size=64, half=True)
_N_FOLDS = 5
_MOST_JUDGED = 5000  # rows
_WIDENINGS = np.geomspace(0.3, 50, 60)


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
    if n < settings.fewest:
        return old, None, f"Changed nothing: {n} examples are too few. Give a few seconds at least."
    columns, taught = [new.inputs, new.outputs, new.recording], new.known.sum(axis=0) > 0
    if old:
        database, taught = old.engine.database, taught | old.taught
        earlier = database.space.items, database.outputs, old.recording + new.recording[-1] + 1
        columns = [np.concatenate(pair) for pair in zip(columns, earlier, strict=True)]
    inputs, outputs, recording = columns
    fold, beside = _folds(new, settings)
    held_out = np.r_[fold % 3 == 1, np.zeros(len(inputs) - n, bool)]
    engine = fit_engine(inputs, outputs, ENGINE, held_out=held_out, random_state=seed)
    reach = settings.reach * engine.calibration.typical_gap**0.5
    reach = max(reach / (1 + settings.fewest / len(inputs)), settings.least_reach)  # few say little
    carried = _carried(inputs, outputs, recording, settings)
    whole = Adaptation(engine, recording, taught, *carried, reach, np.ones(3), settings)

    # Each fold is predicted without itself and its surroundings.
    judged, found = [], []
    for i in np.unique(fold):
        rest = np.r_[np.flatnonzero((fold != i) & ~beside[i]), n : len(inputs)]
        mixing, growth = _carried(inputs[rest], outputs[rest], recording[rest], settings)
        judged.append(some := taken(new, np.flatnonzero(fold == i)[:: 1 + n // _MOST_JUDGED]))
        part = replace(whole.take(rest), mixing=mixing, growth=growth)
        found.append(part.predict(some.inputs, some.recording))
    test, after = joined(judged), joined(found)
    before = old.predict(test.inputs, test.recording) if old else None
    inside = [_score(test, after, skeleton, widening)[1] for widening in _WIDENINGS]
    widening = _WIDENINGS[np.abs(np.array(inside) - settings.coverage).argmin(axis=0)]
    (was, held), (now, holds) = (
        _score(test, before, skeleton),
        _score(test, after, skeleton, widening),
    )

    gain = Gain((was, now), (float(held.mean()), float(holds.mean())))
    factor, unit = (1000 * METRES[units], "mm") if units in METRES else (1, "units")
    figures = (
        f"On held-out stretches the error went from {factor * was:.3g} to {factor * now:.3g} "
        f"{unit}, and the 90 % interval's coverage from {held.mean():.0%} to {holds.mean():.0%}."
    )
    if now > (1 - settings.least_gain) * was:
        return old, gain, f"{figures} That is no clear gain, so nothing was changed."
    return replace(whole, widening=widening), gain, figures


def _folds(examples: Examples, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold (n,), by stretches in turn, and the rows (folds, n) beside each fold."""
    _, starts, counts = np.unique(examples.recording, return_index=True, return_counts=True)
    seconds = (examples.seconds[starts + counts - 1] - examples.seconds[starts] + 1e-9).repeat(
        counts
    )
    share = (np.arange(counts.sum()) - starts.repeat(counts) + 0.5) / counts.repeat(counts)
    n_stretches = np.maximum(seconds // settings.stretch_seconds, _N_FOLDS)
    margin = np.minimum(settings.guard_seconds / seconds, 0.8 / n_stretches)
    places = np.clip([share, share - margin, share + margin], 0, 1 - 1e-9) * n_stretches
    fold, *around = places.astype(int) % _N_FOLDS
    return fold, np.array([np.any(np.equal(around, i), axis=0) for i in range(_N_FOLDS)])


def _carried(
    inputs: np.ndarray, outputs: np.ndarray, recording: np.ndarray, settings: Settings
) -> tuple[np.ndarray, float]:
    """`Adaptation.mixing` and `growth`. Each recording counts alike, however long it is.

    A joint that a lab defines otherwise is a blend of the model's keypoints, from any side and in
    any pose. A size carries over only if all recordings agree on it.
    """
    poses, errors = poses_of(inputs), outputs[:, :-1].reshape(len(inputs), -1, 3)
    _, first, which, counts = np.unique(recording, True, True, True)
    wild = np.mean(errors**2, axis=(1, 2)) / settings.usual_error**2
    weights = (len(counts) * counts[which] * (1 + wild))[:, None, None] ** -0.5
    weights = weights * [1, 1, settings.depth_weight]
    X, Y = ((a * weights).swapaxes(1, 2).reshape(-1, a.shape[1]) for a in (poses, errors))
    mixing = np.linalg.solve(X.T @ X + settings.ridge * np.eye(X.shape[1]), X.T @ Y)
    explained = np.sum((X @ mixing) ** 2, axis=0)
    mixing *= explained / (explained + settings.personal**2)
    sizes = outputs[first, -1]
    agreement = 1 / (1 + (sizes.std() / settings.same_size) ** 4)
    return mixing.T.astype(np.float32), float(agreement * sizes.mean())


def _score(
    test: Examples, found: Prediction | None, skeleton: Skeleton, widening: np.ndarray | float = 1
) -> tuple[float, np.ndarray]:
    """The error in the model's units, and the coverage (3,) along each axis."""
    poses, std = poses_of(test.inputs), test.std
    truth = np.exp(test.outputs[:, -1:, None]) * (poses + test.outputs[:, :-1].reshape(std.shape))
    if found:
        poses = np.exp(found.growth)[:, None, None] * (poses + found.errors)
        std = replace(found, variances=widening * found.variances).std(std)
    inside = (np.abs(poses - truth) <= Z_90 * std)[test.known & (skeleton.root == 0)]
    error = np.linalg.norm(poses - truth, axis=2)[test.known].mean()
    return skeleton.size * float(error), inside.mean(axis=0)
