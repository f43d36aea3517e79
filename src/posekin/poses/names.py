"""Keypoints are matched by name: `LShoulder`, `left_shoulder` and a rig's `LeftArm` are one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

import numpy as np

from posekin.errors import InputError
from posekin.poses import anatomy
from posekin.poses.spelling import Spelling, spellings, squashed, without_digits, words_of

Pairs = np.ndarray | Iterable[Sequence[int | str]]

_VIEW = r"(top|bot|bottom|side|front|below|above|under|mirror|(?:cam|camera|view)_?[a-z\d])"
_VIEW_PLACES = (re.compile(rf"_{_VIEW}(?:_view)?$"), re.compile(rf"^{_VIEW}_"))


def canonical(keypoints: Sequence[str], parents: np.ndarray | None = None) -> tuple[str, ...]:
    """The standard name of each keypoint of one skeleton. No two come out the same.

    Known joints get names such as `left_shoulder`, `pelvis` or `right_index_4`. Others keep their
    words, side first: `forelegL1` gives `left_foreleg_1`. `parents` (K,) is the skeleton's
    hierarchy, with -1 at the root.
    """
    return _canonical(tuple(keypoints), None if parents is None else tuple(map(int, parents)))


def match(
    keypoints: Sequence[str],
    wanted: Sequence[str],
    *,
    parents: np.ndarray | None = None,
    wanted_parents: np.ndarray | None = None,
) -> np.ndarray:
    """For each of `wanted`, its index in `keypoints`, or -1. No index appears twice."""
    if set(keypoints) <= set(wanted):  # one naming scheme, so there is nothing to interpret
        have, want = list(keypoints), list(wanted)
    else:
        have = [squashed(name) for name in canonical(keypoints, parents)]
        want = [squashed(name) for name in canonical(wanted, wanted_parents)]
    place = {name: i for i, name in enumerate(have)}
    return np.array([place.get(name, -1) for name in want], dtype=np.intp)


def index_of(name: str, keypoints: Sequence[str]) -> int:
    """Where the keypoint is that a user named, in its own spelling or another."""
    if name in keypoints:
        return list(keypoints).index(name)
    if (index := int(match(keypoints, [name])[0])) < 0:
        raise InputError(f"There is no keypoint {name!r}. Choose from: {', '.join(keypoints)}.")
    return index


def side_pairs(keypoints: Sequence[str], stated: Pairs | None = None) -> np.ndarray:
    """(P, 2) indices of each left keypoint and its right twin.

    `stated` pairs, of indices or names, come first, and the names pair up the other keypoints.
    """
    pairs = [
        [index_of(k, keypoints) if isinstance(k, str) else int(k) for k in pair]
        for pair in ([] if stated is None else stated)
    ]
    taken = [index for pair in pairs for index in pair]
    if len(set(taken)) != 2 * len(pairs) or not all(0 <= i < len(keypoints) for i in taken):
        raise InputError("A side pair is two different keypoints, and each is in one pair only.")
    spelled = spellings(keypoints)
    for blur in (str, without_digits):
        groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: {"left": [], "right": []})
        for i, spelling in enumerate(spelled):
            if spelling.side and i not in taken:
                groups[blur(spelling.stem)][spelling.side].append(i)
        for group in groups.values():
            if len(group["left"]) == len(group["right"]) == 1:
                pairs.append(group["left"] + group["right"])
                taken += pairs[-1]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def mirror_order(keypoints: Sequence[str], stated: Pairs | None = None) -> np.ndarray:
    """(K,) indices that exchange left and right: `positions[:, mirror_order(keypoints)]`."""
    left, right = side_pairs(keypoints, stated).T
    order = np.arange(len(keypoints))
    order[left], order[right] = right, left
    return order


def is_symmetric(keypoints: Sequence[str], stated: Pairs | None = None) -> bool:
    """Whether a mirror image is a pose of the same skeleton. That of one hand is not."""
    alone = mirror_order(keypoints, stated) == np.arange(len(keypoints))
    sided = np.array([bool(spelling.side) for spelling in spellings(keypoints)])
    return not alone.all() and not (alone & sided).any()


def views(keypoints: Sequence[str]) -> np.ndarray:
    """(K,) the number of the view that each keypoint is in: all 0, unless a row holds several.

    Names such as `nose_top` and `nose_bot` mean two views if they repeat most of the keypoints.
    """
    names = ["_".join(words_of(name)) for name in keypoints]
    for place in _VIEW_PLACES:
        labels = [found[1] if (found := place.search(name)) else "" for name in names]
        parts = defaultdict(set)
        for label, name in zip(labels, names, strict=True):
            parts[label].add(place.sub("", name))
        largest = sorted(parts.values(), key=len, reverse=True)
        if len(parts) > 1 and len(largest[0] & largest[1]) >= max(2, len(largest[0]) / 2):
            return np.array([list(parts).index(label) for label in labels])
    return np.zeros(len(keypoints), np.intp)


@lru_cache(maxsize=64)
def _canonical(keypoints: tuple[str, ...], parents: tuple[int, ...] | None) -> tuple[str, ...]:
    spelled = spellings(keypoints)
    # A rig may put its character's name before every joint.
    columns = zip(*(spelling.words for spelling in spelled), strict=False)
    shared = len(list(takewhile(lambda words: len(set(words)) == 1, columns)))
    trimmed = [Spelling(spelling.side, spelling.words[shared:]) for spelling in spelled]
    joints = _joints(spelled, parents) or _joints(trimmed, parents)
    names = [joints.get(i, spelling.name) for i, spelling in enumerate(spelled)]
    uses: Counter[str] = Counter()
    for i in sorted(range(len(names)), key=lambda i: (i not in joints, keypoints[i])):
        key = squashed(names[i])
        uses[key] += 1
        if uses[key] > 1:
            names[i] += f"#{uses[key]}"
    return tuple(names)


def _joints(spelled: list[Spelling], parents: tuple[int, ...] | None) -> dict[int, str]:
    """The standard names of the keypoints that are known joints, by index."""
    stems: dict[str, dict[str, int]] = {"": {}, "left": {}, "right": {}}
    for index, spelling in enumerate(spelled):
        stems[spelling.side][spelling.stem] = index
    return anatomy.find_joints(stems, parents)
