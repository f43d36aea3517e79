"""The choices that define an engine."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from posekin.errors import InputError
from posekin.gp.solver import GIVEN, KERNELS
from posekin.storage.fields import State

Pairwise = Callable[[np.ndarray, np.ndarray], np.ndarray]
Search = Callable[[np.ndarray], Callable[[np.ndarray, int], np.ndarray]]

MAX_EXPERT_SIZE = 4096
MAX_EXPERTS = 256
NEIGHBOURHOODS = ("query", "pose", "joint")
_OWN = "a function"  # stands in a model file for code, which it cannot hold


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`LocalGPRegressor` documents the options that it shares with this."""

    neighbourhood: str = "joint"
    n_experts: int = 10
    expert_size: int = 32
    n_models: int | None = None
    model_centres: str = "random"
    kernel: str | Pairwise = "matern32"
    distance: Pairwise | None = None
    search: str | Search = "auto"
    spread: bool = True
    calibrate: bool = True
    pose_weight: float = 1.0  # of pose against appearance, in a joint neighbourhood
    exact_up_to: int = 0  # examples, all of which then make one expert
    double: bool = False  # solve in float64
    half: bool = False  # round the examples to float16, which halves the model file

    def __post_init__(self) -> None:
        one_of("neighbourhood", self.neighbourhood, NEIGHBOURHOODS)
        one_of("model_centres", self.model_centres, ("random", "clusters"))
        if not callable(self.kernel):
            one_of("kernel", self.kernel, KERNELS, " or a function")
        if not callable(self.search):
            one_of("search", self.search, ("auto", "exact"), " or a function")
        count("n_experts", self.n_experts, MAX_EXPERTS)
        count("expert_size", self.expert_size, MAX_EXPERT_SIZE)
        count("exact_up_to", self.exact_up_to + 1, MAX_EXPERT_SIZE + 1)
        if self.n_models is not None:
            count("n_models", self.n_models, 100_000)
        if self.distance is not None and not callable(self.distance):
            raise InputError(f"distance must be a function of two batches; got {self.distance!r}.")
        if self.distance is not None and callable(self.kernel):
            raise InputError("Give your own kernel or your own distance, not both.")
        if callable(self.search) and self.pairwise is None:
            raise InputError("Your own search needs your own distance or kernel too.")

    @classmethod
    def paper(
        cls, n_experts: int = 10, expert_size: int = 50, n_models: int = 100, **others: Any
    ) -> Self:
        """Algorithm 1 as published."""
        sizes = {"n_experts": n_experts, "expert_size": expert_size, "n_models": n_models}
        return cls(**{**PAPER, "double": True, **sizes, **others})

    @property
    def pairwise(self) -> Pairwise | None:
        """The user's own function of two batches, if there is one."""
        return self.kernel if callable(self.kernel) else self.distance

    @property
    def kind(self) -> int:
        return GIVEN if callable(self.kernel) else KERNELS.index(self.kernel)

    @property
    def dtype(self) -> type[np.floating]:
        return np.float64 if self.double else np.float32


PAPER: dict[str, Any] = {
    "neighbourhood": "pose", "kernel": "rbf", "search": "exact", "spread": False, "calibrate": False
}  # fmt: skip


def without_functions(options: dict[str, Any]) -> State:
    """Options as a model file can hold them."""
    return {name: _OWN if callable(value) else value for name, value in options.items()}


def with_functions(saved: State, functions: dict[str, Any]) -> dict[str, Any]:
    """Saved options, with the user's functions back in their places."""
    needed = [name for name, value in saved.items() if value == _OWN]
    if missing := [f"{name}=..." for name in needed if not callable(functions.get(name))]:
        raise InputError(
            "This model was fitted with functions of your own, and a model file holds no code. "
            f"Pass them again: LocalGPRegressor.load(path, {', '.join(missing)})."
        )
    return saved | {name: functions[name] for name in needed}


def one_of(name: str, value: object, choices: tuple[object, ...], more: str = "") -> None:
    if value not in choices:
        raise InputError(
            f"{name} must be one of {', '.join(map(repr, choices))}{more}; got {value!r}."
        )


def count(name: str, value: Any, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}; got {value!r}.")
