"""The experiments of Urtasun and Darrell (2008) on our data, as Markdown tables and plots.

python benchmarks/paper_experiments.py ../shared [bodies] [hands] [shaded] [-o FOLDER]

bodies: table 2 and figures 2, 4 and 7. hands: figure 5. shaded: tables 3 and 4, figure 9.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import cdist

import posekin
from posekin.body.camera import facing, turn
from posekin.gp.fitting import fit_engine
from posekin.gp.pruning import survivors
from posekin.gp.settings import Settings
from posekin.numerics.search import Index
from posekin.poses.joining import merge
from posekin.vision.appearance import FROM_MASKS, Appearance
from posekin.vision.crops import crops_of
from posekin.vision.footage import open_footage
from posekin.vision.hand import hand_library
from posekin.vision.rendering import Rendering

SPLITS = ("frame", "clip")
EXPERT_SIZES = (10, 20, 30, 40)
N_TEST = 800
SHARES, PRUNED = (10, 25, 50, 75, 90, 100), (0, 10, 30, 50, 70, 90)  # per cent
# The paper's: 1-NN, best of 10 neighbours, and the GP at each expert size.
TABLE_2 = {
    1_500: (0.88, 0.71, 0.83, 0.98, 0.56, 0.70),
    15_000: (1.92, 1.49, 1.32, 1.10, 1.03, 0.99),
    50_000: (1.83, 1.34, 1.10, 0.91, 0.90, 0.87),
}
TABLE_3 = [(2.01, 1.44, 1.28, 1.37, 0.94, 0.91), (1.22, 0.87, 0.80, 0.93, 0.68, 0.60),
           (1.67, 1.33, 1.24, 1.16, 0.94, 0.88)]  # fmt: skip
TABLE_4 = [(4.89, 6.05, 6.43, 3.14, 3.71, 3.75), (2.76, 5.88, 5.53, 1.93, 3.76, 3.31),
           (7.90, 2.63, 8.09, 4.74, 1.89, 4.51)]  # fmt: skip
# For each subject, a camera's yaw and two clips each of walking, running and martial arts.
SUBJECTS = [
    (30, "walking_xtr24 walking_xtr23 running_tr2 running_tr3 martial_06 martial_03"),
    (70, "walking_xtr51 walking_xtr49 running_tr4 running_tr5 martial_05 martial_07"),
    (310, "walking_xtr32 walking_xtr21 running_te1 running_tr2 martial_10 martial_08"),
]
BONES = np.array([(1, 3), (2, 4), (3, 5), (4, 6), (7, 9), (8, 10), (9, 11), (10, 12), (11, 13),
                  (12, 14), (7, 8), (1, 2), (7, 1), (8, 2), (1, 0)])  # fmt: skip


def degrees(poses, truth):
    """The mean angle between true and predicted bones."""
    a, b = (p[..., BONES[:, 1], :] - p[..., BONES[:, 0], :] for p in (poses, truth))
    sines = np.linalg.norm(np.cross(a, b), axis=-1)
    return np.degrees(np.arctan2(sines, (a * b).sum(axis=-1))).mean(axis=-1)


def distance(poses, truth):
    return np.linalg.norm(poses - truth, axis=-1).mean(axis=-1)


@dataclass
class Frames:
    """Some rows of a rendering, drawn a batch at a time as they are asked for."""

    rendering: Rendering
    rows: np.ndarray
    masks: bool = True

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        first, batch = getattr(self, "batch", (None, None))
        if first != i - i % 32:
            first = i - i % 32
            self.batch = first, (batch := self.rendering.pictures(self.rows[first : first + 32]))
        return batch[i - first] > 127 if self.masks else batch[i - first]


def cut_outs(rendering, grey):
    frames = Frames(rendering, np.arange(len(rendering)), not grey)
    return crops_of(open_footage(frames), "plain", grey=grey)


def described(kind, crops):
    return Appearance.fit(kind, crops.pictures, np.random.default_rng(0))(crops.pictures)


def about_mean(poses):
    return poses.positions - poses.positions.mean(axis=1, keepdims=True)


def split(clip, share, by):
    """Training and test rows, with about `share` of them for training."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(clip))
    cut = round(share * len(clip))
    if by == "clip":
        choices = rng.random((200, clip.max() + 1)) < share
        known = choices[np.abs(choices @ np.bincount(clip) - cut).argmin()][clip]
        order, cut = np.argsort(~known, kind="stable"), known.sum()
    return np.sort(order[:cut]), np.sort(rng.permutation(order[cut:])[:N_TEST])


