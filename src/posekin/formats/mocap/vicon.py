"""Vicon Nexus's CSV export: sections, of which Trajectories holds the markers."""

import itertools
import re
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.mocap import numberlines
from posekin.formats.mocap.placing import unit_named
from posekin.formats.options import ReadOptions
from posekin.formats.tables.columns import frame_numbers
from posekin.formats.text import plain_names
from posekin.poses.poses import Poses

_BLANKS = b'",; \t\r\n'
_TITLE = re.compile(rb'[A-Za-z "]+[,;\s]*')


def read(path: Path, options: ReadOptions) -> Poses:
    """Under the title stand the rate, names, axes and units. Velocities are left out. z is up."""
    lines = numberlines.read_lines(path)
    titles = (i for i, line in enumerate(lines) if line.strip(_BLANKS) == b"Trajectories")
    if (top := next(titles, None)) is None:
        raise InputError("It has no Trajectories. Export them from Nexus with the other sections.")
    filled = [i for i in range(top + 1, len(lines)) if lines[i].strip(_BLANKS)]
    mark = max((b",", b";", b"\t"), key=lines[filled[2]].count)

    def cells(i: int) -> list[bytes]:
        return [cell.strip() for cell in lines[i].replace(b'"', b"").split(mark)]

    rate, names, axes, units = ([c.decode() for c in cells(i)] for i in filled[:4])
    starts = [j for j, axis in enumerate(axes) if axis.upper() == "X"]
    wanted = [0, *(j + axis for j in starts for axis in range(3))]
    rows = list(itertools.takewhile(lambda i: not _TITLE.fullmatch(lines[i]), filled[4:]))
    for i in rows:
        row = cells(i) + [b""] * len(axes)
        lines[i] = b"\t".join([row[j] for j in wanted])
    table = numberlines.parse(lines, rows, len(wanted), has_gaps=True)
    return Poses(
        table[:, 1:].reshape(len(rows), len(starts), 3),
        plain_names((names[j] for j in starts), r"[\x00-\x1f]"),
        fps=float(rate[0].replace(",", ".")),
        frame=frame_numbers(table[:, 0], np.add(rows, 1)),
        units=unit_named(units[starts[0]]),
        up="z",
    )
