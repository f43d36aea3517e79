"""Figure 7: restore a noisy football kick from four others, with its frames stacked into one shape.

python examples/order/kick.py SHARED kick.png

The motion is from the CMU Graphics Lab, mocap.cs.cmu.edu, funded by NSF EIA-0196217.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from posekin import OrderConstraints
from posekin.order.sampling import stack

N_FRAMES, SPACING = 4, 1.4  # the frames stand side by side, this many metres apart

shared, picture = sys.argv[1:]
data = dict(np.load(Path(shared) / "data/motion/cmu_train.npz"))
names = list(data["keypoints"])
hips, foot = [names.index("left_hip"), names.index("right_hip")], names.index("right_ankle")


def kick(clip):
    """Half a second around the foot's top speed, seen from the side, with the hips held still."""
    points = data["positions"][data["clip"] == clip]
    velocity = np.diff(points[:, foot], axis=0) * [1, 0, 1]
    strike = np.linalg.norm(velocity, axis=1).argmax()
    forward = velocity[strike] / np.linalg.norm(velocity[strike])
    points = points[strike - 8 : strike + 8]
    points = points - points[:, hips].mean(1, keepdims=True)
    return np.stack([points @ forward, points[..., 1]], axis=-1)


shapes = stack(map(kick, np.flatnonzero(data["clip_activity"] == "soccer")), N_FRAMES)
shapes[:, :, 0] += SPACING * np.repeat(np.arange(N_FRAMES), len(names))
truth, examples = shapes[0], shapes[1:]
paper = OrderConstraints.paper().fit(examples)
strict = OrderConstraints(strict=True).fit(examples)
print(f"{len(strict.table_):,} rows from {len(examples)} kicks")

rng = np.random.default_rng(0)
figure, grid = plt.subplots(4, 2, figsize=(12, 9), sharex=True, sharey=True, layout="tight")
for axes, noise in zip(grid.T, (0.06, 0.15), strict=True):
    noisy = truth + rng.normal(0, noise, truth.shape)
    results = {
        "Unseen kick": truth,
        f"With {100 * noise:.0f} cm of noise": noisy,
        "paper()": paper.transform(noisy),
        "strict=True": strict.transform(noisy),
    }
    for ax, (name, shape) in zip(axes, results.items(), strict=True):
        error = 100 * np.linalg.norm(shape - truth, axis=1).mean()
        title = f"{name}: {strict.violations(shape)} violations, error {error:.1f} cm"
        print(title)
        for points, colour, width in (truth, "0.85", 4), (shape, "C0", 1.5):
            bones = points.reshape(N_FRAMES, -1, 2)[:, data["edges"]].reshape(-1, 2, 2)
            ax.plot(*bones.T, color=colour, linewidth=width)
        ax.set(aspect="equal", title=title)
        ax.set_axis_off()
figure.savefig(picture, dpi=100)
