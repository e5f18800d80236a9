"""Which pixels go where in a network's input, and how boxes come back. Both devices use it.

A placement is eight integers: x, y, width and height in the frame, then the same on the canvas.
The rest of the canvas is padding.
"""

import struct
from functools import lru_cache

import numpy as np

from analyticsd.config.schema import MAX_BOXES
from analyticsd.frames import Crops, Detections, Floats, Frame, Ints
from analyticsd.jit import entry_point
from analyticsd.models.model_set import ModelSet
from analyticsd.models.specs import Classifier, Detector

PADDING = 114  # the grey that YOLOs are trained with
_pack_size = struct.Struct("3f").pack  # NumPy is slow to read tuples


def place_frames(frames: list[Frame], detector: Detector) -> Ints:
    canvas = detector.canvas.width, detector.canvas.height
    letterbox = detector.letterbox
    rows = [_fit(f.width, f.height, f.aspect, f.camera.roi, canvas, letterbox) for f in frames]
    return np.frombuffer(b"".join(rows), np.int32).reshape(-1, 8)


@lru_cache(4096)
def _fit(
    width: int,
    height: int,
    aspect: float,
    roi: tuple[float, ...],
    canvas: tuple[int, int],
    letterbox: bool,
) -> bytes:
    x, y = min(round(roi[0] * width), width - 1), min(round(roi[1] * height), height - 1)
    size = max(round(roi[2] * width) - x, 1), max(round(roi[3] * height) - y, 1)
    fitted = scaled_to_fit((size[0] * aspect, size[1]), canvas) if letterbox else canvas
    corner = (canvas[0] - fitted[0]) // 2, (canvas[1] - fitted[1]) // 2
    return np.array([x, y, *size, *corner, *fitted], np.int32).tobytes()


def scaled_to_fit(size: tuple[float, float], room: tuple[int, int]) -> tuple[int, int]:
    scale = min(room[0] / size[0], room[1] / size[1])
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def place_thumbnail(frame: Frame, side: int) -> Ints:
    size = frame.display_size
    fitted = scaled_to_fit(size, (side, side)) if max(size) > side else size
    return np.array([0, 0, frame.width, frame.height, 0, 0, *fitted], np.int32)


def place_crops(frames: list[Frame], crops: Crops, classifier: Classifier) -> Ints:
    """What a crop wants from beyond the frame's edge becomes padding."""
    packed = bytearray().join([_pack_size(f.width, f.height, f.aspect) for f in frames])
    sizes = np.frombuffer(packed, np.float32).reshape(-1, 3)
    canvas, square = (
        (classifier.canvas.width, classifier.canvas.height),
        classifier.crop == "square",
    )
    return _place_crops(sizes, *crops, float(classifier.margin), square, canvas)


def to_frames(survivors: Floats, tallies: Ints, placements: Ints) -> tuple[Detections, list[int]]:
    """Maps each picture's surviving boxes from the canvas to its frame. Passes on its excess."""
    return Detections(*_to_frames(survivors, tallies, placements)), tallies[:, 1].tolist()


def compile_ahead(models: ModelSet) -> None:
    nothing = np.empty((0, MAX_BOXES, 6), np.float32), np.empty((0, 2), np.int32)
    to_frames(*nothing, place_frames([], models.detector))
    for classifier in models.on_crops:
        place_crops([], Crops(np.empty(0, np.int32), np.empty((0, 4), np.float32)), classifier)


# These two are compiled because NumPy would give up the GIL at each of its steps.


@entry_point
def _place_crops(
    sizes: Floats, owners: Ints, boxes: Floats, margin: float, square: bool, canvas: tuple[int, int]
) -> Ints:
    placements = np.empty((len(boxes), 8), np.int32)
    for index, box in enumerate(boxes):
        aspect = sizes[owners[index], 2]
        longer = max((box[2] - box[0]) * aspect, box[3] - box[1])
        for axis in range(2):
            first, last, limit = box[axis], box[axis + 2], sizes[owners[index], axis]
            side = longer if axis else longer / aspect
            size = max(np.rint((side if square else last - first) * margin), 1)
            corner = np.rint((first + last - size) / 2)
            start = min(max(corner, 0), limit)
            end = min(max(corner + size, start), limit)
            to_start = np.rint(min(max((start - corner) / size, 0), 1) * canvas[axis])
            to_end = np.rint(min(max((end - corner) / size, 0), 1) * canvas[axis])
            along = placements[index, axis::2]
            along[0], along[1], along[2], along[3] = start, end - start, to_start, to_end - to_start
    return placements


@entry_point
def _to_frames(survivors: Floats, tallies: Ints, placements: Ints) -> tuple[Floats, Ints]:
    rows = np.empty((tallies[:, 0].sum(), 6), np.float32)
    starts, count = np.zeros(len(tallies) + 1, np.int32), 0
    for picture, placement in enumerate(placements):
        for box in survivors[picture, : tallies[picture, 0]]:
            row = rows[count]
            for column in range(4):
                along = placement[column % 2 :: 2]
                share = min(max((box[column] - along[2]) / along[3], 0), 1)
                row[column] = along[0] + share * along[1]
            row[4], row[5] = box[4], box[5]
            count += min(row[2] - row[0], row[3] - row[1]) >= 1
        starts[picture + 1] = count
    return rows[:count], starts
