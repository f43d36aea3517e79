"""Marker trajectories as Motion Analysis and OpenSim write them: a table with tabs."""

import re
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.mocap import numberlines
from posekin.formats.mocap.placing import in_metric_units, rounded, turned_up, unit_named
from posekin.formats.mocap.pose2sim import as_pose2sim
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.text import plain_names
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.wording import counted, listed

_KEYS = ("DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate",
         "OrigDataStartFrame", "OrigNumFrames")  # fmt: skip
_LABELS = re.compile(rb'\s*"?Frame ?#?"?([\t;, ])\s*"?Time', re.IGNORECASE)
_AXES = re.compile(rb'[\s"]*X\d*\b', re.IGNORECASE)
_HEADER_LINES = 50  # at most, with whatever stands above them


class _File:
    """A file whose header is understood. The `_line`s and `rows` are indices of `lines`."""

    def __init__(self, path: Path) -> None:
        lines = numberlines.read_lines(path)
        heads = enumerate(map(_LABELS.match, lines[:_HEADER_LINES]))
        top, labels = next(((i, found) for i, found in heads if found), (0, None))
        if not labels:
            raise InputError("It lacks Frame# and Time: it is cut short, or is not TRC in UTF-8.")
        if labels[1] in b";,":  # saved by a spreadsheet
            lines = [line.replace(labels[1], b"\t") for line in lines]
        above = numberlines.filled_lines(lines[:top], 0)[-2:]
        words = [lines[i].decode(errors="replace").replace('"', "").split() for i in above]
        if len(words) < 2 or "datarate" not in map(str.lower, words[0]):
            raise InputError(f"DataRate and its value must stand above line {top + 1}.")
        if len(words[0]) != len(words[1]):  # a value is blank
            words = [_cells_as_text(lines[i]) for i in above]
        self.header = {key.lower(): value for key, value in zip(*words, strict=False) if key}
        self.key_line, self.value_line = above
        rows = numberlines.filled_lines(lines, top + 1)
        cells = _cells_as_text(lines[top])[2:]
        names = [cell for cell in cells if cell]
        if any(cells[::3]) and not any(cells[1::3] + cells[2::3]):  # in step, so blanks are markers
            cells = cells[::3]
            last = max(i + 1 for i, cell in enumerate(cells) if cell)
            count = max(last, int(self.number("NumMarkers") or 0))
            names = [cell or f"marker{i + 1}" for i, cell in enumerate(cells[:count])]
        if rows and _AXES.match(lines[rows[0]]):
            n_labelled = len(lines[rows.pop(0)].split()) // 3
            names += [f"marker{i + 1}" for i in range(len(names), n_labelled)]
        self.lines, self.rows, self.names = lines, rows, plain_names(names, r"[\x00-\x1f]")
        self.width = 2 + 3 * len(names)

    def number(self, key: str) -> float | None:
        """The header's value for `key`, if it has one."""
        text, line = self.header.get(key.lower(), "").replace(",", "."), self.value_line + 1
        if text and not re.fullmatch(r"\d{1,30}\.?\d*(e[-+]?\d\d?)?", text, re.IGNORECASE):
            raise InputError(f"Line {line} has {text[:40]!r} for {key}, which must be a number.")
        return float(text) if text else None

    def cells(self, line: bytes) -> list[bytes]:
        """A row's cells. Gaps are blank, or left off at the end; unnamed markers may follow."""
        line = line.replace(b",", b".").replace(b'"', b"").strip()
        cells, words = line.replace(b" ", b"").split(b"\t"), line.split()
        has_stray_tabs = len(words) == self.width and b"\t\t" in line.replace(b"\t" * 3, b"")
        if has_stray_tabs or len(words) > len(cells) - cells.count(b""):  # or spaces part them
            return words
        return cells + [b""] * (self.width - len(cells)) * (len(cells) % 3 == 2)

    def table(self) -> np.ndarray:
        """(n, width) frame numbers, times and the named markers' coordinates."""
        lines = self.lines.copy()
        for i in self.rows:
            line = lines[i] = lines[i].strip()
            if b" " in line or b'"' in line or line.count(b"\t") != self.width - 1:
                lines[i] = b"\t".join(self.cells(line)[: self.width])
        return numberlines.parse(lines, self.rows, self.width, has_gaps=True)


def _cells_as_text(line: bytes) -> list[str]:
    text = line.decode(errors="replace").lstrip(" ")
    return [cell.strip().strip('"') for cell in text.split("\t" if "\t" in text else None)]


