"""A table in a text file, as programs and spreadsheets save it."""

import csv
import io
import itertools
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TextIO, TypeVar

import numpy as np

from posekin.errors import InputError
from posekin.formats.tables.cells import NumberReader, from_cell
from posekin.formats.tables.columns import Arrays
from posekin.formats.tables.numerals import parse_rows
from posekin.formats.text import not_utf8

Header = TypeVar("Header")
Codes = dict[int, dict[str, int]]  # by column, the index of each text

_HEAD_LINES = 60  # in which the header must be
_BLOCK = 2**18  # characters parsed at a time
# Bytes from which the compiled loop is used. Loading numba takes half a second.
_LONG, _LONG_IF_NUMBA_IS_LOADED = 2**24, 2**20


@dataclass(frozen=True)
class Body:
    """What was gathered from the rows under a header, and the line of each row.

    The numbers from a column of text index `texts[column]`, which are in order of appearance.
    """

    arrays: Arrays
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
    has_decimal_commas: bool = False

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
                records = list(itertools.islice(_records(head[start:], delimiter, start + 1), 6))
                rows = [[from_cell(cell) for cell in row] for _, _, row in records]
                if rows and (found := understand(rows)):
                    header, n_rows = found
                    first_row = rows[n_rows] if len(rows) > n_rows else []
                    last_line = records[n_rows - 1][1]
                    return cls(path, delimiter, header, len(rows[n_rows - 1]), last_line, first_row)
        return None

    def body(
        self,
        numeric: Sequence[int],
        textual: Sequence[int],
        ends: Collection[int],
        gather: Callable[[np.ndarray], Arrays],
    ) -> Body:
        """Read the rows' chosen columns. A row may stop short at a column in `ends`.

        `gather` takes what is wanted from each block of numbers, so the table is never held whole.
        """
        reader = NumberReader(comma_is_decimal=self.delimiter == ";")
        codes: Codes = {j: {} for j in textual}
        size, line = self.path.stat().st_size, self.n_header_lines + 1
        is_long = size > _LONG or (size > _LONG_IF_NUMBA_IS_LOADED and "numba" in sys.modules)
        piles: dict[str, _Pile] = {}
        for block in self._blocks():
            numbers = None
            if is_long:
                numbers = self._scan(block, line, numeric, codes, reader)
            elif self.delimiter == "," and not textual:
                numbers = parse_rows(block, self.width)
                if numbers is not None and np.isnan(numbers).all(axis=1).any():  # an empty row
                    numbers = None
                reader.has_points |= numbers is not None and "." in block
            if numbers is not None:
                lines = line + np.arange(len(numbers))
                line += len(numbers)
            else:
                columns, lines = self._columns(block, line, ends)
                numbers = np.empty((len(lines), self.width))
                for j in numeric:
                    numbers[:, j] = reader.numbers(columns[j], lines)
                for j in textual:
                    numbers[:, j] = _coded(columns[j], codes[j])
                line += block.count("\n")
            for name, part in (gather(numbers) | {"lines": lines}).items() if len(lines) else ():
                if name not in piles:  # room for the whole file, if the rest is like its start
                    piles[name] = _Pile(part, max(1, 1.1 * size / len(block)))
                piles[name].add(part)
        if not piles:
            raise InputError(f"{self.path} has a header and no rows.")
        reader.check()
        self.has_decimal_commas = reader.comma is not None
        arrays = {name: pile.array[: pile.length] for name, pile in piles.items()}
        lines = arrays.pop("lines")
        return Body(arrays, {j: np.array(list(codes[j]), str) for j in textual}, lines)

    def _blocks(self) -> Iterator[str]:
        """The text under the header, in whole lines, never cut inside a quoted cell."""
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                for _ in range(self.n_header_lines):
                    file.readline()
                while block := file.read(_BLOCK) + file.readline():
                    for _ in range(_HEAD_LINES):
                        if '"' not in block or block.count('"') % 2 == 0:
                            break
                        block += file.readline()
                    yield block
        except UnicodeDecodeError as error:
            raise not_utf8(self.path) from error

    def _scan(
        self, block: str, line: int, numeric: Sequence[int], codes: Codes, reader: NumberReader
    ) -> np.ndarray | None:
        """The block's numbers through the compiled loop, if it is tidy."""
        from posekin.formats.tables.scanning import NUMBER, SKIP, TEXT, scan

        kinds = np.full(self.width, SKIP)
        kinds[list(numeric)], kinds[list(codes)] = NUMBER, TEXT
        data = block.encode()
        if (found := scan(data, self.delimiter, kinds)) is None:
            return None
        numbers, texts, unusual = found
        if not reader.has_points:
            reader.has_points = bool((numbers[:, kinds == NUMBER] % 1 > 0).any())
        if len(unusual):
            cells = [data[start:stop].decode() for start, stop, _ in unusual.tolist()]
            numbers.flat[unusual[:, 2]] = reader.numbers(cells, line + unusual[:, 2] // self.width)
        for j, known in codes.items():
            index = numbers[:, j].astype(int)
            used = np.flatnonzero(np.bincount(index))
            code = np.empty(len(texts))
            code[used] = _coded([data[a:b].decode() for a, b in texts[used].tolist()], known)
            numbers[:, j] = code[index]
        return numbers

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
                (column, text.replace(".", ",") if self.has_decimal_commas else text)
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


class _Pile:
    """An array that grows at its end, with room at first for `times` as many rows as `like`."""

    def __init__(self, like: np.ndarray, times: float) -> None:
        self.array = np.empty((int(len(like) * times), *like.shape[1:]), like.dtype)
        self.length = 0

    def add(self, part: np.ndarray) -> None:
        start, self.length = self.length, self.length + len(part)
        if self.length > len(self.array):
            self.array.resize((int(1.2 * self.length), *part.shape[1:]), refcheck=False)
        self.array[start : self.length] = part


def _has_empty_row(block: str, delimiter: str) -> bool:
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


def _coded(cells: Sequence[str], known: dict[str, int]) -> np.ndarray:
    """Each cell's index among the `known` texts, to which new ones are added."""
    codes = {cell: known.setdefault(from_cell(cell), len(known)) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(codes.__getitem__, cells), int, len(cells))
