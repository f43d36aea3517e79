"""The command line. Commands import their work when run, so that `--help` stays quick."""

import io
import signal
import sys
import threading
from contextlib import ExitStack
from importlib import import_module
from typing import Annotated

import typer

from posekin import progress
from posekin.batch.job import Failure
from posekin.cli.display import show_progress
from posekin.cli.spreading import spread
from posekin.errors import InputError

COMMANDS = ("demo", "lift", "train", "adapt", "evaluate", "check", "repair", "info", "convert",
            "view", "prune", "render")  # fmt: skip


def _version(
    version: Annotated[bool, typer.Option("--version", help="Show it and exit.")] = False,
) -> None:
    if version:
        print("posekin", import_module("importlib.metadata").version("posekin"))
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit. A user's mistake gets a short message and status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        callback=_version,
        help="Repair keypoints and infer 3D pose from one camera, learned from examples.",
        add_completion=False,
        invoke_without_command=True,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(getattr(import_module(f"posekin.cli.{name}"), name))
    arguments = spread(spread(arguments, "--examples"), "--truth")
    restore = ExitStack()
    restore.callback(progress.display.reset, progress.display.set(show_progress))
    if threading.current_thread() is threading.main_thread():  # so that `kill` leaves no stage
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        restore.callback(signal.signal, signal.SIGTERM, before)
    try:
        with restore:
            app(arguments, prog_name="posekin")
    except (InputError, OSError) as error:
        print(f"posekin: {Failure.of(error).reason}", file=sys.stderr)
        sys.exit(2)
