"""TPS: the landmarks and curves of one specimen after another, as morphometrics keeps them."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.mocap import numberlines
from posekin.formats.options import ReadOptions
from posekin.formats.text import read_text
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
    runs: list[range] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Kept:
    """Each point's line (n, K), and each specimen's scale (n, 1, 1)."""

    lines: np.ndarray
    scale: np.ndarray


def read(path: Path, options: ReadOptions) -> Poses:
    """Stills, y up. Curves follow the landmarks if every specimen has the same ones."""
    text = read_text(path).split("\n")
    numbers = [i for i, line in enumerate(text) if line.strip()]
    lines = [text[i] for i in numbers]
    specimens = _specimens(lines, numbers)
    first, notes = specimens[0], []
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
    where = np.array(numbers)[places].reshape(len(specimens), len(names))
    cells = [line.upper().replace("NAN", "NA").replace("NA", "nan").encode() for line in text]
    points = numberlines.parse(cells, where.ravel().tolist(), first.n_dims)
    if not ((points < 0) & (points != -1)).any() and (gaps := (points == -1).all(axis=1)).any():
        points[gaps] = np.nan
        notes.append(f"Taken as missing: {counted(int(gaps.sum()), 'point')} at -1, -1.")
    scale = np.ones((len(specimens), 1, 1))
    n_scaled = sum("SCALE" in one.keys for one in specimens)
    if n_scaled == len(specimens):
        scale[:, 0, 0] = [float(one.keys["SCALE"].replace(",", ".")) for one in specimens]
    elif n_scaled:
        notes.append(
            f"Only {n_scaled} of {len(specimens)} specimens have a SCALE; none was scaled."
        )
    labels = {
        name: np.array([one.keys.get(key, "") for one in specimens])
        for name, key in (("individual", "ID"), ("image", "IMAGE"))
        if any(key in one.keys for one in specimens)
    }
    return Poses(
        points.reshape(*where.shape, -1) * scale,
        names,
        individual=labels.get("individual"),
        image=labels.get("image"),
        up="y" if first.n_dims == 2 else None,
        labelled=True,
        notes=tuple(notes),
        source=Source(_Kept(where, scale)),
    )


def _specimens(lines: list[str], numbers: list[int]) -> list[_Specimen]:
    specimens, i = list[_Specimen](), 0
    while i < len(lines):
        line, found = numbers[i] + 1, _KEY.match(lines[i])
        i += 1
        key, value = (found[1].upper(), found[2].strip()) if found else ("", "")
        if key in ("LM", "LM3"):
            specimens.append(_Specimen(line, 3 if key == "LM3" else 2))
        if not specimens:  # a title
            continue
        if key in ("LM", "LM3", "POINTS"):
            if not value.isdecimal() or int(value) > len(lines) - i:
                raise InputError(
                    f"Line {line} announces {value[:20]} points, and fewer lines follow."
                )
            specimens[-1].runs.append(range(i, i + int(value)))
            i += int(value)
        elif found:
            specimens[-1].keys[key] = value
        elif not {"VARIABLES", "RADII"} & specimens[-1].keys.keys():
            raise InputError(
                f"Line {line} has {lines[i - 1][:40]!r} where a key such as ID= belongs."
            )
    if not specimens:
        raise InputError("No line starts a specimen with LM= or LM3=.")
    return specimens


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points' lines."""
    kept: _Kept = source.kept
    lines = source.path.read_bytes().splitlines(keepends=True)
    edited = source.edited(poses)
    for i, point in zip(kept.lines[edited], (poses.positions / kept.scale)[edited], strict=True):
        text = " ".join("NA" if np.isnan(value) else f"{value:.12g}" for value in point)
        text = text.replace(".", ",") if b"," in lines[i] else text
        lines[i] = text.encode() + lines[i][len(lines[i].rstrip(b"\r\n")) :]
    path.write_bytes(b"".join(lines))
    return []
