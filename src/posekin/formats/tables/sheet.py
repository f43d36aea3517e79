"""A table in a text file, as programs and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from posekin.errors import InputError
from posekin.formats.tables.cells import MISSING, NumberReader, from_cell
from posekin.formats.tables.columns import Arrays
from posekin.formats.text import opened_text

Header = TypeVar("Header")

_HEAD_LINES = 60  # in which the header must be
_BLOCK = 2**22  # characters parsed at a time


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
        with opened_text(path) as file:
            head = list(itertools.islice(file, _HEAD_LINES))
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
        import pandas as pd

        reader = NumberReader(comma_is_decimal=self.delimiter == ";")
        codes: dict[int, dict[str, int]] = {j: {} for j in textual}
        parts = defaultdict(list)
        for text, lines in self._blocks(ends):
            mark = "," if self.delimiter == ";" and "," in text and "." not in text else "."
            table = pd.read_csv(
                io.BytesIO(text.encode()), sep=self.delimiter, decimal=mark, header=None,
                usecols=[*numeric, *textual], dtype=dict.fromkeys(textual, object),
                na_values=dict.fromkeys(numeric, MISSING), keep_default_na=False,
                skipinitialspace=True, skip_blank_lines=False, low_memory=False,
            )  # fmt: skip
            numbers = np.full((len(lines), self.width), np.nan, order="F")
            for j in numeric:
                numbers[:, j] = reader.numbers(table[j].to_numpy(), lines, mark)
            for j, known in codes.items():
                index, cells = table[j].factorize()
                found = [known.setdefault(from_cell(cell), len(known)) for cell in cells.tolist()]
                numbers[:, j] = np.array(found)[index]
            if mark == ",":
                reader.comma = reader.comma or (lines[0], mark)
            for name, part in (gather(numbers) | {"lines": lines}).items():
                parts[name].append(part)
        if not parts:
            raise InputError(f"{self.path} has a header and no rows.")
        reader.check()
        self.has_decimal_commas = reader.comma is not None
        arrays = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        lines = arrays.pop("lines")
        return Body(arrays, {j: np.array(list(codes[j]), str) for j in textual}, lines)

    def _blocks(self, ends: Collection[int]) -> Iterator[tuple[str, np.ndarray]]:
        """Some full rows at a time, and their lines. pandas would take a damaged row silently."""
        mark, line = self.delimiter, self.n_header_lines + 1
        empty_row = re.compile(f"\n[{mark} ]*\n")
        full_row = (mark * (self.width - 1) + "\n").encode()
        content = bytes(set(range(256)) - set(full_row + b'"'))
        with opened_text(self.path) as file:
            list(itertools.islice(file, self.n_header_lines))
            while text := file.read(_BLOCK) + file.readline():
                for _ in range(_HEAD_LINES):  # to the end of a quoted cell
                    if '"' not in text or text.count('"') % 2 == 0:
                        break
                    text += file.readline()
                frame = text.encode().translate(None, content)
                lines = line + np.arange(n := frame.count(b"\n"))
                if (
                    not text.endswith("\n")
                    or frame != full_row * n
                    or empty_row.search("\n" + text)
                ):
                    text, lines = self._filled(io.StringIO(text).readlines(), line, ends)
                if len(lines):
                    yield text, lines
                line += n

    def _filled(self, block: list[str], line: int, ends: Collection[int]) -> tuple[str, np.ndarray]:
        """The rows that are not empty, each as wide as the header, and their lines."""
        text, lines, width = io.StringIO(), [], self.width
        writer = csv.writer(text, delimiter=self.delimiter, lineterminator="\n")
        for first, last, row in _records(block, self.delimiter, line):
            is_ended = block[last - line].endswith("\n")
            is_trimmed = is_ended and (len(row) in ends or not row[-1].strip())
            if (len(row) < width and not is_trimmed) or "".join(row[width:]).strip():
                raise InputError(
                    f"{self.path}, line {first}, has {len(row)} cells where the header has "
                    f"{width}. It may be damaged or cut short."
                )
            writer.writerow(row[:width] + [""] * (width - len(row)))
            lines.append(first)
        return text.getvalue(), np.array(lines, int)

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


def _records(
    lines: Sequence[str], delimiter: str, first_line: int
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
