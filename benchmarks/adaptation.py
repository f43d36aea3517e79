"""What adapting gains on real recordings:  python benchmarks/adaptation.py SHARED [PART...]"""

import argparse
import resource
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from lifting import REAL, human_for
from scipy.spatial.transform import Rotation

from posekin import Poses, read, write
from posekin.body.camera import film
from posekin.body.human.actions import human_routine
from posekin.gp.engine import Engine
from posekin.gp.fitting import fit_engine
from posekin.gp.mixture import Mixture
from posekin.gp.settings import Settings
from posekin.lifting.adaptation import learning

PARTS = ("halves", "trc", "others", "experts", "sequences", "speed")


class Set:
    """One of the real sets. Rows are chosen by masks."""

    def __init__(self, shared, name, base):
        self.name, self.base = name, base
        path = shared / f"data/real/lift_{name}.npz"
        self.poses, self.task = read(path), dict(np.load(path))
        self.clip, self.names = self.task["clip"], list(self.task["truth_keypoints"])
        counts = np.bincount(self.clip)
        self.age = np.concatenate([np.arange(count) for count in counts])
        self.first = self.age < counts[self.clip] // 2
        self.second = self.age >= counts[self.clip] // 2 + self.poses.fps / 2

    def truth(self, rows):
        points, fps = self.task["truth"][rows], self.poses.fps
        return Poses(points, self.names, fps=fps, clip=self.clip[rows], units="m")

    def adapt(self, rows, base=None):
        return (base or self.base).adapt(self.poses[rows], self.truth(rows))

    def compare(self, label, adapted, rows):
        show(label, self.score(self.base, rows), self.score(adapted, rows))

    def score(self, lifter, rows, turned=False):
        """Millimetres and coverage, after the one best rotation if `turned`."""
        from score import lift

        lifted, truth = lifter.lift(self.poses[rows]), self.task["truth"][rows]
        if turned:
            pair = lifted.select(self.names).positions, truth
            centred = [(p - p[:, 6:8].mean(1, keepdims=True)).reshape(-1, 3) for p in pair]
            truth = truth @ Rotation.align_vectors(*centred)[0].as_matrix().T
        output = {name: getattr(lifted, name) for name in ("positions", "keypoints", "std")}
        found = lift({"truth": truth, "keypoints": self.names}, output)
        return found["mpjpe"], found["coverage_90"]


def show(label, *scores):
    print(f"{label:44}", " -> ".join(f"{mm:5.1f} mm, {inside:.0%}" for mm, inside in scores))


def halves(lab, *_):
    adapted = lab.adapt(lab.first)
    print(*adapted.notes_, sep="\n")
    lab.compare("first halves, second halves", adapted, lab.second)


def trc(lab, *_):
    """The truth in another frame, in mm, at 100 Hz and 1.3 s late."""
    turn, files = Rotation.from_rotvec([0.9, -1.7, 0.4]).as_matrix(), []
    with tempfile.TemporaryDirectory() as folder:
        for clip in range(4):
            points = lab.task["truth"][lab.first & (lab.clip == clip)]
            points = 1000 * points @ turn + [900, 0, -300]
            seconds = np.arange(len(points)) / lab.poses.fps + 1.3
            clock = np.arange(0, seconds[-1], 0.01)
            late = np.apply_along_axis(
                lambda v, a=clock, b=seconds: np.interp(a, b, v, np.nan), 0, points
            )
            write(Poses(late, lab.names, fps=100, units="mm"), path := f"{folder}/{clip}.trc")
            files.append(read(path))
    adapted = lab.base.adapt(lab.poses[lab.first], files)
    print(*adapted.notes_, sep="\n")
    both = lab.adapt(lab.first), adapted
    show("camera's frame, TRC; after one rotation", *(lab.score(m, lab.second, True) for m in both))
    show("TRC, as it is", lab.score(adapted, lab.second))


