"""Choose the repair's settings:  python scripts/choose_repair_settings.py ../shared [SCORES.json]

Writes benchmarks/repair_settings.json: the settings chosen without each real source, and under
"all" those chosen with every source, which are the defaults of `Settings`. It takes about 25
minutes on one core. SCORES.json keeps the scores, so that a run can be resumed on the same code.

1. Candidates are drawn from wide ranges, and narrowed in rounds by simulated tasks alone.
2. A pool drawn from what is left is scored once on every real set, with a made-up error model.
3. Each choice sums the response surfaces of the simulated tasks and of its own sources, and takes
   the centre of the region where the sum is low. A number that none of them speaks to stays in the
   middle of its range. Places near that centre are put to the synthetic tests, and the first two
   that pass are tried on the tasks, all with the error model of those sources.

No real score, and no default of a chosen number, bears on a choice that leaves its source out.
"""

import io
import json
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import astuple, dataclass, replace
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from posekin import Poses, Repairer, read
from posekin.poses.names import mirror_order
from posekin.repair.changes import Repair
from posekin.repair.motion import radius
from posekin.repair.settings import FAR, RIGHT, Settings
from posekin.simulation.error_model import ErrorModel

ROOT = Path(__file__).parents[1]
BENCHMARKS = ROOT / "benchmarks"
TESTS = [
    ROOT / f"tests/repair/test_{name}.py" for name in ("real_faults", "repairer", "neighbours")
]

# One range for each kind of number. All are searched by their logarithms.
KINDS = {
    (0.0001, 0.1): "onset true_leap",  # probabilities per frame
    (0.01, 1): "slide erratic homing centre_step gradual_move load_noise",  # shares, and lengths
    (0.1, 1): "swap_stride abrupt",  # parts of a time scale, and of an error
    (0.1, 10): "wander shape_weight confidence_weight point_move variance_factor",  # factors
    (0.1, 30): "swap_ends run_cost shape_most twin_odds body_odds absence_odds",  # nats
    (1, 100): "most_odds unison",  # nats that one clue cannot exceed, and a ratio of variances
    (10, 10_000): "prior_points",  # a count
}
RANGES = {name: ends for ends, names in KINDS.items() for name in names.split()}
N_ROUND, N_POOL, N_NEAR = 70, 200, 25
# Candidates are drawn with a density of exp(-loss / temperature).
ROUNDS, POOL, CENTRES = (np.inf, 0.05, 0.03), 0.02, (0.01, 0.003, 0.001)

_HALVING = 0.5 ** np.arange(1, 9)
MADE_UP = ErrorModel(
    jitter=0.01,
    drift=0.03,
    drift_seconds=0.2,
    shares=np.full(4, 0.02),
    whole=np.array([0.25, 0.25, 0.25, 0]),
    log_seconds=np.tile([np.log(0.1), 1], (4, 1)),
    log_distance=np.array([np.log(0.5), 0.5]),
    doubts=np.array([_HALVING, (_HALVING + 1 / 8) / 2]),  # half of the faults look sound
)


@dataclass(frozen=True)
class Task:
    """`poses` to repair, and the `loss` of the result. The `repairer` None learns from them."""

    poses: Poses
    loss: Callable[[Repair], float]
    repairer: Repairer | None

    def tried(self, numbers: dict[str, float], errors: ErrorModel) -> float:
        repairer = self.repairer or Repairer()
        repairer.settings, repairer.errors = Settings(**numbers), errors
        if self.repairer is None:
            repairer.fit(self.poses)
        return float(np.log1p(self.loss(repairer.examine(self.poses))))


def against(value: float, bar: float) -> float:
    """A figure's share of its bar, which rises steeply from just under it."""
    return value / bar + 10 * max(value / bar - 0.9, 0)


def loss_by_bars(task: dict, most_left: float, found: Repair) -> float:
    scores = import_module("score").repair(task, found.poses.row_arrays())
    return against(scores["faults_left"], most_left) + against(scores["sound_broken"], 0.001) / 2


