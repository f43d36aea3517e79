"""One picture of the whole story: faulty keypoints, their repair, and the pose in 3D."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from posekin.body.camera import turn
from posekin.poses.poses import Poses
from posekin.report import figure
from posekin.report.assets import colour
from posekin.report.plot import Skeleton, draw_hypotheses, draw_lines, draw_rings
from posekin.storage.archive import FilePath
from posekin.storage.atomic import staged

_N_POSES = 3
_SPACING = 0.72  # between poses, in body heights
_YAW, _PITCH = np.radians([-50, 12])
_HEADINGS = ("What the detector gave", "Repaired", "Lifted to 3D, seen from another side")


def save_story(
    path: FilePath, observed: Poses, repaired: Poses, lifted: Poses, truth: np.ndarray | None = None
) -> None:
    """Save a PNG of a few faulty rows at each stage. `truth` is shaped like `lifted.positions`."""
    before, after = observed.usable(), repaired.usable()
    moved = np.linalg.norm(before - after, axis=2)
    changed = ~(moved == 0) if repaired.changed is None else repaired.changed.astype(bool)
    rows = _telling_rows(np.nan_to_num(moved) * changed, after)

    canvas = Figure(figsize=(15, 4.3), dpi=110, facecolor=colour("page"))
    panels = canvas.subplots(1, 3)
    canvas.subplots_adjust(0.008, 0.1, 0.992, 0.975, wspace=0.025)
    flat = Skeleton(repaired, colour("middle"))
    for place, row in enumerate(rows):
        shift = np.array([_SPACING * (place - (len(rows) - 1) / 2), 0])
        centre, height = _box(after[row])
        old, new = ((points[row] - centre) / height * (1, -1) + shift for points in (before, after))
        flat.draw(panels[0], old, width=3)
        draw_rings(panels[0], old[changed[row]])
        moves = np.stack([old, new], axis=1)[changed[row]]
        draw_lines(panels[1], moves, color=colour("repair"), linewidth=1, linestyle=":")
        flat.draw(panels[1], new, width=3)
        draw_rings(panels[1], new[changed[row]])
        _draw_solid(panels[2], lifted[row], None if truth is None else truth[row], shift)

    for ax, heading in zip(panels, _HEADINGS, strict=True):
        reach = _SPACING * _N_POSES / 2
        ax.set(xlim=(-reach, reach), ylim=(-0.72, 0.86), xticks=[], yticks=[])
        ax.set(facecolor=colour("panel"), aspect="equal")
        ax.spines[:].set_color(colour("line"))
        ax.text(0.03, 0.91, heading, transform=ax.transAxes, color=colour("text"), size=14)
    keys = {"left": "left", "right": "right", "fault and its repair": "repair"}
    keys |= {"other hypotheses": "hypothesis"} if lifted.hypotheses is not None else {}
    keys |= {"truth": "doubt"} if truth is not None else {}
    lines = [Line2D([], [], color=colour(name), lw=3, label=label) for label, name in keys.items()]
    style = {"frameon": False, "labelcolor": colour("quiet"), "fontsize": 12}
    canvas.legend(handles=lines, loc="lower center", ncols=len(lines), **style)
    with staged(path) as temporary:
        canvas.savefig(temporary, format="png")


def _telling_rows(moved: np.ndarray, points: np.ndarray) -> list[int]:
    """From each part of the recording, the widest pose with a fault that is plain and in view."""
    width, height = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)).T
    height = np.where(height > 0, height, np.nan)
    worst = moved.max(axis=1) / height
    score = np.nan_to_num(np.minimum(width / height, _SPACING) + ((worst > 0.12) & (worst < 0.35)))
    parts = np.array_split(np.arange(len(moved)), min(_N_POSES, len(moved)))
    return [int(part[score[part].argmax()]) for part in parts]


def _box(points: np.ndarray) -> tuple[np.ndarray, float]:
    low, high = np.fmin.reduce(points), np.fmax.reduce(points)
    return (low + high) / 2, float((high - low).max())


def _draw_solid(ax: Any, pose: Poses, truth: np.ndarray | None, shift: np.ndarray) -> None:
    skeleton, up = Skeleton(pose, colour("middle")), figure.verticals(pose)[0]
    east = np.eye(3)[0] - up[0] * up
    east /= np.linalg.norm(east)
    level = np.array([east, up, np.cross(east, up)])
    camera = (turn(0, _PITCH[None]) @ turn(1, _YAW[None]))[0, :2].T
    points = pose.positions[0]
    centre, height = _box(points @ level.T)

    def placed(points: np.ndarray) -> np.ndarray:
        return (points @ level.T - centre) / height

    floor = np.nanmin(placed(points)[:, 1]) - 0.02
    grid = [[(at, floor, -0.24), (at, floor, 0.24)] for at in np.linspace(-0.24, 0.24, 5)]
    lines = np.concatenate([grid, np.flip(grid, axis=2)]) @ camera + shift
    draw_lines(ax, lines, color=colour("line"), linewidth=1)
    if pose.hypotheses is not None:
        draw_hypotheses(ax, skeleton, placed(figure.hypotheses(pose)[0]) @ camera + shift)
    skeleton.draw(ax, placed(points) @ camera + shift, width=2.2)
    if truth is not None:  # one camera cannot tell distance, so the two share their centre
        true = placed(truth + np.nanmean(points - truth, axis=0)) @ camera + shift
        draw_lines(ax, true[skeleton.edges], color=colour("doubt"), lw=1.2, ls="--", zorder=1.5)
