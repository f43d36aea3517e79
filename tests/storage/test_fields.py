from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest

from posekin.storage import archive
from posekin.storage.fields import Record, Shape


@dataclass(frozen=True)
class Graph(Record):
    points: Annotated[np.ndarray, Shape("K", 3)]
    weights: Annotated[np.ndarray, Shape("K")] | None
    links: Annotated[np.ndarray, Shape("B", 2, below="K")]
    scale: float


@dataclass(frozen=True)
class Forest(Record):
    graphs: list[Graph]
    names: tuple[str, ...]


GRAPH = Graph(np.eye(3), None, np.array([[0, 2]]), 2.0)


def test_nested_records_come_back_from_a_file(tmp_path):
    archive.save(tmp_path / "f", "Forest", Forest([GRAPH], ("a",)).state())
    again = Forest.from_state(archive.load(tmp_path / "f")[1])
    assert (again.names, again.graphs[0].weights, again.graphs[0].scale) == (("a",), None, 2)
    np.testing.assert_array_equal(again.graphs[0].links, GRAPH.links)


@pytest.mark.parametrize(
    "damage",
    [
        {"weights": np.ones(4)},
        {"points": np.ones((3, 3, 1))},
        {"points": np.full((3, 3), np.nan)},
        {"links": np.array([[0, 3]])},
        {"links": np.array([[-1, 2]])},
        {"links": np.array([[0.0, 2.0]])},
        {"scale": "2"},
    ],
)
def test_an_inconsistent_field_is_named(damage):
    with pytest.raises(ValueError, match=next(iter(damage))):
        Graph.from_state(GRAPH.state() | damage)
