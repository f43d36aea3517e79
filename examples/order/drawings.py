"""Read Omniglot's pen trajectories (Lake and others) as corresponding points, and draw them."""

from pathlib import Path

import numpy as np

from posekin.order.sampling import resample


def letter(shared, alphabet, character, n_points):
    """A letter's one-stroke drawings (n, n_points, 2), the most usual first, with RMS radius 1."""
    data = dict(np.load(Path(shared) / "data/shapes/omniglot.npz"))
    chosen = (data["alphabet"] == alphabet) & (data["character"] == character)
    spans = [slice(*data["offsets"][i : i + 2]) for i in np.flatnonzero(chosen)]
    shapes = resample([data["xy"][s] for s in spans if not np.ptp(data["stroke"][s])], n_points)
    shapes -= shapes.mean(1, keepdims=True)
    shapes /= np.sqrt(shapes.var(1).sum(1))[:, None, None]

    def oddness(some):
        return np.linalg.norm(some - np.median(shapes, axis=0), axis=(1, 2))

    backwards = oddness(shapes[:, ::-1]) < oddness(shapes)  # some people start at the other end
    shapes[backwards] = shapes[backwards, ::-1]
    return shapes[np.argsort(oddness(shapes))]


def draw(ax, shape, title=None, **style):
    ax.plot(*shape.T, **{"marker": ".", "markersize": 4, "linewidth": 1} | style)
    ax.set(aspect="equal", xlim=(-2, 2), ylim=(-2, 2))
    ax.set_axis_off()
    if title:
        ax.set_title(title, fontsize=9)
