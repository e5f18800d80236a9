"""The daemon's threads and queues, in the order in which a frame passes them.

camera threads    receive and decode, one for each camera (ingest/). One that sleeps has only its
                  keyframes decoded, and then catches up on a second thread (ingest/sleep/)
  -> `batcher`    a frame queue for each camera, which drops its oldest when full
detect thread     takes a batch, and submits it to the detector
  -> `_submitted` at most `device.in_flight` batches
analysis thread   waits for the boxes, runs the scene and the stages, and calls each sink. When it
                  is behind, it works on two batches, each while the device has the other's crops
  -> ZeroMQ's queues, and one in each sink; alerts first wait for their picture (sinks/snapshots/)
sinks' threads    events, journal and replay (sinks/bus.py); MQTT and webhooks
                  (sinks/outputs/); the page's pictures (sinks/preview.py)

The event loop supervises the cameras, and serves status, reloads and HTTP.
"""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from analyticsd import timings
from analyticsd.affinity import PythonCore
from analyticsd.analytics.analyzer import Analyzer
from analyticsd.analytics.lookout import Lookout
from analyticsd.analytics.results import Results
from analyticsd.analytics.scene import Scene
from analyticsd.config.schema import Config
from analyticsd.inference.base import Detecting
from analyticsd.inference.sizes import MANY_FPS, total_fps
from analyticsd.ingest.batcher import Batch, Batcher
from analyticsd.sinks.base import Sink
from analyticsd.sinks.bus import MessageBus
from analyticsd.sinks.feed import Feed
from analyticsd.sinks.outputs import open_outputs
from analyticsd.sinks.preview import Preview
from analyticsd.sinks.snapshots import Snapshots, snapshot_folder
from analyticsd.threads import in_thread, promise

# They follow the message bus, which is opened before the models are loaded.
SINKS: list[Callable[[Scene], Sink]] = [Preview, Feed]

# Seconds from a batch that is not full to the next. Without it, tiny batches would keep the GPU and
# the GIL busy all the time, and the decoders would have to wait for both.
_PACE = 0.003


@dataclass(slots=True)
class _Submitted:
    batch: Batch
    detecting: Detecting | None  # if it has frames
    submitting: float  # seconds that it took
    complete: Callable[[], Results] | None = None  # once the scene has started on it
    starting: float = 0.0  # seconds that that took


class Pipeline:
    def __init__(self, analyzer: Analyzer, bus: MessageBus) -> None:
        self.analyzer, self.scene, self.device = analyzer, analyzer.scene, analyzer.scene.device()
        self.batcher, self.lookout = Batcher(), Lookout(self.scene)
        self._vacancies = threading.Semaphore(self.device.in_flight)
        self._submitted: queue.SimpleQueue[_Submitted] = queue.SimpleQueue()
        self._core: PythonCore | None = None
        self.history = bus.history
        folder = snapshot_folder(self.scene.config, self.history.path if self.history else None)
        self.snapshots = Snapshots(self.scene, folder, self._deliver)
        outputs = open_outputs(self.scene, self.history, folder)
        self._outputs = [bus, *outputs, *(make(self.scene) for make in SINKS)]
        self.sinks = [self.snapshots, *self._outputs]

    async def run(self) -> None:
        """Ends only by failing."""
        detect = in_thread("detect", self._detect)
        await asyncio.gather(detect, in_thread("analysis", self._analyze))

    def _detect(self) -> None:
        room, due = self.device.max_batch, 0.0
        while True:
            self._vacancies.acquire()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            batch = self.batcher.take(room)
            due = time.monotonic() + _PACE if 0 < len(batch.frames) < room else 0
            self._submit(batch)
            del batch  # or its frames would be held until the next one

    def _submit(self, batch: Batch) -> None:
        started, detecting = time.time(), None
        if batch.frames:
            detecting = self.device.submit(batch.frames)
            timings.DECODE.observe(started - batch.frames[0].time)
            timings.BATCH_FRAMES.observe(len(batch.frames))
        self._submitted.put(_Submitted(batch, detecting, time.time() - started))

    def _analyze(self) -> None:
        self._place_threads(self.scene.config)
        following = None
        while True:
            following = self._finish(following or self._submitted.get())

    def _finish(self, submitted: _Submitted) -> _Submitted | None:
        """Returns the next batch, if one was waiting."""
        following = None
        if complete := submitted.complete or self._start(submitted):
            started = time.monotonic()
            self.analyzer.start(results := complete())
            tracking = time.monotonic() - started
            following = self._take_next(submitted.batch)
            started = time.monotonic()
            self.analyzer.finish(results)
            took = submitted.starting + tracking + time.monotonic() - started
            timings.CLASSIFY.observe(results.classifying)
            timings.TRACK.observe(took - results.classifying)
            self.publish(results)
            self.lookout.note(results)
        for task in submitted.batch.tasks:
            task()
        return following

    def _start(self, submitted: _Submitted) -> Callable[[], Results] | None:
        asked, detected = time.time(), submitted.detecting and submitted.detecting.result()
        self._vacancies.release()
        if detected:
            timings.DETECT.observe(submitted.submitting + time.time() - asked)  # less its queueing
            sifted, started = self.lookout.sift(submitted.batch.frames, detected), time.monotonic()
            submitted.complete = self.scene.start(*sifted)
            submitted.starting = time.monotonic() - started
        return submitted.complete

    def _take_next(self, batch: Batch) -> _Submitted | None:
        """If its boxes are there, the scene starts on it while this batch is classified."""
        if batch.tasks or self._submitted.empty():
            return None
        following = self._submitted.get()
        is_ready = following.detecting and following.detecting.done()
        if is_ready and self.analyzer.independent(batch.frames, following.batch.frames):
            self._start(following)
        return following

    def configure(self, config: Config) -> Results:
        """After a reload, on the analysis thread."""
        for sink in self.sinks:
            sink.configure(config)
        self._place_threads(config)
        return self.analyzer.configure(config)

    def _place_threads(self, config: Config) -> None:
        """With many cameras on a GPU, the analysis thread is the limit."""
        wanted = self.device.name != "cpu" and total_fps(config.cameras) > MANY_FPS
        if wanted and not self._core:
            self._core = PythonCore()
            self._core.reserve()
        elif self._core and not wanted:
            self._core.close()
            self._core = None

    def publish(self, results: Results) -> None:
        self.snapshots.publish(results)
        self._deliver(results)

    def _deliver(self, results: Results) -> None:
        for sink in self._outputs:
            sink.publish(results)

    async def close(self) -> None:
        """The last alerts pass the snapshots, and the other sinks still need the journal."""
        bus, *others = self._outputs
        await self.snapshots.close()
        await asyncio.gather(*(sink.close() for sink in others))
        await bus.close()

    def after_frames(self, task: Callable[[], Results] = Results) -> "asyncio.Future[None]":
        """Runs `task` on the analysis thread, after every frame that has left the batcher."""
        done: Future[None] = promise()

        def run() -> None:
            self.publish(task())
            done.set_result(None)

        self.batcher.add_task(run)
        return asyncio.wrap_future(done)
