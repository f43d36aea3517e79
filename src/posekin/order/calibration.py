"""Learn local tables, and set their threshold by the scores of examples that they did not see."""

import numpy as np

from posekin.numerics.procrustes import superimpose
from posekin.numerics.splits import folds
from posekin.order.atlas import N_BLENDED, Atlas
from posekin.order.local import LocalTables
from posekin.order.weighting import choose_rows

_N_RUNS = 40
_LEAST_THRESHOLD, _LEAST_FENCE = 1e-4, 3.0  # for examples so regular that nearly all score 0
_TAIL = 10  # scores beyond a quantile that make it worth reading off directly


def calibrated_tables(
    examples: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    n_tables: int,
    false_alarms: float,
    rng: np.random.Generator,
) -> LocalTables:
    """Tables that reject a share `false_alarms` of good shapes from groups that they never saw."""
    reference, turned = superimpose(examples)
    seen = ~np.isnan(examples[:, :, 0])
    rows, weights = choose_rows(rows, turned, rng)
    # Where groups are too few, runs of examples stand in for them, since neighbours are alike.
    runs = np.arange(len(examples)) * _N_RUNS // len(examples)
    groups = np.unique(groups, return_inverse=True)[1]
    sources = groups if groups.max() >= N_BLENDED else runs

    def learn(chosen: np.ndarray) -> LocalTables:
        atlas = Atlas.cluster(reference, turned[chosen], sources[chosen], n_tables, rng)
        return LocalTables.learn(atlas, rows, weights, turned[chosen], seen[chosen])

    fold = folds(groups if groups.any() else runs, 1 / 4 if len(examples) > 200 else 1 / 8, rng)
    scores = np.zeros(len(examples))
    for i in range(fold.max() + 1 if fold.any() else 0):
        scores[fold == i] = learn(fold != i).scores(examples[fold == i])
    # Beyond this, an example is a gross mistake, and not merely an unusual shape.
    ceiling = max(8 * float(np.quantile(scores, 0.9, method="lower")), _LEAST_FENCE)
    good = scores <= ceiling
    # Tables from more examples are tighter than those that were scored, and would reject too much.
    tables = learn(good & (rng.random(len(good)) < 3 / 4) if len(good) > 200 else good)
    # A handful of scores says little, and may suggest anything from nought to thousands.
    floor = max(len(examples) ** -2.0, _LEAST_THRESHOLD)
    tables.threshold = min(max(upper_quantile(scores[good], false_alarms), floor), ceiling)
    return tables


def upper_quantile(scores: np.ndarray, share: float) -> float:
    """The score that a `share` of new ones will exceed.

    Where too few scores lie beyond it, the largest are taken for an exponential tail, and the
    result allows for the doubt about that tail's scale.
    """
    falling = np.sort(scores)[::-1]
    expected = share * (len(scores) + 1)
    n_tail = min(_TAIL, len(scores) - 1)
    if expected >= n_tail:
        return float(falling[min(max(int(expected) - 1, 0), len(scores) - 1)])
    excess = (falling[:n_tail] - falling[n_tail]).sum()
    return float(falling[n_tail] + excess * (((n_tail + 1) / expected) ** (1 / n_tail) - 1))
