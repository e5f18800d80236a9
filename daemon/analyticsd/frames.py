"""What passes between cameras, devices and the scene."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from analyticsd.config.schema import Camera

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int32]
Pixels: TypeAlias = NDArray[np.uint8]


class Check(NamedTuple):
    """Marks a sleeping camera's keyframe. It is published only if it shows nobody."""

    since: float  # Unix time from which it stands for the frames that were left out
    answer: Callable[[bool], None]  # is told whether the camera sees someone


class Frame(msgspec.Struct, gc=False):
    """One decoded picture. A batch is a list of these, with at most one from each camera."""

    camera: Camera
    time: float  # Unix time at which its data arrived
    pts: float  # the stream's clock in seconds, repaired so that it only rises
    width: int
    height: int
    picture: Any  # the pixels, in the form that `Device.uploader` gave them
    aspect: float = 1.0  # a stored pixel's width over its height; boxes are in stored pixels
    check: Check | None = None

    @property
    def display_size(self) -> tuple[int, int]:
        """In square pixels, with none lost."""
        return round(self.width * max(self.aspect, 1)), round(self.height / min(self.aspect, 1))


class Detections(NamedTuple):
    """A batch's boxes. Frame i has the rows from `starts[i]` to `starts[i + 1]`, best first."""

    rows: Floats  # x1, y1, x2, y2 (source pixels, clamped, never empty), score, class
    starts: Ints


class Crops(NamedTuple):
    """Boxes that one classifier should look at."""

    frames: Ints  # each box's index in the batch
    boxes: Floats  # x1, y1, x2, y2 in source pixels


class Encoded(NamedTuple):
    """Messages as they go on the wire: a topic and a payload for each, end to end."""

    text: Pixels
    ends: NDArray[np.int64]

    def parts(self, first: int = 0, step: int = 1) -> list[bytes]:
        text, edges = self.text.data, [0, *self.ends.tolist()]
        return [text[edges[n] : edges[n + 1]].tobytes() for n in range(first, len(edges) - 1, step)]
