"""Runs the networks on ONNX Runtime."""

from functools import partial

import cv2
import numpy as np

from analyticsd.config.schema import MAX_BOXES
from analyticsd.decode.yuv import Yuv
from analyticsd.frames import Crops, Floats, Frame, Ints, Pixels
from analyticsd.inference import geometry, sizes
from analyticsd.inference.base import Classifying, Detected, Detecting
from analyticsd.inference.cpu import shrink
from analyticsd.inference.cpu.decode import decode
from analyticsd.inference.cpu.resample import resample, to_rgb
from analyticsd.inference.cpu.suppress import suppress
from analyticsd.inference.cpu.uploader import HostMemory
from analyticsd.models.files import BUNDLED
from analyticsd.models.model_set import ModelSet
from analyticsd.models.runtime import Session
from analyticsd.models.specs import Canvas
from analyticsd.threads import start_thread

# A CPU gains nothing from large batches, which only outgrow its caches and add latency.
_FRAMES_AT_ONCE = 2
_CROPS_AT_ONCE = 8


class CpuDevice(HostMemory):
    name = "cpu"
    in_flight = 2  # one batch leaves cores idle, in resampling and between the network's layers
    plugin = graphs = may_overflow = False

    def __init__(self, models: ModelSet, max_batch: int = _FRAMES_AT_ONCE) -> None:
        self.max_batch = min(max_batch, _FRAMES_AT_ONCE)
        self._models = models
        fits = models.detector.fits_frames  # the file takes any size, and the loaded graph one
        graph = (BUNDLED / "detector.onnx").read_bytes() if fits else models.detector.network.onnx
        self._detector = _Model(graph, 1)
        self._classifiers = [
            _Model(model.network.onnx, _CROPS_AT_ONCE if model.network.batched else 1)
            for model in models.on_crops
        ]
        shrink.compile_ahead()

    def submit(self, frames: list[Frame]) -> Detecting:
        return start_thread("detector", partial(self.detect, frames))

    def detect(self, frames: list[Frame]) -> Detected:
        found, placements = zip(*map(self._detect, frames), strict=True)
        tallies = np.array([(len(rows), excess) for rows, excess in found], np.int32)
        survivors = np.empty((len(frames), MAX_BOXES, 6), np.float32)
        for room, (rows, _) in zip(survivors, found, strict=True):
            room[: len(rows)] = rows
        return geometry.to_frames(survivors, tallies, np.concatenate(placements))

    def _detect(self, frame: Frame) -> tuple[tuple[Floats, int], Ints]:
        detector = self._models.detector
        if detector.fits_frames:
            detector = sizes.resized(detector, sizes.size_on_a_cpu(frame))
        placements = geometry.place_frames([frame], detector)
        raw = self._detector([frame.picture], placements, detector.canvas)
        return suppress(decode(raw, detector.decoding)[0], detector.suppression), placements

    def submit_crops(self, classifier: int, frames: list[Frame], crops: Crops) -> Classifying:
        return partial(self.classify, classifier, frames, crops)

    def classify(self, classifier: int, frames: list[Frame], crops: Crops) -> Floats:
        model = self._models.on_crops[classifier]
        pictures = [frames[index].picture for index in crops.frames]
        if not pictures:
            return np.empty((0, model.width), np.float32)
        placements = geometry.place_crops(frames, crops, model)
        return self._classifiers[classifier](pictures, placements, model.canvas)

    def render(self, frame: Frame, side: int) -> Pixels:
        rgb = to_rgb(frame.picture, geometry.place_thumbnail(frame, side))
        return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), np.uint8)

    def memory_used(self) -> None:
        return None


class _Model:
    def __init__(self, graph: bytes, at_once: int) -> None:
        self._session, self._at_once = Session(graph), at_once

    def __call__(self, pictures: list[Yuv], placements: Ints, canvas: Canvas) -> Floats:
        results: list[Floats] = []
        for start in range(0, len(pictures), self._at_once):
            batch = np.empty((min(self._at_once, len(pictures) - start), *canvas.shape), np.float32)
            for index, out in enumerate(batch, start):
                resample(pictures[index], placements[index], canvas, out)
            results += self._session(batch).values()
        return np.concatenate(results)
