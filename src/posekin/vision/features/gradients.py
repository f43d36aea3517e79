"""Hierarchical features: histograms of gradient direction, pooled over ever larger cells.

Each level pools the one below it, so the coarse ones hardly change when the box is loose.
"""

import numpy as np

from posekin.storage.compiled import compiled

DIRECTIONS = 8
CELLS = 12  # along a side, at the finest level
CHANNELS = DIRECTIONS + 1  # the last holds brightness
LEVELS = 3


def hierarchical(pictures: np.ndarray) -> np.ndarray:
    """Features (n, 1701) of square grey pictures (n, side, side), uint8."""
    n = len(pictures)
    level = np.zeros((n, CELLS + 2, CELLS + 2, CHANNELS), np.float32)
    _vote(np.ascontiguousarray(pictures), level)
    level = level[:, 1:-1, 1:-1]
    levels = [level.reshape(n, -1)]
    for _ in range(LEVELS - 1):
        level = level[:, ::2] + level[:, 1::2]
        level = level[:, :, ::2] + level[:, :, 1::2]
        levels.append(level.reshape(n, -1))
    features = np.hstack(levels)
    return np.sqrt(features, out=features)


@compiled(fastmath=True, error_model="numpy")
def _vote(pictures: np.ndarray, cells: np.ndarray) -> None:
    """Share each pixel's gradient between two directions and four cells; the rim is spare."""
    side = pictures.shape[1]
    pitch = CELLS / side
    for i in range(len(pictures)):
        picture, out = pictures[i], cells[i]
        for row in range(1, side - 1):
            y = (row + 0.5) * pitch + 0.5
            for column in range(1, side - 1):
                dx = np.float32(picture[row, column + 1]) - np.float32(picture[row, column - 1])
                dy = np.float32(picture[row + 1, column]) - np.float32(picture[row - 1, column])
                if dx == 0 and dy == 0 and picture[row, column] == 0:
                    continue
                # The gradient is a positive mix of the axis and the diagonal that enclose it.
                if abs(dx) > abs(dy):
                    axis, on_axis, on_diagonal = int(dx < 0), abs(dx) - abs(dy), abs(dy)
                else:
                    axis, on_axis, on_diagonal = 2 + int(dy < 0), abs(dy) - abs(dx), abs(dx)
                diagonal = 4 + int(dx < 0) + 2 * int(dy < 0)
                x = (column + 0.5) * pitch + 0.5
                for a in range(2):
                    for b in range(2):
                        share = abs(1 - a - (y - int(y))) * abs(1 - b - (x - int(x))) * pitch / 255
                        cell = out[int(y) + a, int(x) + b]
                        cell[axis] += share * on_axis
                        cell[diagonal] += share * on_diagonal * 2**0.5
                        cell[DIRECTIONS] += share * picture[row, column] * pitch
