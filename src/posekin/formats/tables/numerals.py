"""Tables of numbers as text, exactly, at the speed of a JSON library."""

import numpy as np
import orjson


def format_rows(values: np.ndarray, missing: str = "") -> list[str]:
    """Each row of a 2D array as comma-separated numbers that read back exactly."""
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].replace("null", missing).split("],[") if len(values) else []
