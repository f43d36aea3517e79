import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from posekin import InputError, read, write

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*pickle")
LEVELS = ["scorer", "individuals", "bodyparts", "coords"]


def predictions():
    parts = [(who, part) for who in ("b", "a") for part in ("tail", "nose")] + [("single", "food")]
    columns = [("net", *part, coord) for part in parts for coord in ("x", "y", "likelihood")]
    values = np.random.default_rng(0).uniform(0.2, 1, (6, 15))
    values[1, :3], values[2, :3], values[3, :3] = 0, -1, np.nan
    return pd.DataFrame(values, columns=pd.MultiIndex.from_tuples(columns, names=LEVELS))


def store(table, path, how):
    if how == "csv":
        table.to_csv(path := path.with_suffix(".csv"))
    else:
        table.to_hdf(path := path.with_suffix(".h5"), key="tracks", format=how)
    return path


def load(path):
    if path.suffix == ".h5":
        return pd.read_hdf(path)
    return pd.read_csv(path, header=[0, 1, 2, 3], index_col=0)


@pytest.mark.parametrize("how", ["csv", "table", "fixed", "memory"])
def test_predictions_of_several_animals(how, tmp_path):
    table = predictions()
    poses = read(table if how == "memory" else store(table, tmp_path / "a", how))
    assert poses.keypoints == ("tail", "nose", "food")
    assert poses.individual[:3].tolist() == ["b", "a", "single"] and len(poses.tracks()) == 3
    assert_array_equal(poses.positions[1::3, 1, 1], table["net", "a", "nose", "y"])
    assert_array_equal(np.isnan(poses.positions[::3, 0, 0]), [0, 1, 1, 1, 0, 0])
    assert np.isnan(poses.positions[2::3, :2]).all() and np.isnan(poses.positions[::3, 2]).all()


@pytest.mark.parametrize("how", ["csv", "table", "fixed"])
def test_pandas_sees_only_the_edit(how, tmp_path):
    table = predictions()
    table["net", "a", "nose", "x"] = table["net", "a", "nose", "x"].astype(
        "f4" if how != "csv" else "f8"
    )
    poses = read(path := store(table, tmp_path / "a", how))
    poses.positions[4, poses.keypoints.index("nose")] = (7, 8)
    write(poses, path := path.with_stem("b"))
    table.loc[1, [("net", "a", "nose", "x"), ("net", "a", "nose", "y")]] = (7, 8)
    pd.testing.assert_frame_equal(load(path), table, rtol=1e-12)


@pytest.mark.parametrize("name", ["b.csv", "b.h5"])
def test_pandas_reads_a_new_table(name, tmp_path):
    table = predictions().iloc[3:].rename(columns={"net": "posekin"})
    write(read(table), tmp_path / name, format="dlc")
    pd.testing.assert_frame_equal(load(tmp_path / name), table, check_index_type="equiv")


@pytest.mark.parametrize("dtype", [float, object])
@pytest.mark.parametrize("how", ["csv", "fixed"])
def test_labels_are_stills_even_with_a_frame_rate(how, dtype, tmp_path):
    table = predictions().drop(columns="likelihood", level="coords").astype(dtype)
    table.index = pd.MultiIndex.from_product(
        [["labeled-data"], ["v"], [f"{i}.png" for i in range(6)]]
    )
    poses = read(store(table, tmp_path / "a", how), fps=30)
    assert poses.labelled and not poses.is_video
    assert poses.image[3] == "labeled-data/v/1.png"
    assert_array_equal(poses.positions[3, 0], [0, 0])


def test_the_scorer_survives_from_h5_to_csv(tmp_path):
    write(read(store(predictions(), tmp_path / "a", "table")), tmp_path / "b.csv")
    assert set(load(tmp_path / "b.csv").columns.get_level_values("scorer")) == {"net"}


def test_a_named_index_is_not_a_picture(tmp_path):
    poses = read(store(predictions().rename_axis("frame"), tmp_path / "a", "csv"))
    assert poses.is_video and len(poses) == 18


def test_lightning_poses_extra_columns_are_passed_over(saved):
    text = "scorer,m,m,m,m,set\nbodyparts,a,a,a,a,\ncoords,x,y,likelihood,zscore,\n"
    assert_array_equal(read(saved("a.csv", text + "1.png,1,2,1,9,train\n")).positions, [[[1, 2]]])


def test_a_pickle_in_the_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    path = store(predictions(), tmp_path / "a", "table")
    with h5py.File(path, "r+") as file:
        file["tracks"].attrs["info"] = np.bytes_(pickle.dumps(Trap(), 0))
    with pytest.raises(InputError, match=r"a\.h5.*could run code"):
        read(path)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("creation", "message"),
    [({"shape": (10**11, 15), "chunks": (8, 15)}, "far more than the file holds"),
     ({"shape": (6, 15), "external": "other.bin"}, "another file")],
)  # fmt: skip
def test_a_table_that_is_not_really_there_is_refused(creation, message, tmp_path):
    path = store(predictions(), tmp_path / "a", "fixed")
    with h5py.File(path, "r+") as file:
        del file["tracks/block0_values"]
        file.create_dataset("tracks/block0_values", dtype=float, **creation)
    with pytest.raises(InputError, match=message):
        read(path)
