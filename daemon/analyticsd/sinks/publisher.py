"""The publishing socket."""

import itertools
import time
from collections.abc import Sequence

import msgspec
import numpy as np
import zmq

from analyticsd import timings
from analyticsd.config.schema import Publish
from analyticsd.frames import Encoded
from analyticsd.messages import Message
from analyticsd.sinks.curve import server_socket
from analyticsd.sinks.libzmq import send
from analyticsd.sockets import attach

_LINGER_MS = 500


class Publisher:
    """For any thread: a PUB socket never blocks, and each `send` holds the GIL throughout."""

    def __init__(self, settings: Publish) -> None:
        self._as_json = settings.encoding == "json"
        self._encode = (msgspec.json if self._as_json else msgspec.msgpack).Encoder().encode
        self._socket = server_socket(zmq.PUB, settings)
        self._socket.sndhwm = settings.queue
        for endpoint in settings.bind:
            attach(self._socket.bind, endpoint, "publish.bind")
        for endpoint in settings.connect:
            attach(self._socket.connect, endpoint, "publish.connect")
        self._address = np.array([self._socket.underlying], np.uintp)

    def publish(self, messages: Sequence[Message], frames: Encoded | None = None) -> None:
        """The frames, in JSON, go first."""
        if not (messages or frames):
            return
        started = time.monotonic()
        if frames and self._as_json:
            send(self._address, frames)
        elif frames:
            parts = frames.parts()
            parts[1::2] = map(self._encode, map(msgspec.json.decode, parts[1::2]))
            self._send(parts)
        if messages:
            self._send([part for m in messages for part in (m.topic.encode(), self._encode(m))])
        timings.PUBLISH.observe(time.monotonic() - started)

    def compile_ahead(self) -> None:
        self._send([])

    def close(self) -> None:
        """Waits a little for subscribers to take what is queued. Later messages are dropped."""
        self._address[0] = 0
        self._socket.close(_LINGER_MS)
        self._socket.context.term()

    def _send(self, parts: list[bytes]) -> None:
        ends = np.array(list(itertools.accumulate(map(len, parts))), np.int64)
        send(self._address, Encoded(np.frombuffer(bytearray().join(parts), np.uint8), ends))
