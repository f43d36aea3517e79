"""Progress of long work. The library is silent; the command line installs a display."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def tracked(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """Pass `items` through, and show how many of `total` are done if a display is installed."""
    show = display.get()
    return items if show is None else show(items, description, total)