@dataclass
class Trial:
    """Appearances X and poses Y, split; `error(poses, truth)` scores them."""

    X: np.ndarray
    Y: np.ndarray
    train: np.ndarray
    test: np.ndarray
    error: object

    def errors(self, poses):
        """(n, T), of T poses for each test row."""
        return self.error(
            poses.reshape(*poses.shape[:2], *self.Y.shape[1:]), self.Y[self.test, None]
        )

    def neighbours(self):
        """Errors of the nearest, and of the best of ten, by exact search."""
        rows = Index(self.X[self.train]).search(self.X[self.test], 10)[0]
        errors = self.errors(self.Y[self.train[rows]])
        return errors[:, 0].mean(), errors.min(axis=1).mean()

    def engine(self, size=30):
        size = min(size, len(self.train) // 2)
        targets = self.Y[self.train].reshape(len(self.train), -1)
        return fit_engine(self.X[self.train], targets, Settings.paper(10, size))

    def experts(self, engine):
        """Errors and variances (n, 10) of Algorithm 1's experts, nearest centre first."""
        mixture = engine.predict(self.X[self.test])
        return self.errors(mixture.means), mixture.variances[..., 0]


def surest(errors, variances):
    return errors[np.arange(len(errors)), variances.argmin(axis=1)]


def both(errors, variances):
    """Mean errors of the least-variance expert and of the best one."""
    return surest(errors, variances).mean(), errors.min(axis=1).mean()


def table(title, header, rows):
    def cell(value):
        if isinstance(value, tuple):
            return " / ".join(map(cell, value))
        return f"{value:.2f}" if isinstance(value, float | np.floating) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(map(cell, line))} |" for line in lines), sep="\n")


def plot(path, x, curves, labels):
    """A panel for each key of `curves`, with a line for each key of its value."""
    figure, axes = plt.subplots(
        1, len(curves), figsize=(4 * len(curves), 3.4), layout="constrained"
    )
    for ax, (title, lines) in zip(axes, curves.items(), strict=True):
        for name, y in lines.items():
            ax.plot(x, np.broadcast_to(y, len(x)), "--" if "NN" in name else "o-", label=name)
        ax.set(title=title, xlabel=labels[0], ylabel=labels[1], ylim=0)
    axes[0].legend(fontsize="small")
    figure.savefig(path, dpi=110)


def default_lifter(rendering, trial, tracks):
    """Errors of ImageLifter's answer on single frames, and its best of 10; of 1-NN on its features;
    and on `tracks` of whole frames, of its answer and of that 1-NN."""
    poses, rows = rendering.poses, np.r_[trial.test, tracks]
    lifter = posekin.ImageLifter().fit(poses[trial.train], images=Frames(rendering, trial.train))
    clip = np.r_[-1 - np.arange(len(trial.test)), poses.clip[tracks]]
    found, truth = lifter.lift(Frames(rendering, rows), clip=clip, fps=30), poses.positions[rows]
    answers = degrees(found.positions, truth)
    best = degrees(found.hypotheses, truth[:, None]).min(axis=1)

    proposer = lifter.model_.proposer
    crops = crops_of(open_footage(Frames(rendering, rows)), "plain", grey=False)
    inputs, known = proposer.inputs(lifter.appearances(crops.pictures)), proposer.engine.database
    nearest, truth = [], truth @ facing(crops.rays(None)).transpose(0, 2, 1)
    for columns in (slice(None), slice(-32, None)):  # the experts' input, and its learned part
        index = Index(known.space.items[:, columns]).search(inputs[:, columns], 1)[0][:, 0]
        nearest.append(degrees(lifter.model_.examples(index), truth))
    nearest, n = min(nearest, key=np.mean), len(trial.test)
    in_time = (answers[n:].mean(), nearest[n:].mean()) if len(tracks) else None
    return answers[:n].mean(), best[:n].mean(), nearest[:n].mean(), in_time


