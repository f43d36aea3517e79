"""Stand poses upright: find gravity and the floor in the frame of the camera that saw them."""

import numpy as np

from posekin.body.axes import to_y_up
from posekin.poses.poses import Poses


def is_lifted(poses: Poses) -> bool:
    """Whether these poses are in a camera's frame, and not one whose up is merely unstated."""
    return poses.up is None and (poses.std is not None or poses.vertical is not None)


def stand_upright(poses: Poses, up: str = "y") -> Poses:
    """Lifted poses turned so that `up` is against gravity, and moved onto a floor at zero."""
    turned = with_up(poses.replace(up="-y"), "y")
    floor = np.nanquantile(np.nanmin(turned.positions[..., 1], axis=1), 0.3)
    return with_up(turned.replace(positions=turned.positions - [0, floor, 0]), up)


def with_up(poses: Poses, up: str) -> Poses:
    """Poses whose up axis is known, turned by quarters so that it is `up`."""
    assert poses.up
    if poses.up == up:
        return poses
    return poses.replace(positions=poses.positions @ to_y_up(poses.up) @ to_y_up(up).T, up=up)
