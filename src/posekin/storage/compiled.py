"""The decorator of every numba kernel. Trouble with the cache costs only a slower start.

numba's own `cache=True` raises where no folder can be written or the disk is full, and trusts
whatever its files hold. It has no option for either, so its cache is subclassed here, for
posekin's kernels alone.
"""

import functools
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import caching, serialize

from posekin.storage.cache import cache_folder


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, cached and without the GIL: `@compiled` or `@compiled(fastmath=True)`."""
    if function is None:
        return functools.partial(compiled, **options)
    kernel: Any = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # no folder can be written
        kernel._cache = _Cache(function)
    return kernel


class _OwnFolder(caching.UserWideCacheLocator):
    """posekin's cache, for when numba can write neither in the installation nor at home."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / self.get_suitable_cache_subpath(self._py_file))


class _Checksummed(caching.CompileResultCacheImpl):
    """Machine code that is damaged, or is left from other source, is never run."""

    _locator_classes = [*caching.CacheImpl._locator_classes, _OwnFolder]  # noqa: RUF012

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        code = serialize.dumps(super().reduce(result))
        return self._checksum(code), code

    def rebuild(self, target_context: Any, payload: tuple[bytes, bytes]) -> Any:
        checksum, code = payload
        if checksum != self._checksum(code):
            raise ValueError("The cached kernel is damaged.")
        return super().rebuild(target_context, pickle.loads(code))

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(repr(self.locator.get_source_stamp()).encode() + code).digest()


class _Cache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling damage can raise anything
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