def bodies(shared, folder):
    parts = [posekin.read(shared / f"data/motion/cmu_{part}.npz") for part in ("train", "test")]
    library, n_train = merge(parts), len(parts[0])
    rendering = Rendering(library, size=192)
    crops, Y, clip = cut_outs(rendering, False), about_mean(rendering.poses), rendering.poses.clip
    features = {kind: described(kind, crops) for kind in ("chamfer", "silhouette")}
    rng = np.random.default_rng(0)
    unseen = np.arange(n_train, len(Y))
    age = unseen - np.searchsorted(clip, clip[unseen])
    tracks = unseen[(age >= 20) & (age < 110)]
    shuffled = np.argsort(rng.permutation(clip.max() + 1)[clip], kind="stable")
    rows, defaults, figure_2, figure_4, figure_7 = [], [], {}, {}, {}
    for size, published in TABLE_2.items():
        rows.append([f"{size:,}", "paper", "Chamfer", *published])
        for by in SPLITS:
            if by == "frame":
                pool = rng.permutation(shuffled[: round(size / 0.78)])
                train, test = np.sort(pool[:size]), np.sort(pool[size:][:N_TEST])
            else:
                train = np.sort(shuffled[shuffled < n_train][:size])
                test = np.sort(rng.choice(unseen, N_TEST, replace=False))
            nearest = []
            for kind, X in features.items():
                trial = Trial(X, Y, train, test, degrees)
                found = [trial.experts(trial.engine(s)) for s in EXPERT_SIZES]
                nearest.append(trial.neighbours())
                rows.append([f"{size:,}", by, kind, *nearest[-1], *(both(*f) for f in found)])
            names = ["1-NN", "best of 10 NN", "least variance", "best of 10 experts"]
            if size > 1_500:
                lines = [*nearest[-1], *np.transpose([both(*f) for f in found])]
                figure_4[f"{size:,}, by {by}"] = dict(zip(names, lines, strict=True))
            if size == 15_000:
                figure_2[f"by {by}"] = {
                    f"S = {s}": by_variance(*f) for s, f in zip(EXPERT_SIZES, found, strict=True)
                }
            if size == 1_500:
                lines = [*nearest[-1], *np.transpose(list(pruned(trial)))]
                figure_7[f"by {by}"] = dict(zip(names, lines, strict=True))
            if size < max(TABLE_2):
                continue
            moving = tracks if by == "clip" else tracks[:0]
            answer, best, learned, in_time = default_lifter(rendering, trial, moving)
            plain = min(first for first, _ in nearest)
            errors = {
                "Algorithm 1, best of 10": both(*found[-1])[1],
                "Best of 10": best,
                "Answer": answer,
            }
            defaults += [
                [by, k, e, (plain, e / plain), (learned, e / learned)] for k, e in errors.items()
            ]
            if in_time:
                ratio = in_time[1], in_time[0] / in_time[1]
                defaults.append([by, "Answer, on 3 s tracks", in_time[0], "", ratio])
    table(
        "Table 2: degrees. Our GP cells are least-variance expert / best of 10 experts",
        [
            "Examples",
            "Split",
            "Features",
            "1-NN",
            "Best of 10 NN",
            *(f"S = {s}" for s in EXPERT_SIZES),
        ],
        rows,
    )
    table(
        "50,000 examples: Algorithm 1 (S = 40) and the default `ImageLifter` against 1-NN",
        ["Split", "", "Degrees", "1-NN, best features / ratio", "1-NN, learned metric / ratio"],
        defaults,
    )
    plot(folder / "figure4.png", EXPERT_SIZES, figure_4, ("expert size S", "degrees"))
    for name, title, x, curves, label in [
        (
            "figure2",
            "Figure 2: degrees on the surest share of the test rows",
            SHARES,
            figure_2,
            "% kept",
        ),
        ("figure7", "Figure 7: degrees after pruning 1,500 examples", PRUNED, figure_7, "% pruned"),
    ]:
        plot(folder / f"{name}.png", x, curves, (label, "degrees"))
        lines = [
            [by, k, *np.broadcast_to(y, len(x))] for by in curves for k, y in curves[by].items()
        ]
        table(title, ["Split", "", *(f"{share} %" for share in x)], lines)


