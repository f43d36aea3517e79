"""What the names in a plain table's header mean."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from posekin.formats.tables.columns import MARKS, Columns, Label

# Column names, without case, spaces or punctuation. The first that a table has is used.
_ROLES = {
    "frame": "frame frameidx frameindex frameid framenumber framenum frameno fnum frames",
    "time": "time times timesec t seconds",
    "stamp": "timestamp timestamps datetime timestampus timestampns",
    "milliseconds": "timems timestampms",
    "still": "still",
    "unfamiliar": "unfamiliar",
    "individual": "individual individuals person personid track trackid animal animalid identity "
    "subject subjectid participant participantid",
    "clip": "clip video trial sequence",
    "image": "image imagename imageid img filename picture specimen",
    "keypoint": "keypoint keypoints keypointname bodypart bodyparts joint jointname landmark "
    "landmarkname marker markername node part point name landmarkid keypointid jointid "
    "landmarkindex landmarkidx keypointindex jointindex id idx",
}
TEXT_ROLES = ("individual", "clip", "image", "keypoint", "stamp")
_BOXES = ("bbox", "bounding_box")
_CONFIDENCE = "confidence|conf|likelihood|score|visibility|vis|probability|prob|c|p|v"
_QUANTITY = rf"(?P<quantity>std_[xyz]|[xyz]|{'|'.join(MARKS)}|{_CONFIDENCE})"
_UNITS = re.compile(r"(?i)[ _]*[(\[](px|pixels?|mm|cm|m)[)\]]$")
_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"(?P<keypoint>){_QUANTITY}",
        rf"(?P<keypoint>.+?)[ _.:/\[(-]{_QUANTITY}[\])]?",
        rf"{_QUANTITY}[ _.:/-](?P<keypoint>.+)",
        rf"{_QUANTITY}(?P<keypoint>\d+)",
        r"(?P<keypoint>.+?)(?P<quantity>[xyz]|confidence|score|likelihood|visibility)",
    )
]


@dataclass(frozen=True)
class Header:
    """What each column holds. In a long table `columns` has one keypoint, with no name."""

    columns: Columns
    roles: dict[str, int]
    units: str | None
    unused: list[str]

    @classmethod
    def of(cls, names: Sequence[str]) -> Self | None:
        """None if no two names are the x and y of one point."""
        plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
        spelt = [(role, word) for role, words in _ROLES.items() for word in words.split()[::-1]]
        roles = {role: plain.index(word) for role, word in spelt if word in plain}
        labels = _labels({j: n for j, n in enumerate(names) if j not in roles.values()})
        bare = {j: label for j, label in labels.items() if not label[1]}
        is_long = "keypoint" in roles and {"x", "y"} <= {label[2] for label in bare.values()}
        labels = bare if is_long else {j: labels[j] for j in labels.keys() - bare.keys()}
        if not {"x", "y"} <= {label[2] for label in labels.values()}:
            return None
        if not is_long:
            roles.pop("keypoint", None)
        columns = Columns.of(dict(sorted(labels.items())))
        stated = _UNITS.search(names[columns.where["x"][0, 0]])
        units = stated and re.sub("pixels?", "px", stated[1].lower())
        used = {*columns.used, *roles.values()}
        return cls(columns, roles, units, [n for j, n in enumerate(names) if n and j not in used])

    @property
    def numeric(self) -> list[int]:
        """The columns to read as numbers."""
        return self.columns.used + [j for role, j in self.roles.items() if role not in TEXT_ROLES]

    @property
    def textual(self) -> list[int]:
        """The columns to read as text."""
        return [j for role, j in self.roles.items() if role in TEXT_ROLES]


def _labels(names: dict[int, str]) -> dict[int, Label]:
    """The keypoint and quantity in each name that has them."""
    plain = {j: _UNITS.sub("", name) for j, name in names.items()}
    readings = {j: [_label(s, name) for s in _SPELLINGS] for j, name in plain.items()}
    apart = {j: [label for label in found[:-1] if label] for j, found in readings.items()}
    points = _points(label for found in apart.values() for label in found)
    if not points - {""}:  # noseX is a point's x, but nose_vx beside nose_x is not
        points |= _points(found[-1] for found in readings.values() if found[-1])
    labels, every = {}, set(names.values())
    for j, found in readings.items():
        choices = [label for label in found if label and label[1] in points] or apart[j]
        is_speed = names[j].lower().endswith("v") and f"{names[j]}x" in every
        if choices and not is_speed and choices[0][1].lower() not in _BOXES:
            labels[j] = choices[0]
    return labels


def _label(spelling: re.Pattern[str], name: str) -> Label | None:
    if not (found := spelling.fullmatch(name)):
        return None
    quantity = found["quantity"].lower()
    return "", found["keypoint"], "confidence" if re.fullmatch(_CONFIDENCE, quantity) else quantity


def _points(labels: Iterable[Label]) -> set[str]:
    """The keypoints that have both an x and a y."""
    every = set(labels)
    return {name for _, name, quantity in every if quantity == "x" and ("", name, "y") in every}
