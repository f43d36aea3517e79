import numpy as np
import pytest
from numpy.testing import assert_array_equal

from posekin.poses.placeholders import placeholders


@pytest.fixture
def points():
    return np.random.default_rng(0).uniform((200, 50), (400, 440), (20, 8, 2))


@pytest.mark.parametrize("rows", [slice(None), slice(3, 4)], ids=["recording", "frame"])
@pytest.mark.parametrize("confidence", [None, np.full((20, 8), 0.4)])
@pytest.mark.parametrize("place", [(0, 0), (-1, -1), (np.nan, 478), (639, np.nan), (np.nan, 0)])
def test_hidden_points_are_found(points, place, confidence, rows):
    hidden = np.zeros((20, 8), bool)
    hidden[:, 6] = hidden[3:9, 7] = True
    points[hidden] = np.where(np.isnan(place), points[hidden], place)
    scores = None if confidence is None else confidence[rows]
    assert_array_equal(placeholders(points[rows], scores, (640, 480)), hidden[rows])


def test_a_pile_shows_an_edge_that_is_not_stated(points):
    points[:, 4:, 1] = 478
    assert_array_equal(placeholders(points, None), points[..., 1] == 478)


def test_an_origin_on_the_body_is_real(points):
    assert not placeholders(points - points[:, :1], np.ones((20, 8))).any()


def test_points_that_cross_an_edge_and_small_animals_beside_it_are_real(points):
    points[:, 5:, 1] = (478, 479, 530)
    assert not placeholders(points, None, (640, 480)).any()
    assert not placeholders(points / 20, None, (640, 480)).any()


def test_a_marker_that_leaps_to_the_origin_is_lost_and_one_that_starts_there_is_not():
    points = np.maximum(np.arange(-3.0, 17), 0)[:, None, None] * [1, 0, 0] + [[0], [500]]
    points[8:11, 1] = 0
    assert np.argwhere(placeholders(points, None)).tolist() == [[8, 1], [9, 1], [10, 1]]


def test_a_hand_that_grazes_the_edge_is_real_and_a_jittery_pile_is_not(points):
    points[:, :2, 0] = (1.5, 3.5)
    points[:, 4:, 1] = np.random.default_rng(1).normal(478, 0.7, (20, 4))
    assert_array_equal(placeholders(points, None, (640, 480)), points[..., 1] > 470)
