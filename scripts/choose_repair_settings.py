"""Choose the repair's settings:  python scripts/choose_repair_settings.py SHARED [FOLD...]

A fold is a real source to leave out, or "all", whose choice is the defaults of `Settings`. Each
takes about ten minutes on one core, and is written into benchmarks/repair_settings.json.

The search starts in the middle of wide ranges and moves one number at a time, by ever smaller
steps. Its loss is that of the fold's real sets, with their error model, and half that of simulated
tasks. In the last sweep the tests count too: those of real sample files only for "all". No score of
the source that is left out, and no default of a chosen number, bears on the choice.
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
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from posekin import Poses, Repairer, read
from posekin.poses.names import mirror_order
from posekin.repair.changes import Repair
from posekin.repair.motion import radius
from posekin.repair.settings import FAR, RIGHT, Settings
from posekin.simulation.error_model import ErrorModel

ROOT = Path(__file__).parents[1]
BENCHMARKS = ROOT / "benchmarks"
TESTS = [
    ROOT / f"tests/repair/test_{name}.py"
    for name in ("real_faults", "repairer", "neighbours", "commands")
]

# One range for each kind of number. All are searched by their logarithms.
KINDS = {
    (0.0001, 0.1): "onset true_leap still_share",  # small probabilities
    (0.01, 1): "slide erratic homing centre_step gradual_move load_noise",  # shares, and lengths
    (0.1, 1): "swap_stride abrupt",  # parts of a time scale, and of an error
    (0.1, 10): "wander shape_weight confidence_weight point_move variance_factor",  # factors
    (0.1, 30): "swap_ends run_cost shape_most sure_most twin_odds body_odds absence_odds",  # nats
    (1, 100): "most_odds unison",  # nats that one clue cannot exceed, and a ratio of variances
    (10, 10_000): "prior_points",  # a count
}
RANGES = {name: ends for ends, names in KINDS.items() for name in names.split()}
# Each sweep's step, as a share of the ranges, and whether the tests count in it.
SWEEPS = (0.25, False), (0.15, False), (0.08, True)
ENOUGH, FAILURE = 0.0005, 0.02  # of loss: the least gain that moves a number, and a failing test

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
# A fifth of the points are far off, and the confidence says more.
POOR = replace(
    MADE_UP,
    shares=np.array([0.02, 0.2, 0.02, 0.05]),
    whole=np.array([0.25, 0.1, 0.25, 0]),
    log_distance=np.array([np.log(0.8), 0.5]),
    doubts=np.array([_HALVING, np.arange(1, 9) / 36]),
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


def loss_by_truth(task: dict, bar: float, found: Repair) -> float:
    """Harm weighs most, then what is left of the errors, and then honest uncertainty."""
    poses = found.poses
    scores = import_module("score").real_repair(task, poses.row_arrays())
    before, after = (
        np.linalg.norm(points - task["truth"], axis=2) / task["size"][:, None]
        for points in (task["positions"], poses.positions)
    )
    error, damaged = scores["error"] / scores["error_before"], scores["damaged"]
    harm = (
        10 * max(scores["error"] / bar - 1, 0)
        + 100 * damaged
        + damaged * np.sum(before < 0.15) / scores["far"]
    )
    harm += 10 * max(scores["far_trusted"] - 1, 0)
    moved = poses.changed & np.isfinite(after)
    confidence = np.sum((poses.confidence - (after < RIGHT))[moved] ** 2) / (moved.sum() + 100)
    suspicion = np.sum((poses.suspicion - (before > FAR))[np.isfinite(before)] ** 2) / scores["far"]
    kept = ~poses.changed & np.isfinite(after)
    stated = np.mean((found.observations.variances / task["size"][:, None] ** 2)[kept])
    variance = abs(np.log(np.mean(after[kept] ** 2) / 2 / stated))
    return harm + error + scores["far_left"] + confidence + suspicion / 2 + variance / 4


def by_truth(task: dict) -> Callable[[Repair], float]:
    """To leave more error than there was, or than the rival smoother does, is harm."""
    with warnings.catch_warnings(action="ignore"):
        scores = import_module("score").real_repair(task, import_module("smoother").run(task))
    return partial(loss_by_truth, task, min(scores["error"], scores["error_before"]))


def simulated_tasks(folder: Path, rng: np.random.Generator) -> dict[str, Task]:
    """The three tasks that have bars, and nine with faults or motion that those lack."""
    body, mouse = (dict(np.load(folder / f"repair_{name}.npz")) for name in ("body", "mouse"))
    people, mice = read(folder / "repair_body.npz"), read(folder / "repair_mouse.npz")
    human, labels = Repairer.human(), read(folder / "repair_mouse_examples.npz")
    of_mice = Repairer().fit(labels)

    def spoiled(poses: Poses, task: dict, rows: np.ndarray, fault: Callable | ErrorModel) -> tuple:
        """Some `rows` with one kind of `fault` or with a detector's, and their loss."""
        truth, size = task["truth"][rows], task["size"][rows]
        poses, twin = poses[rows].replace(positions=truth), mirror_order(poses.keypoints)
        model = replace(MADE_UP, shares=np.zeros(4)) if callable(fault) else fault
        points = fault(poses) if callable(fault) else truth
        found = model.sample(points, size, poses.tracks().step, twin, rng)
        poses = poses.replace(positions=found.points, confidence=found.confidence)
        return poses, by_truth(poses.row_arrays() | {"truth": truth, "size": size})

    def stills(poses: Poses, task: dict, every: int) -> tuple:
        rows = poses[::every].row_arrays() | {key: task[key][::every] for key in ("truth", "size")}
        return poses[::every].replace(fps=None, clip=None), by_truth(rows)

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
        "mouse": Task(mice, partial(loss_by_bars, mouse, 0.05), of_mice),
        "sound": Task(sound, partial(loss_if_sound, 0.001), human),
        "stills": Task(*stills(people, body, 10), human),
        "mouse stills": Task(*stills(mice, mouse, 4), of_mice),
        "hopping": Task(hops, partial(loss_if_sound, 0.005), from_hops),
        "lasting": Task(*spoiled(people, body, people.clip % 4 == 1, MADE_UP), human),
        "poor": Task(*spoiled(people, body, people.clip % 8 == 2, POOR), human),
        "poor alone": Task(*spoiled(people, body, people.clip % 20 == 3, POOR), None),
        "turned": Task(*spoiled(people, body, beginnings, turned), human),
        "on twin": Task(*spoiled(people, body, people.clip % 20 == 0, on_twin), None),
        "few labels": Task(
            *spoiled(mice, mouse, np.arange(600), MADE_UP), Repairer().fit(labels[:15])
        ),
    }


