"""The command line. Commands import their work when run, so that `--help` stays quick."""

import io
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib import import_module

import typer

from posekin import progress
from posekin.batch.job import Failure
from posekin.cli.options import flag, ungrouped
from posekin.cli.spreading import spread
from posekin.errors import InputError

COMMANDS = ("demo", "lift", "train", "adapt", "evaluate", "check", "repair", "info", "convert",
            "view", "prune", "render")  # fmt: skip
_SECONDS_BETWEEN_LINES = 5.0


def _version(version: bool | None = flag("--version", "Show it and exit.")) -> None:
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
        app.command(name)(ungrouped(getattr(import_module(f"posekin.cli.{name}"), name)))
    arguments = spread(spread(arguments, "--examples"), "--truth")
    restore = ExitStack()
    restore.callback(progress.display.reset, progress.display.set(_show_progress))
    if threading.current_thread() is threading.main_thread():  # so that `kill` leaves no stage
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        restore.callback(signal.signal, signal.SIGTERM, before)
    try:
        with restore:
            app(arguments, prog_name="posekin")
    except (InputError, OSError) as error:
        print(f"posekin: {Failure.of(error).reason}", file=sys.stderr)
        sys.exit(2)


def _show_progress(items: Iterable[object], description: str, total: int) -> Iterator[object]:
    """On stderr: a bar on a terminal; in a log, a line every few seconds."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, description, total, console=Console(stderr=True), transient=True)
        return
    shown = time.monotonic()
    for done, item in enumerate(items):
        if done and time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            print(f"{description}: {done} of {total}", file=sys.stderr)
            shown = time.monotonic()
        yield item
