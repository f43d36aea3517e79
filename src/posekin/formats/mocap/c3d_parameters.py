"""C3D's number encodings, and its section of named parameters. The reference is c3d.org."""

import math
import struct
from enum import IntEnum
from itertools import chain, count, takewhile

import numpy as np

from posekin.errors import InputError

BLOCK = 512
_TEXT, _BYTE, _INTEGER, _FLOAT = -1, 1, 2, 4
_MOST_BLOCKS = 255

Value = int | float | str | list[str] | np.ndarray


class Processor(IntEnum):
    """The kind of computer whose numbers the file holds."""

    INTEL = 84
    DEC = 85
    MIPS = 86

    def word(self, kind: str) -> np.dtype:
        """The type of a stored "i2", "u2" or "f4". Floats must also be `decoded`."""
        return np.dtype((">" if self is Processor.MIPS else "<") + kind)

    def decoded(self, stored: np.ndarray) -> np.ndarray:
        """Stored floats as numbers. DEC's have their halves exchanged, and are 4 times as large."""
        with np.errstate(invalid="ignore"):
            return _exchanged(stored) / 4 if self is Processor.DEC else stored

    def encoded(self, values: np.ndarray) -> np.ndarray:
        """Numbers as stored floats."""
        stored = (values + 0.0).astype(self.word("f4"))  # to a DEC, negative zero is no number
        return _exchanged(stored * 4) if self is Processor.DEC else stored


def _exchanged(floats: np.ndarray) -> np.ndarray:
    bits = floats.view("<u4")
    return (bits << 16 | bits >> 16).view("<f4")


class Parameters:
    """A file's parameters, by names such as "POINT:RATE". Each is a view of the file's bytes."""

    def __init__(self, data: np.ndarray) -> None:
        at = BLOCK * (int(data[0]) - 1) + 4
        if not BLOCK < at <= len(data) or data[at - 1] not in list(Processor):
            raise InputError("Its parameters are not where the header says: it is cut or damaged.")
        self.processor = Processor(data[at - 1])
        word = self.processor.word
        kinds = {_BYTE: word("u1"), _INTEGER: word("u2"), _FLOAT: word("f4")}
        # The section's stated size is often wrong, so follow the records' links to their end.
        first_frame = BLOCK * (int(data[16:18].view(word("u2"))[0]) - 1)
        end = min(len(data), first_frame if first_frame > at else at + _MOST_BLOCKS * BLOCK)
        raw, groups, found = data[:end].tobytes(), {}, []
        while at + 4 < end:
            n_letters, group = struct.unpack_from("bb", raw, at)
            place = at + 2 + abs(n_letters)  # a negative count means locked
            if not n_letters or not group or place + 4 > end:
                break
            name = raw[at + 2 : place].decode(errors="replace").strip().upper()
            if group < 0:
                groups[-group] = name
            else:
                kind, n_axes = struct.unpack_from("bB", raw, place + 2)
                shape, first = tuple(raw[place + 4 : place + 4 + n_axes]), place + 4 + n_axes
                size = abs(kind) * math.prod(shape)
                if kind not in (_TEXT, *kinds) or first + size > end:
                    raise InputError(f"The parameter {name!r}, at byte {at:,}, is cut or damaged.")
                dtype = f"S{max([1, *shape[:1]])}" if kind == _TEXT else kinds[kind]
                found.append((group, name, data[first : first + size].view(dtype)))
            (step,) = struct.unpack_from(word("u2").str[0] + "H", raw, place)
            at = place + step if step else end
        self.named = {f"{groups.get(group)}:{name}": values for group, name, values in found}

    def _stored(self, name: str, kinds: str) -> np.ndarray:
        """A parameter's values, or none if it is absent or its dtype is not of these `kinds`."""
        values = self.named.get(name)
        return values if values is not None and values.dtype.kind in kinds else np.empty(0, "u1")

    def numbers(self, name: str) -> np.ndarray:
        """A parameter's finite numbers, with integers unsigned."""
        stored = self._stored(name, "uf")
        values = self.processor.decoded(stored) if stored.dtype.kind == "f" else stored
        return values[np.isfinite(values)].astype(float)

    def number(self, name: str) -> float:
        """A parameter's first number, or 0."""
        return float(self.numbers(name)[:1].sum())

    def count(self, name: str) -> int:
        """A count that may be too large for one integer, and then takes two, the low one first."""
        return int(self.number(name) + 2**16 * self.numbers(name)[1:2].sum())

    def recount(self, name: str, value: int) -> None:
        """Overwrite a `count` in the file's bytes, if it is there."""
        stored = self._stored(name, "uf")
        if stored.dtype.kind == "f":
            stored[:1] = self.processor.encoded(np.array([value]))
        elif stored.itemsize == 2:
            stored[:2] = divmod(value, 2**16)[::-1] if len(stored) > 1 else min(value, 2**16 - 1)

    def texts(self, name: str) -> list[str]:
        """A parameter's strings, with those of its continuations: LABELS, LABELS2..."""
        parts = takewhile(self.named.__contains__, chain([name], (f"{name}{i}" for i in count(2))))
        cells = [cell for part in parts for cell in self._stored(part, "S").tolist()]
        return [cell.partition(b"\0")[0].decode(errors="replace").strip() for cell in cells]

    def text(self, name: str) -> str:
        """A parameter's first string, or an empty one."""
        return "".join(self.texts(name)[:1])


def packed(groups: dict[str, dict[str, Value]]) -> bytes:
    """The parameter section of an Intel file, in whole blocks."""
    records = []
    for number, (group, parameters) in enumerate(groups.items(), 1):
        records.append(_record(-number, group, b""))
        records += [_record(number, name, _value(value)) for name, value in parameters.items()]
    body = b"".join(records) + b"\0\0"
    n_blocks = -(-(4 + len(body)) // BLOCK)
    if n_blocks > _MOST_BLOCKS:
        raise InputError("C3D has no room for the names of so many keypoints. Write .trc or .npz.")
    return (bytes([1, 0x50, n_blocks, Processor.INTEL]) + body).ljust(n_blocks * BLOCK, b"\0")


def _record(group: int, name: str, content: bytes) -> bytes:
    """The final zero is the length of the description."""
    head = struct.pack("<bb", len(name), group) + name.encode()
    return head + struct.pack("<H", len(content) + 3) + content + b"\0"


def _value(value: Value) -> bytes:
    shape: tuple[int, ...]
    if isinstance(value, str):
        kind, shape, data = _TEXT, (len(value),), value.encode()
    elif isinstance(value, list):
        texts = [text.encode() for text in value]
        width = max(map(len, [b" ", *texts]))
        kind, shape, data = _TEXT, (width, len(texts)), b"".join(x.ljust(width) for x in texts)
    else:
        array = np.asarray(value)
        kind, word = (_FLOAT, "<f4") if array.dtype.kind == "f" else (_INTEGER, "<u2")
        shape, data = array.shape, array.astype(word).tobytes()
    return struct.pack("bB", kind, len(shape)) + bytes(shape) + data
