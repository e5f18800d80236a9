"""What a batch comes to, in columns. Stages add to it, and sinks publish it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from analyticsd import messages
from analyticsd.frames import Encoded, Frame
from analyticsd.records import Table, grown, zeros
from analyticsd.tracking.records import Detection, FrameMeta

if TYPE_CHECKING:
    from analyticsd.inference.base import Detected
    from analyticsd.pictures import Capture


class Strings:
    """Text for compiled code: a row for each string, ended by a zero."""

    def __init__(self, texts: Sequence[bytes] = ()) -> None:
        width = max(map(len, texts), default=0) + 1
        self.table = np.array(texts, f"S{width}").view(np.uint8).reshape(-1, width)

    def __setitem__(self, index: int, text: bytes) -> None:
        if index >= len(self.table) or len(text) >= self.table.shape[1]:
            self.table = grown(self.table, 1 << index.bit_length(), len(text) + 1)
        self.table[index].data[: len(text) + 1] = text + b"\0"


class Column:
    """A field of the objects in frame messages: a number, or with `size` a list of numbers.

    With `values`, a number is a code: the index of the value to publish. With `size` too, the
    values are dicts, and an object's are merged. NaN and empty values are left out.
    """

    def __init__(
        self,
        name: str,
        size: int | None = None,
        *,
        decimals: int = 2,
        values: Iterable[object] | None = None,
    ) -> None:
        if not 0 <= decimals <= 7:
            raise ValueError("the JSON encoder has room for 7 decimals")
        self.name, self.size, self.scale = name, size, 10**decimals if values is None else 0
        brackets = b"" if size is None else b"[]" if values is None else b"{}"
        before, after = b",%b:%b" % (msgspec.json.encode(name), brackets[:1]), brackets[1:]
        self.strings = Strings([before, after, *map(self._text, values or ())])

    def __setitem__(self, code: int, value: object) -> None:
        self.strings[2 + code] = self._text(value)

    def _text(self, value: object) -> bytes:
        text = msgspec.json.encode(value) if value or type(value) in (int, float) else b""
        return text if self.size is None else text[1:-1]

    def clear(self) -> None:
        self.strings.table[2:, 0] = 0


@dataclass(slots=True)
class Results:
    """Frame i has the objects from `starts[i]` to `starts[i + 1]`. There may be no frames."""

    events: list[messages.Message] = field(default_factory=list)  # any message but a frame's
    frames: list[Frame] = field(default_factory=list)
    metadata: Table[FrameMeta] = field(default_factory=lambda: FrameMeta.table(0))
    detections: Table[Detection] = field(default_factory=lambda: Detection.table(0))
    starts: Table[int] = field(default_factory=lambda: zeros(1, np.int64))
    classifying: float = 0.0  # seconds spent waiting for classifiers
    cells: NDArray[np.float64] = field(init=False)  # a row for each object, of all its columns
    columns: Mapping[str, int | slice] = field(init=False)  # where each is in a row
    encoded: Encoded | None = None  # the frames' messages as JSON, once every stage has run
    detected: "Detected" = field(init=False)  # with frames: all that the detector gave
    ended: Mapping[str, str] = field(default_factory=dict)  # cameras whose tracks ended, and why
    # By id, for alerts that want a picture: their frame, if it shows them, and their zone or line.
    snapshots: "dict[str, tuple[Capture, str | None] | None]" = field(default_factory=dict)

    def __getitem__(self, column: str) -> NDArray[np.float64]:
        """A view, to read or write."""
        return self.cells[:, self.columns[column]]

    def payloads(self) -> list[bytes]:
        """Each frame's message as JSON, with every column."""
        return self.encoded.parts(1, 2) if self.encoded else []

    def payload(self, index: int) -> bytes:
        assert self.encoded
        start, end = self.encoded.ends[2 * index : 2 * index + 2]
        return self.encoded.text[start:end].tobytes()

    def frame_messages(self) -> list[messages.Frame]:
        """The same, with the fields that `messages.Object` has."""
        return [msgspec.json.decode(payload, type=messages.Frame) for payload in self.payloads()]


class Stage(Protocol):
    """Works on each batch in turn, on the analysis thread, in NumPy or Numba.

    When a camera's tracks end, it gets results with those events and no frames.
    """

    columns: Sequence[Column] = ()  # that it adds to the objects

    def start(self, results: Results) -> None:
        """May give the device work. In the call that follows, other cameras' tracks may be half
        updated."""
        return

    def __call__(self, results: Results) -> None: ...
