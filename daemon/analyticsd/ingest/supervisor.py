"""Keeps one camera connected, for as long as the daemon runs."""

import asyncio
import random
import time
from collections.abc import Callable

import structlog

from analyticsd import heap
from analyticsd.config.schema import Camera
from analyticsd.errors import AnalyticsError
from analyticsd.inference.base import Device
from analyticsd.ingest.admission import Admission
from analyticsd.ingest.batcher import Batcher, FrameQueue
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.connection import Connection, Sleep
from analyticsd.ingest.errors import AuthError, CameraError
from analyticsd.ingest.ffmpeg import is_file
from analyticsd.ingest.overflow import Overflow
from analyticsd.ingest.reader import Reader
from analyticsd.threads import in_thread

log = structlog.get_logger()

FIRST_RETRY, LAST_RETRY = 0.5, 5.0  # seconds
REFUSED_RETRY = 120.0  # cameras lock an account after a few wrong passwords
_STEADY = 10.0  # a connection that lasts this long starts the back-off afresh


class Supervisor:
    def __init__(
        self,
        camera: Camera,
        device: Device,
        batcher: Batcher,
        overflow: Overflow | None,
        on_change: Callable[["Supervisor"], None],
        sleep: Sleep | None = None,
        admission: Admission | None = None,
    ) -> None:
        self.camera = CameraState(camera)
        self.state = "connecting"
        self.error: str | None = None
        self.reconnects = 0
        self._device, self._batcher, self._overflow = device, batcher, overflow
        self._on_change, self._sleep, self._admission = on_change, sleep, admission or Admission()
        self._abandoned: dict[asyncio.Future[CameraError | None], float] = {}

    async def run(self) -> None:
        """Returns when a file has ended. Cancel it to disconnect."""
        delay, self.state, self.error = FIRST_RETRY, "connecting", None
        self._on_change(self)
        failing = False
        while True:
            async with self._admission.connection(failing):
                started = time.monotonic()
                failure = await self._connect()
            failing = self.state != "streaming"
            # Trying a file again would count its people twice.
            if failure is None or (is_file(self.camera.settings) and self.camera.decoded):
                return self._enter("ended", str(failure) if failure else None)
            if self.state == "streaming" and time.monotonic() - started > _STEADY:
                delay = FIRST_RETRY
            self._enter("retrying", str(failure))
            wait = REFUSED_RETRY if isinstance(failure, AuthError) else delay
            await asyncio.sleep(wait * random.uniform(0.5, 1))
            delay = min(delay * 2, LAST_RETRY)
            self.reconnects += 1

    async def _connect(self) -> CameraError | None:
        queue = FrameQueue(self.camera)
        loop = asyncio.get_running_loop()

        def streaming() -> None:
            loop.call_soon_threadsafe(lambda: self._enter("streaming") if queue.open else None)
            heap.trim_soon()

        connection = Connection(self._batcher, queue, self._overflow, streaming, self._sleep)
        reader = Reader(
            self.camera, self._device, connection=connection, interruptible=self._needs_interrupts()
        )
        thread = in_thread(f"camera {self.camera.settings.id}", lambda: _read(reader, connection))
        try:
            while not thread.done():
                left = self.camera.settings.timeout - reader.silence()
                if left <= 0:
                    return CameraError(f"nothing received for {self.camera.settings.timeout:g} s")
                await asyncio.wait([thread], timeout=left)
            while queue.frames:
                await asyncio.sleep(0.01)
            closed = (
                None
                if is_file(self.camera.settings)
                else CameraError("the camera closed the stream")
            )
            return thread.result() or closed
        finally:
            reader.cancelled.set()
            queue.close()
            self._abandoned[thread] = time.monotonic()
            thread.add_done_callback(self._abandoned.pop)

    def _needs_interrupts(self) -> bool:
        """FFmpeg's own timeout never fires on a camera that sends reports but no video."""
        overdue = time.monotonic() - 2 * self.camera.settings.timeout
        return any(since < overdue for since in self._abandoned.values())

    def _enter(self, state: str, error: str | None = None) -> None:
        if (state, error) == (self.state, self.error):
            return
        self.state, self.error = state, error
        if error:
            event = "camera is down; retrying" if state == "retrying" else "the file ended early"
            log.warning(event, camera=self.camera.settings.id, error=error)
        else:
            log.info(
                f"camera {state}",
                camera=self.camera.settings.id,
                decoder=self.camera.decoder,
            )
        self._on_change(self)


def _read(reader: Reader, connection: Connection) -> CameraError | None:
    """What a camera's thread does. None is the stream's own end."""
    try:
        for frame in reader.frames():
            connection.batcher.put(connection.queue, frame)
            del frame  # or it would be held until the next keyframe
    except CameraError as error:
        return type(error)(*error.args)  # its traceback would keep the decoder alive
    except MemoryError:
        return CameraError("there is no memory left for its frames")
    except AnalyticsError:
        raise  # the GPU is lost to every camera
    except Exception as error:  # one camera's fault must not stop the others
        # Its text is left out, since it may quote the URL.
        return CameraError(f"unexpected {type(error).__name__} while reading")
    return None if reader.has_decoded else CameraError("it ended without a frame")
