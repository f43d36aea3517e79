import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import posekin
from posekin.threads import ahead, in_chunks


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from posekin.cli import main\n"
        "try: main(['--help'])\n"
        "finally: print('loaded', sorted({'numpy', 'numba', 'sklearn'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "lift" in printed
    assert "loaded []" in printed


def test_without_opencv_everything_imports_and_only_its_use_is_refused():
    code = (
        "import sys, pydoc; sys.modules['cv2'] = sys.modules['av'] = None\n"
        "import posekin; from posekin import *; pydoc.render_doc(posekin)\n"
        "from posekin.vision.masks import subject\n"
        "try: subject(None)\n"
        "except InputError as error: print(error)"
    )
    assert "posekin[vision]" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("name", posekin.__all__)
def test_every_export_is_in_the_reference(name):
    assert getattr(posekin, name).__name__ == name
    assert f"`{name}" in (Path(__file__).parents[1] / "docs/api.md").read_text()


def test_the_shipped_statistics_stay_under_ten_megabytes():
    sizes = [path.stat().st_size for path in Path(posekin.__file__).parent.rglob("*.posekin")]
    assert sizes
    assert sum(sizes) <= 10e6


def test_chunks_cover_the_rows_in_order():
    assert in_chunks(lambda start, stop: (start, stop), 7, 3) == [(0, 3), (3, 6), (6, 7)]


def test_items_are_made_ahead_in_order_and_only_so_far():
    made = []
    coming = ahead((made.append(i) or i for i in range(100)), 3)
    assert [next(coming) for _ in range(5)] == [0, 1, 2, 3, 4]
    coming.close()
    assert len(made) <= 8


def test_blas_gets_its_threads_back_after_nested_work():
    def blas_threads(*_):
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert np.max(in_chunks(lambda *_: in_chunks(blas_threads, 2, 1), 2, 1)) == 1
        assert blas_threads() == before
