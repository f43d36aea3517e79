import pickle

import numpy as np
import pytest

from posekin import InputError
from posekin.formats.containers.plain_pickle import loads


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_and_arrays_load_as_pickle_loads_them(protocol):
    grid = np.arange(6.0).reshape(2, 3)
    data = {"a": [grid, grid.T, grid.astype(">i2")], 1: (None, "é", np.float32(2.5), np.int64(7)),
            "objects": np.array([{"k": grid}, 2], object), "many": list(range(70_000))}  # fmt: skip
    found = loads(pickle.dumps(data, protocol))
    np.testing.assert_equal(found.pop("objects").tolist(), data.pop("objects").tolist())
    np.testing.assert_equal(found, data)


def doubling(times):
    value = (1,)
    for _ in range(times):
        value = (value, value)
    return pickle.dumps(value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps(print), "builtins.print"),
        (pickle.dumps(np.zeros(1, "i4,O")), "not plain data"),
        (b")" + b"\x85" * 100_000 + b".", "nested"),
        (doubling(50), "nested"),
        (b"Nr\xff\xff\xff\x7f.", "absurd"),
    ],
    ids=["function", "record", "deep", "wide", "memo"],
)
def test_anything_else_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        loads(data)
