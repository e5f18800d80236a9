"""Crops to probabilities."""

import weakref
from functools import partial
from typing import NamedTuple

import numpy as np

from analyticsd.frames import Crops, Floats, Frame, Ints
from analyticsd.inference import geometry
from analyticsd.inference.base import Classifying
from analyticsd.inference.cuda.driver import Gpu
from analyticsd.inference.cuda.kernels import Resample
from analyticsd.inference.cuda.memory import PinnedBuffer
from analyticsd.inference.cuda.runner import Runner
from analyticsd.inference.cuda.trt import IS_RTX
from analyticsd.inference.cuda.uploader import Picture
from analyticsd.models.specs import Classifier

SIZES = (16, 96, 192) if IS_RTX else (16, 64, 128)  # as for the detector
_IN_FLIGHT = 4  # batches of crops for one wait, which takes longer than a batch does


class _Job(NamedTuple):
    pictures: list[Picture]
    owners: Ints
    placements: Ints


class Classification:
    def __init__(self, gpu: Gpu, classifier: Classifier, runner: Runner, max_frames: int) -> None:
        self._classifier, self._runner = classifier, runner
        self._room = _IN_FLIGHT * runner.max_batch
        self._resamples = [Resample(gpu, max_frames, runner.max_batch) for _ in range(_IN_FLIGHT)]
        self._results = PinnedBuffer((self._room, classifier.width))
        work = partial(Classification._enqueue, weakref.proxy(self))  # as in `Detection`
        self._launches = [runner.capture(partial(work, batch)) for batch in range(_IN_FLIGHT)]

    def submit(self, frames: list[Frame], crops: Crops) -> Classifying:
        placements = geometry.place_crops(frames, crops, self._classifier)
        job = _Job([frame.picture for frame in frames], crops.frames, placements)
        self._launch(job, 0)
        return partial(self._collect, job)

    def _launch(self, job: _Job, first: int) -> None:
        """As many crops as there is room for."""
        size, stop = self._runner.max_batch, min(first + self._room, len(job.owners))
        for batch, start in enumerate(range(first, stop, size)):
            owners, placements = job.owners[start:][:size], job.placements[start:][:size]
            self._resamples[batch].fill(job.pictures, owners, placements)
            self._launches[batch][len(owners)]()

    def _collect(self, job: _Job) -> Floats:
        rows = bytearray()  # NumPy would release the GIL to copy
        for first in range(0, len(job.owners), self._room):
            if first:
                self._launch(job, first)
            self._runner.stream.wait()
            rows += self._results.array[: len(job.owners) - first].data
        return np.frombuffer(rows, np.float32).reshape(-1, self._classifier.width)

    def _enqueue(self, batch: int, count: int) -> None:
        runner, stream, row = self._runner, self._runner.stream, self._results.array[0].nbytes
        self._resamples[batch].launch(stream, count, self._classifier.canvas, runner.input.address)
        runner.enqueue(count)
        results = self._results.address + batch * runner.max_batch * row
        stream.copy(results, runner.output.address, count * row)
