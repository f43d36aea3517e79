"""Accuracy, honesty and speed of lifting:  python benchmarks/lifting.py SHARED [PART...]

`--peer-python` names an environment with PyTorch, and adds the rival network's figures.
"""

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from posekin import Lifter, read
from posekin.body.camera import film
from posekin.lifting import tracks
from posekin.lifting.experts import Experts, Proposal
from posekin.lifting.fitting import fit
from posekin.lifting.model import Model
from posekin.poses.joining import concatenate

PARTS = ("accuracy", "stages", "skeleton", "conditions", "speed")


class Bench:
    def __init__(self, shared, lifter):
        from score import score

        self.shared, self.lifter, self.scorer = shared, lifter, score

    def task(self, name):
        path = self.shared / f"data/tasks/lift_{name}.npz"
        return read(path), np.load(path)["truth"]

    def score(self, lifted, truth, names):
        fields = ("positions", "keypoints", "hypotheses", "std")
        done = np.isfinite(lifted.positions[:, 0, 0])
        output = {name: getattr(lifted[done], name) for name in fields}
        return self.scorer({"truth": truth[done], "keypoints": names}, output)

    def show(self, label, lifted, truth, names):
        found = self.score(lifted, truth, names)
        axes = " ".join(f"{100 * found[f'coverage_{axis}']:.1f}" for axis in "xyz")
        print(
            f"{label:34} {found['mpjpe']:5.1f} mm, best of 10 {found['best_of_10']:5.1f}, coverage "
            f"{100 * found['coverage_90']:.1f} % ({axes}), surest half "
            f"{found['surest_half'] / found['mpjpe']:.2f}, knee {found['knee_degrees']:.1f}°, "
            f"unfamiliar {100 * lifted.unfamiliar.mean():.1f} %",
            flush=True,
        )

    def accuracy(self):
        for label, lifter in ("trained", self.lifter), ("built in", Lifter.human()):
            for name in ("clean", "noisy", "balancing"):
                poses, truth = self.task(name)
                self.show(f"{name}, {label}", lifter.lift(poses), truth, poses.keypoints)

    def stages(self):
        """Each line adds one stage to the line before. Repair is left out."""
        propose, rng = Experts.propose, np.random.default_rng(0)
        residuals = self.lifter.model_.experts.engine.database.outputs

        def drawn(experts, guess):
            rows = rng.integers(len(residuals), size=(len(guess.poses), 10))
            errors = residuals[rows].reshape(*rows.shape, -1, 3).astype(np.float32)
            poses = guess.poses[:, None] + guess.scales[:, None] * errors
            return replace(propose(experts, guess), poses=poses)

        def alone(experts, guess):
            found = propose(experts, guess)
            poses = guess.poses[:, None].repeat(10, axis=1)
            return Proposal(poses, found.weights, 1.25 * guess.scales, found.trust)

        def unfitted(proposal, *rest):
            return replace(fit(proposal, *rest), poses=proposal.poses)

        without = {
            "experts": lambda: patch.object(Experts, "propose", alone),
            "skeleton fit": lambda: patch("posekin.lifting.model.fit", unfitted),
            "smoothing": lambda: patch.object(tracks, "smooth", lambda values, *_: values),
            "exact bones and knees": lambda: patch.object(Model, "real", lambda _, x, *__: x),
            "path": lambda: patch.object(tracks, "COMMITMENT", 0),
        }
        names = list(without)
        runs = {"trend alone": [without[name] for name in names]}
        runs |= {f"+ {name}": [without[n] for n in names[i + 1 :]] for i, name in enumerate(names)}
        runs["all but the experts"] = [without["experts"]]
        runs["ten residuals, not fitted"] = [
            lambda: patch.object(Experts, "propose", drawn), *runs["+ experts"]
        ]  # fmt: skip
        runs["ten residuals, fitted"] = runs["ten residuals, not fitted"][:1]
        tasks = {name: self.task(name) for name in ("clean", "noisy")}
        still = self.still_people()
        for label, patches in runs.items():
            with ExitStack() as stack:
                for make in patches:
                    stack.enter_context(make())
                line = f"{label:28}"
                for name, (poses, truth) in tasks.items():
                    lifted = self.lifter.lift(poses, repair=False)
                    found = self.score(lifted, truth, poses.keypoints)
                    line += f"{name} {found['mpjpe']:.2f} (best of 10 {found['best_of_10']:.1f}), "
                lifted = self.lifter.lift(still, repair=False)
                first = lifted.replace(positions=lifted.hypotheses[:, 0])
                print(f"{line}flicker {flicker(lifted)}, of the first hypothesis {flicker(first)}")

    def still_people(self):
        test = read(self.shared / "data/motion/cmu_test.npz")
        rows = np.linspace(0, len(test) - 1, 100).astype(int).repeat(60)
        frozen = test[rows].replace(clip=np.arange(100).repeat(60))
        return film(frozen, np.random.default_rng(0), noise=0.02).poses

    def skeleton(self):
        for name in ("clean", "noisy"):
            poses, truth = self.task(name)
            lifted = self.lifter.lift(poses).select(poses.keypoints)
            for label, points in ("lifted", lifted.positions), ("true", truth):
                joint = dict(zip(poses.keypoints, points.transpose(1, 0, 2), strict=True))
                print(f"{name}, {label}: {anatomy(joint, truth, poses)}")

    def conditions(self):
        """Held-out motion under other cameras, rates and losses, all with 20 mm of noise."""
        test, rng = read(self.shared / "data/motion/cmu_test.npz"), np.random.default_rng(1)
        footage = film(test, rng, noise=0.037)
        poses, names = footage.poses, footage.poses.keypoints

        def hiding(*words):
            hidden = [any(word in name for word in words) for name in names]
            return poses.replace(positions=np.where(np.c_[hidden], np.nan, poses.positions))

        lost = np.where(rng.random((len(poses), 15, 1)) < 0.15, np.nan, poses.positions)
        cases = {
            "cameras of all kinds": (poses, slice(None), {}),
            "10 frames a second": (poses.replace(fps=10), slice(None, None, 3), {}),
            "stills": (poses.replace(fps=None, clip=None), slice(None, None, 3), {}),
            "taken for a moving camera": (poses, slice(None), {"camera": "moving"}),
            "image size unknown": (poses.replace(image_size=None), slice(None), {}),
            "15 % of points lost": (poses.replace(positions=lost), slice(None), {}),
            "no legs": (hiding("knee", "ankle", "toe"), slice(None), {}),
            "no left side": (hiding("left"), slice(None), {}),
        }
        for label, (given, rows, options) in cases.items():
            self.show(label, self.lifter.lift(given[rows], **options), footage.truth[rows], names)

        rows, answers = np.flatnonzero(poses.clip % 3 == 0), []
        for clip in np.unique(poses.clip[rows]):
            stream = self.lifter.stream(image_size=poses.image_size)
            answers += [stream.push(points) for points in poses.positions[poses.clip == clip]]
        self.show(
            "a third of them, whole", self.lifter.lift(poses[rows]), footage.truth[rows], names
        )
        self.show("the same, streamed", concatenate(answers), footage.truth[rows], names)

    def speed(self):
        poses, _ = self.task("noisy")
        self.lifter.lift(poses)
        seconds = min(timed(self.lifter.lift, poses) for _ in range(3))
        stream = self.lifter.stream(poses.keypoints, image_size=poses.image_size)
        pushes = [timed(stream.push, points) for points in poses.positions[:1000]]
        print(
            f"{len(poses) / seconds:,.0f} frames/s with repair; a streamed frame "
            f"{1000 * np.median(pushes):.2f} ms (99 %: {1000 * np.quantile(pushes, 0.99):.2f})"
        )


