"""The bundled detector's input size, and the largest batch, unless the user gives them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec

from analyticsd.config.schema import Camera, Config, Runtime
from analyticsd.errors import AnalyticsError
from analyticsd.frames import Frame
from analyticsd.inference import wants_cuda
from analyticsd.models.formats import Size
from analyticsd.models.model_set import ModelSet, load_models
from analyticsd.models.specs import Detector, Grid

_LEAST = 640, 384
_ON_A_GPU = (960, 544), (768, 448)
# Input pixels a second. It is under a fifth of an H100's rate, since other GPUs' are slower.
_FOR_A_MULTIPROCESSOR = 4e6
_USUAL_FPS = 30
_MOST_ON_A_CPU = 768 * 432  # pixels of picture
_STRIDE = 32
# Past this rate, batches of 32 leave too little time to catch up after a burst.
MANY_FPS, BATCH_FOR_MANY = 3600, 64


def runtime_for_cameras(config: Config) -> Runtime:
    if config.runtime.max_batch or total_fps(config.cameras) <= MANY_FPS:
        return config.runtime
    return msgspec.structs.replace(config.runtime, max_batch=BATCH_FOR_MANY)


def models_for_device(config: Config) -> ModelSet:
    """The models as the daemon runs them. A larger input finds smaller people."""
    if config.detector.model or config.detector.size:
        return load_models(config)
    if not wants_cuda(config.runtime):
        models = load_models(config)
        return replace(models, detector=replace(models.detector, fits_frames=True))
    multiprocessors = 0
    with suppress(AnalyticsError, ImportError):  # it recurs when the device is opened
        from analyticsd.inference.cuda.driver import gpu_for

        multiprocessors = gpu_for(config.runtime).multiprocessors
    return models_on_a_gpu(config, multiprocessors)


def models_on_a_gpu(config: Config, multiprocessors: int) -> ModelSet:
    size, most_fps = size_on_a_gpu(config.cameras, multiprocessors)
    table = msgspec.structs.replace(config.detector, size=size)
    models = load_models(msgspec.structs.replace(config, detector=table))
    return replace(models, detector=replace(models.detector, most_fps=most_fps))


def size_on_a_gpu(cameras: Sequence[Camera], multiprocessors: int) -> tuple[Size, float]:
    """An engine's one size, and the `total_fps` that it has room for."""
    for size in _ON_A_GPU:
        most_fps = multiprocessors * _FOR_A_MULTIPROCESSOR / math.prod(size)
        if 0 < total_fps(cameras) <= most_fps:  # with no cameras yet, any number may come
            return size, most_fps
    return _LEAST, math.inf


def total_fps(cameras: Sequence[Camera]) -> float:
    return sum(camera.max_fps or _USUAL_FPS for camera in cameras if camera.enabled)


def size_on_a_cpu(frame: Frame) -> Size:
    """The shape of the camera's `roi`, so that no time goes on padding. A small picture is
    enlarged only to fit the least size."""
    left, top, right, bottom = frame.camera.roi
    width = max(frame.width * (right - left), 1) * frame.aspect
    height = max(frame.height * (bottom - top), 1)
    least = min(_LEAST[0] / width, _LEAST[1] / height)
    scale = max(least, min(math.sqrt(_MOST_ON_A_CPU / (width * height)), 1))
    columns, rows = (math.ceil(max(round(side * scale), 1) / _STRIDE) for side in (width, height))
    return columns * _STRIDE, rows * _STRIDE


def resized(detector: Detector, size: Size) -> Detector:
    """One that `fits_frames`, for another input. Its graph stays as it is."""
    (width, height), strides = size, (int(grid.anchor[0]) for grid in detector.decoding.grids)
    grids = tuple(Grid(width // stride, height // stride, (stride, stride)) for stride in strides)
    cells = sum(grid.columns * grid.rows for grid in grids)
    decoding = msgspec.structs.replace(detector.decoding, size=size, predictions=cells, grids=grids)
    canvas = replace(detector.canvas, width=width, height=height)
    return replace(detector, canvas=canvas, decoding=decoding)
