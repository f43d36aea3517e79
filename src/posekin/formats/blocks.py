"""Long recordings go in and out of files some rows at a time, which bounds their memory."""

_NUMBERS_AT_ONCE = 2**16


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Consecutive ranges that cover `n_rows` rows of `width` numbers each."""
    step = 1 + _NUMBERS_AT_ONCE // width
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
