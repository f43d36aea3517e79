"""The orders in which detectors list their points, and how poses show which one a file uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posekin.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Keypoint names in a detector's order, and the edges to draw between them."""

    name: str
    keypoints: tuple[str, ...]

    @property
    def edges(self) -> np.ndarray:
        """(E, 2). Each keypoint hangs from the first of its usual neighbours that is here."""
        index = {name: i for i, name in enumerate(self.keypoints)}
        edges = []
        for name, i in index.items():
            side, part = _split(name)
            for above in _HANGS_FROM.get(part, "").split():
                j = index.get(side + above, index.get(above))
                if j is not None and j != i:
                    edges.append((j, i))
                    break
        return np.array(edges, int).reshape(-1, 2)


def _split(name: str) -> tuple[str, str]:
    side = next((side for side in ("left_", "right_") if name.startswith(side)), "")
    return side, name.removeprefix(side)


def _names(text: str) -> tuple[str, ...]:
    """Words, of which `L:a,b` is left_a, left_b; `R:` likewise; `LR:` and `RL:` alternate sides."""
    names = []
    for word in text.split():
        sides, _, parts = word.rpartition(":")
        prefixes = [{"L": "left_", "R": "right_"}[side] for side in sides] or [""]
        names += [prefix + part for part in parts.split(",") for prefix in prefixes]
    return tuple(names)


_FINGERS = ("thumb", "index", "middle", "ring", "pinky")
HAND = ("hand_root", *(f"{finger}{joint}" for finger in _FINGERS for joint in (1, 2, 3, 4)))
LEFT_HAND, RIGHT_HAND = (tuple(side + name for name in HAND) for side in ("left_", "right_"))
FACE = tuple(f"face{i}" for i in range(70))

_ARM, _LEG, _FOOT = "shoulder,elbow,wrist", "hip,knee,ankle", "big_toe,small_toe,heel"
_COCO = f"nose LR:eye,ear,{_ARM},{_LEG}"
_BODY_25B = f"{_COCO} neck head_top L:{_FOOT} R:{_FOOT}"
_HALPE = f"{_COCO} head_top neck pelvis LR:{_FOOT}"
_WHOLE = FACE[:68] + LEFT_HAND + RIGHT_HAND
LAYOUTS = {
    name: Layout(name, keypoints)
    for name, keypoints in {
        "coco17": _names(_COCO),
        "h36m": _names(f"pelvis R:{_LEG} L:{_LEG} spine neck nose head_top L:{_ARM} R:{_ARM}"),
        "ap10k": _names(
            "LR:eye nose neck tail_base L:shoulder,elbow,front_paw R:shoulder,elbow,front_paw "
            "L:hip,knee,back_paw R:hip,knee,back_paw"
        ),
        "coco18": _names(f"nose neck R:{_ARM} L:{_ARM} R:{_LEG} L:{_LEG} RL:eye,ear"),
        "body25": _names(
            f"nose neck R:{_ARM} L:{_ARM} pelvis R:{_LEG} L:{_LEG} RL:eye,ear L:{_FOOT} R:{_FOOT}"
        ),
        "body25b": _names(_BODY_25B),
        "body135": _names(_BODY_25B) + LEFT_HAND[1:] + RIGHT_HAND[1:] + FACE,
        "halpe26": _names(_HALPE),
        "halpe136": _names(_HALPE) + _WHOLE,
        "wholebody133": _names(f"{_COCO} L:{_FOOT} R:{_FOOT}") + _WHOLE,
        "mediapipe": _names(
            "nose L:eye_inner,eye,eye_outer R:eye_inner,eye,eye_outer "
            f"LR:ear,mouth,{_ARM},pinky,index,thumb,{_LEG},heel,foot_index"
        ),
        "mpii": _names(
            f"R:ankle,knee,hip L:{_LEG} pelvis thorax neck head_top R:wrist,elbow,shoulder L:{_ARM}"
        ),
        "mpi15": _names(f"head_top neck R:{_ARM} L:{_ARM} R:{_LEG} L:{_LEG} chest"),
        "crowdpose": _names(f"LR:{_ARM},{_LEG} head_top neck"),
        "aic": _names(f"R:{_ARM} L:{_ARM} R:{_LEG} L:{_LEG} head_top neck"),
        "hand": HAND,
    }.items()
}
_OTHER_NAMES = {"coco": "coco17", "h36m17": "h36m", "blazepose": "mediapipe", "hand21": "hand",
                "mediapipe33": "mediapipe", "cocowholebody": "wholebody133"}  # fmt: skip

_HANGS_FROM = {
    "eye": "nose", "ear": "eye", "nose": "neck", "head_top": "nose neck", "mouth": "nose",
    "neck": "thorax spine chest pelvis tail_base", "thorax": "pelvis", "spine": "pelvis",
    "shoulder": "thorax neck left_shoulder", "elbow": "shoulder", "wrist": "elbow",
    "hip": "pelvis tail_base chest shoulder", "knee": "hip", "ankle": "knee", "heel": "ankle",
    "big_toe": "ankle", "small_toe": "big_toe", "foot_index": "ankle", "front_paw": "elbow",
    "back_paw": "knee", "hand_root": "wrist", "pinky": "wrist", "index": "wrist", "thumb": "wrist",
    **{f"{f}{j}": f"{f}{j - 1} hand_root" for f in _FINGERS for j in (1, 2, 3, 4)},
}  # fmt: skip

