"""Options that take several values in a row, which Typer does not offer."""

from itertools import pairwise


def spread(arguments: list[str], option: str) -> list[str]:
    """Repeat `option` before each of its values, if the command's inputs came first."""
    before = arguments[: arguments.index(option)] if option in arguments else []
    if all(a.startswith("-") or b.startswith("-") for a, b in pairwise(before)):
        return arguments
    found: list[str] = []
    for argument in arguments:
        if found[-2:-1] == [option] and not argument.startswith("-"):
            found.append(option)
        found.append(argument)
    return found
