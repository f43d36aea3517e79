import errno
import runpy

import numba
import pytest
from numba.core import caching

SOURCE = """
from posekin.storage.compiled import compiled

@compiled(fastmath=True)
def double(x):
    return 2 * x
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load a kernel as a new process would, check its answer, and say whether it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "kernel.py").write_text(SOURCE)

    def start():
        double = runpy.run_path(str(tmp_path / "kernel.py"), run_name="math")["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return start


def flip(data):
    at = data.index(b"ELF") + 70 if b"ELF" in data else len(data) // 2
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], flip])
def test_a_damaged_cache_is_compiled_again_once(start, tmp_path, suffix, damage):
    start()
    (file,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [False, True]


@pytest.mark.parametrize(("cache", "is_kept"), [("cache", True), ("__pycache__/cache", False)])
def test_with_a_read_only_installation_and_home(start, tmp_path, monkeypatch, cache, is_kept):
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setenv("POSEKIN_CACHE", str(tmp_path / cache))
    assert [start(), start()] == [False, is_kept]


def test_a_full_disk_leaves_no_stale_code_in_use(start, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "kernel.py").write_text(SOURCE.replace("2 * x", "0 * x + 42.0"))
    start()
    (tmp_path / "kernel.py").write_text(SOURCE)
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", full)
    assert [start(), start()] == [False, False]
