"""Text and numbers as the cells of a table."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson

MISSING = ["", "NaN", "nan", "-nan", "+nan", "NA", "na", "n/a", "#n/a", "<na>", "none", "null"]
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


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


def format_rows(values: np.ndarray, missing: str = "") -> list[str]:
    """Each row of a 2D array as comma-separated numbers that read back exactly."""
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].replace("null", missing).split("],[") if len(values) else []


def csv_lines(labels: Iterable[np.ndarray], numbers: np.ndarray) -> str:
    """A line for each row: the columns of `labels`, then `numbers`, with empty cells for NaN."""
    rows = zip(*map(as_cells, labels), format_rows(numbers), strict=True)
    return "\n".join(map(",".join, rows)) + "\n"


def read_csv(source: Any, **options: Any) -> Any:
    """`pandas.read_csv`, exact in the last digit. Before pandas 3.1 that is not its default."""
    import pandas as pd

    if np.lib.NumpyVersion(pd.__version__) < "3.1.0":
        options["float_precision"] = "round_trip"
    return pd.read_csv(source, **options)
