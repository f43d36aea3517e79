"""A library from users' 3D files: one skeleton, one unit and one rate, with y up."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from posekin.body.axes import guess_up
from posekin.body.cleaning import (
    FEWEST_POINTS,
    cleaned,
    resampled,
    without_empty_rows,
    without_keypoints,
)
from posekin.body.conventions import matched, upright
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.poses.rig import edges_of
from posekin.wording import counted, listed

FEWEST_POSES, ADVISED_POSES = 30, 200
MAX_KEYPOINTS = 500

_RARE = 1 / 3  # a keypoint in a smaller share of the poses cannot be learned
_N_VOTERS = 25  # files that are asked which way is up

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
    parts = _cleaned_parts(files, notes)
    main, up = _main_part(parts)
    like = parts[main] = upright(parts[main], up)
    parts = _matched_parts(parts, like, up or "y", notes)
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
            + "".join(f" {note}" for note in library.notes if "Left out:" in note)
        )
    if len(library) < ADVISED_POSES:
        library = library.noting(f"Fewer than {ADVISED_POSES} poses are few to learn from.")
    n_edges = 0 if library.edges is None else len(library.edges)
    if library.parents is not None and n_edges < len(library.keypoints):
        library = library.replace(edges=edges_of(library.parents))
    elif n_edges == 0:
        library = library.replace(edges=Skeleton.of(library).tree)
    return library.replace(notes=tuple(dict.fromkeys(library.notes)))


def conform(files: Files, like: Poses) -> Poses:
    """Further examples, cleaned, in the keypoints, units and rate of the prepared library `like`.

    Keypoints that the examples lack are NaN.
    """
    notes: _Notes = defaultdict(list)
    usual_up = like.rig.up if like.rig else "y"
    parts = _matched_parts(_cleaned_parts(files, notes), like, usual_up, notes)
    return _joined(parts, like, like.fps, notes)


def _cleaned_parts(files: Files, notes: _Notes) -> dict[str, Poses]:
    """Each file that holds anything, by its name."""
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
            parts[name] = part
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


def _main_part(parts: dict[str, Poses]) -> tuple[str, str | None]:
    """The longest file of the commonest skeleton and up axis, and that axis if it is known."""
    seconds = {name: len(part) / (part.fps or 30) for name, part in parts.items()}

    def commonest(kinds: dict[str, Hashable]) -> list[str]:
        totals: dict[Hashable, float] = defaultdict(float)
        for name, kind in kinds.items():
            totals[kind] += seconds[name]
        most = max(totals, key=totals.__getitem__, default=None)
        return sorted((name for name in kinds if kinds[name] == most), key=lambda n: -seconds[n])

    alike = commonest({name: tuple(part.keypoints) for name, part in parts.items()})
    ups = {name: parts[name].up or guess_up(parts[name]) for name in alike[:_N_VOTERS]}
    main = (commonest({name: up for name, up in ups.items() if up}) or alike)[0]
    return main, ups[main]


def _matched_parts(
    parts: dict[str, Poses], like: Poses, usual_up: str, notes: _Notes
) -> dict[str, Poses]:
    """The parts that show the same kind of body as `like`, in its keypoints and units."""
    fitting, refusals, few = {}, [], like[:: 1 + len(like) // 500]
    for name, part in parts.items():
        try:
            fitting[name] = part if part is like else matched(part, few, usual_up)
        except InputError as refusal:
            notes[f"Left out: {refusal}"].append(name)
            refusals.append(f"{name or 'The library'} does not fit the model: {refusal}")
    if not fitting:
        raise InputError(refusals[0])
    return fitting


def _joined(parts: dict[str, Poses], like: Poses, fps: float | None, notes: _Notes) -> Poses:
    pieces, clips, n_clips = [], [], 0
    for name, part in parts.items():
        part = resampled(part, fps)
        for note in part.notes:
            notes[note].append(name)
        pieces.append(part.positions)
        clips.append(n_clips + (np.arange(len(part)) if part.clip is None else part.clip))
        n_clips = clips[-1][-1] + 1
    is_video = any(part.is_video for part in parts.values())
    return Poses(
        np.concatenate(pieces),
        like.keypoints,
        fps=fps if is_video else None,
        clip=np.concatenate(clips) if is_video else None,
        up="y",
        files=tuple(file for part in parts.values() for file in part.files),
        notes=tuple(f"{listed(who, 5)}: {n}".removeprefix(": ") for n, who in notes.items()),
        **{name: getattr(like, name) for name in ("edges", "pairs", "parents", "units", "rig")},
    )
