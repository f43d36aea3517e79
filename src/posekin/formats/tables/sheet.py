"""A table in a text file, as programs and spreadsheets save it."""

import csv
import itertools
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from posekin.errors import InputError
from posekin.formats.tables.cells import MISSING, from_cell, read_csv
from posekin.formats.tables.columns import place_of
from posekin.threads import n_threads

Header = TypeVar("Header")

_HEAD_LINES = 60  # in which the header must be
_BLOCK = 2**18  # bytes counted at a time
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Body:
    """The rows under a header, and the line of each if they come from a file.

    The `numbers` (rows, columns) of a column of text index `texts[column]`, in order of appearance.
    """

    numbers: np.ndarray
    texts: dict[int, np.ndarray]
    lines: np.ndarray | None

    @classmethod
    def of(
        cls, table: Any, numeric: Sequence[int], textual: Sequence[int], lines: Any = None
    ) -> Self:
        """From some columns of a DataFrame."""
        table, texts = table.copy(deep=False), {}
        for j, dtype in enumerate(table.dtypes):
            if j in textual:
                texts[j], codes = _coded(table.iloc[:, j])
                table.isetitem(j, codes)
            elif dtype.kind not in "fiub":
                table.isetitem(j, _respelt(table.iloc[:, j], lines) if j in numeric else np.nan)
        numbers = table.to_numpy(float, na_value=np.nan)
        for j in np.intersect1d(np.flatnonzero(np.isinf(numbers).any(axis=0)), numeric)[:1]:
            _respelt(table.iloc[:, j], lines)  # which refuses it
        return cls(numbers, texts, lines)