def real_task(path: Path) -> Task:
    benchmark = import_module("repair")
    repairer = None if path.stem in benchmark.FROM_TRACK else benchmark.repairer_for(path)
    return Task(read(path), by_truth(dict(np.load(path))), repairer)


def numbers_at(place: np.ndarray) -> dict[str, float]:
    """The settings at a `place` in the unit cube, to two digits."""
    return {
        name: float(f"{low * (high / low) ** at:.2g}")
        for at, (name, (low, high)) in zip(place, RANGES.items(), strict=True)
    }


def weights_without(fold: str, sets: dict[str, str]) -> dict[str, float]:
    """Of the real `sets` from other sources than `fold`. Each source has an equal part of 1."""
    others = {name: source for name, source in sets.items() if source != fold}
    sources = list(others.values())
    return {name: 1 / sources.count(source) / len(set(sources)) for name, source in others.items()}


class Tests:
    """A pytest plugin that counts failures, with or without the tests of `real` sample files."""

    def __init__(self, real: bool) -> None:
        self.real = real

    def pytest_collection_modifyitems(self, items: list) -> None:
        items[:] = [
            item
            for item in items
            if (self.real if "shared" in item.fixturenames else "cli" not in item.fixturenames)
        ]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.n_failed = session.testsfailed

    def failing(self, numbers: dict[str, float], errors: ErrorModel) -> int:
        """With these as the defaults."""
        with (
            patch.object(Settings.__init__, "__defaults__", astuple(Settings(**numbers))),
            patch.object(ErrorModel, "typical", lambda: errors),
            redirect_stdout(io.StringIO()),
        ):
            pytest.main(["--tb=no", *map(str, TESTS)], [self])
        return self.n_failed


def chosen(tasks: dict[str, Task], weights: dict[str, float], fold: str) -> dict:
    """By the tasks that have `weights`, and no others."""
    errors, tests = ErrorModel.typical(None if fold == "all" else fold), Tests(fold == "all")

    def cost(place: np.ndarray, tested: bool, bound: float = np.inf) -> float:
        numbers = numbers_at(place)
        loss = sum(weight * tasks[name].tried(numbers, errors) for name, weight in weights.items())
        return loss + (FAILURE * tests.failing(numbers, errors) if tested and loss < bound else 0)

    best = np.full(len(RANGES), 0.5)
    for step, tested in SWEEPS:
        least = cost(best, tested)
        for move in step * np.eye(len(RANGES)):
            for place in (best + move).clip(0, 1), (best - move).clip(0, 1):
                if (found := cost(place, tested, least - ENOUGH)) < least - ENOUGH:
                    best, least = place, found
                    break
        print(f"{least:.3f} with {numbers_at(best)}", flush=True)
    return numbers_at(best)


def main(shared: Path, folds: list[str]) -> None:
    sys.path[:0] = [str(shared / "bench"), str(BENCHMARKS)]
    sets, path = import_module("repair").REAL, BENCHMARKS / "repair_settings.json"
    simulated = simulated_tasks(shared / "data/tasks", np.random.default_rng(0))
    real = {name: real_task(shared / f"data/real/repair_{name}.npz") for name in sets}
    for fold in folds or [*dict.fromkeys(sets.values()), "all"]:
        weights = dict.fromkeys(simulated, 0.5 / len(simulated)) | weights_without(fold, sets)
        found = {fold: chosen(simulated | real, weights, fold)}
        known = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(known | found, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
