"""Lifting's figures:  python benchmarks/lifting.py SHARED [PART...]

`--held-out` names the folder of `scripts/choose_lifting_settings.py`, so that each real set is
lifted by the model that was made without its source. `--peer-python` names an environment with
PyTorch, and adds the rival network to `speed`.
"""

import argparse
import copy
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np

from posekin import Lifter, Poses, read
from posekin.body.angles import joint_angles
from posekin.body.camera import film
from posekin.body.upright import stand_upright
from posekin.lifting.fit.scene import Scene
from posekin.poses.joining import concatenate
from posekin.poses.layouts import LAYOUTS

REAL = ("opencap_lab", "pose2sim_openpose", "pose2sim_mediapipe")
PARTS = ("real", "stages", "floor", "conditions", "trained", "speed")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def with_settings(lifter, **settings):
    other, model = copy.copy(lifter), lifter.model_
    other.model_ = replace(model, settings=replace(model.settings, **settings))
    return other


def human_for(name, held_out):
    """The built-in human, or the one in the folder `held_out` that has not met the real set."""
    source = "pose2sim" if name.startswith("pose2sim") else name
    return Lifter.load(Path(held_out) / f"without_{source}.posekin") if held_out else Lifter.human()


def scores(task, lifted):
    from score import score

    names = ("positions", "keypoints", "std", "hypotheses")
    return score(task, {name: np.asarray(getattr(lifted, name)) for name in names})


def path_error(lifted, task):
    """Of the pelvis, in mm, sized and about its mean in each clip. The mean over the clips."""
    found = lifted.select(list(task["truth_keypoints"])).positions
    errors = []
    for clip in np.unique(task["clip"]):
        both = found[task["clip"] == clip], task["truth"][task["clip"] == clip]
        roots = [points[:, 6:8].mean(axis=1) for points in both]
        a, b = (points - root[:, None] for points, root in zip(both, roots, strict=True))
        apart = (a * b).sum() / (a * a).sum() * roots[0] - roots[1]
        errors.append(np.linalg.norm(apart - apart.mean(axis=0), axis=1).mean())
    return 1000 * np.mean(errors)


def knee_coverage(lifted, task):
    names = list(task["truth_keypoints"])
    found, truth = joint_angles(lifted), joint_angles(Poses(task["truth"], names))
    knees = [f"{side}_knee_flexion" for side in ("left", "right")]
    true = truth.degrees[:, [truth.names.index(knee) for knee in knees]]
    columns = [found.names.index(knee) for knee in knees]
    return np.mean((found.low[:, columns] <= true) & (true <= found.high[:, columns]))


