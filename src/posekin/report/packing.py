"""Numbers, packed small for the page. `web/recording.js` unpacks them."""

import base64
import json
import math
import zlib
from typing import NamedTuple

import numpy as np

MOST_STEPS = 2**29 - 1  # from zero, so that a difference, doubled, fits 32 bits


class Channel(NamedTuple):
    """Values (rows, ...), kept to the nearest `step`. `smooth` ones change little between rows."""

    values: np.ndarray | None  # None leaves the channel out
    step: float = 1.0
    smooth: bool = False


Table = dict[str, Channel]


def pack(channels: Table) -> dict[str, object]:
    """The channels as one deflated, base64 string, with the layout that is needed to read it.

    Each value becomes a code: 0 for NaN, and else 1 plus its count of steps, folded so that the
    sign is the lowest bit. A smooth channel counts from the row before. The codes' lowest bytes
    come first, then the next, as far as any is not zero.
    """
    layout, parts, offset = {}, [], 0
    for name, (values, step, smooth) in channels.items():
        if values is None:
            continue
        scaled = values.reshape(len(values), math.prod(values.shape[1:])) / step
        known = ~np.isnan(scaled)
        steps = np.rint(np.where(known, scaled, 0).clip(-MOST_STEPS, MOST_STEPS)).astype("<i4")
        if smooth:
            steps[1:] = steps[1:] - steps[:-1]
        codes = (((steps << 1) ^ (steps >> 31)) + 1) * known
        n_bytes = (int(codes.max(initial=0)).bit_length() + 7) // 8
        parts.append(codes.ravel().view(np.uint8).reshape(-1, 4).T[:n_bytes].tobytes())
        layout[name] = [offset, *scaled.shape, n_bytes, float(step), smooth]
        offset += len(parts[-1])
    # Repeats are rare in measurements, and not looking for them is several times quicker.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    data = b"".join(map(deflater.compress, parts)) + deflater.flush()
    return {"layout": layout, "data": base64.b64encode(data).decode()}


def element(name: str, content: object) -> str:
    """JSON in an HTML element. With no `<` in it, no name from a file can end the element."""
    text = json.dumps(content, allow_nan=False, default=lambda array: array.tolist())
    text = text.replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>\n'
