"""The narrow interface that both devices offer."""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec
import numpy as np

from analyticsd.decode.base import GStreamer, Nvdec
from analyticsd.decode.yuv import GpuYuv, Yuv
from analyticsd.frames import Crops, Detections, Floats, Frame, Pixels

# A batch's boxes, and for each frame how many more there was no room for.
Detected = tuple[Detections, list[int]]
Classifying = Callable[[], Floats]  # waits for the answers


def no_crops(width: int) -> Classifying:
    return np.empty((0, width), np.float32).copy


class Detecting(Protocol):
    """As much of a `Future` as is needed, on any thread."""

    def done(self) -> bool: ...

    def result(self) -> Detected: ...


class Lease(msgspec.Struct):
    """Hands something back when its frame is dropped, wherever in the pipeline that happens."""

    what: Any
    give_back: Callable[[Any], None]

    def __del__(self) -> None:
        self.give_back(self.what)


class PictureBuffer(Protocol):
    """Room for one picture at a time, for the decode loop."""

    address: int  # where to copy the planes, end to end; 0 if they stay where they are

    def picture(self, planes: list[int], owner: object) -> Any:
        """The `Frame.picture` of the one in it, whose planes were decoded at these addresses."""


class Uploader(Protocol):
    def upload(self, pixels: Yuv | GpuYuv) -> Any:
        """Its `Frame.picture`."""

    def buffer(self, like: Yuv | GpuYuv) -> PictureBuffer: ...

    def can_spare(self, like: Yuv | GpuYuv) -> bool:
        """Whether a camera that could do without should take a `buffer` now."""


class Target(Protocol):
    """Where decoded pictures go."""

    @property
    def nvdec(self) -> Nvdec | None:
        """If they can be decoded straight into its memory."""

    @property
    def gstreamer(self) -> GStreamer | None:
        """If the hardware that decodes them is reached that way."""

    def uploader(self) -> Uploader:
        """For any thread."""


class Device(Target, Protocol):
    """The models may run at the same time, each for one thread at a time."""

    name: str
    max_batch: int
    in_flight: int  # how many batches may have been submitted and not yet waited for
    may_overflow: bool  # whether cameras go to the CPU when NVDEC is full
    plugin: bool  # whether the boxes are decoded inside a TensorRT engine
    graphs: bool  # whether the detector runs as a CUDA graph

    def submit(self, frames: list[Frame]) -> Detecting:
        """Starts the detector. The caller holds the frames until it has waited for the boxes."""

    def detect(self, frames: list[Frame]) -> Detected:
        """Submits and waits."""

    def submit_crops(self, classifier: int, frames: list[Frame], crops: Crops) -> Classifying:
        """Starts the model that has this index in `ModelSet.on_crops`, on frames that have been
        through `detect`. The caller holds them, and waits before it gives that model more."""

    def classify(self, classifier: int, frames: list[Frame], crops: Crops) -> Floats:
        """Submits crops and waits. There is one row for each."""

    def render(self, frame: Frame, side: int) -> Pixels:
        """The frame in BGR, at most `side` pixels each way. Any thread may ask."""

    def memory_used(self) -> int | None:
        """Bytes of a GPU's memory, by all processes. Any thread may ask."""
