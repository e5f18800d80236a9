"""Checks the driver, NVRTC and TensorRT, and then the models on them."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from analyticsd.config.schema import Config, Runtime
from analyticsd.doctor.finding import Finding
from analyticsd.errors import AnalyticsError
from analyticsd.inference import open_device, wants_cuda
from analyticsd.inference.base import Device
from analyticsd.inference.sizes import models_for_device, runtime_for_cameras
from analyticsd.models.model_set import ModelSet

_EXTRA = "install analyticsd with the extra for this machine: cuda12, cuda13, rtx or jetson"
_DRIVER = (
    "get nvidia-smi to list the GPU for this user (on a Jetson, join the groups video and render), "
    "or set runtime.device to a GPU that it lists"
)
_NVRTC = f"{_EXTRA}; its CUDA version must not be above the driver's"
_TENSORRT = f"{_EXTRA}; on a Jetson, make the environment with --system-site-packages"
_MODELS = "correct [detector] or [classifier]; `analyticsd check MODEL` says what a model takes"
# NVIDIA's packages report a library that is missing or does not match in each of these ways.
_BROKEN = AnalyticsError, ImportError, OSError, RuntimeError, TypeError


class Opened(NamedTuple):
    models: ModelSet
    device: Device


def check_device(config: Config) -> Generator[Finding, None, Opened | None]:
    """Opens the device as the daemon does, which builds any engine that is not in the cache."""
    findings = list(_check_stack(config.runtime))
    yield from findings
    try:
        models = models_for_device(config)
        names = ", ".join(models.hashes())
        if any(finding.verdict == "FAIL" for finding in findings):
            yield Finding("warn", "models", f"{names}: read, but not tried on the GPU")
            return None
        device = open_device(models, runtime_for_cameras(config))
    except AnalyticsError as error:
        yield Finding("FAIL", "models", str(error), _MODELS)
        return None
    yield Finding("ok", "models", f"{names}: ready on {device.name}")
    return Opened(models, device)


def _check_stack(runtime: Runtime) -> Iterator[Finding]:
    if not wants_cuda(runtime):
        why = "as configured" if runtime.device == "cpu" else "since there is no NVIDIA GPU"
        yield Finding("ok", "device", f"cpu, {why}; it needs no driver, NVRTC or TensorRT")
        return
    try:
        driver, architecture = _driver(int(runtime.device.partition(":")[2] or 0))
        yield Finding("ok", "driver", driver)
    except _BROKEN as error:
        yield _failure("driver", error, _EXTRA if isinstance(error, ImportError) else _DRIVER)
        architecture = None
    for subject, check, fix in ("NVRTC", _nvrtc, _NVRTC), ("TensorRT", _tensorrt, _TENSORRT):
        try:
            yield Finding("ok", subject, check(architecture))
        except _BROKEN as error:
            yield _failure(subject, error, fix)


def _failure(subject: str, error: Exception, fix: str) -> Finding:
    return Finding("FAIL", subject, str(error).partition("\n")[0], fix)


def _driver(index: int) -> tuple[str, str]:
    from cuda.bindings import driver as cu

    from analyticsd.inference.cuda.driver import Gpu, call

    gpu, version = Gpu(index), call(cu.cuDriverGetVersion)
    cuda = f"{version // 1000}.{version % 1000 // 10}"
    return f"CUDA {cuda} on {gpu.name} ({gpu.architecture})", gpu.architecture


def _nvrtc(architecture: str | None) -> str:
    from cuda.bindings import nvrtc

    from analyticsd.inference.cuda.compiler import Kernel

    _, major, minor = nvrtc.nvrtcVersion()
    if not architecture:
        return f"{major}.{minor} is installed"
    Kernel("resample", architecture)
    return f"{major}.{minor} compiles a kernel that the driver loads"


def _tensorrt(architecture: str | None) -> str:
    from analyticsd.inference.cuda.trt import LOGGER, VERSION, trt

    if not architecture:
        return f"{VERSION} is installed"
    if trt.Builder(LOGGER) is None:
        raise RuntimeError(LOGGER.last_error)
    return f"{VERSION} starts"
