"""Choose the settings of `adapt`:  python scripts/choose_adaptation_settings.py SHARED

No real detection of a person is read. Labs are simulated from `motion/body_test.npz`, each with its
own detector, joint definitions, cameras, people and exercises, all drawn from wide ranges. Faults
are those of the three animal sources. Small grids are searched whole, and the large one a setting
at a time from its first values. Copy what is printed into `lifting/adaptation/settings.py`.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, softmax

from posekin import Lifter, Poses, read
from posekin.body.camera import IMAGE_SIZE, project, random_distances, random_views, turn
from posekin.body.skeleton import Skeleton
from posekin.gp.engine import Engine
from posekin.lifting.adaptation import alignment, learning, pairing
from posekin.lifting.adaptation.alignment import Alignment
from posekin.lifting.adaptation.correction import Corrector
from posekin.lifting.adaptation.settings import Settings
from posekin.lifting.model import joined
from posekin.poses.layouts import LAYOUTS
from posekin.poses.poses import Z_90
from posekin.simulation.error_model import ErrorModel, _sources

# A grid starts with the value that turns its setting off, or else with the most cautious or the
# cheapest. Those that cost time end where lifting would become too slow.
FITTING = {"usual_miss": (1, 0.1, 0.01), "focal_weight": (0, 1, 3, 10, 30, 100, 300)}
SIMPLIFYING = {"tolerance": (0, 0.05, 0.1, 0.2, 0.5, 1, 2)}
REFUSAL = {
    "worst_miss": (1, 0.5, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05),
    "worst_unsteady": (np.inf, 10, 5, 3, 2, 1.5, 1, 0.5),
    "movement_miss": (0, 0.05, 0.1, 0.2, 0.3, 0.5, 1),
}
LEARNING = {
    "reach": (0.5, 1, 2, 5, 10),
    # A stiffer blend would not carry a lab's wider hips to other movements, as the manual promises.
    "ridge": (2, 1, 0.5, 0.2, 0.1, 0.03, 0.01),
    "least_reach": (0, 0.05, 0.1, 0.2, 0.5),
    "steepness": (1, 2, 4, 8, 16),
    "expert_size": (5, 10, 20, 50, 100),
    "spacing": (0.2, 0.1, 0.05),
    "knot_seconds": (0.5, 0.2, 0.1),
    "same_size": (np.inf, 0.1, 0.03, 0.01, 0.003, 0.001),
    "depth_weight": (1, 0.5, 0.2, 0.1, 0),
    "sure_reach": (1, 0.7, 0.5, 0.3, 0.2),
}
COVERAGES = [share / 100 for share in range(85, 100)]
ENOUGH = 0.003  # of a loss: the earliest value that comes this near the best is taken
HARM = 25  # times as much counts a loss of accuracy as a gain
FPS, TESTED = 30, 4  # the seconds of each test
TESTS = {"later": 3, "another movement": 1, "another person": 1, "both, elsewhere": 1}  # weights
LIMBS = [
    f"{side}_{joint}"
    for joint in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
    for side in ("left", "right")
]


class Lab:
    """One to four recordings with their truth, and the `TESTS`, as the `base` model lifts them."""

    def __init__(self, base, body, skeleton, rng):
        self.body, self.skeleton, self.rng = body, skeleton, rng
        animals = ErrorModel.blend([_sources()[name] for name in ("rat", "mirror", "fly")])
        self.errors = replace(
            animals,
            jitter=self.between(0.003, 0.03),
            drift=self.between(0.005, 0.05),
            drift_seconds=self.between(0.1, 1),
            shares=animals.shares * rng.random() ** 2,
        )
        layout = LAYOUTS[rng.choice(["coco17", "mediapipe", "body25", "halpe26"])].keypoints
        self.shown = [name for name in body.keypoints if name in layout]
        self.measured = LIMBS if rng.random() < 0.5 else body.keypoints
        self.joints, self.aims = (self.blend(rng.uniform(0, 0.1)) for _ in range(2))
        self.personal, self.wobble = rng.uniform(0, 0.03), rng.uniform(0, 0.05)
        self.looseness = rng.random()  # of one repeat against another
        n_values = 3 * len(skeleton)
        self.waves = rng.normal(0, 3 / n_values**0.5, (n_values, 2 * len(skeleton)))

        n_people, n_cameras = [(1, 1), (1, 2), (1, 4), (2, 1), (4, 1)][rng.integers(5)]
        people = [self.person() for _ in range(n_people)]
        cameras = [self.camera() for _ in range(n_cameras)]
        exercises = [self.exercise() for _ in range(rng.integers(1, n_people + 1))]
        n, tested = int(FPS * self.between(1.5, 20)), TESTED * FPS
        trials = [
            self.performed(person, exercises[i % len(exercises)], n + FPS // 2 + tested)
            for i, person in enumerate(people)
        ]
        recorded = [
            self.filmed(points[:n], person, camera)
            for (points, person), camera in product(zip(trials, people, strict=True), cameras)
        ]
        lift, model = (
            partial(base._lift, hypotheses=False, height=None, force=True),
            base.model_.skeleton,
        )
        self.takes = [
            next(pairing._takes(seen, 1, pairing._truths(truth, FPS, model), lift, model, "m"))
            for seen, truth in recorded
        ]

        # The same, with each truth in a room's frame and on a clock of its own, in most labs.
        # In some, the camera is knocked between recordings.
        rooms = Rotation.random(n_cameras, rng).as_matrix()[np.arange(len(recorded)) % n_cameras]
        knocks = rng.normal(0, self.between(0.01, 0.3), (len(rooms), 3)) * (rng.random() < 0.5)
        rooms = rooms @ Rotation.from_rotvec(knocks).as_matrix()
        lags = rng.normal(0, self.between(0.01, 2), len(rooms)) * (rng.random() < 0.5)
        self.given = self.takes
        if rng.random() < 0.7:
            self.given = [
                replace(take, truth=take.truth @ room, clock=take.clock + lag)
                for take, room, lag in zip(self.takes, rooms, lags, strict=True)
            ]

        other, first = self.person(), people[0]
        if n_people == 1:  # the manual then asks for the other's height
            other[0][:] *= first[0].mean() / other[0].mean()
        later = trials[0] if rng.random() < 0.5 else self.performed(first, exercises[0], tested)
        tests = [
            self.filmed(later[-tested:], first, cameras[0]),
            self.filmed(self.performed(first, self.exercise(), tested), first, cameras[0]),
            self.filmed(self.performed(other, exercises[0], tested), other, cameras[0]),
            self.filmed(self.performed(other, self.exercise(), tested), other, self.camera()),
        ]
        # Truths of other trials, and the right one at a wrong rate.
        self.wrong = [
            replace(self.takes[0], clock=clock, truth=points / model.size)
            for _, truth in tests[1:]
            for clock, points, _ in pairing._truths(truth, FPS, model)
        ]
        self.wrong += [replace(self.takes[0], clock=self.takes[0].clock * r) for r in (0.5, 2)]
        each = [base.lift(seen, hypotheses=False, force=True) for seen, _ in tests]
        arrays = {
            name: np.concatenate([getattr(lifted, name) for lifted in each])
            for name in ("positions", "std", "contact", "unfamiliar")
        }
        rows = np.isfinite(arrays["positions"][:, 0, 0])
        clip = np.arange(len(TESTS)).repeat(tested)
        self.lifted = Poses(keypoints=base.keypoints_, fps=FPS, clip=clip, **arrays)[rows]
        self.truth = np.concatenate([truth.select(LIMBS).positions for _, truth in tests])[rows]
        self.limbs = [list(base.keypoints_).index(name) for name in LIMBS]

    def between(self, low, high):
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def blend(self, size):
        """(K, K) moves points by about `size` towards their twins and neighbours, on both sides."""
        skeleton, eye = self.skeleton, np.eye(len(self.skeleton))
        index, found = np.arange(len(eye)), 0 * eye
        for other in skeleton.twin, skeleton.parents, self.rng.permutation(index):
            share = self.rng.laplace(0, size / 3, len(eye)) / (skeleton.apart[index, other] + 0.1)
            found += share[:, None] * (eye[other] - eye)
        return (found + found[skeleton.twin][:, skeleton.twin]) / 2**0.5

    def person(self):
        """The stretch of each part, a posture, and where the detector errs on this person alone."""
        rng, twin = self.rng, self.skeleton.twin
        build = rng.lognormal(0, 0.05, len(twin))[np.minimum(np.arange(len(twin)), twin)]
        posture = rng.normal(0, 0.05, (len(twin), 3))
        return rng.lognormal(0, 0.06) * build, posture, self.blend(self.personal)

    def camera(self):
        rng = self.rng
        place = np.r_[rng.normal(0, 0.5, 2), 2 + random_distances(rng, 1)]
        return random_views(rng, 1)[0], place, 0.8 * max(IMAGE_SIZE) * rng.lognormal(0, 0.2)

    def exercise(self):
        """Up to four seconds of a take, in body sizes."""
        n, clip = int(FPS * self.between(0.5, 4)), self.body.clip
        start = self.rng.choice(np.flatnonzero(clip[n:] == clip[:-n]))
        points = self.body.positions[start : start + n] / self.skeleton.size
        return points - points.mean(axis=(0, 1))

    def performed(self, person, exercise, n):
        """n frames of it, to and fro. Pace, depth, posture and heading wander between repeats."""
        rng, parents, (build, posture, _) = self.rng, self.skeleton.parents, person

        def wandering(spread, *shape):
            rates, phases = rng.uniform(0, 1.5, (4, *shape)), rng.uniform(0, 7, (4, *shape))
            waves = np.sin(np.multiply.outer(np.arange(n) / FPS, rates) + phases)
            return spread * waves.sum(axis=1) / 2**0.5

        half = (len(exercise) - 1) / 2
        phase = np.cumsum(np.exp(wandering(0.2))) / half
        place = half * (1 - np.cos(phase) * (0.8 + wandering(0.1)).clip(0, 0.99))
        row, late = place.astype(int), (place % 1)[:, None, None]
        points = (1 - late) * exercise[row] + late * exercise[row + 1]
        parts = (points - points[:, parents]) * (parents >= 0)[:, None]
        turns = posture + wandering(rng.uniform(0.01, 0.08), len(parents), 3)
        changes = (build[:, None] / build.mean() - 1) * parts + np.cross(turns, parts)
        above = np.eye(len(parents))[parents] * (parents >= 0)[:, None]
        changes = np.linalg.inv(np.eye(len(parents)) - above) @ changes
        changes -= softmax(-10 * points[..., 1], axis=1)[:, None] @ changes  # the feet stay put
        floor = np.array([0, exercise[..., 1].min(), 0])
        points = build.mean() * (points + changes - floor) + floor
        heading, x, z = self.looseness * (rng.normal(0, 0.3, 3) + wandering(0.1, 3)).T
        return points @ turn(1, heading / 2) + np.column_stack([x, 0 * x, z])[:, None]

    def filmed(self, points, person, camera):
        """The detections and the truth, in the camera's frame."""
        (view, place, focal), skeleton, names = camera, self.skeleton, self.body.keypoints
        points = points @ view.T + place
        points[..., 2] += max(2 - points[..., 2].min(), 0)
        aimed = points + (self.aims + person[2]) @ points
        waves = skeleton.centred(points).reshape(len(points), -1) @ self.waves
        aimed[..., :2] += self.wobble * np.sin(waves + 1).reshape(len(points), -1, 2)
        size, step = focal / points[..., 2].mean(axis=1), np.full(len(points), 1 / FPS)
        step[0] = np.inf
        pixels = project(aimed, focal, IMAGE_SIZE)
        found = self.errors.sample(pixels, size, step, skeleton.twin, self.rng)
        seen = Poses(found.points, names, confidence=found.confidence, fps=FPS)
        truth = Poses(skeleton.size * (points + self.joints @ points), names, fps=FPS, units="m")
        return seen.replace(image_size=IMAGE_SIZE).select(self.shown), truth.select(self.measured)

    def scores(self, lifted):
        """(3, tests) the error about the hips, the 90 % interval's score, and its coverage."""
        misses = lifted.positions[:, self.limbs] - self.truth
        misses -= misses[:, :2].mean(axis=1, keepdims=True)
        bars = Z_90 * lifted.std[:, self.limbs[2:]]
        beyond = np.abs(misses[:, 2:]) - bars
        each = np.linalg.norm(misses, axis=2), bars + 10 * beyond.clip(0), beyond < 0
        means = (values.reshape(len(values), -1).mean(axis=1) for values in each)
        return np.array([np.bincount(lifted.clip, m) / np.bincount(lifted.clip) for m in means])