# The left half of an adult with arms hanging, in centimetres: to the left, up, forward.
_ADULT = {
    "head_top": (0, 174, 0), "eye": (3, 163, 8), "nose": (0, 160, 11), "ear": (8, 161, 0),
    "mouth": (3, 156, 9), "neck": (0, 147, 0), "thorax": (0, 141, 0), "chest": (0, 120, 0),
    "spine": (0, 118, 0), "shoulder": (17, 142, 0), "elbow": (20, 114, 0), "wrist": (21, 89, 0),
    "pelvis": (0, 92, 0), "hip": (10, 92, 0), "knee": (10, 50, 0), "ankle": (10, 9, 0),
    "heel": (10, 3, -5), "big_toe": (8, 1, 16), "small_toe": (15, 1, 13),
    "foot_index": (10, 1, 16), "tail_base": (0, 85, 0), "front_paw": (21, 84, 0),
    "back_paw": (10, 15, 0),
}  # fmt: skip
_SAMPLE = 200  # rows, spread through the file
_MAX_MISFIT = 0.03
_CLEAR_RATIO = 2.0


def look_up(layout: str | Sequence[str]) -> Layout | None:
    """A layout by its name, or from its keypoints' names."""
    if not isinstance(layout, str):
        return Layout("given", tuple(layout))
    if "," in layout:
        return Layout("given", tuple(name.strip() for name in layout.split(",")))
    key = "".join(filter(str.isalnum, layout.lower()))
    return LAYOUTS.get(_OTHER_NAMES.get(key, key))


def named(layout: str | Sequence[str], n_points: int) -> Layout:
    """The layout that a user asked for: a known one, the names themselves, or `numbered`."""
    if isinstance(layout, str) and layout.lower() == "numbered":
        return Layout("numbered", tuple(f"point{i + 1}" for i in range(n_points)))
    if (found := look_up(layout)) is None:
        raise InputError(f"No layout is called {layout!r}. {_choices(n_points)}")
    if len(found.keypoints) != n_points:
        raise InputError(
            f"The {found.name} layout has {len(found.keypoints)} points, and these poses have "
            f"{n_points}. {_choices(n_points)}"
        )
    return found


def recognise(points: np.ndarray, insist: bool = True) -> Layout | None:
    """The layout that clearly makes bodies of `points` (n, K, C), if one does.

    To `insist` is to raise an error with the choices, where some layout has so many points.
    """
    n_points = points.shape[1]
    sample = points[np.linspace(0, len(points) - 1, min(len(points), _SAMPLE)).astype(int)]
    candidates = [layout for layout in LAYOUTS.values() if len(layout.keypoints) == n_points]
    misfits = [misfit(sample, layout) for layout in candidates]
    best, second = sorted([*misfits, np.inf, np.inf])[:2]
    if best < _MAX_MISFIT and second > _CLEAR_RATIO * best + 0.02:
        return candidates[misfits.index(best)]
    if not (insist and candidates):
        return None
    raise InputError(
        f"The poses have {n_points} unnamed points, and their shape does not show which is which. "
        + _choices(n_points)
    )


def misfit(points: np.ndarray, layout: Layout) -> float:
    """How far bones outgrow an adult's proportions: 0 for a body, more under the wrong names.

    A bone may look short, since it can point at the camera, but never long.
    """
    rest = np.full((len(layout.keypoints), 3), np.nan)
    for i, (side, part) in enumerate(map(_split, layout.keypoints)):
        if part in _ADULT:
            rest[i] = np.multiply(_ADULT[part], (-1 if side == "right_" else 1, 1, 1))
    hips = [i for i, name in enumerate(layout.keypoints) if name.endswith("_hip")]
    a, b = np.r_[layout.edges, np.array(hips, int).reshape(-1, 2)].T
    expected = np.linalg.norm(rest[a] - rest[b], axis=1)
    lengths = np.linalg.norm(points[:, a] - points[:, b], axis=2)
    seen = ~np.isnan(lengths + expected)
    rows = seen.sum(axis=1) >= 6
    if not rows.any():
        return np.inf
    lengths, expected = np.where(seen, lengths, 0)[rows], np.where(seen, expected, 0)[rows]
    # The share of the skeleton's length that sits in bones too long for the rest of it.
    shares = lengths / np.maximum(lengths.sum(axis=1, keepdims=True), 1e-12)
    allowed = 1.3 * expected / expected.sum(axis=1, keepdims=True)
    excess = np.where(lengths.any(axis=1), np.maximum(shares - allowed, 0).sum(axis=1), 1)
    return float(np.median(excess))


def _choices(n_points: int) -> str:
    fitting = [name for name, layout in LAYOUTS.items() if len(layout.keypoints) == n_points]
    return f"Set --layout to {', '.join([*fitting, 'numbered'])} or the names, joined by commas."
