"""How commands declare their options, and the groups of options that several share."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import typer


def option(
    help: str, metavar: str | None = None, *names: str, default: Any = None, **checks: Any
) -> Any:
    """A Typer option. It is named after its parameter, unless `names` are given."""
    return typer.Option(default, *names, help=help, metavar=metavar, **checks)


def flag(name: str, help: str) -> Any:
    """An option without a value: True if it is given, and else None."""
    return option(help, None, name)


def destination(help: str, metavar: str = "OUT", default: Any = ...) -> Any:
    """`-o`, which is required unless it has a `default`."""
    return option(help, metavar, "-o", "--output", default=default)


class Options(dict[str, Any]):
    """Those of a group's options that were given. A subclass declares the group as attributes.

    A repeated text is joined by commas, and `input_format` is given as `format`.
    """


class Reading(Options):
    """For `read`."""

    layout: str | None = option(
        "The order of unnamed points: coco17, body25, body25b... or their names.", "NAME"
    )
    fps: float | None = option("Frames per second.", "NUMBER")
    image_size: str | None = option("The picture's size in pixels.", "WxH")
    up: str | None = option("The input's up axis: x, y, z, -x, -y, -z.", "AXIS")
    units: str | None = option("The input's units: m, cm, mm...", "UNIT")
    person: str | None = option("Only this individual: a name, or 1 for the most prominent.", "WHO")
    start: int | None = option("The first frame to use.", "FRAME")
    end: int | None = option("The last frame to use.", "FRAME")
    min_confidence: float | None = option(
        "Points below it count as missing. Default: by format.", "NUMBER"
    )
    map: list[str] | None = option("Rename keypoints.", "OLD=NEW,...")
    pairs: list[str] | None = option(
        "Left-right pairs that the names do not show.", "LEFT:RIGHT,..."
    )
    negative_missing: bool | None = flag(
        "--negative-missing", "A negative coordinate marks a missing point."
    )
    input_format: str | None = option("The input's format, if it is not recognised.", "NAME")


class Writing(Options):
    """For `write`."""

    format: str | None = option(
        "The output's format, if its suffix does not say: npz, csv, trc, c3d, bvh, mot, "
        "dlc-csv, dlc-h5, sleap, sleap-analysis, coco, openpose.",
        "NAME",
    )
    marker_names: str | None = option(
        "pose2sim: name a TRC's markers for its OpenSim models.", "SCHEME"
    )
    rig: str | None = option("Put a person's motion on this BVH file's rig.", "FILE.bvh")


class Running(Options):
    """For `batching.run`."""

    jobs: int | None = option("Files to work on at once. Default: one per core.", "N", min=1)
    scheduler: str | None = option("Do the work on this Dask cluster.", "ADDRESS")
    redo: bool | None = flag("--redo", "Do again the files that an earlier run has finished.")


def ungrouped(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer takes it: each keyword-only parameter gives way to its `Options`."""
    own = inspect.signature(command, eval_str=True).parameters
    groups = {name: p.annotation for name, p in own.items() if p.kind is p.KEYWORD_ONLY}
    shown = [parameter for name, parameter in own.items() if name not in groups]
    for key, group in groups.items():
        for name, kind in get_type_hints(group).items():
            default = getattr(group, name)
            shown.append(own[key].replace(name=name, default=default, annotation=kind))

    def run(**values: Any) -> None:
        for key, group in groups.items():
            values[key] = given = group()
            for name, kind in get_type_hints(group).items():
                if (value := values.pop(name)) not in (None, []):
                    is_repeated = kind == list[str] | None
                    given[name.removeprefix("input_")] = ",".join(value) if is_repeated else value
        command(**values)

    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run


def show_notes(*notes: str) -> None:
    """Print what was assumed, decided or lost, each once."""
    for note in dict.fromkeys(notes):
        print(note)
