"""Poses on Matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array

from posekin.errors import InputError
from posekin.poses.poses import Z_90, Poses
from posekin.poses.tracking import bodies
from posekin.report import figure
from posekin.report.assets import colour

_N_SHOWN = 6  # rows of each body
_MOST_BODIES = 20


def plot(poses: Poses, row: int | None = None, *, ax: Any = None) -> Any:
    """Draw one row, with its repairs, hypotheses and 90 % error bars. Returns the axes.

    With no `row`, draw a few rows of each body from start to end, the later ones darker.
    """
    if not poses.positions.size or not -len(poses) <= (row or 0) < len(poses):
        raise InputError(f"There is no row {row or 0} to plot: the poses have {len(poses)}.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure().add_subplot(projection="3d" if poses.n_dims == 3 else None)
    if (ax.name == "3d") != (poses.n_dims == 3):
        kind = 'axes made with projection="3d"' if poses.n_dims == 3 else "ordinary 2D axes"
        raise InputError(f"These poses are {poses.n_dims}D, so they need {kind}.")
    skeleton = Skeleton(poses, middle=colour("quiet"))
    if row is not None or len(poses) == 1:
        _draw_in_full(ax, skeleton, poses[row or 0])
    else:
        tracks = [rows for _, rows in bodies(poses)] if poses.is_video else [np.arange(len(poses))]
        for rows in tracks[:_MOST_BODIES]:
            shown = rows[np.linspace(len(rows) - 1, 0, min(len(rows), _N_SHOWN)).astype(int)]
            for age, points in enumerate(poses[shown].usable()):
                skeleton.draw(ax, points, alpha=0.72**age)
    _label(ax, poses)
    return ax


class Skeleton:
    """Draws any pose of one skeleton: left in blue, right in orange."""

    def __init__(self, poses: Poses, middle: str) -> None:
        self.edges, self.joint_sides = figure.edges(poses), figure.sides(poses)
        self.edge_sides = figure.edge_sides(poses, self.edges)
        self.palette = to_rgba_array([middle, colour("left"), colour("right")])

    def draw(self, ax: Any, points: np.ndarray, *, alpha: float = 1.0, width: float = 2.0) -> None:
        """Bones and joints at `points` (K, 2 or 3)."""
        for side, tint in enumerate(self.palette):
            style = {"color": tint, "alpha": alpha}
            draw_lines(ax, points[self.edges[self.edge_sides == side]], linewidth=width, **style)
            ax.plot(*points[self.joint_sides == side].T, "o", ms=1.9 * width, mew=0, **style)


def draw_lines(ax: Any, ends: np.ndarray, **style: Any) -> None:
    """Separate lines, from `ends` (n, 2, C)."""
    broken = np.concatenate([ends, np.full_like(ends[:, :1], np.nan)], axis=1)
    ax.plot(*broken.reshape(-1, ends.shape[2]).T, solid_capstyle="round", **style)


def draw_rings(ax: Any, points: np.ndarray) -> None:
    """The marks around repaired points."""
    ax.plot(*points.T, "o", ms=11, mew=1.4, mfc="none", color=colour("repair"))


def draw_hypotheses(ax: Any, skeleton: Skeleton, points: np.ndarray) -> None:
    """Faint outlines (T, K, C)."""
    for hypothesis in points:
        draw_lines(ax, hypothesis[skeleton.edges], color=colour("hypothesis"), alpha=0.45, lw=1)


def _draw_in_full(ax: Any, skeleton: Skeleton, pose: Poses) -> None:
    points = pose.usable()[0]
    if pose.hypotheses is not None:
        draw_hypotheses(ax, skeleton, figure.hypotheses(pose)[0])
    if pose.std is not None:
        reach = Z_90 * pose.std[0, :, None] * np.eye(pose.n_dims)
        ends = np.stack([points[:, None] - reach, points[:, None] + reach], axis=2)
        draw_lines(ax, np.concatenate(list(ends)), color=colour("error"), linewidth=1)
    skeleton.draw(ax, points)
    if pose.changed is not None:
        draw_rings(ax, points[pose.changed[0].astype(bool)])


def _label(ax: Any, poses: Poses) -> None:
    axes = "xyz"[: poses.n_dims]
    ax.set(**{f"{axis}label": f"{axis} ({poses.units})" if poses.units else axis for axis in axes})
    if poses.n_dims == 2:
        ax.yaxis.set_inverted(poses.up != "y")
        ax.set_aspect("equal", adjustable="datalim")
        return
    up = figure.verticals(poses)[0]
    upright = int(np.abs(up).argmax())
    limits = np.array([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()])
    limits = limits.mean(axis=1, keepdims=True) + np.ptp(limits, axis=1).max() * np.r_[-0.5, 0.5]
    if up[upright] < 0:  # two axes are reversed, since one alone would swap left and right
        limits[[upright, (upright + 1) % 3]] = limits[[upright, (upright + 1) % 3], ::-1]
    ax.set(xlim=limits[0], ylim=limits[1], zlim=limits[2])
    ax.view_init(elev=15, azim=30, vertical_axis=axes[upright])
    ax.set_box_aspect((1, 1, 1))
