"""A table in a text file, as programs and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TextIO, TypeVar

import numpy as np

from posekin.errors import InputError
from posekin.formats.numerals import parse_rows
from posekin.formats.text import not_utf8

Header = TypeVar("Header")

_HEAD_LINES = 60  # in which the header must be
_BLOCK = 2**18  # characters parsed at a time
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "none", "null"}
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


@dataclass(frozen=True)
class Body:
    """The rows under a header: chosen columns as numbers (n, W) or text, and each row's line."""

    numbers: np.ndarray
    texts: dict[int, np.ndarray]
    lines: np.ndarray


@dataclass
class Sheet(Generic[Header]):
    """A file whose header has been found and understood. `first_row` is the one after it."""

    path: Path
    delimiter: str
    header: Header
    width: int
    n_header_lines: int
    first_row: list[str]
    decimal_comma: tuple[int, str] | None = None  # the line and cell where each was first seen
    decimal_point: tuple[int, str] | None = None
    comma_is_certain: bool = False

    @classmethod
    def find(
        cls, path: Path, understand: Callable[[list[list[str]]], tuple[Header, int] | None]
    ) -> "Sheet[Header] | None":
        """Look for the first rows that `understand` takes for a header of so many rows."""
        try:
            with path.open(encoding="utf-8-sig") as file:
                head = list(itertools.islice(file, _HEAD_LINES))
        except UnicodeDecodeError as error:
            raise not_utf8(path) from error
        for start in range(len(head)):
            for delimiter in sorted(",;\t|", key=head[start].count, reverse=True)[:2]:
                records = list(itertools.islice(_records(head[start:], delimiter, start + 1), 5))
                rows = [[from_cell(cell) for cell in row] for _, _, row in records]
                if rows and (found := understand(rows)):
                    header, n_rows = found
                    first_row = rows[n_rows] if len(rows) > n_rows else []
                    last_line = records[n_rows - 1][1]
                    return cls(path, delimiter, header, len(rows[n_rows - 1]), last_line, first_row)
        return None

    def body(self, numeric: Sequence[int], textual: Sequence[int], ends: Collection[int]) -> Body:
        """Read the rows. Other columns are NaN. A row may leave out the empty cells after `ends`."""
        parts, line = [], self.n_header_lines + 1
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                for _ in range(self.n_header_lines):
                    file.readline()
                while block := _next_block(file):
                    parts.append(self._parse(block, line, numeric, textual, ends))
                    line += block.count("\n")
        except UnicodeDecodeError as error:
            raise not_utf8(self.path) from error
        if not sum(len(part.lines) for part in parts):
            raise InputError(f"{self.path} has a header and no rows.")
        self._check_decimals()
        return Body(
            np.concatenate([part.numbers for part in parts]),
            {j: np.concatenate([part.texts[j] for part in parts]) for j in textual},
            np.concatenate([part.lines for part in parts]),
        )

    def _parse(
        self,
        block: str,
        line: int,
        numeric: Sequence[int],
        textual: Sequence[int],
        ends: Collection[int],
    ) -> Body:
        is_tidy = self.delimiter == "," and '"' not in block and not _has_empty_row(block)
        if is_tidy and not textual and (numbers := parse_rows(block, self.width)) is not None:
            self._saw(block, line)
            return Body(numbers, {}, line + np.arange(len(numbers)))
        columns, lines = self._columns(block, line, ends)
        numbers = np.full((len(lines), self.width), np.nan)
        for j in numeric:
            numbers[:, j] = self._numbers(columns[j], lines)
        return Body(numbers, {j: _texts(columns[j]) for j in textual}, lines)

    def _columns(
        self, block: str, line: int, ends: Collection[int]
    ) -> tuple[list[Sequence[str]], np.ndarray]:
        """The block's cells, column by column, and the line of each row."""
        mark, width = self.delimiter, self.width
        if '"' not in block and not _has_empty_row(block, mark):
            cells = block.removesuffix("\n").replace("\n", f"{mark}\n{mark}").split(mark)
            n, rest = divmod(len(cells) + 1, width + 1)
            if (
                not rest
                and cells[width :: width + 1].count("\n") == block.count("\n", 0, -1) == n - 1
            ):
                return [cells[j :: width + 1] for j in range(width)], line + np.arange(n)
        rows, lines = [], []
        last_line = line + block.count("\n")  # has no ending, so it may have been cut short
        for first, last, row in _records(io.StringIO(block), mark, line):
            is_trimmed = last != last_line and (len(row) in ends or not row[-1].strip())
            if (len(row) < width and not is_trimmed) or "".join(row[width:]).strip():
                raise InputError(
                    f"{self.path}, line {first}, has {len(row)} cells where the header has "
                    f"{width}. It may be damaged or cut short."
                )
            rows.append(row[:width] + [""] * (width - len(row)))
            lines.append(first)
        return list(zip(*rows, strict=True)) or [()] * width, np.array(lines, int)

    def _numbers(self, cells: Sequence[str], lines: np.ndarray) -> np.ndarray:
        joined = "\t".join(cells)
        has_commas = "," in joined
        if has_commas and not (self.decimal_comma and self.comma_is_certain):
            with_comma = [
                (int(n), c.strip()) for n, c in zip(lines, cells, strict=True) if "," in c
            ]
            self.decimal_comma = self.decimal_comma or with_comma[0]
            self.comma_is_certain = self.delimiter == ";" or not all(
                _COULD_BE_THOUSANDS.fullmatch(cell) for _, cell in with_comma
            )
        if not self.decimal_point and "." in joined:
            self.decimal_point = next(
                (int(n), cell) for n, cell in zip(lines, cells, strict=True) if "." in cell
            )
        plain = joined.replace(",", ".") if has_commas else joined
        if (numbers := parse_rows(plain.replace("\t", ","), len(cells))) is not None:
            return numbers[0]
        return np.array([self._number(cell, n) for cell, n in zip(cells, lines, strict=True)])

    def _number(self, cell: str, line: int) -> float:
        text = cell.strip().lower()
        try:
            number = np.nan if text in _MISSING else float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            number = np.inf
        if number in (np.inf, -np.inf) or "_" in text:
            raise InputError(f"{self.path}, line {line}: {cell[:40]!r} is not a number.")
        return number

    def _saw(self, block: str, line: int) -> None:
        if not self.decimal_point and (found := re.search(r"\d*\.\d*", block)):
            self.decimal_point = (line + block.count("\n", 0, found.start()), found[0])

    def _check_decimals(self) -> None:
        if self.decimal_comma and (self.decimal_point or not self.comma_is_certain):
            line, cell = self.decimal_comma
            other = ", beside {1!r} on line {0}".format(*self.decimal_point or (0, ""))
            raise InputError(
                f"{self.path}, line {line}: {cell!r}{other if self.decimal_point else ''} could "
                "have a decimal comma or a thousands separator. Save the numbers with one decimal "
                "mark and no thousands separators."
            )

    def copy_with(
        self, path: Path, lines: np.ndarray, columns: np.ndarray, values: np.ndarray
    ) -> None:
        """Copy the file, with `values` in the cells at `lines` and `columns`."""
        edits: dict[int, list[tuple[int, str]]] = {}
        for line, column, value in zip(
            lines.tolist(), columns.tolist(), values.tolist(), strict=True
        ):
            text = "" if value != value else repr(value)
            edits.setdefault(line, []).append(
                (column, text.replace(".", ",") if self.decimal_comma else text)
            )
        with (
            self.path.open(encoding="utf-8", newline="") as old,
            path.open("w", encoding="utf-8", newline="") as new,
        ):
            number = 0
            for text in old:
                number += 1
                if number not in edits:
                    new.write(text)
                    continue
                reader = csv.reader(itertools.chain([text], old), delimiter=self.delimiter)
                cells = next(reader)
                for column, cell in edits[number]:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = cell
                ending = text[len(text.rstrip("\r\n")) :]
                csv.writer(new, delimiter=self.delimiter, lineterminator=ending).writerow(cells)
                number += reader.line_num - 1


def _next_block(file: TextIO) -> str:
    """Whole lines, not ending inside a quoted cell."""
    block = file.read(_BLOCK) + file.readline()
    for _ in range(_HEAD_LINES):
        if block.count('"') % 2 == 0:
            break
        block += file.readline()
    return block


def _has_empty_row(block: str, delimiter: str = ",") -> bool:
    return any(not line.strip(f"{delimiter} ") for line in block.removesuffix("\n").split("\n"))


def _records(
    lines: Sequence[str] | TextIO, delimiter: str, first_line: int
) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each row that is not empty."""
    reader, done = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for row in reader:
            if "".join(row).strip():
                yield first_line + done, first_line + reader.line_num - 1, row
            done = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {first_line + done} is damaged ({error}).") from error


def _texts(cells: Sequence[str]) -> np.ndarray:
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    distinct = np.array([from_cell(cell) for cell in codes], str)
    return distinct[np.fromiter(map(codes.__getitem__, cells), int, len(cells))]
