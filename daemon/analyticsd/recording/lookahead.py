"""Classifies crops for many frames in one call, though the frames are analysed one by one.

Which crops a frame needs depends on the answers for the frames before it. But they are among the
detector's boxes, and an accelerator takes little longer for a hundred crops than for one. So a
call takes along the boxes of the frames that follow, and those frames find their answers waiting.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from analyticsd.analytics.scene import Scene
from analyticsd.frames import Crops, Detections, Floats, Frame, Ints
from analyticsd.inference.base import Device
from analyticsd.jit import entry_point
from analyticsd.records import NONE

CROPS_AT_ONCE = 96  # one run of a classifier's engine

_Key = tuple[float, ...]  # a frame's index in the batch, and a box


class Lookahead:
    """Stands for the device in each source's scene."""

    def __init__(self, scene: Scene) -> None:
        self._device, self._models = scene.device(), scene.models.on_crops
        labels = scene.labels
        self._classes = [labels.kind_of_class == labels.kinds.get(m.on, NONE) for m in self._models]
        [camera] = scene.config.cameras
        self._confidence = float(camera.confidence or scene.models.detector.confidence)
        self.end()

    def device(self) -> Device:
        """A CPU gains nothing from larger calls."""
        return self._device if self._device.name == "cpu" else cast(Device, self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._device, name)

    def begin(self, frames: list[Frame], detections: Detections) -> None:
        """Before a batch's frames are analysed, in their order."""
        self._frames, self._detections = frames, detections
        self._indices = {id(frame): index for index, frame in enumerate(frames)}

    def end(self) -> None:
        self._frames, self._indices = [], {}
        self._answers: list[dict[_Key, Floats]] = [{} for _ in self._models]
        self._reached = [0] * len(self._models)  # the first frame that no call has taken along

    def classify(self, classifier: int, frames: list[Frame], crops: Crops) -> Floats:
        if (index := self._indices.get(id(frames[0]))) is None:
            return self._device.classify(classifier, frames, crops)
        if index >= self._reached[classifier]:
            return self._classify_ahead(classifier, index, crops)
        try:
            known = self._answers[classifier]
            return np.array([known[(index, *box)] for box in crops.boxes.tolist()])
        except KeyError:  # such as a head that was estimated
            return self._device.classify(classifier, frames, crops)

    def _classify_ahead(self, classifier: int, index: int, crops: Crops) -> Floats:
        wanted = self._classes[classifier], self._confidence, float(self._models[classifier].min_px)
        rows, starts = self._detections
        owners, boxes, stop = _with_later_boxes(index, crops.boxes, rows, starts, *wanted)
        answers = self._device.classify(classifier, self._frames, Crops(owners, boxes))
        keys = zip(owners.tolist(), *boxes.T.tolist(), strict=True)
        self._answers[classifier] = dict(zip(keys, answers, strict=True))
        self._reached[classifier] = stop
        return answers[: len(crops.frames)]


@entry_point
def _with_later_boxes(
    index: int,
    needed: Floats,
    rows: Floats,
    starts: Ints,
    classes: NDArray[np.bool_],
    confidence: float,
    min_px: float,
) -> tuple[Ints, Floats, int]:
    """Frame `index`'s crops, and those of as many whole frames after it as fit; and the first frame
    left out. One that is missing costs a call, and changes no answer.

    It is compiled because NumPy would give the GIL to the decode threads at each of its steps.
    """
    room = max(CROPS_AT_ONCE, len(needed))
    owners, boxes = np.empty(room, np.int32), np.empty((room, 4), np.float32)
    for count in range(len(needed)):
        owners[count] = index
        for side in range(4):
            boxes[count, side] = needed[count, side]
    count = len(needed)
    for frame in range(index + 1, len(starts) - 1):
        before = count
        for row in rows[starts[frame] : starts[frame + 1]]:
            large = max(row[2] - row[0], row[3] - row[1]) >= min_px
            if not (classes[int(row[5])] and row[4] >= confidence - 1e-6 and large):
                continue
            if count == room:
                return owners[:before], boxes[:before], frame
            for side in range(4):  # as `tracking.geometry.store` rounds
                boxes[count, side] = np.rint(np.float64(row[side]) * 10) / 10
            owners[count], count = frame, count + 1
    return owners[:count], boxes[:count], len(starts) - 1
