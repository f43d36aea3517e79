"""TPS: the landmarks and curves of one specimen after another, as morphometrics keeps them."""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.mocap import numberlines
from posekin.formats.options import ReadOptions
from posekin.poses import layouts
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.wording import counted

_KEY = re.compile(r"\s*([A-Za-z]\w*)\s*=(.*)")


@dataclass
class _Specimen:
    """The lines of its landmarks, then of each curve, and its other keys."""

    line: int
    n_dims: int
    runs: list[list[int]] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)


def read(path: Path, options: ReadOptions) -> Poses:
    """Stills, y up. Curves follow the landmarks if every specimen has the same ones."""
    lines = numberlines.read_lines(path)
    specimens = _specimens(lines)
    first, n, notes = specimens[0], len(specimens), []
    for one in specimens:
        if (len(one.runs[0]), one.n_dims) != (len(first.runs[0]), first.n_dims):
            raise InputError(
                f"The specimen on line {one.line} has {len(one.runs[0])} landmarks in "
                f"{one.n_dims}D, and the first has {len(first.runs[0])} in {first.n_dims}D."
            )
    runs = first.runs
    if len({tuple(map(len, one.runs)) for one in specimens}) > 1:
        runs = runs[:1]
        notes.append("The curves differ from one specimen to the next, and were left out.")
    names = [f"landmark{k + 1}" for k in range(len(runs[0]))]
    if options.layout is not None:
        names = list(layouts.named(options.layout, len(names)).keypoints)
    names += [f"curve{c}_{k + 1}" for c, run in enumerate(runs[1:], 1) for k in range(len(run))]
    places = [i for one in specimens for run in one.runs[: len(runs)] for i in run]
    points = numberlines.parse(lines, places, first.n_dims)
    if not ((points < 0) & (points != -1)).any() and (gaps := (points == -1).all(axis=1)).any():
        points[gaps] = np.nan
        notes.append(f"Taken as missing: {counted(int(gaps.sum()), 'point')} at -1, -1.")
    scale = np.ones((n, 1, 1))
    n_scaled = sum("SCALE" in one.keys for one in specimens)
    if n_scaled == n:
        scale[:, 0, 0] = [float(one.keys["SCALE"].replace(",", ".")) for one in specimens]
    elif n_scaled:
        notes.append(f"Only {n_scaled} of {n} specimens have a SCALE; none was scaled.")
    ids, images = (
        np.array([one.keys.get(key, "") for one in specimens]) for key in ("ID", "IMAGE")
    )
    return Poses(
        points.reshape(n, len(names), -1) * scale,
        names,
        individual=ids if any(ids) else None,
        image=images if any(images) else None,
        up="y" if first.n_dims == 2 else None,
        labelled=True,
        notes=tuple(notes),
        source=Source((np.reshape(places, (n, -1)), scale)),
    )


def _specimens(lines: list[bytes]) -> list[_Specimen]:
    specimens, filled = list[_Specimen](), iter(numberlines.filled_lines(lines, 0))
    for i in filled:
        found = _KEY.match(text := lines[i].decode().strip())
        key, value = (found[1].upper(), found[2].strip()) if found else ("", "")
        if key in ("LM", "LM3"):
            specimens.append(_Specimen(i + 1, 3 if key == "LM3" else 2))
        if not specimens:  # a title
            continue
        if key in ("LM", "LM3", "POINTS"):
            run = list(itertools.islice(filled, int(value))) if value.isdecimal() else None
            if run is None or len(run) < int(value):
                raise InputError(f"Line {i + 1} announces {value[:20]} points, and fewer follow.")
            specimens[-1].runs.append(run)
        elif found:
            specimens[-1].keys[key] = value
        elif not {"VARIABLES", "RADII"} & specimens[-1].keys.keys():
            raise InputError(f"Line {i + 1} has {text[:40]!r} where a key such as ID= belongs.")
    if not specimens:
        raise InputError("No line starts a specimen with LM= or LM3=.")
    return specimens


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' lines."""
    places, scale = source.kept  # each point's line (n, K), and each specimen's scale
    lines, edited = numberlines.read_lines(source.path), source.edited(poses)
    for i, point in zip(places[edited], (poses.positions / scale)[edited], strict=True):
        text = " ".join("NA" if np.isnan(value) else f"{value:.12g}" for value in point)
        text = text.replace(".", ",") if b"," in lines[i] else text
        numberlines.rewrite(lines, i, text.encode())
    path.write_bytes(b"".join(lines))
    return []
