"""The page's own files, in `web/`."""

import functools
import re
from importlib import resources


@functools.cache
def asset(name: str) -> str:
    """The text of one file."""
    return (resources.files("posekin.report") / "web" / name).read_text(encoding="utf-8")


def colour(name: str) -> str:
    """One of the style sheet's colours, so that plots match the page."""
    return dict(re.findall(r"--(\w+): (#\w+);", asset("page.css")))[name]
