"""On the CPU a picture is its planes."""

from dataclasses import dataclass

import numpy as np

from analyticsd.decode.yuv import GpuYuv, Yuv


class HostMemory:
    """The `Target` for pictures that stay where they were decoded."""

    nvdec = gstreamer = None

    def uploader(self) -> "HostMemory":
        return self

    def upload(self, pixels: Yuv | GpuYuv) -> Yuv | GpuYuv:
        return pixels

    def can_spare(self, like: Yuv | GpuYuv) -> bool:
        return True

    def buffer(self, like: Yuv | GpuYuv) -> "_Buffer":
        assert isinstance(like, Yuv)
        memory = np.empty(like.size, np.uint8)
        return _Buffer(memory.ctypes.data, like.laid_in(memory))


@dataclass
class _Buffer:
    address: int
    yuv: Yuv

    def picture(self, planes: list[int], owner: object) -> Yuv:
        return self.yuv._replace(owner=owner)
