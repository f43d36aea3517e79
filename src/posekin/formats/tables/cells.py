"""A CSV file's cells: text that stays text, and numbers in the forms that people write."""

import re
from dataclasses import dataclass

import numpy as np

from posekin.errors import InputError

MISSING = ["", "NaN", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "none", "null"]
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def as_cell(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet shows and does not run."""
    text = f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-\d+", text) else text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', text) else text


def as_cells(values: np.ndarray) -> list[str]:
    """A column of names or whole numbers as cells."""
    texts = list(map(str, values.tolist()))
    if values.dtype.kind in "iu":
        return texts
    cells = {text: as_cell(text) for text in set(texts)}
    return [cells[text] for text in texts]


def from_cell(cell: str) -> str:
    """The text that `as_cell` was given, without the spaces that people leave around it."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@dataclass
class NumberReader:
    """Reads one file's numbers, and makes sure that a comma in them can mean only one thing.

    `comma` is the line and the cell where one was first seen.
    """

    comma_is_decimal: bool
    comma: tuple[int, str] | None = None
    has_points: bool = False

    def numbers(self, cells: np.ndarray, lines: np.ndarray, mark: str) -> np.ndarray:
        """A column's values. Those that would not parse with this decimal `mark` come as text."""
        if cells.dtype.kind in "fiub" and not np.isinf(cells).any():
            self.has_points = self.has_points or (mark == "." and bool((cells % 1 > 0).any()))
            return cells
        found = list(zip(lines.tolist(), map(str, cells), strict=True))
        self.has_points |= any("." in cell for _, cell in found)
        if commas := [(line, cell.strip()) for line, cell in found if "," in cell]:
            self.comma = self.comma or commas[0]
            self.comma_is_decimal |= not all(_COULD_BE_THOUSANDS.fullmatch(c) for _, c in commas)
        return np.array([_number(cell, line) for line, cell in found])

    def check(self) -> None:
        """Call when the whole file has been read."""
        if self.comma and (self.has_points or not self.comma_is_decimal):
            raise InputError(
                f"On line {self.comma[0]}, {self.comma[1]!r} could have a decimal comma or a "
                "thousands separator. Save the file with one decimal mark and no separators."
            )


def _number(cell: str, line: int) -> float:
    text = cell.strip().lower().replace(",", ".").replace("−", "-")
    try:
        number = np.nan if text in MISSING else float(text)
    except ValueError:
        number = np.inf
    if number in (np.inf, -np.inf) or "_" in text:
        raise InputError(
            f"On line {line}, {cell[:40]!r} is not a number. Correct it, or remove its column."
        )
    return number
