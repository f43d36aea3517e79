"""Rotations over time. Vectors are (3, n) and matrices (3, 3, n), where n = 1 broadcasts.

With time last, NumPy's inner loops are long, which makes it several times faster than on (n, 3, 3).
"""

import numpy as np

from posekin.numerics import procrustes

IDENTITY = np.eye(3)[..., None]


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n,) scalar products."""
    return np.einsum("i...,i...->...", a, b)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Vector products."""
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def norm(a: np.ndarray) -> np.ndarray:
    """(n,) lengths."""
    return np.sqrt(dot(a, a))


def unit(a: np.ndarray) -> np.ndarray:
    """Directions. A zero vector stays zero."""
    return a / np.maximum(norm(a), 1e-30)


def across(a: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The part of `a` that is perpendicular to the unit vector `axis`."""
    return a - dot(a, axis) * axis


def perpendicular(axis: np.ndarray) -> np.ndarray:
    """Some unit vector at a right angle to the unit vector `axis`."""
    return unit(across(np.eye(3)[:, np.abs(axis).argmin(axis=0)], axis))


def rotate(rotation: np.ndarray, a: np.ndarray) -> np.ndarray:
    """The vectors, turned."""
    return np.einsum("ij...,j...->i...", rotation, a)


def compose(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The matrix product `first @ second`."""
    return np.einsum("ij...,jk...->ik...", first, second)


def inverse(rotation: np.ndarray) -> np.ndarray:
    """The transpose."""
    return rotation.swapaxes(0, 1)


def frame_of(x: np.ndarray, near_y: np.ndarray) -> np.ndarray:
    """The rotation whose first column is along `x` and whose second is nearest to `near_y`."""
    x = unit(x)
    y = unit(across(near_y, x))
    return np.stack([x, y, cross(x, y)], axis=1)


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation from one unit vector to another, as two half turns."""
    halfway = unit(start + end + 1e-10 * perpendicular(start))
    return compose(2 * halfway[:, None] * halfway - IDENTITY, 2 * start[:, None] * start - IDENTITY)


def best_rotation(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The rotation that takes vectors (m, 3, n) nearest to others (Kabsch); the least, if tied."""
    return procrustes.best_rotation(np.einsum("mi...,mj...->...ij", starts, ends)).T


def turned(rotation: np.ndarray, order: str, degrees: np.ndarray) -> np.ndarray:
    """`rotation` times a turn about each axis in `order`, such as "ZXY", by `degrees` (axes, n)."""
    result = np.empty((3, 3, *np.broadcast_shapes(rotation.shape[2:], degrees.shape[1:])))
    columns = list(inverse(rotation))
    # Nine times as fast as SciPy's `from_euler`, which would set the pace of reading a BVH.
    tangent = np.tan(degrees * (np.pi / 360))
    scale = 2 / (1 + tangent * tangent)
    for axis, cos, sin in zip(order, scale - 1, scale * tangent, strict=True):
        i, j = ("XYZ".index(axis) + 1) % 3, ("XYZ".index(axis) + 2) % 3
        a, b = columns[i], columns[j]
        columns[i], columns[j] = cos * a + sin * b, cos * b - sin * a
    result[:, 0], result[:, 1], result[:, 2] = columns
    return result


def euler_angles(rotation: np.ndarray, order: str) -> np.ndarray:
    """Degrees (3, n) that `turned` makes into `rotation`, the middle one within 90."""
    from scipy.spatial.transform import Rotation  # slow to import, and `lift` seldom needs it

    turns = Rotation.from_matrix(rotation.transpose(2, 0, 1), assume_valid=True)
    return turns.as_euler(order, degrees=True, suppress_warnings=True).T


def nearest_angles(degrees: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Of all Euler angles (3, n) for the same rotations, those nearest to `reference`."""
    degrees = np.where(_twin_is_nearer(degrees, reference), _twin(degrees), degrees)
    return reference + _wrapped(degrees - reference)


def continuous_angles(degrees: np.ndarray) -> np.ndarray:
    """Euler angles (3, n) for the same rotations, each nearest to the one before."""
    flips = np.cumsum(np.r_[False, _twin_is_nearer(degrees[:, 1:], degrees[:, :-1])])
    return np.unwrap(np.where(flips % 2, _twin(degrees), degrees), period=360)


def _twin(degrees: np.ndarray) -> np.ndarray:
    return _wrapped(180 + degrees * [[1], [-1], [1]])


def _twin_is_nearer(degrees: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return norm(_wrapped(_twin(degrees) - reference)) < norm(_wrapped(degrees - reference))


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return degrees - 360 * np.rint(degrees / 360)
