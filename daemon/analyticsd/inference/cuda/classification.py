"""Crops to probabilities."""

import weakref

import numpy as np

from analyticsd.frames import Crops, Floats, Frame
from analyticsd.inference import geometry
from analyticsd.inference.cuda.driver import Gpu
from analyticsd.inference.cuda.kernels import Resample
from analyticsd.inference.cuda.memory import PinnedBuffer
from analyticsd.inference.cuda.runner import Runner
from analyticsd.inference.cuda.trt import IS_RTX
from analyticsd.models.specs import Classifier

SIZES = (16, 96, 192) if IS_RTX else (16, 64, 128)  # as for the detector


class Classification:
    def __init__(self, gpu: Gpu, classifier: Classifier, runner: Runner, max_frames: int) -> None:
        self._classifier, self._runner = classifier, runner
        self._resample = Resample(gpu, max_frames, self._runner.max_batch)
        self._results = PinnedBuffer((self._runner.max_batch, classifier.width))
        this = weakref.proxy(self)  # as in `Detection`
        self._launches = self._runner.capture(lambda count: this._enqueue(count))

    def _enqueue(self, count: int) -> None:
        runner, stream = self._runner, self._runner.stream
        self._resample.launch(stream, count, self._classifier.canvas, runner.input.address)
        runner.enqueue(count)
        stream.copy(
            self._results.address, runner.output.address, self._results.array[:count].nbytes
        )

    def __call__(self, frames: list[Frame], crops: Crops) -> Floats:
        pictures = [frame.picture for frame in frames]
        placements = geometry.place_crops(frames, crops, self._classifier)
        results = np.empty((len(placements), self._classifier.width), np.float32)
        for start in range(0, len(results), self._runner.max_batch):
            chunk = slice(start, start + self._runner.max_batch)
            count = len(results[chunk])
            self._resample.fill(pictures, crops.frames[chunk], placements[chunk])
            self._launches[count]()
            self._runner.stream.wait()
            results[chunk] = self._results.array[:count]
        return results
