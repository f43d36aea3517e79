"""The reading and writing options that the commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Options = dict[str, Any]


def option(help: str, metavar: str | None = None, *names: str, **checks: Any) -> Any:
    """A Typer option. It is named after its parameter, unless `names` are given."""
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **checks)


def _reading(
    layout: Annotated[
        str | None,
        option("The order of unnamed points: coco17, body25, body25b... or their names.", "NAME"),
    ] = None,
    fps: Annotated[float | None, option("Frames per second.", "NUMBER")] = None,
    image_size: Annotated[str | None, option("The picture's size in pixels.", "WxH")] = None,
    up: Annotated[str | None, option("The input's up axis: x, y, z, -x, -y, -z.", "AXIS")] = None,
    units: Annotated[str | None, option("The input's units: m, cm, mm...", "UNIT")] = None,
    person: Annotated[
        str | None, option("Only this individual: a name, or 1 for the most prominent.", "WHO")
    ] = None,
    start: Annotated[int | None, option("The first frame to use.", "FRAME")] = None,
    end: Annotated[int | None, option("The last frame to use.", "FRAME")] = None,
    min_confidence: Annotated[
        float | None, option("Points below it count as missing. Default: by format.", "NUMBER")
    ] = None,
    map: Annotated[list[str] | None, option("Rename keypoints.", "OLD=NEW,...")] = None,
    pairs: Annotated[
        list[str] | None, option("Left-right pairs that the names do not show.", "LEFT:RIGHT,...")
    ] = None,
    negative_missing: Annotated[
        bool | None,
        typer.Option("--negative-missing", help="A negative coordinate marks a missing point."),
    ] = None,
    input_format: Annotated[
        str | None, option("The input's format, if it is not recognised.", "NAME")
    ] = None,
) -> None:
    """The options behind a command's `reading`."""


def _writing(
    format: Annotated[
        str | None,
        option(
            "The output's format, if its suffix does not say: npz, csv, trc, c3d, bvh, mot, "
            "dlc-csv, dlc-h5, sleap, sleap-analysis, coco, openpose.",
            "NAME",
        ),
    ] = None,
    marker_names: Annotated[
        str | None, option("pose2sim: name a TRC's markers for its OpenSim models.", "SCHEME")
    ] = None,
    rig: Annotated[
        str | None, option("Put a person's motion on this BVH file's rig.", "FILE.bvh")
    ] = None,
) -> None:
    """The options behind a command's `writing`."""


_GROUPS = {
    "reading": inspect.signature(_reading).parameters,
    "writing": inspect.signature(_writing).parameters,
}


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the shared options in place of the parameters `reading` and `writing`.

    The command receives those that were given, as keyword arguments for `read` and `write`.
    """
    own = inspect.signature(command).parameters
    groups = {name: options for name, options in _GROUPS.items() if name in own}
    shown = [parameter for name, parameter in own.items() if name not in groups]
    for options in groups.values():
        shown += [option.replace(kind=option.KEYWORD_ONLY) for option in options.values()]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        for group, options in groups.items():
            given = {name.removeprefix("input_"): values.pop(name) for name in options}
            values[group] = {
                name: ",".join(value) if isinstance(value, list) else value
                for name, value in given.items()
                if value not in (None, [])
            }
        command(**values)

    expanded.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return expanded


def show_notes(*notes: str) -> None:
    """Print what was assumed, decided or lost, each once."""
    for note in dict.fromkeys(notes):
        print(note)
