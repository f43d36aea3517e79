import io
import json
import zipfile

import numpy as np
import pytest

import posekin
from posekin import InputError
from posekin.storage import archive
from posekin.storage.atomic import staged

STATE = {"a": np.arange(6.0).reshape(2, 3), "b": [{"c": np.array(["x"])}, None, 1.5], "d": "é"}


def rewritten(path, name, data):
    with zipfile.ZipFile(path) as old:
        members = {member: old.read(member) for member in old.namelist()} | {name: data}
    with zipfile.ZipFile(path, "w") as new:
        for member, content in members.items():
            new.writestr(member, content)


@pytest.fixture
def path(tmp_path):
    archive.save(tmp_path / "m.posekin", "Thing", STATE)
    return tmp_path / "m.posekin"


def test_nested_state_comes_back(path):
    kind, state, _ = archive.load(path)
    assert kind == "Thing"
    np.testing.assert_equal(state, STATE)


def test_every_truncation_is_reported_as_damage(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            archive.load(path)


def test_a_pickle_is_not_loaded(path):
    np.save(data := io.BytesIO(), np.array([{}], object))
    rewritten(path, "0.npy", data.getvalue())
    with pytest.raises(InputError, match="damaged"):
        archive.load(path)


def test_a_header_that_overstates_its_data_is_refused(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(data := io.BytesIO(), header)
    rewritten(path, "0.npy", data.getvalue())
    with pytest.raises(InputError, match="claims"):
        archive.load(path)


def test_a_later_format_asks_for_an_upgrade(path):
    rewritten(path, "model.json", json.dumps({"version": archive.FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        archive.load(path)


def test_only_models_are_looked_up_by_their_kind(path):
    archive.save(path, "read", {})
    with pytest.raises(InputError, match="unknown kind"):
        posekin.load(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match="plain data"):
        archive.save(path, "Thing", {"a": np.ones(3), "code": print})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_in_use_is_not_replaced(path):
    with pytest.raises(InputError, match="in use"), staged(path.parent) as stand_in:
        stand_in.mkdir()
    assert path.exists()
