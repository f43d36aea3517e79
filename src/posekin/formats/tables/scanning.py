"""A compiled loop over the cells of a long, tidy table."""

import numba
import numpy as np

SKIP, NUMBER, TEXT = 0, 1, 2

_POWERS = np.array([float(10**k) for k in range(23)])  # all exact
_SLOTS = 1024  # for recently seen texts
_NEWLINE, _QUOTE, _MINUS, _POINT, _ZERO, _E, _N, _A = b'\n"-.0ena'
_LOWER_CASE = 32


def scan(
    data: bytes, delimiter: str, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The numbers in lines of `len(kinds)` cells, or None if a line is not a plain full row.

    Also returns where in `data` there are texts, (T, 2), which their cells index, and numbers in
    unusual forms, (U, 3): start, stop and the flat index of the cell, which is left to fill.
    """
    if not data.endswith(b"\n"):
        return None
    numbers = np.empty(len(data) + len(kinds))
    texts, unusual = np.empty((len(data), 2), np.int64), np.empty((len(data), 3), np.int64)
    n_cells, n_texts, n_unusual = _scan(
        np.frombuffer(data, np.uint8), ord(delimiter), kinds, numbers, texts, unusual
    )
    if n_cells < 0:
        return None
    return numbers[:n_cells].reshape(-1, len(kinds)).copy(), texts[:n_texts], unusual[:n_unusual]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _scan(
    data: np.ndarray,
    delimiter: int,
    kinds: np.ndarray,
    numbers: np.ndarray,
    texts: np.ndarray,
    unusual: np.ndarray,
) -> tuple[int, int, int]:
    """`data` ends with a newline, which stops every inner loop."""
    recent = np.full(_SLOTS, -1)
    i = cell = n_texts = n_unusual = 0
    while i < len(data):
        line_start = i
        for column in range(len(kinds)):
            start, value, digest = i, np.nan, 0
            if kinds[column] == NUMBER:
                value, i = _number(data, i)
            parsed = i
            while data[i] != delimiter and data[i] != _NEWLINE:
                if data[i] == _QUOTE:
                    return -1, 0, 0
                digest = (digest * 31 + data[i]) % _SLOTS
                i += 1
            if (data[i] == _NEWLINE) != (column == len(kinds) - 1):
                return -1, 0, 0
            if kinds[column] == TEXT:
                known = recent[digest]
                if known < 0 or not _same(data, start, i, texts[known, 0], texts[known, 1]):
                    known = recent[digest] = n_texts
                    texts[known, 0], texts[known, 1] = start, i
                    n_texts += 1
                value = float(known)
            elif kinds[column] == NUMBER and parsed < i:
                unusual[n_unusual, 0], unusual[n_unusual, 1], unusual[n_unusual, 2] = start, i, cell
                n_unusual += 1
            numbers[cell] = value
            cell += 1
            i += 1
        if i - line_start == len(kinds):
            return -1, 0, 0
    return cell, n_texts, n_unusual


@numba.njit(cache=True, nogil=True, inline="always")
def _same(data: np.ndarray, start: int, stop: int, other: int, other_stop: int) -> bool:
    n = 0
    while start + n < stop and data[start + n] == data[other + n]:
        n += 1
    return n == stop - start == other_stop - other


@numba.njit(cache=True, nogil=True, inline="always", error_model="numpy")
def _number(data: np.ndarray, start: int) -> tuple[float, int]:
    """The number at `start` and where it ends; NaN and `start` if it is not a simple one."""

    def digits(i: int, value: int) -> tuple[int, int]:  # a closure spares counting references
        while _ZERO <= data[np.uint64(i)] <= _ZERO + 9:  # unsigned: no test for a negative index
            value = value * 10 + (data[np.uint64(i)] - _ZERO)
            i += 1
        return value, i

    first = start + (data[start] == _MINUS)
    mantissa, i = digits(first, 0)
    n_digits, decimals = i - first, 0
    if data[i] == _POINT:
        mantissa, stop = digits(i + 1, mantissa)
        decimals, i = stop - i - 1, stop
        n_digits += decimals
    if n_digits == 0:
        is_nan = data[i] | _LOWER_CASE == _N and data[i + 1] | _LOWER_CASE == _A
        return np.nan, i + 3 if is_nan and data[i + 2] | _LOWER_CASE == _N else start
    if data[i] | _LOWER_CASE == _E and data[i + 1] == _MINUS:
        exponent, stop = digits(i + 2, 0)
        if 0 < stop - i - 2 < 4:
            decimals, i = decimals + exponent, stop
    while n_digits > 18 and data[first] <= _ZERO:  # leading zeros, and the point among them
        n_digits -= data[first] == _ZERO
        first += 1
    if n_digits > 18 or decimals >= len(_POWERS):
        return np.nan, start
    value = _quotient(mantissa, _POWERS[decimals])
    return (-value if data[start] == _MINUS else value), i


@numba.njit(cache=True, nogil=True, inline="always", error_model="numpy")
def _quotient(mantissa: int, power: float) -> float:
    """Rounded once. Past 53 bits that takes the division's remainder, by Dekker's exact product."""
    high = float(mantissa)
    quotient = high / power
    if mantissa <= 2**53:
        return quotient
    (a, b), (c, d) = _halves(quotient), _halves(power)
    product = quotient * power
    error = ((a * c - product) + a * d + b * c) + b * d
    return quotient + ((high - product) - error + float(mantissa - int(high))) / power


@numba.njit(cache=True, nogil=True, inline="always")
def _halves(value: float) -> tuple[float, float]:
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high
