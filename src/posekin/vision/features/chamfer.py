"""The Chamfer distance between silhouettes."""

import numpy as np

from posekin.vision.opencv import cv2


def outline(silhouette: np.ndarray) -> np.ndarray:
    """The pixels of a silhouette (side, side) that touch its background, as booleans."""
    inside = (silhouette > 127).view(np.uint8)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return inside > cv2.erode(inside, cross, borderValue=(0,))


def maps(silhouettes: np.ndarray) -> np.ndarray:
    """For each silhouette (n, 2, pixels): its outline, summing to 1, and the distance to it."""
    both = np.empty((len(silhouettes), 2, *silhouettes.shape[1:]), np.float32)
    for pair, silhouette in zip(both, silhouettes, strict=True):
        edge = outline(silhouette)
        pair[0] = edge / max(edge.sum(), 1)
        pair[1] = cv2.distanceTransform((~edge).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.minimum(both, silhouettes.shape[1], out=both).reshape(len(both), 2, -1)


def distances(maps_a: np.ndarray, maps_b: np.ndarray) -> np.ndarray:
    """(n, m): the mean distance from one outline to the other, averaged over both directions."""
    return (maps_a[:, 0] @ maps_b[:, 1].T + maps_a[:, 1] @ maps_b[:, 0].T) / 2
