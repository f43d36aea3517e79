"""Choose the built-in human's settings:  python scripts/choose_lifting_settings.py SHARED FOLDER

For each real source, a model is made without it: networks are trained with the other sources'
`ErrorModel`, and the way of filming and the `GRID` are chosen on the other source and on filmed
`body_test`. FOLDER keeps the networks, which take minutes each, and gets `without_SOURCE.posekin`
for the benchmarks' `--held-out`. The last line is the choice on all sources, for `human.py`.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from fit_human_trend import FILMING, VARIETY, train

from posekin import Lifter, Repairer, read
from posekin.body.camera import body_size, film
from posekin.lifting import human
from posekin.lifting.examples import Filming
from posekin.poses.layouts import LAYOUTS
from posekin.poses.names import mirror_order
from posekin.repair.settings import Settings as RepairSettings
from posekin.simulation.error_model import ErrorModel

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
SOURCES = {"opencap_lab": ["opencap_lab"], "pose2sim": ["pose2sim_openpose", "pose2sim_mediapipe"]}
FILMINGS = {
    "plain": Filming(),
    "varied": FILMING,
    "wild": Filming(
        most_noise=0.09,
        detected=0.8,
        most_offset=0.07,
        variety=replace(VARIETY, build=0.07, odd_build=0.14),
    ),
}
# Every setting in which real detections have a say. The search starts in the middle of each.
GRID = {
    "withheld": [("nose", "left_ear", "right_ear"), ()],
    "detector_noise": [0.005, 0.01, 0.02, 0.04, 0.08],
    "detector_offset": [0.005, 0.01, 0.02, 0.04, 0.08],
    "offset_share": [0.0, 0.25, 0.5, 0.75, 1.0],
    "lasting_error": [0.1, 0.3, 0.5, 0.7, 0.9],
    "sure_foot": [0.025, 0.05, 0.1, 0.2, 0.4],
}


def cost(lifter, poses, task):
    """Relative errors of pose, knee and path, and how far the 90 % intervals are from holding."""
    from lifting import knee_coverage, path_error, scores

    lifted = lifter.lift(poses, force=True)
    found = scores(task, lifted)
    errors = np.log([found["mpjpe_sized"], found["knee_degrees"], path_error(lifted, task)])
    misses = np.abs(np.array([found["coverage_90"], knee_coverage(lifted, task)]) - 0.9)
    assert np.isfinite(errors).all(), "A row was not lifted."
    return errors @ [1, 0.5, 0.25] + misses.sum()


def simulated(shared, errors):
    """Two seconds of every 15 of `body_test`, as BODY_25B from a detector with these `errors`."""
    body, rng = read(shared / "data/motion/body_test.npz"), np.random.default_rng(0)
    body = body[np.arange(len(body)) % 450 < 60]
    footage = film(body.replace(clip=body.clip + np.arange(len(body)) // 60), rng, take=60)
    poses = footage.poses.select([k for k in body.keypoints if k in LAYOUTS["body25b"].keypoints])
    sizes = np.array([body_size(poses.positions[rows]) for rows in poses.tracks()])[poses.clip]
    twin = mirror_order(poses.keypoints)
    found = errors.sample(poses.positions, sizes, poses.tracks().step, twin, rng)
    limbs = Lifter.human().keypoints_[1:13]
    truth = footage.truth[:, [body.keypoints.index(name) for name in limbs]]
    poses = poses.replace(positions=found.points, confidence=found.confidence)
    shown = np.isfinite(found.points[..., 0]).mean(axis=1) > 0.5  # a lost body has no score
    poses = poses.replace(frame=np.arange(len(poses)))[shown]
    names = {"keypoints": limbs, "truth_keypoints": limbs}
    return poses, names | {"truth": truth[shown], "clip": poses.clip}


def chosen(lifter, groups):
    """The least mean `cost` over `groups` of sets, and its settings, by two sweeps of the grid."""
    from lifting import with_settings

    @cache
    def mean_cost(**settings):
        tried = with_settings(lifter, **settings)
        return np.mean([np.mean([cost(tried, *one) for one in group]) for group in groups])

    best = {name: values[len(values) // 2] for name, values in GRID.items()}
    for name in [*GRID, *GRID]:
        best[name] = min(GRID[name], key=lambda value: mean_cost(**best | {name: value}))
    return mean_cost(**best), best


def main(shared, folder):
    from lifting import with_settings

    def real(name):
        path = shared / f"data/real/lift_{name}.npz"
        return read(path), dict(np.load(path))

    sets = {source: [real(name) for name in names] for source, names in SOURCES.items()}
    repairs = json.loads((BENCHMARKS / "repair_settings.json").read_text())
    for source in SOURCES:
        errors, tried = ErrorModel.typical(without=source), {}
        others = [group for name, group in sets.items() if name != source]
        for name, filming in FILMINGS.items():
            if not (path := folder / f"{name}_without_{source}.trend").exists():
                train(shared / "data/motion/body_train.npz", path, filming, errors)
            lifter = Lifter.human()
            lifter.model_ = human.built(path, errors)[0]
            settings = RepairSettings(**repairs[source])
            lifter.repairer_ = Repairer.human(errors=errors, settings=settings)
            least, best = chosen(lifter, [*others, [simulated(shared, errors)]])
            tried[least] = with_settings(lifter, **best)
            print(f"Without {source}, {name}: {least:.3f} with {best}", flush=True)
        tried[min(tried)].save(folder / f"without_{source}.posekin")
    groups = [*sets.values(), [simulated(shared, ErrorModel.typical())]]
    print("With all sources: {:.3f} with {}".format(*chosen(Lifter.human(), groups)))


if __name__ == "__main__":
    sys.path += [str(BENCHMARKS), str(Path(sys.argv[1]) / "bench")]
    Path(sys.argv[2]).mkdir(exist_ok=True)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
