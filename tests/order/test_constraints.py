import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from posekin import InputError, OrderConstraints, load
from posekin.storage import archive

pytestmark = pytest.mark.filterwarnings("ignore:.*Unlike paper")
GOOD = np.random.default_rng(0).normal(size=(6, 5, 2))


@pytest.fixture(params=["local", "strict", "paper"])
def make(request):
    return {
        "local": partial(OrderConstraints, false_alarms=0.05, n_tables=16),
        "strict": partial(OrderConstraints, strict=True),
        "paper": partial(OrderConstraints.paper, n_steps=10, depth=0.01),
    }[request.param]


def test_a_saved_model_gives_the_same_results_and_learns_on(make, family, tmp_path):
    examples, shapes, groups = family(40), family(4, 0.5), np.arange(40) // 4
    prior = make().fit(examples[:30], groups[:30])
    prior.save(tmp_path / "prior.posekin")
    loaded = load(tmp_path / "prior.posekin")
    np.testing.assert_array_equal(loaded.transform(shapes), prior.transform(shapes))
    loaded.partial_fit(examples[30:], groups[30:])
    np.testing.assert_array_equal(
        loaded.scores(shapes), make().fit(examples, groups).scores(shapes)
    )


def test_a_state_without_examples_scores_but_cannot_learn_on():
    prior = OrderConstraints(rows=[[0, 1, 2], [1, 2, 3]]).fit(GOOD)
    small = OrderConstraints.from_state(prior.state(examples=False))
    np.testing.assert_array_equal(small.scores(GOOD[:, ::-1]), prior.scores(GOOD[:, ::-1]))
    with pytest.raises(InputError, match="without their examples"):
        small.partial_fit(GOOD)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("rows", lambda a: a + 5), ("means", lambda a: a[:-1]), ("weights", lambda a: a[:-1])],
)
def test_a_damaged_file_is_refused(tmp_path, name, damage):
    state = OrderConstraints().fit(GOOD).state()
    state["tables"][name] = damage(state["tables"][name])
    archive.save(tmp_path / "bad.posekin", "OrderConstraints", state)
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "bad.posekin")


def test_one_shape_none_and_an_absent_one_are_accepted(make, family):
    prior, shapes = make().fit(family(20)), family(3, 0.5)
    shapes[2] = np.nan
    for method in prior.violations, prior.scores, prior.blame, prior.transform:
        together = method(shapes)
        np.testing.assert_allclose(method(shapes[1].tolist()), together[1], atol=1e-5)
        assert method(shapes[:0]).shape == (0, *together.shape[1:])
    assert prior.violations(shapes[2]) == 0


def test_a_masked_point_is_missing(family):
    prior, shapes = OrderConstraints(strict=True).fit(family(5)), family(5, 0.5)
    hidden = np.ma.masked_greater(shapes, 1)
    np.testing.assert_array_equal(prior.scores(hidden), prior.scores(hidden.filled(np.nan)))
    assert prior.scores(hidden).sum() < prior.scores(shapes).sum()


def test_threads_do_not_matter(family, monkeypatch):
    examples, shapes, results = family(100), family(5000, 0.2), []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(OrderConstraints(n_tables=8).fit(examples).transform(shapes))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OrderConstraints().violations(GOOD), "Call fit"),
        (lambda: OrderConstraints().fit(np.zeros((6, 10))), r"\(6, 10\)"),
        (lambda: OrderConstraints().fit([GOOD[0], GOOD[1, 1:]]), "regular array"),
        (lambda: OrderConstraints().fit(GOOD[:, :2]), "needs 3 points"),
        (lambda: OrderConstraints().fit(GOOD * np.nan), "no example"),
        (lambda: OrderConstraints().fit(GOOD * np.inf), "infinite"),
        (lambda: OrderConstraints().fit(np.zeros((2, 401, 2))), "limit is 400"),
        (lambda: OrderConstraints().fit(np.zeros((2, 141, 3))), "limit is 140"),
        (lambda: OrderConstraints().fit(GOOD, [1, 2]), "each of 6"),
        (lambda: OrderConstraints(false_alarms=5).fit(GOOD), "between 0 and 1"),
        (lambda: OrderConstraints(n_tables=2.5).fit(GOOD), "n_tables"),
        (lambda: OrderConstraints(rows=[[0, 1, 5]]).fit(GOOD), "0 to 4"),
        (lambda: OrderConstraints(rows=[[0, 1, 1]]).fit(GOOD), "different"),
        (lambda: OrderConstraints.paper(start="mean"), "combination"),
        (lambda: OrderConstraints.paper(step=0), "step"),
        (lambda: OrderConstraints().fit(GOOD).scores(GOOD[:, :4]), "examples had 5"),
        (lambda: OrderConstraints().fit(GOOD).transform(GOOD, np.ones(6)), "per point"),
        (lambda: OrderConstraints().fit(GOOD).transform(GOOD, -np.ones(5)), "negative"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_importing_loads_no_slow_library():
    code = "import sys, posekin.order.constraints; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy.linalg", "posekin.gp"} & set(loaded)
