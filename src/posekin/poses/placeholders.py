"""The places where detectors and motion-capture systems put a point that they did not see."""

import numpy as np

_CORNER = 20  # pixels about the origin, which real points seldom reach
_STRAYS = 0.1  # the share of points that may speak against a placeholder
_EDGE = 0.01  # of the picture's side: heat maps stop up to a cell short of its edge
_EDGE_OF_BODY = 0.02  # the same as a share of the body's extent, to spare small animals
_LEVEL = 0.25  # pixels between points that an edge stopped; a hand that grazes it is not level
_PILED = 0.25  # the share of the rows at an edge that must show that
_JUMP = 10  # times a marker's usual step


def placeholders(
    points: np.ndarray, confidence: np.ndarray | None, image_size: tuple[int, int] | None = None
) -> np.ndarray:
    """(n, K), true for the `points` (n, K, 2 or 3) that only hold a place. 2D is in pixels.

    They are at the origin or at -1, -1, or piled on the picture's edge. One frame can be judged
    alone, and a whole recording is judged better.
    """
    found = (points[..., 0] == 0) | (points[..., 0] == -1)
    found[found] = (points[found] == points[found][:, :1]).all(axis=1)
    if found.any():
        plain = found.all(axis=1, keepdims=True) & (points.shape[1] > 2)
        if points.shape[2] == 3:
            plain = plain | _jump_there(points, found)
        else:
            plain = plain | _is_a_corner(points[~found], found.sum(), confidence is not None)
        found &= plain if confidence is None else plain | (confidence <= 0)
    for axis, side in enumerate(image_size or (None, None)) if points.shape[2] == 2 else ():
        found |= _piled(points, found, axis, side)
    return found


def _is_a_corner(others: np.ndarray, n_there: int, is_detected: bool) -> bool:
    """Whether the origin is a picture's corner, and not a place on the body or in the arena."""
    x, y = others.T
    is_picture = ((x < 0) | (y < 0)).sum() <= _STRAYS * (x == x).sum()
    return is_picture and (is_detected or (np.maximum(x, y) < _CORNER).sum() <= _STRAYS * n_there)


def _jump_there(points: np.ndarray, there: np.ndarray) -> np.ndarray:
    """(K,) which markers reach the origin and leave it by a leap."""
    jumps = np.zeros(points.shape[1], bool)
    for k in np.flatnonzero(there.any(axis=0)):
        steps, ends = np.linalg.norm(np.diff(points[:, k], axis=0), axis=1), there[:, k].astype(int)
        usual, leaps = (steps[(ends[1:] + ends[:-1] == n) & (steps >= 0)] for n in (0, 1))
        jumps[k] = len(usual) and len(leaps) and np.median(leaps) > _JUMP * np.median(usual)
    return jumps


def _piled(points: np.ndarray, skipped: np.ndarray, axis: int, side: int | None) -> np.ndarray:
    """The points that were stopped by the two edges across `axis`."""
    values, piled = points[..., axis], np.zeros_like(skipped)
    if side is None:  # an unknown edge shows as a limit that several points meet exactly, and often
        sample = values[:: 1 + len(values) // 2000]
        limit = np.fmax.reduce(sample, axis=None, initial=_CORNER)
        return values == limit if ((sample == limit).sum(axis=1) > 2).sum() > 4 else piled
    for edge, sign in ((0, 1), (side, -1)):
        close = (values >= edge - _EDGE * side) & (values <= edge + _EDGE * side) & ~skipped
        rows = np.flatnonzero(close.any(axis=1))
        if not len(rows):
            continue
        body = np.where(skipped[rows, :, None], np.nan, points[rows])
        extent = (np.fmax.reduce(body, axis=1) - np.fmin.reduce(body, axis=1)).max(axis=1)
        band = np.minimum(_EDGE * side, _EDGE_OF_BODY * extent)[:, None]
        inward = sign * (body[..., axis] - edge)
        near = (inward <= band) & ~(inward < -band).any(axis=1, keepdims=True)  # some go beyond
        apart = np.diff(np.sort(np.where(near, inward, np.nan), axis=1), axis=1)
        is_pile = (apart < _LEVEL).any(axis=1).sum() > _PILED * len(rows)
        piled[rows] |= near & (is_pile | np.isin(inward, (0, edge > 0)))
    return piled
