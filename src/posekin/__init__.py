"""Learn poses from examples: repair keypoints and infer 3D pose from one camera."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from posekin.errors import InputError as InputError
    from posekin.formats.table import read as read
    from posekin.formats.table import write as write
    from posekin.gp.regressor import LocalGPRegressor as LocalGPRegressor
    from posekin.lifting.images.lifter import ImageLifter as ImageLifter
    from posekin.lifting.lifter import Lifter as Lifter
    from posekin.models import load as load
    from posekin.order.constraints import OrderConstraints as OrderConstraints
    from posekin.poses.poses import Poses as Poses
    from posekin.repair.repairer import Repairer as Repairer
    from posekin.vision.detectors import detect as detect
    from posekin.vision.hand import hand_library as hand_library

# Exports load on first use, so that `posekin --help` does not wait for NumPy or numba.
_HOMES = {
    "ImageLifter": "lifting.images.lifter",
    "InputError": "errors",
    "Lifter": "lifting.lifter",
    "LocalGPRegressor": "gp.regressor",
    "OrderConstraints": "order.constraints",
    "Poses": "poses.poses",
    "Repairer": "repair.repairer",
    "detect": "vision.detectors",
    "hand_library": "vision.hand",
    "load": "models",
    "read": "formats.table",
    "write": "formats.table",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'posekin' has no attribute {name!r}")
    return getattr(import_module(f"posekin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
