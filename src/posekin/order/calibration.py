"""Learn local tables: choose their rows, and set their threshold by examples they did not see."""

import numpy as np

from posekin.numerics.procrustes import superimpose
from posekin.numerics.splits import folds
from posekin.order.atlas import N_BLENDED, Atlas
from posekin.order.determinants import all_rows
from posekin.order.local import LocalTables

_N_RUNS = 40
_LEAST_ROWS, _ROWS_PER_POINT = 1024, 24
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


def choose_rows(
    rows: np.ndarray, shapes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` to watch, and their weights, from complete, standardised example `shapes`.

    Points that lie close together are the ones that get confused, so a row counts by the inverse
    cube of its shortest side. Where there are too many rows, priority sampling keeps some whose
    weighted sum estimates that of all.
    """
    closeness = _closeness(shapes[:: len(shapes) // 1000 + 1])
    closest = np.zeros(len(rows), np.float32)
    for a, b in all_rows(rows.shape[1], 1):
        np.maximum(closest, closeness[rows[:, a], rows[:, b]], out=closest)
    n_kept = max(_LEAST_ROWS, _ROWS_PER_POINT * len(closeness))
    if len(rows) <= n_kept:
        return rows, closest**3
    priorities = closest / (1 - rng.random(len(rows), np.float32))
    cut = np.partition(priorities, -n_kept - 1)[-n_kept - 1]
    rows, closest = rows[priorities > cut], closest[priorities > cut]
    return rows, closest**3 / np.minimum(closest / cut, 1)


def _closeness(shapes: np.ndarray) -> np.ndarray:
    """(points, points): the inverse of their RMS distance."""
    products = np.tensordot(shapes, shapes, ([0, 2], [0, 2])) / len(shapes)
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    np.fill_diagonal(squares, np.inf)
    # Without a floor, two points that nearly coincide would drown all the others.
    floor = max(np.median(squares.min(1)) / 4, 1e-4)
    return (np.maximum(squares, floor) ** -0.5).astype(np.float32)
