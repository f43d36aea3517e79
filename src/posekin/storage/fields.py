"""Declared fields: a dataclass that is saved, loaded and checked by its annotations alone."""

import dataclasses
import types
import typing
from typing import Annotated, Any, Self

import numpy as np

State = dict[str, Any]  # nested dicts and lists of arrays, numbers, strings and None


class Shape:
    """What an array must be, as in `links: Annotated[np.ndarray, Shape("B", 2, below="K")]`.

    Args:
        axes: A number is a fixed length, and a name is one length throughout the record.
        below: The array holds indices into the axis of this name, from `least` up.
        kinds: NumPy's letters for the dtypes allowed.
        finite: Whether NaN and infinity are refused.
    """

    def __init__(
        self,
        *axes: int | str,
        below: str | None = None,
        least: int = 0,
        kinds: str = "f",
        finite: bool = True,
    ) -> None:
        self.axes, self.below, self.least, self.finite = axes, below, least, finite
        self.kinds = "i" if below else kinds

    def measure(self, name: str, array: np.ndarray, sizes: dict[str, int]) -> None:
        """Check `array`, and enter the lengths of its named axes in `sizes`."""
        needed = tuple(
            sizes.setdefault(axis, size) if isinstance(axis, str) else axis
            for axis, size in zip(self.axes, array.shape, strict=False)
        )
        if array.ndim != len(self.axes) or array.shape != needed:
            raise ValueError(f"{name} has shape {array.shape}, which does not fit the rest")
        if array.dtype.kind not in self.kinds:
            raise ValueError(f"{name} holds {array.dtype}")
        if self.finite and array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")


class Record:
    """A dataclass whose fields are arrays, plain values, other records, or lists of these.

    Loading checks every `Shape`, since compiled code will trust them. Override `check` for what a
    shape cannot say.
    """

    __dataclass_fields__: typing.ClassVar[dict[str, Any]]

    def state(self) -> State:
        """The fields as plain data."""
        return {name: _plain(getattr(self, name)) for name in _annotations(type(self))}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The record again. Raises `ValueError` if the state is inconsistent."""
        sizes: dict[str, int] = {}
        indices: list[tuple[str, np.ndarray, Shape]] = []

        def restore(name: str, kind: Any, value: Any) -> Any:
            origin, parts = typing.get_origin(kind), typing.get_args(kind)
            if origin in (typing.Union, types.UnionType):
                others = [part for part in parts if part is not type(None)]
                if value is None and len(others) < len(parts):
                    return None
                return restore(name, others[0], value) if len(others) == 1 else value
            if origin is Annotated:
                parts[1].measure(name, value, sizes)
                if parts[1].below and value.size:
                    indices.append((name, value, parts[1]))
                return value
            if origin in (list, tuple):
                return origin(restore(name, parts[0], item) for item in value)
            if hasattr(kind, "from_state"):
                return kind.from_state(value)
            if kind in (bool, int, float, str, np.ndarray) and not isinstance(
                value, int | float if kind is float else kind
            ):
                raise ValueError(f"{name} is no {kind.__name__}")
            return value

        kinds = _annotations(cls)
        self = cls(**{name: restore(name, kind, state[name]) for name, kind in kinds.items()})
        for name, array, shape in indices:
            if not shape.least <= array.min() <= array.max() < sizes[str(shape.below)]:
                raise ValueError(f"{name} points outside its table")
        self.check()
        return self

    def check(self) -> None:
        """Raise `ValueError` if the loaded fields disagree."""


class Tuned(Record):
    """Settings, each with a default. One that a file lacks has its default."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        return super().from_state(cls().state() | state)


def _annotations(kind: type[Record]) -> dict[str, Any]:
    hints = typing.get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.state() if hasattr(value, "from_state") else value
