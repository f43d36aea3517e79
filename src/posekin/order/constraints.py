"""`OrderConstraints`: learn which orientations of points are possible, and enforce them."""

import warnings
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from posekin.errors import InputError
from posekin.numerics.procrustes import complete, standardise
from posekin.order import checks, descent
from posekin.order.calibration import calibrated_tables
from posekin.order.local import LocalTables
from posekin.order.projection import project
from posekin.order.smoothing import Smoothing
from posekin.order.strict import StrictTable
from posekin.storage.archive import Saveable, State
from posekin.threads import in_chunks

MAX_EXAMPLES = 40_000  # that local tables learn from; more are sampled


class OrderConstraints(Saveable):
    """A prior on shapes: the orientations of triplets (2D) or quadruples (3D) of their points.

    Shapes are arrays (n, points, 2 or 3) of corresponding points, in any units, place and heading,
    with NaN where a point is missing. A single shape (points, 2 or 3) gives a single result.

    Args:
        strict: Keep the paper's one table, of the rows whose sign is the same in every example.
            The default learns tolerant tables, each local to similar examples.
        false_alarms: The share of good, unseen shapes that the default may reject.
        n_tables: The most local tables to learn. Fewer are smaller and quicker.
        rows: The only triplets or quadruples of point numbers to consider. A few rows share the
            tolerance among fewer, and so are held more tightly.
        random_state: Seeds the sampling of examples and rows.
    """

    def __init__(
        self,
        *,
        strict: bool = False,
        false_alarms: float = 0.01,
        n_tables: int = 1024,
        rows: ArrayLike | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.strict = strict
        self.false_alarms = false_alarms
        self.n_tables = n_tables
        self.rows = rows
        self.random_state = random_state
        self.smoothing: Smoothing | None = None
        self._table: StrictTable | LocalTables | None = None
        self._examples: np.ndarray | None = None
        self._groups = np.zeros(0, str)

    @classmethod
    def paper(
        cls,
        *,
        step: float = 0.05,
        n_steps: int = 100,
        start: str = "example",
        depth: float = 1e-3,
        random_state: int | None = 0,
    ) -> Self:
        """The strict table with the paper's own smoothing, which warns if it leaves violations.

        Args:
            step: λ, the share of the way to the input that each of `n_steps` steps goes.
            start: A random "example", or the "combination" of examples nearest to the input.
            depth: ε, how far beyond a line a point is put, as a share of the shape's RMS radius.
        """
        if start not in ("example", "combination"):
            raise InputError(f"start must be 'example' or 'combination', not {start!r}.")
        checks.check_count(n_steps, "n_steps")
        if not (0 < step <= 1 and depth > 0):
            raise InputError(f"step must be in (0, 1] and depth above 0, not {step} and {depth}.")
        prior = cls(strict=True, random_state=random_state)
        prior.smoothing = Smoothing(step, n_steps, start, depth)
        return prior

    def fit(self, shapes: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from example shapes.

        `groups` (n,) marks examples that are alike because they share a source, such as the frames
        of a clip. The false-alarm rate is calibrated on groups held out whole.
        """
        return self._learn(*_labelled(checks.as_shapes(shapes), groups), None)

    def partial_fit(self, shapes: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Add examples. A strict table loses rows; local tables are learned again from all."""
        if self._table is None:
            return self.fit(shapes, groups)
        if self._examples is None:
            raise InputError("These constraints were stored without their examples. Use fit.")
        new, labels = _labelled(self._checked(shapes), groups)
        earlier = self._table if isinstance(self._table, StrictTable) else None
        return self._learn(np.r_[self._examples, new], np.r_[self._groups, labels], earlier)

    @property
    def table_(self) -> np.ndarray:
        """(rows, 3 or 4): the strict table's points, ordered so the determinant is positive."""
        if not isinstance(self._fitted, StrictTable):
            raise AttributeError("Local tables have no single table_. Fit with strict=True.")
        return self._fitted.rows.astype(np.intp)

    @property
    def threshold_(self) -> float:
        """The highest of `scores` that a valid shape may have."""
        return self._fitted.threshold

    def violations(self, shapes: ArrayLike) -> np.ndarray:
        """(n,): how many rows each shape violates, or 0 if it is within the tolerance."""
        return _like(shapes, self._fitted.violations(self._checked(shapes)))

    def scores(self, shapes: ArrayLike) -> np.ndarray:
        """(n,): the weighted depth of each shape's violations; for a strict table, their count."""
        return _like(shapes, self._fitted.scores(self._checked(shapes)))

    def blame(self, shapes: ArrayLike) -> np.ndarray:
        """(n, points): each point's part of its shape's score."""
        return _like(shapes, self._fitted.blame(self._checked(shapes)))

    def transform(self, shapes: ArrayLike, confidence: ArrayLike | None = None) -> np.ndarray:
        """Nearby shapes that violate nothing. A valid, complete shape is returned as it is.

        `confidence` (n, points) or (n, points, d) weights the squared distance, so that doubtful
        points move first. Missing points are filled in, unless a shape shows fewer than d + 1.
        """
        table, given = self._fitted, self._checked(shapes)
        weights = checks.as_weights(confidence, given)
        result = given.copy()

        def prepare(start: int, stop: int) -> np.ndarray:
            """Take missing points from the most similar template. Returns the invalid shapes."""
            some = result[start:stop]
            gapped = np.isnan(some[:, :, 0]).any(1) & checks.enough_points(some)
            if gapped.any():
                nearest = table.atlas.search(some[gapped])[0][:, 0]
                some[gapped] = complete(some[gapped], table.atlas.templates[nearest])
            return start + np.flatnonzero(~table.valid(some))

        def move(start: int, stop: int) -> None:
            some = wrong[start:stop]
            standard, centres, sizes = standardise(result[some])
            trust = checks.relative_weights(weights[some], given[some])
            result[some] = self._move(standard, trust) * sizes + centres

        wrong = np.concatenate(in_chunks(prepare, len(given), 4096))
        if len(wrong):
            in_chunks(move, len(wrong), 256)
            if (left := table.violations(result[wrong])).any():
                warnings.warn(
                    f"{left.sum():,} violations are left in {(left > 0).sum():,} of "
                    f"{len(given):,} shapes."
                    + (" Unlike paper(), strict=True leaves none." if self.smoothing else ""),
                    stacklevel=2,
                )
        return _like(shapes, result)

    def state(self, *, examples: bool = True) -> State:
        """Without their `examples`, local tables hold no shape given, and cannot `partial_fit`."""
        table = self._fitted
        if not examples and isinstance(table, StrictTable):
            raise InputError("A strict table cannot do without its examples: it starts from them.")
        options = ("strict", "false_alarms", "n_tables", "random_state")
        return {
            "options": {name: getattr(self, name) for name in options},
            "rows": None if self.rows is None else np.asarray(self.rows),
            "smoothing": self.smoothing.state() if self.smoothing else None,
            "tables": table.state() if isinstance(table, LocalTables) else None,
            "examples": self._examples if examples else None,
            "groups": self._groups if examples else None,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        prior = cls(**state["options"], rows=state["rows"])
        if state["smoothing"]:
            prior.smoothing = Smoothing.from_state(state["smoothing"])
        if state["tables"] is None:
            return prior.fit(state["examples"], state["groups"])
        prior._table = LocalTables.from_state(state["tables"])
        if state["examples"] is not None:
            examples = prior._checked(state["examples"])
            prior._examples, prior._groups = _labelled(examples, state["groups"])
        return prior

    @property
    def _fitted(self) -> StrictTable | LocalTables:
        if self._table is None:
            raise InputError("These OrderConstraints have seen no examples yet. Call fit first.")
        return self._table

    def _checked(self, shapes: ArrayLike) -> np.ndarray:
        return checks.as_shapes(shapes, self._fitted.layout)

    def _learn(self, examples: np.ndarray, groups: np.ndarray, earlier: StrictTable | None) -> Self:
        _, n_points, d = examples.shape
        if not len(examples):
            raise InputError(f"There is no example with {d + 1} or more points to learn from.")
        checks.check_count(self.n_tables, "n_tables")
        if not 0 < self.false_alarms < 1:
            raise InputError(
                f"false_alarms must lie between 0 and 1 (0.01 is 1 %), not {self.false_alarms}."
            )
        if self.strict:
            self._table = StrictTable(examples, earlier or checks.as_rows(self.rows, n_points, d))
        else:
            rng = np.random.default_rng(self.random_state)
            some = np.sort(rng.permutation(len(examples))[:MAX_EXAMPLES])
            rows = checks.as_rows(self.rows, n_points, d)
            self._table = calibrated_tables(
                examples[some], groups[some], rows, self.n_tables, self.false_alarms, rng
            )
        self._examples, self._groups = examples, groups
        return self

    def _move(self, shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        table = self._fitted
        if isinstance(table, LocalTables):
            return project(table, partial(descent.solve, table), shapes, weights)
        if self.smoothing is None:
            from posekin.order import newton  # SciPy is slow to import, and only this needs it

            return project(table, partial(newton.solve, table), shapes, weights)
        smooth = partial(self.smoothing.run, table, random_state=self.random_state)
        return np.array(list(map(smooth, shapes, weights)))


def _labelled(shapes: np.ndarray, groups: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the shapes that show an orientation, and their groups."""
    labels = np.full(len(shapes), "") if groups is None else np.atleast_1d(np.asarray(groups))
    if labels.shape != (len(shapes),):
        raise InputError(f"groups is {labels.shape}, and must label each of {len(shapes)} shapes.")
    usable = checks.enough_points(shapes)
    return shapes[usable], labels[usable].astype(str)


def _like(shapes: ArrayLike, results: np.ndarray) -> np.ndarray:
    """One result for one shape."""
    return results[0] if np.ndim(shapes) == 2 else results
