"""Hands a batch of messages to libzmq in one call, which keeps the GIL.

pyzmq would release the GIL for each part, and queue for it behind every camera.
"""

import ctypes
import sys

import numpy as np
import zmq
from llvmlite.binding import add_symbol
from numba import intc, uintp
from numba.types import ExternalFunction
from numpy.typing import NDArray

from analyticsd.frames import Encoded
from analyticsd.jit import entry_point

_LIBRARY = ctypes.CDLL(sys.modules[zmq.backend.Socket.__module__].__file__)
add_symbol("pyzmq_send", ctypes.cast(_LIBRARY.zmq_send, ctypes.c_void_p).value)
_zmq_send = ExternalFunction("pyzmq_send", intc(uintp, uintp, uintp, intc))
_MORE = int(zmq.SNDMORE)
_ATTEMPTS = 100  # a signal can interrupt one


def send(socket: NDArray[np.uintp], messages: Encoded) -> None:
    """`socket` holds the address of one that never blocks, or 0 once another thread closes it."""
    if not _send(socket, *messages):
        raise zmq.ZMQError


@entry_point
def _send(socket: NDArray[np.uintp], text: NDArray[np.uint8], ends: NDArray[np.int64]) -> bool:
    start = 0
    for index, end in enumerate(ends if socket[0] else ends[:0]):
        address, size = text.ctypes.data + uintp(start), uintp(end - start)
        for _ in range(_ATTEMPTS):
            if _zmq_send(socket[0], address, size, intc(0 if index % 2 else _MORE)) >= 0:
                break
        else:
            return False
        start = end
    return True
