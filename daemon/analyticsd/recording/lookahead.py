"""Classifies crops for a whole batch at once, though its frames are analysed one by one.

Which crops a frame needs depends on the answers for the frames before it. But they are among the
detector's boxes, and an accelerator takes little longer for a hundred crops than for one. So all
are classified ahead, on another thread, and each frame finds its answers waiting.
"""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from analyticsd.analytics.scene import Scene, checked, plain
from analyticsd.frames import Crops, Detections, Floats, Frame, Ints
from analyticsd.inference.base import Classifying, Device, no_crops
from analyticsd.jit import compiled, entry_point, monomorphic
from analyticsd.records import NONE

_MOST_OF_A_FRAME = 64  # crops; more take longer than a call for the few that it needs


class Answers(NamedTuple):
    """One model's, for a batch. Frame i has the rows from `starts[i]` to `starts[i + 1]`."""

    boxes: Floats
    rows: Floats
    starts: Ints


class Lookahead:
    """Stands for the device in each source's scene."""

    def __init__(self, scene: Scene) -> None:
        self._device, self._lock = scene.device(), threading.Lock()
        [camera], models, labels = scene.config.cameras, scene.models, scene.labels
        self._confidence = float(camera.confidence or models.detector.confidence)
        allowed = set(models.attributes if camera.attributes is None else camera.attributes)
        used = [any(a.name in allowed for a in model.attributes) for model in models.classifiers]
        self._models = [
            (model, (labels.kind_of_class == labels.kinds.get(model.on, NONE)) & is_used)
            for model, is_used in zip(
                models.on_crops, (*used, scene.config.tracking.enabled), strict=False
            )
        ]
        self.begin([], [])

    def device(self) -> Device:
        """A CPU gains nothing from larger calls."""
        return self._device if self._device.name == "cpu" else cast(Device, self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._device, name)

    def answers(self, frames: list[Frame], detections: Detections) -> list[Answers]:
        """On the classify thread."""
        if self.device() is self._device:
            return []
        rows, starts = plain(detections.rows, np.float32), plain(detections.starts, np.int32)
        submitted = []
        with self._lock:
            for number, (model, classes) in enumerate(self._models):
                least = self._confidence, float(model.min_px if model.attributes else 0)
                owners, boxes, firsts = _candidates(rows, starts, classes, *least)
                waiting = no_crops(model.width)
                if len(boxes):
                    waiting = self._device.submit_crops(number, frames, Crops(owners, boxes))
                submitted.append((boxes, waiting, model.width, firsts))
            return [
                Answers(boxes, checked(waiting(), (len(boxes), width)), firsts)
                for boxes, waiting, width, firsts in submitted
            ]

    def begin(self, frames: list[Frame], answers: Sequence[Answers]) -> None:
        """Before a batch's frames are analysed."""
        self._indices = {id(frame): index for index, frame in enumerate(frames)}
        self._answers = answers

    def submit_crops(self, classifier: int, frames: list[Frame], crops: Crops) -> Classifying:
        return partial(self.classify, classifier, frames, crops)

    def classify(self, classifier: int, frames: list[Frame], crops: Crops) -> Floats:
        if (index := self._indices.get(id(frames[0]))) is not None:
            found = _look_up(*self._answers[classifier], index, crops.boxes)
            if len(found):
                return found
        with self._lock:  # such as for a head that was estimated
            return self._device.classify(classifier, frames, crops)


# These are compiled because NumPy would give the GIL to the decode threads at each of its steps.


@entry_point
def _candidates(
    rows: Floats, starts: Ints, classes: NDArray[np.bool_], confidence: float, min_px: float
) -> tuple[Ints, Floats, Ints]:
    """Each crop's frame and box, and each frame's first crop. One that is missing costs a call,
    and changes no answer."""
    owners, boxes = np.empty(len(rows), np.int32), np.empty((len(rows), 4), np.float32)
    firsts, count = np.zeros(len(starts), np.int32), 0
    for frame in range(len(starts) - 1):
        for row in rows[starts[frame] : starts[frame + 1]]:
            large = max(row[2] - row[0], row[3] - row[1]) >= min_px - 0.1
            if classes[int(row[5])] and row[4] >= confidence - 1e-6 and large:
                for side in range(4):  # as `tracking.geometry.store` rounds
                    boxes[count, side] = np.rint(np.float64(row[side]) * 10) / 10
                owners[count], count = frame, count + 1
        if count > firsts[frame] + _MOST_OF_A_FRAME:
            count = firsts[frame]
        firsts[frame + 1] = count
    return owners[:count], boxes[:count], firsts


@monomorphic
@entry_point
def _look_up(boxes: Floats, rows: Floats, starts: Ints, frame: int, needed: Floats) -> Floats:
    """A row for each needed box, or none if one is missing."""
    found = np.empty((len(needed), rows.shape[1]), np.float32)
    for index in range(len(needed)):
        at = starts[frame]
        while at < starts[frame + 1] and not _is_same(boxes[at], needed[index]):
            at += 1
        if at == starts[frame + 1]:
            return found[:0]
        for column in range(rows.shape[1]):
            found[index, column] = rows[at, column]
    return found


@compiled
def _is_same(a: Floats, b: Floats) -> bool:
    return bool(a[0] == b[0] and a[1] == b[1] and a[2] == b[2] and a[3] == b[3])
