"""Counts and lists, as messages word them."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 8) -> str:
    """Some of `names`, for a message."""
    every = [str(name) for name in names]
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(number: int, noun: str) -> str:
    """A number and its noun, for a message."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