class Bench:
    def __init__(self, options):
        self.options, self.data, self.human = options, options.shared / "data", Lifter.human()
        self.real_human = {name: human_for(name, options.held_out) for name in REAL}

    def scored(self, lifter, name, **options):
        """The lifted poses, the task, and its scores."""
        path = self.data / f"{name}.npz"
        lifted, task = lifter.lift(read(path), **options), dict(np.load(path))
        return lifted, task, scores(task, lifted)

    def real(self):
        row(
            "Set", "mm", "Sized", "Knee", "In 90 %", "Knees in 90 %", "Surest half", "Pelvis's path"
        )
        for name in REAL:
            lifted, task, s = self.scored(self.real_human[name], f"real/lift_{name}")
            row(name, f"{s['mpjpe']:.1f}", f"{s['mpjpe_sized']:.1f}", f"{s['knee_degrees']:.1f}°",
                f"{s['coverage_90']:.0%}", f"{knee_coverage(lifted, task):.0%}",
                f"{s['surest_half'] / s['mpjpe']:.2f}",
                f"{path_error(lifted, task):.0f}")  # fmt: skip

    def stages(self):
        no_hint = patch.object(Scene, "hint", property(lambda scene: 0 * scene.up))
        row("Without", *REAL)
        for name, settings, options, context in [
            ("Nothing", {}, {}, None),
            ("Repair", {}, {"repair": False}, None),
            ("The track's vertical", {}, {}, no_hint),
            ("The skeleton fit", {"slack": 10.0, "least_noise": 1.0}, {}, None),
            ("The person's proportions", {"build_spread": 1e-3}, {}, None),
            ("Smoothing", {"smoothing": 0.009, "smoothing_per_noise": 0.0}, {}, None),
            ("Planted feet", {"footing": 0.0, "planting": 0.0}, {}, None),
            ("The floor", {"floor_error": 100.0}, {}, None),
        ]:
            cells = []
            for task in REAL:
                with context or nullcontext():
                    lifter = with_settings(self.real_human[task], **settings)
                    lifted, task, s = self.scored(
                        lifter, f"real/lift_{task}", force=True, **options
                    )
                path = path_error(lifted, task)
                cells.append(f"{s['mpjpe_sized']:.1f}, {s['knee_degrees']:.1f}°, {path:.0f}")
            row(name, *cells)

    def filmed(self, activity="", every=1):
        """`body_test`, and its footage as BODY_25B with 15 mm of noise."""
        path = self.data / "motion/body_test.npz"
        body = read(path)
        chosen = np.char.find(np.load(path)["clip_activity"][body.clip], activity) >= 0
        body = body[chosen & (body.clip % every == 0)]
        footage = film(body, np.random.default_rng(0), noise=0.025)
        shown = [name for name in body.keypoints if name in LAYOUTS["body25b"].keypoints]
        return body, footage.poses.select(shown), footage.truth

    def floor(self):
        row("Movement", "Planted feet, m/s", "True", "1 cm under the floor", "Vertical")
        for activity in "walking", "running", "jumping":
            body, poses, truth = self.filmed(activity)
            lifted = self.human.lift(poses, force=True)
            standing = stand_upright(lifted).select(body.keypoints).positions
            feet = [k for k, name in enumerate(body.keypoints) if "heel" in name or "big" in name]
            found, true = (
                30 * np.linalg.norm(np.diff(points[:, feet], axis=0), axis=2)
                for points in (standing, body.positions)
            )
            planted = (true < 0.2) & (body.positions[1:, feet, 1] < 0.02)
            planted &= (np.diff(poses.clip) == 0)[:, None]
            a, b = (p - p.mean(axis=1, keepdims=True) for p in (body.positions, truth))
            up = (np.linalg.pinv(a) @ b)[:, 1]
            tilt = np.degrees(np.arccos(np.sum(up * lifted.vertical, axis=1).clip(-1, 1)))
            row(activity, f"{found[planted].mean():.3f}", f"{true[planted].mean():.3f}",
                f"{np.mean(standing[..., 1].min(axis=1) < -0.01):.1%}",
                f"{tilt.mean():.1f}°")  # fmt: skip

    def conditions(self):
        body, poses, truth = self.filmed(every=2)
        limbs = list(self.human.keypoints_[1:13])
        truth = truth[:, [body.keypoints.index(k) for k in limbs]]
        poses = poses.replace(frame=np.arange(len(poses)))
        upper = [
            k for k in poses.keypoints if not any(w in k for w in ("knee", "ankle", "toe", "heel"))
        ]
        row("Condition", "mm", "Sized", "In 90 %", "Surest half")

        def streamed(poses):
            rows = []
            for track in poses.tracks():
                stream = self.human.stream(poses.keypoints, image_size=poses.image_size, up="-y")
                rows += [stream.push(points) for points in poses.positions[track]]
            return concatenate(rows)

        for name, given, options in [
            ("Whole tracks", poses, {}),
            ("COCO's points", poses.select([*limbs, "nose", "left_ear", "right_ear"]), {}),
            ("10 frames a second", poses[::3], {}),
            ("Stills", poses[::3].replace(fps=None, clip=None), {}),
            ("`--camera moving`", poses, {"camera": "moving"}),
            ("No image size", poses.replace(image_size=None), {}),
            ("No legs", poses.select(upper), {}),
            ("Streamed", poses, None),
        ]:
            lifted = (
                streamed(given)
                if options is None
                else self.human.lift(given, force=True, **options)
            )
            task = {
                "truth": truth[given.frame],
                "keypoints": limbs,
                "clip": poses.clip[given.frame],
            }
            s = scores(task, lifted)
            row(name, f"{s['mpjpe']:.0f}", f"{s['mpjpe_sized']:.0f}", f"{s['coverage_90']:.0%}",
                f"{s['surest_half'] / s['mpjpe']:.2f}")  # fmt: skip

    @cached_property
    def lifter(self):
        """`posekin train cmu_train.npz`."""
        library, path = read(self.data / "motion/cmu_train.npz"), self.options.model
        if path and path.exists():
            return Lifter.load(path)
        Lifter(effort=0.005).fit(library)  # compiles
        lifter = Lifter()
        print(f"Trained in {timed(lifter.fit, library):.1f} s", flush=True)
        if path:
            lifter.save(path)
        return lifter

    def trained(self):
        row("Task", "mm", "Best of 10", "In 90 %", "Surest half", "Knee")
        for name in "clean", "noisy":
            s = self.scored(self.lifter, f"tasks/lift_{name}")[2]
            row(name, f"{s['mpjpe']:.1f}", f"{s['best_of_10']:.1f}", f"{s['coverage_90']:.0%}",
                f"{s['surest_half'] / s['mpjpe']:.2f}", f"{s['knee_degrees']:.1f}°")  # fmt: skip

    def speed(self):
        task = self.data / "tasks/lift_noisy.npz"
        poses = read(task)
        row("Model", "Frames a second", "Without repair", "A streamed frame, ms")
        for name, lifter in ("15 points", self.lifter), ("Built in", self.human):
            rates = [
                len(poses) / min(timed(lifter.lift, poses, repair=repair) for _ in range(3))
                for repair in (True, False)
            ]
            stream = lifter.stream(poses.keypoints, image_size=poses.image_size)
            each = np.median([timed(stream.push, points) for points in poses.positions[:130]])
            row(name, *(f"{rate:,.0f}" for rate in rates), f"{1000 * each:.2f}")
        if self.options.peer_python:
            rival = [self.options.shared / "bench/nets.py", self.data / "motion/cmu_train.npz"]
            subprocess.run(
                [self.options.peer_python, "-B", *rival, "0.02", "27", "1", task], check=True
            )


def timed(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--model", type=Path, help="use this model if it exists, or else save to it"
    )
    parser.add_argument("--held-out", type=Path)
    parser.add_argument("--peer-python")
    options = parser.parse_args()
    sys.path.append(str(options.shared / "bench"))
    bench = Bench(options)
    for part in options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