def by_variance(errors, variances):
    ranked = surest(errors, variances)[np.argsort(variances.min(axis=1))]
    return [ranked[: len(ranked) * share // 100].mean() for share in SHARES]


def pruned(trial):
    engine = trial.engine()
    for share in PRUNED:
        yield both(*trial.experts(engine.take(survivors(engine, fraction=share / 100))))


def global_gp(trial):
    """The error of one exact GP with an RBF kernel, at the likeliest of a grid of settings."""
    X, Y = trial.X[trial.train], trial.Y[trial.train].reshape(len(trial.train), -1)
    among, to_test = (cdist(rows, X, "sqeuclidean") for rows in (X, trial.X[trial.test]))
    fits = []
    for scale in among.mean() * 2.0 ** np.arange(-2, 5):
        values, vectors = np.linalg.eigh(np.exp(-among / scale))
        turned = vectors.T @ (Y - Y.mean(axis=0))
        for noise in np.geomspace(1e-6, 1, 13):
            weights = turned / (values + noise)[:, None]
            loss = np.log(values + noise).mean() + np.log((turned * weights).sum())
            fits.append((loss, scale, vectors, weights))
    _, scale, vectors, weights = min(fits, key=lambda fit: fit[0])
    poses = np.exp(-to_test / scale) @ (vectors @ weights) + Y.mean(axis=0)
    return trial.errors(poses[:, None]).mean()


def hands(shared, folder):
    library, rows, curves = hand_library(1300), [], {f"by {by}": {} for by in SPLITS}
    views = {
        grey: Rendering(library, size=192, shaded=grey, yaw=20, distance=0.6, variety=0)
        for grey in (False, True)
    }
    crops = {grey: cut_outs(rendering, grey) for grey, rendering in views.items()}
    Y = 1000 * about_mean(views[True].poses)
    for kind in ("hierarchical", "sift", "steerable", "shape-context", "chamfer"):
        X = described(kind, crops[kind not in FROM_MASKS])
        for by in SPLITS:
            trial = Trial(X, Y, *split(library.clip, 1000 / 1300, by), distance)
            found = [both(*trial.experts(trial.engine(s))) for s in EXPERT_SIZES]
            curves[f"by {by}"][kind] = [best for _, best in found]
            rows.append([by, kind, *trial.neighbours(), global_gp(trial), *found[-1]])
    table(
        "Figure 5: hands, 1,000 examples, mm, S = 40",
        ["Split", "Features", "1-NN", "Best of 10 NN", "Global GP", "Least variance", "Best of 10"],
        [["paper", "hierarchical", "", 0.60, 0.40, "", 0.35], *sorted(rows, reverse=True)],
    )
    plot(folder / "figure5.png", EXPERT_SIZES, curves, ("expert size S", "mm, best of 10 experts"))


def subject(library, names, yaw, clips):
    """Shaded pictures of one build from one camera, with each clip turned to a common heading."""
    parts = [library[library.clip == names.index(name)] for name in clips.split()]
    for i, part in enumerate(parts):
        x, _, z = (part.positions[:, 7] - part.positions[:, 8]).mean(axis=0)
        parts[i] = part.replace(positions=part.positions @ turn(1, np.arctan2([z], [x]))[0].T)
    rendering = Rendering(
        merge(parts), size=300, shaded=True, yaw=yaw, elevation=10, distance=5, variety=0
    )
    crops = cut_outs(rendering, True)
    boxes, X = crops.boxes[:, None], described("hierarchical", crops)
    flat = (rendering.keypoints.positions - boxes[..., :2]) / boxes[..., 2:]

    def trials(train, test):
        """In pixels and in centimetres."""
        pixels = Trial(X, flat, train, test, lambda a, b: distance(a, b) * boxes[test, :, 2])
        return pixels, Trial(X, 100 * about_mean(rendering.poses), train, test, distance)

    return trials, rendering.poses.clip


def shaded(shared, folder):
    file = shared / "data/motion/cmu_train.npz"
    library, names = posekin.read(file), list(np.load(file)["clip_name"])
    table_3, table_4, figure_9 = [], [], {f"by {by}": {} for by in SPLITS}

    def cells(trials):
        found = [[both(*t.experts(t.engine())) for t in pair] for pair in trials]
        return [pair[form] for form in (0, 1) for pair in found]

    for i, choice in enumerate(SUBJECTS):
        (trials, clip), name = subject(library, names, *choice), f"S{i + 1}"
        table_3.append([name, "paper", *TABLE_3[i]])
        for by in SPLITS:
            table_3.append([name, by, *cells(trials(*split(clip, s, by)) for s in (0.5, 0.8, 0.9))])
            trial = trials(*split(clip, 0.5, by))[1]
            errors = trial.experts(trial.engine())[0]
            figure_9[f"by {by}"][name] = np.minimum.accumulate(errors, axis=1).mean(axis=0)
        pairs = [(np.flatnonzero(clip == c), np.flatnonzero(clip == c + 1)) for c in (0, 2, 4)]
        table_4 += [[name, "paper", *TABLE_4[i]], [name, "ours", *cells(trials(*p) for p in pairs)]]
    for title, columns, rows in [
        ("Table 3: share used for training", ("50 %", "80 %", "90 %"), table_3),
        ("Table 4: one sequence to another", ("walk", "jog", "box"), table_4),
    ]:
        header = ["Subject", "", *(f"{c}, {unit}" for unit in ("px", "cm") for c in columns)]
        table(f"{title}. Ours are least-variance expert / best of 10", header, rows)
    lines = [[by, name, *y[[0, 1, 2, 4, 9]]] for by in figure_9 for name, y in figure_9[by].items()]
    table(
        "Figure 9: cm, best of T experts", ["Split", "Subject", "T = 1", "2", "3", "5", "10"], lines
    )
    plot(folder / "figure9.png", range(1, 11), figure_9, ("experts T", "cm, best of T"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=["bodies", "hands", "shaded"])
    parser.add_argument("-o", "--output", type=Path, default=Path("paper-plots"))
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    for part in (bodies, hands, shaded):
        if part.__name__ in options.parts:
            part(options.shared, options.output)


if __name__ == "__main__":
    main()