def others(lab, *balancing):
    for clip, name in enumerate(lab.task["clip_name"]):
        lab.compare(f"three people, {name}", lab.adapt(lab.clip != clip), lab.clip == clip)
    for views in balancing:
        adapted = views.adapt(views.age < 45)
        print(views.name, *adapted.notes_, sep="\n")
        for clip in range(4):
            rows = (views.age >= 55) & (views.clip == clip)
            views.compare(f"45 frames a view, view {clip + 1}", adapted, rows)
        views.compare("one lab, the other", lab.adapt(lab.clip >= 0, views.base), views.clip >= 0)


def ridge(penalty, direction=1.0, fades=True):
    """A patch that puts ridge regression in the experts' place, with their variances."""
    predict = Engine.predict

    def linear(engine, Z):
        found, database = predict(engine, Z), engine.database
        scales = np.r_[np.ones(Z.shape[1] - 3), [direction] * 3]
        X, Y = scales * database.space.items, database.outputs
        centred = X - X.mean(0)
        gram = centred.T @ centred + penalty * len(X) * np.eye(X.shape[1])
        means = Y.mean(0) + (scales * Z - X.mean(0)) @ np.linalg.solve(gram, centred.T @ Y)
        return Mixture(means[:, None], found.variances, found.weights, fades * found.gap)

    return patch.object(Engine, "predict", linear)


def experts(lab, *_):
    """Other regressors in the experts' place, with all else as it is."""
    default = lab.adapt(lab.first)
    show("one expert", lab.score(default, lab.second))
    for name, kind in {"mixture": Settings(), "paper": Settings.paper()}.items():

        def fit(X, Y, _, kind=kind, **options):
            return fit_engine(X, Y, kind, **options)

        with patch.object(learning, "fit_engine", fit):
            show(name, lab.score(lab.adapt(lab.first), lab.second))
    penalties, held_out, tested = 10.0 ** np.arange(-7, -1.9, 0.5), {}, {}
    for penalty in penalties:
        with ridge(penalty):
            adapted = lab.adapt(lab.first)
            held_out[adapted.gain_.error[1]] = lab.score(adapted, lab.second)
    show("ridge, its penalty chosen on held-out rows", held_out[min(held_out)])
    for choice in product(penalties.tolist(), (0, 0.3, 1, 3), (True, False)):
        with ridge(*choice):
            tested[choice] = lab.score(default, lab.second)
    show("ridge, tuned on the test", tested[best := min(tested, key=tested.get)])
    print("  penalty {:.1g}, weight of the direction {:g}, fading {}".format(*best))


def sequences(lab, *_):
    """The paper's table 4: adapt on one sequence, and test on another of the same subject."""
    for clip, name in enumerate(lab.task["clip_name"]):
        for first, then in (lab.first, lab.second), (lab.second, lab.first):
            label = f"{name}, {'forward' if first is lab.first else 'backward'}"
            lab.compare(label, lab.adapt(first & (lab.clip == clip)), then & (lab.clip == clip))


def speed(lab, *_):
    base = lab.base
    for minutes in 1, 60:
        routine = human_routine(60, n_clips=minutes)
        footage = film(routine, np.random.default_rng(0), noise=0.02, take=len(routine) // minutes)
        poses = footage.poses
        truth = Poses(footage.truth, poses.keypoints, fps=poses.fps, clip=poses.clip, units="m")
        start = time.perf_counter()
        adapted = base.adapt(poses, replace(truth, positions=truth.positions[..., [2, 0, 1]]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{minutes} min adapted in {time.perf_counter() - start:.1f} s, peak {peak:.2f} GB")
        times = np.zeros((3, 2))
        for i, j in np.ndindex(times.shape):
            start = time.perf_counter()
            (base, adapted)[j].lift(poses[:9000])
            times[i, j] = time.perf_counter() - start
        print(f"  lifting takes {times[:, 1].min() / times[:, 0].min():.2f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument(
        "--held-out", help="As for lifting.py: adapt the models made without each set."
    )
    given = parser.parse_args()
    sys.path.insert(0, str(given.shared / "bench"))
    sets = [Set(given.shared, name, human_for(name, given.held_out)) for name in REAL]
    for part in given.parts:
        globals()[part](*sets)