def remembered(module, name, key):
    """A patch under which a function is not called twice for one `key` of its arguments."""
    function, answers = getattr(module, name), {}

    def once(*arguments, **options):
        if (label := key(*arguments)) not in answers:
            answers[label] = function(*arguments, **options)
        return answers[label]

    return patch.object(module, name, once)


def digest(array):
    return hash(array.tobytes())


def displacement(lab, i, found):
    """The log of the distance, about its centre, of a truth as aligned from where it was."""
    take = lab.takes[i]
    misses = found.truth(lab.given[i], np.arange(len(take.seconds))) - take.truth_at(take.seconds)
    misses = misses[:, lab.limbs] - misses[:, lab.limbs].mean(axis=1, keepdims=True)
    return np.log(0.01 + min(alignment.typical(misses), 0.3))


def fitting(labs, settings):
    """The best of the whole grid for each lab's first camera, from the start nearest its lag."""

    def loss(values):
        tried, each = replace(settings, **dict(zip(FITTING, values, strict=True))), []
        for lab in labs:
            take, lag = lab.given[0], lab.given[0].clock[0] - lab.takes[0].clock[0]
            start = min(alignment._starts(take), key=lambda start: abs(start.lag - lag))
            each.append(displacement(lab, 0, *alignment._refined([take], [start], tried)))
        return np.mean(each)

    losses = {values: loss(values) for values in product(*FITTING.values())}
    least = min(losses.values())
    best = next(values for values, x in losses.items() if x <= least + ENOUGH)
    others = ", ".join(f"{values}: {x - least:.3f}" for values, x in losses.items())
    print(f"{', '.join(FITTING)} = {best}  ({others})", flush=True)
    return replace(settings, **dict(zip(FITTING, best, strict=True)))


