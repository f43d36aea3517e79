"""The report: one HTML file, with its style, script and data inside, that works offline."""

import base64
import hashlib
import html
from collections.abc import Iterator
from pathlib import Path
from string import Template

import numpy as np

from posekin.errors import InputError
from posekin.formats.output import protect
from posekin.poses.poses import Poses
from posekin.repair.changes import Changes
from posekin.report.assets import asset
from posekin.report.contents import elements
from posekin.report.layers import Layer
from posekin.report.matching import with_keypoints, with_rows
from posekin.report.moments import moments_of
from posekin.storage.archive import FilePath
from posekin.storage.atomic import staged

# They share one scope, and each uses only those before it.
SCRIPTS = ("recording", "words", "drawing", "gestures", "footage", "view", "flat", "solid",
           "timeline", "subjects", "charts", "details", "player", "transport", "keys",
           "main")  # fmt: skip
NOTEBOOK_ROWS = 600


def write_report(
    path: FilePath,
    *,
    observed: Poses | None = None,
    repaired: Poses | None = None,
    lifted: Poses | None = None,
    reasons: Changes | None = None,
    footage: FilePath | None = None,
    title: str = "",
    proposed: bool = False,
) -> None:
    """Write a page that plays one recording, at any of three stages.

    Args:
        observed: The poses as they were read, in 2D or 3D.
        repaired: The same after `Repairer.repair`.
        lifted: The same after `Lifter.lift`.
        reasons: The `changes` from `Repairer.examine`, which say why each point was repaired.
        footage: The video, or the folder of pictures, that 2D poses were found in.
        title: By default, the name of the file that the poses were read from.
        proposed: Word the repairs as proposals, since no file holds them.
    """
    stages = [poses for poses in (observed, repaired, lifted) if poses is not None]
    if not stages or not all(poses.positions.size for poses in stages):
        raise InputError("A report needs poses: give `observed`, `repaired` or `lifted`.")
    if footage is not None:
        from posekin.report.backdrops import check_footage

        check_footage(footage := Path(footage), stages[0])
    files = [file for poses in stages for file in poses.files]
    protect([path], [*files, *([footage] if footage else [])])
    title = title or (files[0].name if files else "Poses")
    notes = list(dict.fromkeys(note for poses in stages for note in poses.notes))
    layers = _layers(observed, repaired, lifted, reasons)
    data = elements(layers, notes, footage, title=title, isProposal=proposed)
    with staged(path) as place, place.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(_page(data))


def notebook_html(poses: Poses) -> str:
    """A player for a notebook, of the first rows only, since notebooks keep their outputs."""
    caption = html.escape(repr(poses))
    if not poses.positions.size:
        return f"<code>{caption}</code>"
    if len(poses) > NOTEBOOK_ROWS:
        poses = poses[np.sort(moments_of(poses).order[:NOTEBOOK_ROWS])]
        caption += f" (the first {NOTEBOOK_ROWS} rows are shown)"
    page = "".join(_page(elements(_layers(None, poses), poses.notes, None, title="Poses")))
    return (
        f'<code>{caption}</code><iframe sandbox="allow-scripts" title="Poses" '
        f'style="width:100%;height:712px;border:0;border-radius:8px" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )


def _layers(
    observed: Poses | None,
    repaired: Poses | None,
    lifted: Poses | None = None,
    reasons: Changes | None = None,
) -> list[Layer]:
    layers = []
    if (after := observed if repaired is None else repaired) is not None:
        if lifted is not None and after.is_video and not after.fps:
            after = after.replace(fps=lifted.fps)
        before = None
        if observed is not None and repaired is not None:
            before = with_keypoints(with_rows(observed, after), after)
        layers.append(Layer(after, before, reasons))
    if lifted is not None:
        layers.append(Layer(lifted if after is None else with_rows(lifted, after)))
    return layers


def _page(data: Iterator[str]) -> Iterator[str]:
    """The script comes before the data, so that it can tell when the file was cut short."""
    script = "\n".join(['"use strict";', *(asset(f"{name}.js") for name in SCRIPTS)])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = Template(asset("page.html"))
    yield page.substitute(style=asset("page.css"), script=script, digest=digest)
    yield from data
