"""Frames to boxes. The next batch is queued while one runs, so the GPU never waits for Python."""

import itertools
import weakref
from functools import partial
from typing import NamedTuple

import numpy as np

from analyticsd.frames import Frame, Ints
from analyticsd.inference import geometry
from analyticsd.inference.base import Detected, Detecting
from analyticsd.inference.cuda.driver import Event, Gpu
from analyticsd.inference.cuda.kernels import Decode, Resample, Suppress
from analyticsd.inference.cuda.memory import DeviceBuffer
from analyticsd.inference.cuda.runner import Runner
from analyticsd.inference.cuda.trt import IS_RTX
from analyticsd.models.specs import Detector

IN_FLIGHT = 2
# On TensorRT-RTX each takes 50 MB of the host, and 0.2 s at each start.
SIZES = (1, 4, 16, 24, 32, 48, 64, 128) if IS_RTX else (1, 2, 4, 8, 16, 24, 32, 48, 64, 128)


class _BatchBuffers:
    """What the host writes and reads for one batch. The batches in flight share all else."""

    def __init__(self, gpu: Gpu, detector: Detector, size: int) -> None:
        self.resample = Resample(gpu, size, size)
        self.suppress = Suppress(gpu, detector.suppression, detector.decoding.predictions, size)
        self.finished = Event()


class _Submitted(NamedTuple):
    gpu: Gpu
    buffers: _BatchBuffers
    placements: Ints

    def done(self) -> bool:
        self.gpu.enter()
        return self.buffers.finished.has_passed()

    def result(self) -> Detected:
        self.gpu.enter()
        self.buffers.finished.wait()
        survivors = self.buffers.suppress.results(len(self.placements))
        return geometry.to_frames(*survivors, self.placements)


class Detection:
    def __init__(self, gpu: Gpu, detector: Detector, runner: Runner) -> None:
        self._gpu, self._detector, self.runner = gpu, detector, runner
        self._owners = np.arange(runner.max_batch, dtype=np.int32)
        self._decode, self._candidates = None, runner.output
        if not runner.recipe.plugin:
            self._decode = Decode(gpu, detector.decoding)
            self._candidates = DeviceBuffer(runner.max_batch * detector.decoding.predictions * 24)
        buffer_sets = [_BatchBuffers(gpu, detector, runner.max_batch) for _ in range(IN_FLIGHT)]
        # A direct launch keeps `work`. In a cycle, GPU memory might be freed during a capture.
        work = partial(Detection._enqueue, weakref.proxy(self))
        launches = [runner.capture(partial(work, buffers)) for buffers in buffer_sets]
        self._buffers = itertools.cycle(zip(buffer_sets, launches, strict=True))

    def submit(self, frames: list[Frame]) -> Detecting:
        (buffers, launches), stream, count = next(self._buffers), self.runner.stream, len(frames)
        placements = geometry.place_frames(frames, self._detector)
        buffers.resample.fill([frame.picture for frame in frames], self._owners[:count], placements)
        self._gpu.await_pictures(stream)
        launches[count]()
        buffers.finished.record(stream)
        return _Submitted(self._gpu, buffers, placements)

    def _enqueue(self, buffers: _BatchBuffers, count: int) -> None:
        runner, stream = self.runner, self.runner.stream
        buffers.resample.launch(stream, count, self._detector.canvas, runner.input.address)
        runner.enqueue(count)
        if self._decode:
            self._decode.launch(stream, count, runner.output.address, self._candidates.address)
        buffers.suppress.launch(stream, count, self._candidates.address)