def _coded(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct texts of a column, and each row's index among them."""
    index, cells = column.factorize()
    texts = [from_cell(str(cell)) for cell in cells.tolist()] + [""] * int(index.min() < 0)
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.array(list(codes), str), np.array([codes[text] for text in texts])[index]


def _respelt(column: Any, lines: np.ndarray | None) -> np.ndarray:
    """The numbers in a column where some are spelt as only people spell them."""
    import pandas as pd

    text = column.astype("string").fillna("").str.strip().str.lower()
    text = text.str.replace(",", ".").str.replace("−", "-")
    values = pd.to_numeric(text.to_numpy(object), errors="coerce")
    for row in np.flatnonzero(~np.isfinite(values) & ~text.isin(MISSING).to_numpy())[:1]:
        place, cell = place_of(row, lines), str(column.iloc[row])[:40]
        raise InputError(f"On {place}, {cell!r} is not a number. Correct it, or remove its column.")
    return values


@dataclass
class Sheet(Generic[Header]):
    """A file whose header is understood.

    Attributes:
        head: The lines down to the header's end. `n_above` of them stand above its last row.
        below: The few rows after it.
    """

    path: Path
    delimiter: str
    header: Header
    width: int
    head: list[str]
    n_above: int
    below: list[list[str]]
    decimal: str = "."

    @classmethod
    def find(
        cls, path: Path, understand: Callable[[list[list[str]]], tuple[Header, int] | None]
    ) -> Self | None:
        """Look for the first rows that `understand` takes for a header of so many rows."""
        with path.open(encoding="utf-8-sig") as file:
            head = list(itertools.islice(file, _HEAD_LINES))
        for start in range(len(head)):
            for mark in sorted(",;\t|", key=head[start].count, reverse=True)[:2]:
                records = list(itertools.islice(_records(head[start:], mark, start + 1), 6))
                rows = [[from_cell(cell) for cell in row] for *_, row in records]
                if rows and (found := understand(rows)):
                    header, n = found
                    _, first, last, row = records[n - 1]
                    return cls(path, mark, header, len(row), head[:last], first - 1, rows[n:])
        return None

    def body(self, numeric: Sequence[int], textual: Sequence[int], ends: Collection[int]) -> Body:
        """Read the rows' chosen columns. A row may stop short at a column in `ends`."""
        cells = (cell for row in self.below for j, cell in enumerate(row) if j in numeric)
        self.decimal = "," if self.delimiter == ";" and "," in "".join(cells) else "."
        table, n_full = self._parsed(numeric, textual)
        lines = len(self.head) + 1 + np.arange(len(table))
        if len(table) != n_full or table.isna().to_numpy()[:, numeric].all(axis=1).any():
            rows, lines = np.array(list(self._filled_rows(ends)), int).reshape(-1, 2).T
            table = table.iloc[rows] if len(rows) < len(table) else table
        if not len(table):
            raise InputError("It has a header and no rows.")
        if worded := [j for j, d in enumerate(table.dtypes) if d.kind == "O" and j in numeric]:
            self._settle_decimal(table[numeric], worded, lines)
        return Body.of(table, numeric, textual, lines)

    def _parsed(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Any, int]:
        """A DataFrame with the empty rows too, and the number of rows if none is short, or else 0.

        pandas fills a short row in silence, but refuses a long one after the first. So a count of
        the delimiters shows whether the rows need a closer look.
        """
        import pandas as pd

        n_marks, n_lines, n_quotes, n_spaces = self._counts(f'{self.delimiter}\n" ')
        is_full = n_marks == n_lines * (self.width - 1) and not n_quotes
        is_full = is_full and bool(self.below) and len(self.below[0]) == self.width
        # Given a path it works on all cores, and miscounts any blank lines or quotes that it skips.
        is_plain = is_full and all(line.strip() and '"' not in line for line in self.head)
        by_path = is_plain and n_threads() >= (os.cpu_count() or 1)
        with (
            self.path.open(encoding="utf-8-sig") as file,
            warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
        ):
            list(itertools.islice(file, self.n_above))
            table = read_csv(
                self.path.absolute() if by_path else file, skiprows=self.n_above * by_path,
                sep=self.delimiter, decimal=self.decimal, header=0, names=range(self.width),
                usecols=None if is_full else range(self.width), index_col=False,
                dtype=dict.fromkeys(textual, "category") or None, keep_default_na=False,
                na_values=dict.fromkeys(numeric, MISSING) if textual else MISSING,
                skipinitialspace=n_spaces > 0, skip_blank_lines=False,
            )  # fmt: skip
        return table, n_lines * is_full

    def _counts(self, signs: str) -> list[int]:
        """How often each sign stands under the header, were the last line to have an ending."""
        counts = -np.array(["".join(self.head).count(sign) for sign in signs])
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK):
                codes = np.frombuffer(block, "u1")
                counts += [np.count_nonzero(codes == ord(sign)) for sign in signs]
        counts[signs.index("\n")] += codes[-1] != ord("\n")
        return counts.tolist()

    def _filled_rows(self, ends: Collection[int]) -> Iterator[tuple[int, int]]:
        """The index and the line of each row that is not empty. A damaged one is refused."""
        with self.path.open(encoding="utf-8-sig") as file:
            texts = (latest := text for text in itertools.islice(file, len(self.head), None))
            for index, line, _, row in _records(texts, self.delimiter, len(self.head) + 1):
                is_trimmed = latest.endswith("\n") and (len(row) in ends or not row[-1].strip())
                if (len(row) < self.width and not is_trimmed) or "".join(row[self.width :]).strip():
                    raise InputError(
                        f"{self.path}, line {line}, has {len(row)} cells where the header has "
                        f"{self.width}. It may be damaged or cut short."
                    )
                yield index, line

    def _settle_decimal(self, table: Any, worded: list[int], lines: np.ndarray) -> None:
        """Make sure that the cells with the other decimal mark can mean only one thing."""
        import pandas as pd

        other = "," if self.decimal == "." else "."
        odd = [
            (line, cell.strip())
            for j in worded
            for line, cell in zip(lines.tolist(), table[j].tolist(), strict=True)
            if isinstance(cell, str) and other in cell
        ]
        if not odd:
            return
        fractions = table.apply(pd.to_numeric, errors="coerce").to_numpy(float) % 1
        is_mixed = other == "." or (fractions > 0).any()
        are_thousands = all(_COULD_BE_THOUSANDS.fullmatch(cell) for _, cell in odd)
        if is_mixed or (are_thousands and self.delimiter != ";"):
            raise InputError(
                f"On line {odd[0][0]}, {odd[0][1]!r} could have a decimal mark or a thousands "
                "separator. Save the file with one decimal mark and no separators."
            )
        self.decimal = ","

    def copy_with(
        self, path: Path, lines: np.ndarray, columns: np.ndarray, values: np.ndarray
    ) -> None:
        """Copy the file, with `values` in the cells at `lines` and `columns`."""
        edits = defaultdict(list)
        for line, j, value in zip(lines.tolist(), columns.tolist(), values.tolist(), strict=True):
            edits[line].append((j, repr(value).replace(".", self.decimal).replace("nan", "")))
        with (
            self.path.open(encoding="utf-8", newline="") as old,
            path.open("w", encoding="utf-8", newline="") as new,
        ):
            numbered = enumerate(old, 1)
            for line, text in numbered:
                if line not in edits:
                    new.write(text)
                    continue
                rest = (text for _, text in numbered)  # for a quoted cell that goes on
                cells = next(csv.reader(itertools.chain([text], rest), delimiter=self.delimiter))
                for j, cell in edits[line]:
                    cells += [""] * (j + 1 - len(cells))
                    cells[j] = cell
                ending = text[len(text.rstrip("\r\n")) :]
                csv.writer(new, delimiter=self.delimiter, lineterminator=ending).writerow(cells)


def _records(
    lines: Iterable[str], delimiter: str, first_line: int
) -> Iterator[tuple[int, int, int, list[str]]]:
    """The index, first line, last line and cells of each row that is not empty."""
    reader, done = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for index, row in enumerate(reader):
            if "".join(row).strip():
                yield index, first_line + done, first_line + reader.line_num - 1, row
            done = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {first_line + done} is damaged ({error}).") from error