def loss_if_sound(most_changed: float, found: Repair) -> float:
    return against(found.poses.changed.mean(), most_changed)


def loss_by_truth(task: dict, found: Repair) -> float:
    """Harm weighs most, then what is left of the errors, and then honest uncertainty."""
    poses = found.poses
    scores = import_module("score").real_repair(task, poses.row_arrays())
    before, after = (
        np.linalg.norm(points - task["truth"], axis=2) / task["size"][:, None]
        for points in (task["positions"], poses.positions)
    )
    error, damaged = scores["error"] / scores["error_before"], scores["damaged"]
    harm = 10 * max(error - 1, 0) + 100 * damaged + damaged * np.sum(before < 0.15) / scores["far"]
    moved = poses.changed & np.isfinite(after)
    confidence = np.sum((poses.confidence - (after < RIGHT))[moved] ** 2) / (moved.sum() + 100)
    suspicion = np.sum((poses.suspicion - (before > FAR))[np.isfinite(before)] ** 2) / scores["far"]
    kept = ~poses.changed & np.isfinite(after)
    stated = np.mean((found.observations.variances / task["size"][:, None] ** 2)[kept])
    variance = abs(np.log(np.mean(after[kept] ** 2) / 2 / stated))
    return harm + error + scores["far_left"] + confidence + suspicion / 2 + variance / 4


