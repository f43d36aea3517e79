"""Progress on stderr."""

import sys
import time
from collections.abc import Iterable, Iterator

from posekin.progress import Item

_SECONDS_BETWEEN_LINES = 5.0


def show_progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """A bar on a terminal; in a log, a line every few seconds."""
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
