"""Lets compiled code write JSON: ready-made phrases, and numbers. Each call returns its end."""

from collections.abc import Iterable

import numpy as np

from analyticsd.frames import Pixels as Bytes
from analyticsd.jit import compiled
from analyticsd.scene.tables import grown

NUMBER_BYTES = 20  # at most
_LARGEST = 1e13
_POINT, _MINUS, _ZERO = b".-0"


class Phrases:
    """A row for each, ended by a zero or by the table's edge."""

    def __init__(self, phrases: Iterable[bytes] = ()) -> None:
        self.table: Bytes = np.zeros((0, 0), np.uint8)
        for index, phrase in enumerate(phrases):
            self[index] = phrase

    def __setitem__(self, index: int, phrase: bytes) -> None:
        self.table = grown(self.table, 1 << index.bit_length(), len(phrase))
        self.table[index] = constant(phrase.ljust(self.width, b"\0"))

    @property
    def width(self) -> int:
        return int(self.table.shape[1])


def constant(phrase: bytes) -> Bytes:
    return np.frombuffer(phrase, np.uint8)


@compiled
def put(text: Bytes, at: int, phrase: Bytes) -> int:
    for byte in phrase:
        if not byte:
            break
        text[np.uintp(at)], at = byte, at + 1
    return at


@compiled
def put_whole(text: Bytes, at: int, whole: int) -> int:
    end, rest = at + 1, whole // 10
    while rest:
        end, rest = end + 1, rest // 10
    for digit in range(end - 1, at - 1, -1):
        text[digit], whole = _ZERO + whole % 10, whole // 10
    return end


@compiled
def put_rounded(text: Bytes, at: int, value: float, scale: int) -> int:
    """With a `scale` of 100, to two decimals, or one where that says the same."""
    if value < 0:
        text[at], at = _MINUS, at + 1
    size = abs(value) if abs(value) < _LARGEST else _LARGEST
    whole, fraction = divmod(int(np.rint(size * scale)), scale)
    point = put_whole(text, at, whole)
    end = put_whole(text, point, scale + fraction)  # its leading 1 keeps the zeros
    text[point] = _POINT
    while end > point + 2 and text[end - 1] == _ZERO:
        end -= 1
    return end
