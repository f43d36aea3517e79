"""OpenCV, which is optional. The `cv2` here loads it on first use, and explains its absence."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from posekin.errors import InputError


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as `inspect` and `help` ask of any module
            raise AttributeError(name)
        try:
            setattr(self, name, value := getattr(import_module("cv2"), name))
        except ImportError as error:
            raise InputError(
                f"Silhouettes and rendering need OpenCV ({error}). For one that needs no display: "
                "pip install 'posekin[vision]'"
            ) from error
        return value


cv2: Any = _Deferred("cv2")


@contextmanager
def deferring() -> Iterator[None]:
    """Meanwhile, a library that says `import cv2` gets the one that loads on first use."""
    sys.modules["cv2"] = sys.modules.get("cv2") or cv2
    try:
        yield
    finally:
        if sys.modules["cv2"] is cv2:
            del sys.modules["cv2"]