def flicker(lifted):
    """The share of still people's frames in which a keypoint jumps by over 50 mm."""
    hips = lifted.select(["left_hip", "right_hip"]).positions.mean(axis=1, keepdims=True)
    steps = np.diff((lifted.positions - hips).reshape(-1, 60, 15, 3), axis=1)
    return f"{100 * (np.linalg.norm(steps, axis=3).max(axis=2) > 0.05).mean():.2f} %"


def anatomy(joint, truth, poses):
    """Steadiness of bones, backward knees, the root's path and sliding feet, for one task."""
    true = dict(zip(poses.keypoints, truth.transpose(1, 0, 2), strict=True))
    takes = [rows for rows in poses.tracks() if len(rows) > 10]
    forearm = np.linalg.norm(joint["left_wrist"] - joint["left_elbow"], axis=1)
    across, backward, sliding = joint["left_hip"] - joint["right_hip"], [], []
    for side in ("left", "right"):
        hip, knee, ankle = (joint[f"{side}_{name}"] for name in ("hip", "knee", "ankle"))
        thigh, shank, axis = (
            v / np.linalg.norm(v, axis=1, keepdims=True) for v in (knee - hip, ankle - knee, across)
        )
        backward.append((np.cross(thigh, shank) * axis).sum(axis=1) < -np.sin(np.radians(5)))
        planted = np.linalg.norm(np.diff(true[f"{side}_ankle"], axis=0), axis=1) * poses.fps < 0.1
        sliding.append(np.linalg.norm(np.diff(ankle, axis=0), axis=1)[planted] * poses.fps)
    root, real = ((j["left_hip"] + j["right_hip"]) / 2 for j in (joint, true))
    path = [
        np.linalg.norm((root - real)[rows] - (root - real)[rows].mean(0), axis=1) for rows in takes
    ]
    return (
        f"forearm varies by {1000 * np.mean([forearm[rows].std() for rows in takes]):.2f} mm, "
        f"knees bent back over 5° {100 * np.mean(backward):.2f} %, root path off by "
        f"{1000 * np.concatenate(path).mean():.0f} mm about its mean, planted ankles move at "
        f"{np.median(np.concatenate(sliding)):.2f} m/s"
    )


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--model", type=Path, help="use this model if it exists, or else save to it"
    )
    parser.add_argument("--peer-python")
    options = parser.parse_args()
    sys.path.append(str(options.shared / "bench"))
    library = options.shared / "data/motion/cmu_train.npz"
    if options.model and options.model.exists():
        lifter = Lifter.load(options.model)
    else:
        Lifter(effort=0.005).fit(read(library))  # compiles
        lifter = Lifter()
        print(f"Trained in {timed(lifter.fit, read(library)):.1f} s", flush=True)
        if options.model:
            lifter.save(options.model)
    if options.peer_python:
        rival = [options.shared / "bench/nets.py", library, "0.02", "27", "1"]
        task = options.shared / "data/tasks/lift_noisy.npz"
        print("The rival on noisy:", flush=True)
        subprocess.run([options.peer_python, "-B", *rival, task], check=True)
    bench = Bench(options.shared, lifter)
    for part in options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
