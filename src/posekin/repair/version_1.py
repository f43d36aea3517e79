"""A `Repairer` that posekin 0.1 saved, as today's state."""

import numpy as np

from posekin.order.constraints import OrderConstraints
from posekin.repair.settings import Settings
from posekin.simulation.error_model import ErrorModel
from posekin.storage.fields import State


def migrated(state: State) -> State:
    """What it learned is kept whole. It gains today's settings and error model."""
    priors = [
        prior["shapes"]
        | {
            "means": prior["shapes"]["means"].astype(np.float32),
            "reach": prior["reach"],
            "order": prior["order"] and OrderConstraints.from_version_1(prior["order"]).state(),
            "among": np.ones(len(prior["reach"]), bool),
            "mirrored": False,
        }
        for prior in state["lessons"]["priors"]
    ]
    return {
        "options": state["options"],
        "settings": Settings().state(),
        "errors": ErrorModel.typical().state(),
        "examples": state["lessons"] | {"priors": priors},
        "is_human": state["is_human"],
    }
