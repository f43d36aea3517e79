"""A library from users' 3D files: one skeleton, one unit and one rate, with y up."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from posekin.body import axes
from posekin.body.bones import find_bones, median
from posekin.body.cleaning import (
    FEWEST_POINTS,
    cleaned,
    counted,
    listed,
    without_empty_rows,
    without_keypoints,
)
from posekin.errors import InputError
from posekin.poses.names import match
from posekin.poses.poses import Poses
from posekin.poses.rig import edges_of

FEWEST_POSES, ADVISED_POSES = 30, 200
MAX_KEYPOINTS = 500

_RARE = 1 / 3  # a keypoint in a smaller share of the poses cannot be learned
_OTHER_BODY = 0.22  # the typical log ratio of distances at which proportions are another species'

Files = Poses | Iterable[Poses]
_Notes = dict[str, list[str]]  # each note, and the files that it concerns


def prepare_library(files: Files) -> Poses:
    """One clean library from a 3D recording or several, which may differ in every convention.

    The skeleton with the most movement gives the keypoints, the units and the rig. Other files are
    matched to it by name, and turned, scaled, mirrored and resampled as needed. Rows come in track
    order, with y up, `clip` counting from 0 (None for stills), and NaN in gaps too long to fill.
    `notes` holds each decision. A clean library keeps its positions.
    """
    notes: _Notes = defaultdict(list)
    parts = _upright_parts(files, notes)
    seconds: Counter[tuple[str, ...]] = Counter()
    for part in parts.values():
        seconds[tuple(part.keypoints)] += _duration(part)
    like = max(parts.values(), key=lambda part: (seconds[tuple(part.keypoints)], _duration(part)))
    parts = _matched_parts(parts, like, notes)
    rates = [part.fps for part in parts.values() if part.fps]
    fps = max(min(rates), min(30.0, max(rates))) if rates else None
    library = _joined(parts, like, fps, notes)

    seen = np.isfinite(library.positions[..., 0]).mean(axis=0)
    library = without_keypoints(library, seen < _RARE, "missing from most poses")
    library = without_empty_rows(library)
    if len(library) < FEWEST_POSES:
        raise InputError(
            f"The library has {counted(len(library), 'usable pose')}, and at least {FEWEST_POSES} "
            f"are needed. Add recordings: {ADVISED_POSES} poses or more work well."
        )
    if len(library) < ADVISED_POSES:
        library = library.noting(f"Fewer than {ADVISED_POSES} poses are few to learn from.")
    if library.parents is not None:
        library = library.replace(edges=edges_of(library.parents))
    elif library.edges is None or len(library.edges) == 0:
        library = library.replace(edges=find_bones(library).tree)
    return library.replace(notes=tuple(dict.fromkeys(library.notes)))


def conform(files: Files, like: Poses) -> Poses:
    """Further examples, cleaned, in the keypoints, units and rate of the prepared library `like`.

    A few hundred rows of that library are enough. Keypoints that the examples lack are NaN.
    """
    notes: _Notes = defaultdict(list)
    return _joined(_matched_parts(_upright_parts(files, notes), like, notes), like, like.fps, notes)


def _duration(part: Poses) -> int:
    """In thirtieths of a second, or stills."""
    return round(len(part) * 30 / (part.fps or 30))


def _upright_parts(files: Files, notes: _Notes) -> dict[str, Poses]:
    """Each file by its name: cleaned, right-handed and with y up."""
    files = [files] if isinstance(files, Poses) else list(files)
    if not files or not all(isinstance(poses, Poses) for poses in files):
        raise InputError("A library is 3D Poses, or a list of them. Open files with posekin.read.")
    parts = {}
    for name, poses in zip(_names(files), files, strict=True):
        if poses.n_dims != 3:
            raise InputError(
                f"{name or 'The library'} holds 2D keypoints, and a library must be 3D, such as "
                "BVH, TRC or C3D. To learn from 2D labels, see `posekin repair --examples`."
            )
        if len(poses.keypoints) > MAX_KEYPOINTS:
            raise InputError(
                f"{name or 'The library'} has {len(poses.keypoints):,} keypoints, and the limit is "
                f"{MAX_KEYPOINTS}. Choose some with Poses.select."
            )
        if len(part := cleaned(poses)):
            parts[name] = _upright(part)
        else:
            notes[f"Left out: no frame has {FEWEST_POINTS} distinct points."].append(name)
    if not parts:
        raise InputError(f"No frame of the library has {FEWEST_POINTS} distinct points.")
    return parts


def _names(files: list[Poses]) -> list[str]:
    """What to call each file in a note. A lone one needs no name."""
    if len(files) == 1:
        return [""]
    names = [poses.files[0].name if poses.files else "" for poses in files]
    uses = Counter(names)
    return [n if n and uses[n] == 1 else f"{n or 'part'} ({i})" for i, n in enumerate(names, 1)]


def _upright(part: Poses) -> Poses:
    up = part.up or axes.guess_up(part)
    if part.up is None:
        verdict = f"Took {up} as up, from how the body stands." if up else "Assumed that y is up."
        part = part.noting(f"{verdict} If not, give --up.")
    if up and up != "y":
        rig = part.rig and dataclasses.replace(part.rig, up=up)
        part = _transformed(part, axes.to_y_up(up)).replace(rig=rig)
        part = part.noting(f"Turned from {up} up to y up.")
    if axes.knees_bend_backwards(part):
        part = _mirrored(part, "the knees bend backwards").replace(rig=None)
    return part.replace(up="y")


def _mirrored(part: Poses, why: str) -> Poses:
    note = f"Mirrored, because {why}: the axes seem left-handed."
    return _transformed(part, np.diag([1, 1, -1])).noting(note)


def _transformed(part: Poses, matrix: np.ndarray) -> Poses:
    moved = part.positions.reshape(-1, 3) @ matrix.astype(part.positions.dtype)
    return part.replace(positions=moved.reshape(part.positions.shape))


def _matched_parts(parts: dict[str, Poses], like: Poses, notes: _Notes) -> dict[str, Poses]:
    """The parts that show the same kind of body as `like`, in its keypoints and units."""
    matched, refusals = {}, []
    for name, part in parts.items():
        try:
            matched[name] = part if part is like else _matched(part, like)
        except InputError as refusal:
            notes[f"Left out: {refusal}"].append(name)
            refusals.append(f"{name or 'The library'} does not fit the model: {refusal}")
    if not matched:
        raise InputError(refusals[0])
    return matched


def _matched(part: Poses, like: Poses) -> Poses:
    found = match(part.keypoints, like.keypoints, parents=part.parents, wanted_parents=like.parents)
    shared = found >= 0
    if shared.sum() < max(FEWEST_POINTS, min(len(part.keypoints) / 2, len(found) / 2, 8)):
        raise InputError(
            f"it shares {counted(shared.sum(), 'keypoint')} with the skeleton "
            f"({listed(like.keypoints)}). If only the names differ, give --map."
        )
    positions = np.where(shared[:, None], part.positions[:, found], np.nan)
    ours, theirs = axes.sample(part)[:, found[shared]], axes.sample(like)[:, shared]
    ratio, disagreement = _size_ratio(ours, theirs)
    n_humans = sum(bool(axes.human_scale(poses)) for poses in (part, like))
    if n_humans == 1 and (axes.is_animal(part) or axes.is_animal(like)):
        raise InputError("one is a person and the other an animal.")
    if n_humans < 2 and not disagreement < _OTHER_BODY:
        raise InputError("its proportions are those of another kind of body.")
    scale = axes.unit_factor(ratio, part.units, like.units)
    notes = []
    if tuple(part.keypoints) != tuple(like.keypoints):
        extra = [name for i, name in enumerate(part.keypoints) if i not in found]
        notes.append(f"Matched {shared.sum()} of the skeleton's {len(found)} keypoints by name"
                     + f"; left out {listed(extra)}" * bool(extra) + ".")  # fmt: skip
    if scale != 1:
        notes.append(f"Scaled by {scale:.4g}, to {like.units or 'the units of the main skeleton'}.")
    part = Poses(positions * scale, like.keypoints, fps=part.fps, clip=part.clip, files=part.files,
                 notes=(*part.notes, *notes))  # fmt: skip
    if axes.are_mirror_images(ours, theirs):
        return _mirrored(part, "it is the mirror image of the main skeleton")
    return part


def _size_ratio(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """How much larger their body (n, K, 3) is, and how far its parts disagree, as a log ratio."""
    i, j = np.triu_indices(ours.shape[1], 1)
    i, j = i[:: 1 + len(i) // 1000], j[:: 1 + len(i) // 1000]
    few = (points[:: 1 + len(points) // 200] for points in (ours, theirs))
    distances = [np.linalg.norm(points[:, i] - points[:, j], axis=2) for points in few]
    short, long = (np.array([median(d, share) for d in distances]) for share in (0.1, 0.9))
    known = (short > 0).all(axis=0)
    short, long = short[:, known], long[:, known]
    # Only the steadier distances tell of the body; the others tell of what it was doing.
    steadiest = np.argsort(-(short / long).min(axis=0))[: 2 * ours.shape[1]]
    ratios = np.log(long[1] / long[0])[steadiest]
    return float(np.exp(median(ratios))), float(median(abs(ratios - median(ratios)), 0.75))


def _joined(parts: dict[str, Poses], like: Poses, fps: float | None, notes: _Notes) -> Poses:
    pieces, clips, n_clips = [], [], 0
    for name, part in parts.items():
        part = _resampled(part, fps)
        for note in part.notes:
            notes[note].append(name)
        pieces.append(part.positions)
        clips.append(n_clips + (np.arange(len(part)) if part.clip is None else part.clip))
        n_clips = clips[-1][-1] + 1
    is_video = any(part.is_video for part in parts.values())
    return Poses(
        np.concatenate(pieces),
        like.keypoints,
        fps=(fps or next((p.fps for p in parts.values() if p.fps), None)) if is_video else None,
        clip=np.concatenate(clips) if is_video else None,
        up="y",
        files=tuple(file for part in parts.values() for file in part.files),
        notes=tuple(f"{listed(who, 5)}: {n}".removeprefix(": ") for n, who in notes.items()),
        **{name: getattr(like, name) for name in ("edges", "pairs", "parents", "units", "rig")},
    )


def _resampled(part: Poses, fps: float | None) -> Poses:
    if part.clip is None or not part.fps or not fps or abs(part.fps / fps - 1) < 0.005:
        return part
    starts = np.flatnonzero(np.diff(part.clip, prepend=-1))
    ends = np.r_[starts[1:], len(part)] - 1
    step = part.fps / fps
    at = np.concatenate([np.arange(a, b + 1e-6, step) for a, b in zip(starts, ends, strict=True)])
    at = at.round(4)
    before, after = np.floor(at).astype(int), np.ceil(at).astype(int)
    share = (at - before).astype(part.positions.dtype)[:, None, None]
    positions = (1 - share) * part.positions[before] + share * part.positions[after]
    note = f"Resampled from {part.fps:.4g} to {fps:.4g} Hz."
    return part.replace(positions=positions, clip=part.clip[before], fps=fps).noting(note)
