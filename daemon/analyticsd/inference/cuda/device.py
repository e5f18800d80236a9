"""Runs the networks on TensorRT, between our kernels."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np
import structlog
from av.codec.hwaccel import hwdevices_available
from msgspec.structs import replace

from analyticsd.config.schema import Runtime
from analyticsd.decode import gstreamer_check
from analyticsd.errors import AnalyticsError, ConfigError
from analyticsd.frames import Crops, Floats, Frame, Pixels
from analyticsd.inference import geometry
from analyticsd.inference.base import Classifying, Detected, Detecting
from analyticsd.inference.cuda import classification, detection
from analyticsd.inference.cuda.driver import Gpu, Stream, gpu_for
from analyticsd.inference.cuda.kernels import Resample
from analyticsd.inference.cuda.memory import PinnedBuffer
from analyticsd.inference.cuda.provision import open_runner
from analyticsd.inference.cuda.runner import Runner
from analyticsd.inference.cuda.uploader import Uploader
from analyticsd.models import color_histogram
from analyticsd.models.model_set import ModelSet
from analyticsd.models.specs import Canvas, Classifier, Detector

log = structlog.get_logger()


class CudaDevice:
    in_flight = detection.IN_FLIGHT

    def __init__(self, models: ModelSet, runtime: Runtime) -> None:
        self.gpu = gpu = gpu_for(runtime)
        self.name = f"cuda:{gpu.index} {gpu.name}"
        nvdec = uses_nvdec(runtime, gpu.architecture)
        self.nvdec = gpu.nvdec() if nvdec else None
        on_orin = runtime.decode == "auto" and gpu.architecture == "sm_87"
        self.gstreamer = gstreamer_check.checked() if on_orin else None
        self.may_overflow = nvdec and runtime.decode == "auto"
        runner = _prepared(gpu, models.detector, runtime)
        self._detection = detection.Detection(gpu, models.detector, runner)
        self._classifications = [_classification(gpu, it, runtime) for it in models.on_crops]
        self._rendering, self._uploader = _Rendering(gpu), Uploader(gpu)
        self.max_batch = min(self._detection.runner.max_batch, runtime.batch)
        self.plugin = self._detection.runner.recipe.plugin
        self.graphs = self._detection.runner.graphs

    def uploader(self) -> Uploader:
        return self._uploader

    def submit(self, frames: list[Frame]) -> Detecting:
        self.gpu.enter()
        return self._detection.submit(frames)

    def detect(self, frames: list[Frame]) -> Detected:
        return self.submit(frames).result()

    def submit_crops(self, classifier: int, frames: list[Frame], crops: Crops) -> Classifying:
        self.gpu.enter()
        return self._classifications[classifier](frames, crops)

    def classify(self, classifier: int, frames: list[Frame], crops: Crops) -> Floats:
        return self.submit_crops(classifier, frames, crops)()

    def render(self, frame: Frame, side: int) -> Pixels:
        self.gpu.enter()
        return self._rendering(frame, side)

    def memory_used(self) -> int:
        return self.gpu.memory_used()


def uses_nvdec(runtime: Runtime, architecture: str) -> bool:
    if runtime.decode == "cpu" or (runtime.decode == "auto" and architecture == "sm_87"):
        return False  # FFmpeg cannot use an Orin's
    if "cuda" in hwdevices_available():
        return True
    problem = "this PyAV has no NVDEC; on aarch64 it needs PyAV 19, and so Python 3.12"
    if runtime.decode == "nvdec":
        raise ConfigError(f"runtime.decode: {problem}")
    log.warning(problem)
    return False


def _classification(
    gpu: Gpu, model: Classifier, runtime: Runtime
) -> Callable[[list[Frame], Crops], Classifying]:
    """Nobody asked for the colour histogram, so the daemon goes on without it if it must."""
    is_histogram = model.network.name == color_histogram.NAME
    if is_histogram:  # it is too small to gain from FP16 or a DLA
        runtime = replace(runtime, precision="fp32", dla_core=None)
    try:
        runner = _prepared(gpu, model, runtime)
        return classification.Classification(gpu, model, runner, runtime.batch).submit
    except AnalyticsError as error:
        if not is_histogram:
            raise
        log.warning("tracking by motion alone, without appearance", reason=str(error))
        return lambda _, crops: partial(np.full, (len(crops.frames), model.width), np.nan, "f4")


def _prepared(gpu: Gpu, model: Detector | Classifier, runtime: Runtime) -> Runner:
    """One at a time: builds have hung while another thread was preparing an engine."""
    sizes = detection.SIZES if isinstance(model, Detector) else classification.SIZES
    runner = open_runner(gpu, model, runtime, sizes)
    runner.prepare(sizes)
    if runner.recipe.dla_core is not None:
        runner.enqueue_directly("a DLA's work cannot be captured")
    elif not runtime.cuda_graphs:
        runner.enqueue_directly("runtime.cuda_graphs is false")
    return runner


class _Rendering:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._lock = gpu, threading.Lock()
        self._stream = Stream()
        self._resample = Resample(gpu, 1, 1)
        self._out = PinnedBuffer((1,))

    def __call__(self, frame: Frame, side: int) -> Pixels:
        placement = geometry.place_thumbnail(frame, side)
        width, height = placement[6:].tolist()
        canvas = Canvas(width, height, channels_last=True, bgr=True, offset=(0.5,) * 3)
        size = 3 * canvas.width * canvas.height
        with self._lock:
            if size > len(self._out.array):
                self._out = PinnedBuffer((size,))
            self._resample.fill([frame.picture], np.zeros(1, np.int32), placement[None])
            self._gpu.await_pictures(self._stream)
            self._resample.launch(self._stream, 1, canvas, self._out.address)
            self._stream.wait()
            return self._out.array[:size].reshape(canvas.shape).astype(np.uint8)
