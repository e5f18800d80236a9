"""Each frame's objects straight as JSON, byte for byte as msgspec would encode them.

Making the objects only to encode them would be half of the batch loop's work. Instead compiled
code writes a format string with the numbers, and each track's own ending is filled in.
"""

from collections.abc import Iterable

import numpy as np
from msgspec import Raw
from msgspec.json import encode

from analyticsd.frames import Pixels as Bytes
from analyticsd.jit import compiled, entry_point
from analyticsd.messages import Object
from analyticsd.scene.batch import Batch
from analyticsd.scene.ledger import Track
from analyticsd.scene.records import Record, Table

_ENDING_AT = len(encode(Object("", 0, []))) - 1
_LARGEST = 1e9
_ROOM = 160  # bytes for an object, less its opening, when its nine numbers are that large
_BOX, _HEAD, _ENDING, _BREAK = (
    np.frombuffer(text, np.uint8) for text in (b',"box":[', b',"head":[', b"%b", b"]\n")
)
_OPEN, _CLOSE, _COMMA, _POINT, _MINUS, _ZERO = b"[],.-0"


class Listing:
    def __init__(self, labels: list[str]) -> None:
        openings = [b'{"label":%b,"score":' % encode(name).replace(b"%", b"%%") for name in labels]
        self._openings = np.array(openings).view(np.uint8).reshape(len(labels), -1)

    def __call__(self, batch: Batch, tracks: Iterable[Track]) -> list[Raw]:
        """`tracks` has one for each sighting."""
        room = len(batch.sightings) * (self._openings.shape[1] + _ROOM) + 3 * len(batch.views)
        text = np.empty(room, np.uint8)
        size = _write(batch.sightings, np.array(batch.starts), self._openings, text)
        endings = [track.ending or _ending(track) for track in tracks]
        lines = (bytes(text.data[:size]) % tuple(endings)).split(b"\n")
        return list(map(Raw, lines[:-1]))


def _ending(track: Track) -> bytes:
    blank = Object("", 0, [], None, track.id, track.zones, track.attributes)
    track.ending = encode(blank)[_ENDING_AT:]
    return track.ending


@entry_point
def _write(sightings: Table, starts: Table, openings: Bytes, text: Bytes) -> int:
    """A line for each frame. Returns the length."""
    at = 0
    for frame in range(len(starts) - 1):
        text[at], at = _OPEN, at + 1
        for index in range(starts[frame], starts[frame + 1]):
            sighting = sightings[index]
            if index > starts[frame]:
                text[at], at = _COMMA, at + 1
            at = _number(text, _put(text, at, openings[sighting.kind]), sighting.score)
            at = _corners(text, _put(text, at, _BOX), sighting.box)
            if sighting.head_score:
                at = _corners(text, _put(text, at, _HEAD), sighting.head)
            at = _put(text, at, _ENDING)
        at = _put(text, at, _BREAK)
    return at


@compiled
def _put(text: Bytes, at: int, padded: Bytes) -> int:
    for byte in padded:
        if byte:
            text[at], at = byte, at + 1
    return at


@compiled
def _corners(text: Bytes, at: int, box: Record) -> int:
    for value in (box.x1, box.y1, box.x2, box.y2):
        at = _number(text, at, value)
        text[at], at = _COMMA, at + 1
    text[at - 1] = _CLOSE
    return at


@compiled
def _number(text: Bytes, at: int, value: float) -> int:
    """To two decimals, or one where that says the same."""
    if value < 0:
        text[at], at = _MINUS, at + 1
    size = abs(value) if abs(value) < _LARGEST else _LARGEST
    whole, hundredths = divmod(int(np.rint(size * 100)), 100)
    point, rest = at + 1, whole // 10
    while rest:
        point, rest = point + 1, rest // 10
    for digit in range(point - 1, at - 1, -1):
        text[digit], whole = _ZERO + whole % 10, whole // 10
    text[point], text[point + 1] = _POINT, _ZERO + hundredths // 10
    if hundredths % 10 == 0:
        return point + 2
    text[point + 2] = _ZERO + hundredths % 10
    return point + 3
