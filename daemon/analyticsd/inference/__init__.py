"""Where the networks run: `cuda` is the product, and `cpu` the reference."""

from pathlib import Path

from analyticsd.config.schema import Runtime
from analyticsd.errors import AnalyticsError, ConfigError
from analyticsd.inference.base import Device
from analyticsd.models.model_set import ModelSet
from analyticsd.threads import start_thread

# A driver's node, a Jetson's release file, and WSL's driver.
_SIGNS_OF_A_GPU = ("/dev/nvidiactl", "/etc/nv_tegra_release", "/usr/lib/wsl/lib/libcuda.so.1")


def open_device(models: ModelSet, runtime: Runtime) -> Device:
    if wants_cuda(runtime):
        try:
            from analyticsd.inference.cuda.device import CudaDevice
        except ImportError as error:
            raise missing_extra(error) from None
        return CudaDevice(models, runtime)
    if runtime.decode == "nvdec":
        raise ConfigError('runtime.decode: "nvdec" needs the cuda device')
    from analyticsd.inference.cpu import CpuDevice

    return CpuDevice(models, runtime.batch)


def wake_device(runtime: Runtime) -> None:
    """Starts the driver in the background. Any failure recurs in `open_device`."""

    def wake() -> None:
        from analyticsd.inference.cuda.driver import gpu_for

        gpu_for(runtime)

    if wants_cuda(runtime):
        start_thread("wake", wake)


def wants_cuda(runtime: Runtime) -> bool:
    """A GPU with a broken driver is an error to report, not a reason to crawl on the CPU."""
    return has_nvidia_gpu() if runtime.device == "auto" else runtime.device != "cpu"


def has_nvidia_gpu() -> bool:
    return any(Path(sign).exists() for sign in _SIGNS_OF_A_GPU) or any(
        (slot / "vendor").read_text().strip() == "0x10de"
        and (slot / "class").read_text().startswith("0x03")  # a display or 3D controller
        for slot in Path("/sys/bus/pci/devices").glob("*")
    )


def missing_extra(error: ImportError) -> AnalyticsError:
    return AnalyticsError(
        f"the cuda device cannot start ({error}); install analyticsd with the extra for this "
        "machine (cuda12, cuda13, rtx or jetson), or pass --set runtime.device=cpu"
    )
