"""Draw capsules. A capsule is (2, 4): x, y, depth and radius of each end, in pixels.

Pixel (row, column) has its centre at x = column, y = row. Edges are blended over one pixel, which
OpenCV's thick lines do only for whole widths, and many times more slowly.
"""

import numpy as np

from posekin.storage.compiled import compiled

Real = np.float32

HALF, ONE, ZERO = np.float32(0.5), np.float32(1), np.float32(0)
AMBIENT = 0.3  # brightness of a surface that faces away from the light


def draw(capsules: np.ndarray, size: int, lights: np.ndarray | None = None) -> np.ndarray:
    """Pictures (n, size, size) of capsules (n, C, 2, 4), as silhouettes of 255 on 0.

    With `lights` (n, 3), which point at the lamp, they are grey and their hidden surfaces removed.
    """
    capsules = np.ascontiguousarray(capsules, np.float32)
    pictures = np.zeros((len(capsules), size, size), np.uint8)
    _cover(capsules, pictures)
    if lights is not None:
        _shade(capsules, np.ascontiguousarray(lights, np.float32), pictures)
    return pictures


@compiled
def _span(capsule: np.ndarray, axis: int, size: int) -> tuple[int, int]:
    """The pixels that a capsule can touch along one axis; none if it has no place or thickness."""
    low = min(capsule[0, axis] - capsule[0, 3], capsule[1, axis] - capsule[1, 3])
    high = max(capsule[0, axis] + capsule[0, 3], capsule[1, axis] + capsule[1, 3])
    if not (low < size and high > -1 and capsule[0, 3] + capsule[1, 3] > 0):
        return 0, 0
    return int(max(low, 0.0)), int(min(high + 2.0, size))


@compiled(inline="always", error_model="numpy")
def _nearest(x: Real, y: Real, dx: Real, dy: Real) -> tuple[Real, Real, Real]:
    """How far along the axis (dx, dy) the point (x, y) lies, and its offset from there."""
    along = (x * dx + y * dy) * (ONE / (dx * dx + dy * dy + np.float32(1e-9)))
    along = min(max(along, ZERO), ONE)
    return along, x - along * dx, y - along * dy


@compiled(fastmath=True, error_model="numpy")
def _cover(capsules: np.ndarray, pictures: np.ndarray) -> None:
    size = pictures.shape[1]
    for i in range(len(capsules)):
        for capsule in capsules[i]:
            left, right = _span(capsule, 0, size)
            top, bottom = _span(capsule, 1, size)
            x, y, _, radius = capsule[0]
            dx, dy, taper = capsule[1, 0] - x, capsule[1, 1] - y, capsule[1, 3] - radius
            for row in range(top, bottom):
                line = pictures[i, row, left:right]
                for k in range(len(line)):
                    along, u, v = _nearest(np.float32(left + k) - x, np.float32(row) - y, dx, dy)
                    inside = radius + along * taper + HALF - np.sqrt(u * u + v * v)
                    level = np.uint8(np.float32(255) * min(max(inside, ZERO), ONE))
                    line[k] = max(line[k], level)


@compiled(error_model="numpy")
def _shade(capsules: np.ndarray, lights: np.ndarray, pictures: np.ndarray) -> None:
    size = pictures.shape[1]
    depth, bright = np.empty((size, size)), np.empty((size, size))
    for i in range(len(capsules)):
        depth[:], bright[:] = np.inf, AMBIENT
        for capsule in capsules[i]:
            left, right = _span(capsule, 0, size)
            top, bottom = _span(capsule, 1, size)
            x, y, z, first = capsule[0]
            dx, dy = capsule[1, 0] - x, capsule[1, 1] - y
            for row in range(top, bottom):
                for column in range(left, right):
                    along, u, v = _nearest(np.float32(column) - x, np.float32(row) - y, dx, dy)
                    radius = first + along * (capsule[1, 3] - first)
                    if u * u + v * v > radius * radius:
                        continue
                    height = np.sqrt(radius * radius - u * u - v * v)
                    surface = z + along * (capsule[1, 2] - z) - height
                    if surface < depth[row, column]:
                        lit = u * lights[i, 0] + v * lights[i, 1] - height * lights[i, 2]
                        depth[row, column] = surface
                        bright[row, column] = AMBIENT + (1 - AMBIENT) * max(lit / radius, 0.0)
        for row in range(size):
            for column in range(size):
                pictures[i, row, column] = pictures[i, row, column] * bright[row, column]
