"""Sets of local descriptors. Each function gives (n, POINTS, d) for pictures (n, side, side).

Descriptors are taken at points on edges. They have unit length, and their place in the cut-out is
appended to them, since a pose is told by where a shape is as much as by the shape.
"""

import numpy as np

from posekin.vision.features.chamfer import outline
from posekin.vision.opencv import cv2

POINTS = 128
PLACE_WEIGHT = 3.0  # of a whole side, against a descriptor's length
RINGS, SECTORS = 5, 12  # of a shape context


def sift(pictures: np.ndarray) -> np.ndarray:
    """Upright SIFT descriptors."""
    extractor, points = cv2.SIFT.create(), _edge_points(pictures)
    found = [
        extractor.compute(picture, [cv2.KeyPoint(x, y, 2.0, 0.0) for x, y in places.tolist()])[1]
        for picture, places in zip(pictures, points, strict=True)
    ]
    return _placed(np.array(found), points, pictures.shape[1])


def steerable(pictures: np.ndarray) -> np.ndarray:
    """The Gaussian derivatives of orders 1 to 3 at two scales.

    A derivative in any direction is a linear mix of these, which is what makes them steerable.
    """
    points, found = _edge_points(pictures), []
    orders = [(a, order - a) for order in (1, 2, 3) for a in range(order + 1)]
    for picture, (columns, rows) in zip(pictures, points.transpose(0, 2, 1), strict=True):
        responses = []
        for scale in (1.0, 2.5):
            smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), scale)
            for a, b in orders:
                filters = cv2.getDerivKernels(a, b, 5, normalize=True)
                response = cv2.sepFilter2D(smooth, -1, *filters)
                responses.append(response[rows, columns] * scale ** (a + b))
        found.append(np.transpose(responses))
    return _placed(np.array(found), points, pictures.shape[1])


def shape_context(silhouettes: np.ndarray) -> np.ndarray:
    """At each point of the outline, a log-polar histogram of where the other points lie."""
    side = silhouettes.shape[1]
    points = np.array([_spread(outline(silhouette)) for silhouette in silhouettes])
    found = np.empty((len(points), POINTS, RINGS * SECTORS), np.float32)
    first_bin = np.arange(POINTS)[:, None] * RINGS * SECTORS
    for histograms, (x, y) in zip(found, points.transpose(0, 2, 1).astype("f4"), strict=True):
        dx, dy = x - x[:, None], y - y[:, None]
        ring = np.clip(np.log2(np.hypot(dx, dy) / side + 1e-9) + RINGS, 0, RINGS - 1).astype(int)
        sector = (np.arctan2(dy, dx) * SECTORS / (2 * np.pi) + SECTORS).astype(int) % SECTORS
        bins = (first_bin + ring * SECTORS + sector).ravel()
        histograms[:] = np.bincount(bins, minlength=histograms.size).reshape(histograms.shape)
    return _placed(np.sqrt(found), points, side)


def _edge_points(pictures: np.ndarray) -> np.ndarray:
    return np.array([_spread(cv2.Canny(picture, 50, 120)) for picture in pictures])


def _spread(edges: np.ndarray) -> np.ndarray:
    """(POINTS, 2) columns and rows, evenly through the marked pixels."""
    points = np.argwhere(edges)[:, ::-1] if edges.any() else np.zeros((1, 2), int)
    return points[np.arange(POINTS) * len(points) // POINTS]


def _placed(descriptors: np.ndarray, points: np.ndarray, side: int) -> np.ndarray:
    unit = descriptors / (np.linalg.norm(descriptors, axis=2, keepdims=True) + 1e-9)
    return np.concatenate([unit, points * (PLACE_WEIGHT / side)], axis=2, dtype=np.float32)