def read(path: Path, options: ReadOptions) -> Poses:
    """Blank and NaN cells are gaps. TRC does not state the up axis."""
    file = _File(path)
    rate, n_frames, n_markers = map(file.number, ("DataRate", "NumFrames", "NumMarkers"))
    if n_markers and n_markers > len(file.names):
        raise InputError(
            f"Line {file.value_line + 1} counts {n_markers:,.0f} markers, and only "
            f"{len(file.names):,} are named. Correct NumMarkers or the names."
        )
    if not file.rows or len(file.rows) * len(file.names) > numberlines.MAX_POINTS:
        raise InputError(
            f"It has {len(file.rows):,} frames of {len(file.names):,} markers; from 1 to "
            f"{numberlines.MAX_POINTS:,} points can be read."
        )
    table, n = file.table(), len(file.rows)
    notes = numberlines.check_count(n, int(n_frames or n), file.value_line)
    last = file.lines[file.rows[-1]]
    if last[-1] not in b"\r\n" and 1 < last.count(b"\t") < file.width - 1:
        raise InputError(f"Line {file.rows[-1] + 1:,} is cut short.")
    some = (file.lines[i].rstrip() for i in file.rows[:: 1 + len(file.rows) // 100])
    if max(line.count(b"\t") for line in some) >= file.width + 2:
        notes.append("Some rows go on past the named markers; those cells were not read.")
    frame, time, positions = table[:, 0], table[:, 1], table[:, 2:].reshape(n, -1, 3)
    if (broken := np.flatnonzero(np.isnan(frame + time))).size:
        raise InputError(f"Line {file.rows[broken[0]] + 1:,} lacks its frame number or time.")
    if (blank := np.isnan(positions)).any():
        positions[blank[..., 0] | blank[..., 1] | blank[..., 2]] = np.nan
    if not (np.diff(frame) >= 1).all() or (frame % 1).any():
        frame = np.arange(1, n + 1)
        notes.append("The frame numbers do not rise, so the rows were numbered from 1.")
    if n > 1 and time[-1] > time[0]:
        span = time[-1] - time[0]
        timed = (frame[-1] - frame[0]) / np.median(np.diff(frame)) / span
        if not rate or abs(timed / rate - 1) > 0.01 + 0.01 / span:  # times may have two decimals
            notes.append(f"DataRate is {rate or 0:g}; the times say {timed:.5g}, which was used.")
            rate = float(f"{timed:.5g}")
    return Poses(
        positions,
        file.names,
        fps=rate or None,
        clip=None if rate else np.zeros(n, int),
        frame=frame.astype(int),
        time=time.copy(),
        units=unit_named(file.header.get("units", "")),
        notes=tuple(notes),
    )


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """Write as OpenSim reads: y up, eight header keys, and NaN in the gaps."""
    poses, notes = turned_up(poses, "trc")
    poses, more = in_metric_units(poses, "TRC")
    if options.marker_names:
        poses, renaming = as_pose2sim(poses, options.marker_names)
        more += renaming
    names = plain_names(poses.keypoints, r'[\s\x00-\x1f\x7f"]|^[=+@-]')
    if renamed := [name for name in names if name not in poses.keypoints]:
        more.append(f"{counted(len(renamed), 'marker')} renamed, to suit TRC: {listed(renamed)}.")
    n, rate = len(poses), f"{poses.fps:.10g}"
    frame = np.arange(1, n + 1) if poses.frame is None else poses.frame
    header = (
        ("PathFileType", 4, "(X/Y/Z)", *plain_names([path.name])),
        _KEYS,
        (rate, rate, n, len(names), poses.units, rate, frame[0], n),
        ("Frame#", "Time", *(cell for name in names for cell in (name, "", ""))),
        ("", "", *(f"{axis}{i + 1}" for i in range(len(names)) for axis in "XYZ")),
        (),
    )
    seconds = poses.tracks().seconds.round(9)
    with path.open("wb") as file:
        file.write("".join("\t".join(map(str, line)) + "\n" for line in header).encode())
        for rows in row_blocks(n, len(names)):
            cells = rounded(poses[rows].usable()).reshape(-1, 3 * len(names))
            table = np.column_stack([frame[rows], seconds[rows], cells])
            file.writelines(numberlines.formatted(table, "\t", counts=True))
    return notes + more


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """The source's own text, but for the cells of the edited points."""
    file, edited = _File(source.path), source.edited(poses)
    places = np.pad(poses.positions[edited], ((0, 0), (0, 3 - poses.n_dims)))  # pixels have z = 0
    points = iter(b"".join(numberlines.formatted(places, "\t")).splitlines())
    for row in np.flatnonzero(edited.any(axis=1)):
        place = file.rows[source.rows[row]]
        cells = file.cells(file.lines[place])
        for marker in np.flatnonzero(edited[row]).tolist():
            cells[2 + 3 * marker : 5 + 3 * marker] = next(points).split()
        # OpenSim drops one blank cell from the end of a row, so such a row ends with a tab.
        numberlines.rewrite(file.lines, place, b"\t".join(cells) + b"\t" * (not cells[-1]))
    if list(file.header) != [key.lower() for key in _KEYS]:  # OpenSim insists on these eight
        rate = f"{poses.fps or 0:.10g}"
        usual = (rate, rate, "", len(file.names), poses.units, rate, 1, len(file.rows))
        stated = file.header | {"numframes": str(len(poses))}
        values = [stated.get(key.lower()) or v for key, v in zip(_KEYS, usual, strict=True)]
        for i, words in zip((file.key_line, file.value_line), (_KEYS, values), strict=True):
            numberlines.rewrite(file.lines, i, "\t".join(map(str, words)).encode())
    elif not source.is_whole:
        before = rb"^(\s*(?:\S+\s+){%d})\S+" % sum(map(bool, list(file.header.values())[:2]))
        count = rb"\g<1>%d" % len(poses)
        file.lines[file.value_line] = re.sub(before, count, file.lines[file.value_line])
    numberlines.write_rows(path, file.lines, file.rows, source.rows)
    return []
