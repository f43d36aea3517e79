"""Read a keypoint's name as a side and some words, however it is spelled."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from posekin.poses.anatomy import is_body_part

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
_RIG_PREFIX = re.compile(
    r"^(.*[:|]|mixamorig\d*|(valvebiped\.)?bip\d+(?=.)|(def|org)-|cc_base_|[mf]_avg_|j_bip_(c_)?)",
    re.IGNORECASE,
)
_SIDES = {"left": "left", "right": "right", "l": "left", "r": "right"}
_OTHER = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Spelling:
    """`side` is "left", "right" or "", and `words` are the rest, in lower case."""

    side: str
    words: tuple[str, ...]

    @property
    def name(self) -> str:
        """As in `left_big_toe`."""
        return "_".join(filter(None, (self.side, *self.words)))

    @property
    def stem(self) -> str:
        """The words run together."""
        return squashed("_".join(self.words))


def squashed(name: str) -> str:
    """Without the underscores that spellings disagree on. `1_1` is still not `11`."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", name)


def without_digits(stem: str) -> str:
    """What `paw1LH` and `paw4RH` have in common, once their sides are gone."""
    return re.sub(r"[\d_]", "", stem)


def words_of(name: str) -> tuple[str, ...]:
    """Split at punctuation, capitals and digits."""
    return tuple(word.lower() for word in _WORD.findall(name)) or (name,)


def spellings(keypoints: Sequence[str]) -> list[Spelling]:
    """Each name's side and words. A letter inside a word is a side only on good evidence."""
    bare = [words_of(_RIG_PREFIX.sub("", name) or name) for name in keypoints]
    uses = Counter(bare)
    split = [b if uses[b] == 1 else words_of(name) for b, name in zip(bare, keypoints, strict=True)]
    options = [list(_readings(words)) for words in split]
    seen = {(s.side, without_digits(s.stem)) for readings in options for s, _ in readings}
    stated = {(s.side, s.stem) for readings in options for s, is_plain in readings if is_plain}

    def choose(words: tuple[str, ...], readings: list[tuple[Spelling, bool]]) -> Spelling:
        plain = [s for s, is_plain in readings if is_plain]
        likely = [s for s, is_plain in readings if is_plain or (s.side, s.stem) not in stated]
        twinned = [s for s in likely if (_OTHER[s.side], without_digits(s.stem)) in seen]
        return (twinned or plain or [Spelling("", words)])[0]

    return [choose(words, readings) for words, readings in zip(split, options, strict=True)]


def _readings(words: tuple[str, ...]) -> Iterator[tuple[Spelling, bool]]:
    """Every way to take a side out, likeliest first, and whether it holds without a twin."""
    for marks in (("left", "right"), ("l", "r")):
        for whole in (True, False):
            for i, word in enumerate(words):
                for mark in marks:
                    for rest in dict.fromkeys((word.removeprefix(mark), word.removesuffix(mark))):
                        if rest == word or whole == bool(rest):
                            continue
                        others = tuple(filter(None, (*words[:i], rest, *words[i + 1 :])))
                        spelling = Spelling(_SIDES[mark], others)
                        # `rear` is more often the back of an animal than its right ear.
                        known = word != "rear" and is_body_part(spelling.stem)
                        yield spelling, whole or known or (len(mark) > 1 and word == mark + rest)