def camera_loss(labs, settings):
    aligned = ((lab, alignment.align(lab.given, settings)) for lab in labs)
    return np.mean([displacement(lab, *one) for lab, found in aligned for one in enumerate(found)])


def refusing(right, wrong, settings):
    """The best of the whole grid by the shares misjudged, softened so that a margin counts."""
    grid = np.array([*product(*REFUSAL.values())])
    every = replace(settings, **dict(zip(REFUSAL, grid.T, strict=True)))
    ratios = [np.array([alignment.misfit(*p, every) for p in pairs]) for pairs in (right, wrong)]
    refused, caught = (expit(10 * np.log(values)).mean(axis=0) for values in ratios)
    best = np.argmin(refused - caught)
    chosen = dict(zip(REFUSAL, grid[best].tolist(), strict=True))
    print(*(f"{name} = {value:g}" for name, value in chosen.items()), sep="\n")
    for name, values in zip(("right", "wrong"), ratios, strict=True):
        print(f"Refused {np.sum(values[:, best] > 1)} of {len(values)} {name} truths.", flush=True)
    return replace(settings, **chosen)


def learned_scores(labs, model, settings):
    """(labs, 3, tests) after adapting on truths that are in the camera's frame."""
    found, plain, skeleton = [], Alignment(0, np.eye(3), np.zeros(3)), model.skeleton
    for lab in labs:
        parts = [
            pairing._examples(take, plain, i, settings.spacing, skeleton)
            for i, take in enumerate(lab.takes)
        ]
        with patch.object(learning, "Settings", lambda: settings):
            adaptation = learning.learn(joined(parts), None, skeleton, "m", 0)[0]
        lifted = lab.lifted[np.arange(len(lab.lifted))]
        if adaptation:
            lifted = Corrector(adaptation, model, None).tracks(lifted, lifted.tracks())
        found.append(lab.scores(lifted))
    return np.array(found)


