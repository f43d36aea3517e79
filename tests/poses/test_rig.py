import json

import numpy as np
import pytest

from posekin.errors import InputError
from posekin.poses.rig import Rig

STATE = {
    "joints": ["hips", "left", "tip", "right"],
    "parents": [-1, 0, 1, 0],
    "offsets": [[0.0, 0, 0], [1, 0, 0], [0, -1, 0], [-1, 0, 0]],
    "channels": ["xyzZXY", "XYZ", "", "X"],
    "posture": [0.5] * 10,
    "up": "z",
}


def test_a_rig_survives_json():
    rig = Rig.from_state(json.loads(json.dumps(STATE)))
    assert json.loads(json.dumps(rig.state(), default=np.ndarray.tolist)) == STATE
    assert rig.children == [[1, 3], [2], [], [], [0]]
    assert (rig.chain(2), rig.chain(3)) == ([0, 1, 2], [0, 3])
    assert rig.rotation_channels[3] == ("X", [9])


@pytest.mark.parametrize(
    "damage",
    [
        {"parents": [-1, 2, 1, 0]},
        {"parents": [-1, 0, 0, 1]},
        {"parents": [-1, 0, 1]},
        {"channels": ["xyzZXY", "XXZ", "", "X"]},
        {"channels": ["xyzZXY", "XYZ", "", "Q"]},
        {"joints": ["hips", "left", "tip", "left"]},
        {"posture": [np.nan] * 10},
        {"up": "north"},
    ],
)
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(InputError):
        Rig.from_state(STATE | damage)
