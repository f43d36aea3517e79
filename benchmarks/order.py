"""Figures for the order constraints: python benchmarks/order.py SHARED [SECTION...]

The sections are stacked, swaps, digits and sizes.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np

from posekin import OrderConstraints, read
from posekin.body.camera import film
from posekin.poses.names import mirror_order

JITTER = 0.02  # of the examples, in body sizes: a detector's usual


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def error(shapes, truth):
    return np.linalg.norm(shapes - truth, axis=-1).mean()


def stacked(data):
    """Noisy walking cycles, moved onto the strict table of eight others."""
    task = np.load(data / "tasks/stacked.npz")
    examples, noisy, truth = task["examples"], task["noisy"], task["truth"]
    strict = OrderConstraints(strict=True).fit(examples)
    print(f"{len(noisy)} cases, {len(strict.table_):,} rows; input {error(noisy, truth):.4f} off")
    for name, prior in {
        "strict=True": strict,
        "paper()": OrderConstraints.paper(),
        'paper(start="combination")': OrderConstraints.paper(start="combination"),
        "paper(depth=0.02)": OrderConstraints.paper(depth=0.02),
    }.items():
        prior.fit(examples).transform(noisy[0])
        results, seconds = zip(*(timed(prior.transform, case) for case in noisy), strict=True)
        print(
            f"{name}: error {error(np.array(results), truth):.4f}, "
            f"{(strict.violations(results) > 0).sum()} cases with violations, "
            f"{strict.violations(results).mean():.1f} left a case, "
            f"{1000 * np.mean(seconds):.1f} ms a case, at most {1000 * max(seconds):.1f}"
        )


def swaps(data):
    """Side-swapped frames flagged one at a time, by constraints learned from filmed cmu_train."""
    task, library = np.load(data / "tasks/repair_body.npz"), read(data / "motion/cmu_train.npz")
    library = library.select(list(task["keypoints"]))
    mirrored = library.positions[:, mirror_order(library.keypoints)] * [-1, 1, 1]
    rng = np.random.default_rng(0)
    views = [
        film(poses, rng, noise=JITTER, take=5).poses.positions
        for poses in (library, library.replace(positions=mirrored))
    ]
    prior, seconds = timed(OrderConstraints().fit, np.concatenate(views), np.tile(library.clip, 2))

    fault, scores = task["fault"], prior.scores(task["positions"])
    swapped, sound = (fault == 1).any(1), (fault == 0).all(1)
    only_swapped = swapped & (fault <= 1).all(1)
    only_gaps = ~sound & np.isin(fault, (0, 3)).all(1)
    for name, threshold in {
        "as calibrated": prior.threshold_,
        "at 1 % of the task's sound frames": np.quantile(scores[sound], 0.99),
    }.items():
        flagged = scores > threshold
        print(
            f"Flagged, {name}: {flagged[swapped].mean():.1%} of all swapped frames, "
            f"{flagged[only_swapped].mean():.1%} of those with no other fault, "
            f"{flagged[sound].mean():.2%} of sound frames, "
            f"{flagged[only_gaps].mean():.2%} of those with only gaps"
        )
    many = np.tile(task["positions"], (70, 1, 1))
    print(f"Fit {seconds:.1f} s; {len(many) / timed(prior.scores, many)[1]:,.0f} frames scored/s")


def digits(data):
    """Eight-point digits by other writers: false alarms, and error before and after noise."""
    pens = np.load(data / "shapes/pendigits.npz")
    rng = np.random.default_rng(0)
    rows = []
    for digit in range(10):
        examples = pens["points"][(pens["digit"] == digit) & ~pens["is_test"]]
        truth = pens["points"][(pens["digit"] == digit) & pens["is_test"]]
        noisy = truth + rng.normal(0, 10, truth.shape)
        priors = OrderConstraints(strict=True).fit(examples[:8]), OrderConstraints().fit(examples)
        alarms = [100 * (prior.violations(truth) > 0).mean() for prior in priors]
        errors = [error(prior.transform(noisy), truth) for prior in priors]
        rows.append([*alarms, error(noisy, truth), *errors])
    print(
        "Good digits rejected: strict from 8 examples {:.1f} %, default from all {:.1f} %. "
        "Error: input {:.2f}, strict {:.2f}, default {:.2f}".format(*np.mean(rows, axis=0))
    )


def sizes(data):
    """Time by the number of points, on random smooth curves."""
    rng = np.random.default_rng(0)
    for n_points, n_dims in (4, 2), (34, 2), (15, 3), (200, 2), (60, 3), (400, 2), (120, 3):
        phases = np.linspace(0, 3, n_points)[:, None] * np.arange(1, 5)
        waves = rng.normal(size=(8, n_dims)) + rng.normal(0, 0.12, (10_000, 8, n_dims))
        curves = np.c_[np.sin(phases), np.cos(phases)] @ waves
        noisy = curves[-1] + rng.normal(0, 0.2, curves[-1].shape)
        for strict, n_examples, n_scored in (True, 20, 10), (False, 100, 10_000):
            prior, fit = timed(OrderConstraints(strict=strict).fit, curves[:n_examples])
            rate = n_scored / timed(prior.scores, curves[:n_scored])[1]
            result, seconds = timed(prior.transform, noisy)
            print(
                f"{n_points} points in {n_dims}D, strict={strict}: fit {fit:.2f} s, "
                f"{rate:,.0f} shapes scored/s, transform {seconds:.3f} s, "
                f"violations {prior.violations(noisy)} -> {prior.violations(result)}"
            )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*Unlike paper")
    warm = np.random.default_rng(0).normal(size=(20, 5, 2))
    for options in {"strict": True}, {"false_alarms": 0.5}:  # compile before any timing
        OrderConstraints(**options).fit(warm[:3]).transform(warm)
    sections = {section.__name__: section for section in (stacked, swaps, digits, sizes)}
    for name in sys.argv[2:] or sections:
        print(f"\n{sections[name].__doc__}")
        sections[name](Path(sys.argv[1]) / "data")