def learning_loss(labs, model, before, settings):
    """The logs of the error and of the interval's score, over those of the base model."""
    error, bars = np.log(learned_scores(labs, model, settings)[:, :2] / before[:, :2]).swapaxes(
        0, 1
    )
    return np.average((np.maximum(error, HARM * error) + bars).mean(0), weights=[*TESTS.values()])


def searched(grids, loss, settings):
    """The settings after at most three rounds. Prints what each value lost in the last one."""
    loss, lines = cache(loss), {}
    for _ in range(3):
        start = settings
        for name, grid in grids.items():
            losses = np.array([loss(replace(settings, **{name: value})) for value in grid])
            losses -= losses.min()
            settings = replace(settings, **{name: grid[np.argmax(losses <= ENOUGH)]})
            lines[name] = ", ".join(f"{v:g}: {x:.3f}" for v, x in zip(grid, losses, strict=True))
        if settings == start:
            break
    for name, line in lines.items():
        print(f"{name} = {getattr(settings, name):g}  ({line})", flush=True)
    return settings


def choose(base, body, n_labs, seed):
    skeleton, model = Skeleton.of(body), base.model_
    labs = [Lab(base, body, skeleton, rng) for rng in np.random.default_rng(seed).spawn(n_labs)]
    grids = FITTING | SIMPLIFYING | REFUSAL | LEARNING
    settings = Settings(coverage=0.9, **{name: grid[0] for name, grid in grids.items()})

    def camera_key(takes, starts, settings):
        starts = tuple((start.lag, start.shift.tobytes()) for start in starts)
        return *map(id, takes), starts, settings.usual_miss, settings.focal_weight

    with remembered(alignment, "_refined", camera_key), remembered(alignment, "_starts", id):
        settings = searched(SIMPLIFYING, partial(camera_loss, labs), fitting(labs, settings))
        aligned = ((lab.given, alignment.align(lab.given, settings)) for lab in labs)
        right = [pair for both in aligned for pair in zip(*both, strict=True)]
    swapped = [lab.wrong[i % len(lab.wrong)] for i, lab in enumerate(labs)]
    wrong = [(take, *alignment.align([take], settings)) for take in swapped]
    settings = refusing(right, wrong, settings)

    before = np.array([lab.scores(lab.lifted) for lab in labs])
    with (
        remembered(pairing, "_examples", lambda take, *rest: (id(take), rest[2])),
        remembered(learning, "fit_engine", lambda X, _, experts: (digest(X), experts)),
        remembered(
            Engine, "predict", lambda e, X: (digest(e.database.outputs), digest(X), e.settings)
        ),
    ):
        settings = searched(LEARNING, partial(learning_loss, labs, model, before), settings)
        each = {c: learned_scores(labs, model, replace(settings, coverage=c)) for c in COVERAGES}
    coverage, after = min(each.items(), key=lambda one: abs(one[1][:, 2, 0].mean() - 0.9))
    print(f"{coverage = }")
    for name, was, now in zip(TESTS, before.T, after.T, strict=True):
        print(
            f"{name}: {1000 * was[0].mean():.0f} -> {1000 * now[0].mean():.0f} mm, coverage "
            f"{was[2].mean():.0%} -> {now[2].mean():.0%}, over 3 % worse in "
            f"{np.sum(now[0] > 1.03 * was[0])} of {n_labs} labs"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--labs", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    motion = read(given.shared / "data/motion/body_test.npz")
    choose(Lifter.human(), motion, given.labs, given.seed)
