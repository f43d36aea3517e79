import numpy as np

from posekin.numerics.trees import spanning_tree


def test_points_on_a_line_are_chained_outwards_from_the_root():
    places = np.array([3.0, 0.0, 7.0, 1.0, 7.0, np.nan])
    links = spanning_tree(np.abs(places - places[:, None]), root=1)
    assert np.nansum(np.abs(np.diff(places[links]))) == 7
    assert sorted(links[:, 1]) == [0, 2, 3, 4, 5]
    assert all(parent in [1, *links[:i, 1]] for i, parent in enumerate(links[:, 0]))
