"""Algorithm 2: remove the examples that their neighbours already predict."""

from dataclasses import replace

import numpy as np

from posekin.errors import InputError
from posekin.gp.engine import Engine
from posekin.gp.solver import AMPLITUDE, NOISE
from posekin.progress import tracked
from posekin.threads import in_chunks

_ROUND = 0.15  # the share of the survivors removed before neighbours are looked up again
_CHUNK = 128
_JUDGING_SIZE = 32  # members enough to show redundancy, where the paper is not being followed


def survivors(
    engine: Engine,
    *,
    fraction: float | None = None,
    threshold: float | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> np.ndarray:
    """The rows to keep, rising: without a `fraction` of them, or those under a KL `threshold`.

    Rows are judged in random order, each against the rows that have survived so far.
    """
    if (fraction is None) == (threshold is None):
        raise InputError("Give either a fraction of the examples to remove, or a threshold.")
    if fraction is not None and not 0 <= fraction < 1:
        raise InputError(f"fraction is the share to remove, from 0 up to 1; got {fraction}.")
    if threshold is not None and not threshold >= 0:
        raise InputError(f"threshold is a KL divergence, so at least 0; got {threshold}.")
    rng, kept = np.random.default_rng(random_state), np.arange(len(engine))
    wanted = 1 if fraction is None else max(1, len(kept) - round(fraction * len(kept)))
    waiting, n_rounds = rng.permutation(kept), int(np.log(wanted / len(kept)) / np.log(1 - _ROUND))
    rounds = iter(tracked(range(n_rounds + 1), "Pruning", n_rounds + 1))
    while len(kept) > wanted and len(waiting):
        next(rounds, None)
        redundancy, order = Redundancy(engine.take(kept)), np.searchsorted(kept, waiting)
        quota, level = min(len(kept) - wanted, int(np.ceil(_ROUND * len(kept)))), threshold
        if level is None:
            # Divergences rise as neighbours go, so the level admits more rows than are needed.
            admitted = min(1.6 * quota / len(kept) + 0.02, 1)
            level = np.nextafter(np.quantile(redundancy.divergence(order[:2000]), admitted), np.inf)
        judged = redundancy.sweep(order, level, quota)
        kept = kept[redundancy.alive]
        waiting = waiting[judged:] if fraction is None else rng.permutation(kept)
    list(rounds)
    return kept


class Redundancy:
    """Divergences within one engine, as its rows are struck off."""

    def __init__(self, engine: Engine) -> None:
        self.hyper, self.database = engine.hyper, engine.database
        n = len(engine)
        self.alive = np.ones(n, bool)
        self.size, self.n_experts = min(self.database.size, n - 1), self.database.n_experts
        if engine.settings.calibrate:
            self.size = min(self.size, _JUDGING_SIZE)
            if not callable(engine.settings.kernel):
                # Noise tuned across groups is mostly error that near-copies share, not noise
                # that a second copy would average away.
                table = engine.hyper.table.copy()
                table[:, NOISE] = np.minimum(table[:, NOISE], 1e-3)
                self.hyper = replace(engine.hyper, table=table)
        # Spare neighbours stand in for those that are struck off.
        self.around = np.zeros((n, min(n, self.size * 3 // 2 + 8)), np.int32)
        self.known = np.zeros(n, bool)

    def sweep(self, order: np.ndarray, threshold: float, quota: int) -> int:
        """Strike off up to `quota` of the rows under the threshold. Returns how many were judged.

        Large databases go a batch at a time, so small that its rows are rarely neighbours.
        """
        batch, judged = min(1 + len(self.alive) // 400, 4 * _CHUNK), 0
        while judged < len(order) and quota > 0:
            rows = order[judged : judged + batch]
            redundant = np.flatnonzero(self.divergence(rows) < threshold)[:quota]
            self.alive[rows[redundant]] = False
            quota -= len(redundant)
            judged += len(rows) if quota else int(redundant[-1]) + 1
        return judged

    def divergence(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the least over its experts of KL(without it ‖ with it), at its input."""
        return np.concatenate(in_chunks(lambda a, b: self._some(rows[a:b]), len(rows), _CHUNK))

    def _some(self, rows: np.ndarray) -> np.ndarray:
        database = self.database
        queries = database.space.accept(database.space.items[rows])
        centres = rows[:, None].astype(np.int32)
        if not database.local:
            count = min(len(self.alive), self.n_experts * 3 // 2 + 8)
            near = database.space.neighbours(queries, count)[0]
            centres = self._first_alive(near, rows, min(self.n_experts, count - 1))
        own, flat = rows.repeat(centres.shape[1]), centres.ravel()
        if len(new := np.unique(flat[~self.known[flat]])):
            self.around[new] = database.around(new, self.around.shape[1])
            self.known[new] = True
        without = self._first_alive(self.around[flat], own, self.size)
        with_it = without.copy()
        with_it[:, -1] = own
        hyper = self.hyper.at(database.pose, flat)
        noise = (hyper[:, AMPLITUDE] * hyper[:, NOISE]).reshape(centres.shape)

        def gaussian(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            members = members.reshape(*centres.shape, -1)
            against = database.space.against(queries, members)
            means, variance, _ = database.answer(against, members, hyper, self.hyper.centring)
            return means, np.maximum(variance - noise, 1e-6 * noise)

        (p, p_var), (q, q_var) = gaussian(without), gaussian(with_it)
        # The default takes the means' distance as expected, and not, like the paper, as observed.
        # The observed one keeps the noisiest examples, and does no better than chance.
        apart = np.abs(p_var - q_var) if database.settings.calibrate else np.square(p - q).mean(2)
        ratio = p_var / q_var
        return p.shape[2] * (ratio - 1 - np.log(ratio) + apart / q_var).min(1) / 2

    def _first_alive(self, near: np.ndarray, own: np.ndarray, count: int) -> np.ndarray:
        rank = ~self.alive[near] + np.int8(2) * (near == own[:, None])
        return np.take_along_axis(near, np.argsort(rank, axis=1, kind="stable")[:, :count], 1)