def simulated_tasks(folder: Path, rng: np.random.Generator) -> dict[str, Task]:
    """The three tasks that have bars, and five with faults or motion that those lack."""
    body, mouse = (dict(np.load(folder / f"repair_{name}.npz")) for name in ("body", "mouse"))
    people, mice = read(folder / "repair_body.npz"), read(folder / "repair_mouse.npz")
    human, labels = Repairer.human(), read(folder / "repair_mouse_examples.npz")

    def spoiled(poses: Poses, task: dict, rows: np.ndarray, fault: Callable | None) -> tuple:
        """Some `rows` with this `fault`, or else with faults of every kind, and their loss."""
        truth, size = task["truth"][rows], task["size"][rows]
        poses, twin = poses[rows].replace(positions=truth), mirror_order(poses.keypoints)
        model = replace(MADE_UP, shares=np.zeros(4)) if fault else MADE_UP
        found = model.sample(fault(poses) if fault else truth, size, poses.tracks().step, twin, rng)
        poses = poses.replace(positions=found.points, confidence=found.confidence)
        return poses, partial(loss_by_truth, poses.row_arrays() | {"truth": truth, "size": size})

    def on_twin(poses: Poses) -> np.ndarray:
        """One elbow is always on its twin."""
        order, elbow = np.arange(len(poses.keypoints)), poses.keypoints.index("left_elbow")
        order[elbow] = poses.keypoints.index("right_elbow")
        return poses.positions[:, order]

    def turned(poses: Poses) -> np.ndarray:
        """Each body's sides are swapped once, for up to 3/4 of its track, at once or gradually."""
        share = np.zeros(len(poses))
        for rows in poses.tracks():
            length = rng.uniform(0, 0.75 * len(rows))
            start = rng.uniform(0, len(rows) - length)
            inside = np.minimum(rows - rows[0] - start, start + length - rows + rows[0])
            share[rows] = np.clip(inside / rng.uniform(0, 4), 0, 1)
        other = poses.positions[:, mirror_order(poses.keypoints)]
        return poses.positions + share[:, None, None] * (other - poses.positions)

    noisy = read(folder / "lift_noisy.npz")
    hops = noisy[noisy.clip % 8 == 3]
    hopping, timeline = hops.positions.copy(), hops.tracks()
    for k in range(0, hopping.shape[1], 3):  # like feet that cross a stride between two frames
        age = np.clip((timeline.age + k) // 10 * 10 - k + 5, 0, timeline.length - 1)
        hopping[:, k] = hopping[timeline.bounds[timeline.track] + age, k]
    hops = hops.replace(positions=hopping)
    from_hops = Repairer().fit(hops.replace(fps=None, clip=None))
    sound = noisy[noisy.clip % 4 == 0]
    jolts = rng.normal(0, 0.2, (len(sound), 1, 2)) * (rng.random((len(sound), 1, 1)) < 0.01)
    sound = sound.replace(
        positions=sound.positions + jolts * radius(sound.positions)[:, None, None]
    )
    beginnings = (people.clip % 2 == 0) & (people.tracks().age < 80)
    return {
        "body": Task(people, partial(loss_by_bars, body, 0.04), human),
        "mouse": Task(mice, partial(loss_by_bars, mouse, 0.05), Repairer().fit(labels)),
        "sound": Task(sound, partial(loss_if_sound, 0.001), human),
        "hopping": Task(hops, partial(loss_if_sound, 0.005), from_hops),
        "lasting": Task(*spoiled(people, body, people.clip % 4 == 1, None), human),
        "turned": Task(*spoiled(people, body, beginnings, turned), human),
        "on twin": Task(*spoiled(people, body, people.clip % 20 == 0, on_twin), None),
        "few labels": Task(
            *spoiled(mice, mouse, np.arange(600), None), Repairer().fit(labels[:15])
        ),
    }


def real_task(path: Path) -> Task:
    benchmark = import_module("repair")
    repairer = None if path.stem in benchmark.FROM_TRACK else benchmark.repairer_for(path)
    return Task(read(path), partial(loss_by_truth, dict(np.load(path))), repairer)


def numbers_at(place: np.ndarray) -> dict[str, float]:
    """The settings at a `place` in the unit cube, to two digits."""
    return {
        name: float(f"{low * (high / low) ** at:.2g}")
        for at, (name, (low, high)) in zip(place, RANGES.items(), strict=True)
    }


def errors_of(fold: str) -> ErrorModel:
    """Fitted without the source `fold`, or with "all"."""
    return ErrorModel.typical(None if fold == "all" else fold)


def surface(places: np.ndarray, losses: list[float]) -> GaussianProcessRegressor:
    kernel = 1.0 * kernels.Matern(np.full(len(RANGES), 2.0), (0.2, 30), nu=2.5)
    model = GaussianProcessRegressor(kernel + kernels.WhiteKernel(0.1, (0.01, 1)), normalize_y=True)
    with warnings.catch_warnings(action="ignore"):  # a number that does not matter meets a bound
        return model.fit(places, losses)


def drawn(surfaces: dict, weights: dict, temperature: float, places: np.ndarray) -> np.ndarray:
    """`places` (n, D) in the unit cube after Metropolis's steps, as they cool to `temperature`."""

    def loss(at: np.ndarray) -> np.ndarray:
        return sum(weight * surfaces[name].predict(at) for name, weight in weights.items())

    rng, places, losses = np.random.default_rng(1), places.copy(), loss(places)
    for now in np.maximum(np.geomspace(5, 0.5, 300), 1) * temperature:
        steps = rng.normal(0, 0.2, places.shape) * (rng.random(places.shape) < 0.1)
        others = np.abs((places + steps + 1) % 2 - 1)  # reflected at the ranges' ends
        theirs = loss(others)
        taken = theirs < losses + now * rng.exponential(size=len(places))
        places[taken], losses[taken] = others[taken], theirs[taken]
    return places


class Scores:
    """Each task's loss under some settings, worked out once."""

    def __init__(self, tasks: dict[str, Task], path: Path | None) -> None:
        self.tasks, self.path = tasks, path
        self.known = json.loads(path.read_text()) if path and path.exists() else {}

    def of(self, name: str, places: np.ndarray, fold: str | None = None) -> list[float]:
        """With the made-up error model, or with that of the sources of a `fold`."""
        errors = errors_of(fold) if fold else MADE_UP
        keys = [f"{name} {fold} {list(numbers_at(place).values())}" for place in places]
        for key, place in zip(keys, places, strict=True):
            if key not in self.known:
                self.known[key] = self.tasks[name].tried(numbers_at(place), errors)
        if self.path:
            self.path.write_text(json.dumps(self.known))
        return [self.known[key] for key in keys]


def narrowed(scores: Scores, weights: dict, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The candidates that were tried on the simulated tasks, and the pool that they lead to."""
    tried = rng.random((N_ROUND, len(RANGES)))
    for temperature, n in [*((each, N_ROUND) for each in ROUNDS[1:]), (POOL, N_POOL)]:
        surfaces = {name: surface(tried, scores.of(name, tried)) for name in weights}
        places = drawn(surfaces, weights, temperature, rng.random((n, len(RANGES))))
        print(f"After {len(tried)} candidates: {numbers_at(places.mean(axis=0))}", flush=True)
        tried = np.vstack([tried, places])
    return tried, places


def weights_without(fold: str, sets: dict[str, str]) -> dict[str, float]:
    """Of the real `sets` from other sources than `fold`. Each source has an equal part of 1."""
    others = {name: source for name, source in sets.items() if source != fold}
    sources = list(others.values())
    return {name: 1 / sources.count(source) / len(set(sources)) for name, source in others.items()}


class WithoutRealData:
    """A pytest plugin that leaves out the tests that read real recordings."""

    def pytest_collection_modifyitems(self, items: list) -> None:
        items[:] = [item for item in items if "shared" not in item.fixturenames]


def passes_tests(place: np.ndarray, fold: str) -> bool:
    """With the settings at `place`, and the `fold`'s error model, as the defaults."""
    defaults, errors = astuple(Settings(**numbers_at(place))), errors_of(fold)
    with (
        patch.object(Settings.__init__, "__defaults__", defaults),
        patch.object(ErrorModel, "typical", lambda: errors),
        redirect_stdout(io.StringIO()),
    ):
        return pytest.main(["-x", "--tb=no", *map(str, TESTS)], [WithoutRealData()]) == 0


def chosen(scores: Scores, surfaces: dict, weights: dict, pool: np.ndarray, fold: str) -> dict:
    """By the tasks that have `weights` and no others. If no place passes the tests, a centre."""
    centres = []
    for temperature in CENTRES:
        pool = drawn(surfaces, weights, temperature, pool)
        if not centres:
            near = pool.reshape(N_NEAR, -1, len(RANGES)).mean(axis=1)
        centres.append(pool.mean(axis=0))
    places = np.vstack([centres, near])
    expected = sum(weight * surfaces[name].predict(places) for name, weight in weights.items())
    passing = list(islice((p for p in places[np.argsort(expected)] if passes_tests(p, fold)), 2))
    print(f"{fold}: {len(passing)} passed the tests")
    best = np.array(passing or centres)
    losses = sum(w * np.array(scores.of(name, best, fold)) for name, w in weights.items())
    return numbers_at(best[np.argmin(losses)])


def main(shared: Path, kept: Path | None = None) -> None:
    sys.path[:0] = [str(shared / "bench"), str(BENCHMARKS)]
    sets, rng = import_module("repair").REAL, np.random.default_rng(0)
    simulated = simulated_tasks(shared / "data/tasks", rng)
    real = {name: real_task(shared / f"data/real/repair_{name}.npz") for name in sets}
    scores, by_simulation = (
        Scores(simulated | real, kept),
        dict.fromkeys(simulated, 1 / len(simulated)),
    )

    tried, pool = narrowed(scores, by_simulation, rng)
    surfaces = {name: surface(tried, scores.of(name, tried)) for name in simulated}
    surfaces |= {name: surface(pool, scores.of(name, pool)) for name in real}

    folds = {}
    for fold in [*dict.fromkeys(sets.values()), "all"]:
        weights = by_simulation | weights_without(fold, sets)
        folds[fold] = chosen(scores, surfaces, weights, pool, fold)
        print(fold, folds[fold], flush=True)
    (BENCHMARKS / "repair_settings.json").write_text(json.dumps(folds, indent=1) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
