"""Decoded frames as planes of bytes, and what their values mean."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from analyticsd.frames import Pixels

_BT601, _BT709, _BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # red, blue
_WEIGHTS = {1: _BT709, 4: _BT601, 5: _BT601, 6: _BT601, 7: _BT709, 9: _BT2020, 10: _BT2020}


class Colors(NamedTuple):
    """With y' = (y - black) * y_gain and u, v less 128: r = y' + v_red * v, and so on."""

    black: float
    y_gain: float
    v_red: float
    u_green: float
    v_green: float
    u_blue: float


class Yuv(NamedTuple):
    y: Pixels
    u: Pixels
    v: Pixels
    colors: Colors
    owner: object = None  # keeps others from writing to the planes

    @property
    def size(self) -> int:
        return self.y.size + self.u.size + self.v.size

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [self.y.shape, self.u.shape, self.v.shape]

    def laid_in(self, memory: Pixels) -> "Yuv":
        """Planes of the same shapes, end to end in `memory`."""
        y, u, v = np.split(memory, [self.y.size, self.y.size + self.u.size])
        return Yuv(
            y.reshape(self.y.shape), u.reshape(self.u.shape), v.reshape(self.v.shape), self.colors
        )

    def moved_to(self, addresses: list[int], strides: list[int], owner: object) -> "Yuv":
        """Planes of the same shapes, in memory that `owner` keeps."""
        y, u, v = (
            np.asarray(_Memory(address, shape, stride, owner))
            for address, shape, stride in zip(addresses, self.shapes, strides, strict=True)
        )
        return Yuv(y, u, v, self.colors)

    @property
    def shifts(self) -> tuple[int, int]:
        """1 for each of x and y along which two pixels share their chroma."""
        return int(self.u.shape[1] < self.y.shape[1]), int(self.u.shape[0] < self.y.shape[0])


class GpuPlane(NamedTuple):
    address: int
    width: int
    height: int
    stride: int


class GpuYuv(NamedTuple):
    """In a GPU's memory. With two planes, U and V alternate in the second."""

    planes: list[GpuPlane]
    colors: Colors
    owner: object  # keeps the memory alive

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(plane.height, plane.width) for plane in self.planes]

    def moved_to(self, addresses: list[int], strides: list[int], owner: object) -> "GpuYuv":
        places = zip(self.planes, addresses, strides, strict=False)
        planes = [GpuPlane(at, like.width, like.height, stride) for like, at, stride in places]
        return GpuYuv(planes, self.colors, owner)


class _Memory:
    """An array that is made of it keeps it, and so the owner."""

    def __init__(self, address: int, shape: tuple[int, ...], stride: int, owner: object) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "data": (address, False),
            "shape": shape,
            "strides": (stride, 1),
        }


@lru_cache
def colors_for(colorspace: int, full_range: bool, high_definition: bool) -> Colors:
    """`colorspace` is the matrix coefficients' number in ITU-T H.273."""
    red, blue = _WEIGHTS.get(colorspace, _BT709 if high_definition else _BT601)  # as players guess
    black, y_gain, gain = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
    v_red, u_blue, green = 2 * (1 - red) * gain, 2 * (1 - blue) * gain, 1 - red - blue
    return Colors(black, y_gain, v_red, -u_blue * blue / green, -v_red * red / green, u_blue)
