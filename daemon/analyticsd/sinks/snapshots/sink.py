"""Holds each alert until its picture is on disk, and then passes it on, in order."""

import asyncio
import concurrent.futures
import importlib
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import structlog
from prometheus_client import Counter

from analyticsd.affinity import follow_main_thread
from analyticsd.analytics.results import Results
from analyticsd.analytics.scene import Scene
from analyticsd.config.schema import Config
from analyticsd.config.timezone import site_zone
from analyticsd.messages import Alert
from analyticsd.pictures import Capture
from analyticsd.sinks.base import Sink
from analyticsd.sinks.snapshots.folder import expire
from analyticsd.sinks.snapshots.writer import SnapshotWriter
from analyticsd.threads import in_thread

log = structlog.get_logger()

MAX_WAITING = 32  # pictures; each holds a decoded frame
WRITE_WITHIN = 2.0  # seconds; after that, the alert goes without one
_REPORT_FOR = 300.0  # seconds for which a missing picture stays a problem
_EXPIRE_EVERY = 600.0  # at least
_CURES = {
    "behind": "the encoder or the disk is too slow; give the busiest rules a cooldown",
    "unwritten": "{folder} cannot be written ({error}); free some space, or set snapshots.path",
}

ALERTS = Counter("analyticsd_alerts", "Alerts that have started.", ["rule"])
MISSED = Counter("analyticsd_snapshots_missed", "Alerts that went without a picture.", ["reason"])

_Job = tuple[Alert, "Future[str | None] | None", float]  # with its deadline


class Snapshots(Sink):
    def __init__(self, scene: Scene, folder: Path, forward: Callable[[Results], None]) -> None:
        self.folder, self._settings, self._forward = folder, scene.config.snapshots, forward
        self._writer = SnapshotWriter(folder, scene.device(), site_zone(scene.config))
        self._encoder = ThreadPoolExecutor(2, "snapshots", follow_main_thread)
        self._room = threading.Semaphore(MAX_WAITING)
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._sizes: queue.SimpleQueue[int] = queue.SimpleQueue()  # of new files, for expiry
        self._problem, self._problem_until = "", 0.0
        self.configure(scene.config)

    def configure(self, config: Config) -> None:
        """From a slow disk, loading the encoder takes longer than the first alert can wait."""
        if any(rule.snapshot and not (rule.offline or rule.area) for rule in config.rules):
            self._encoder.submit(importlib.import_module, "cv2")

    def publish(self, results: Results) -> None:
        """Takes the alerts out of the results."""
        if alerts := [message for message in results.events if type(message) is Alert]:
            results.events = [message for message in results.events if type(message) is not Alert]
            for alert in alerts:
                self._jobs.put(
                    (alert, self._begin(alert, results), time.monotonic() + WRITE_WITHIN)
                )

    def start(self) -> "list[asyncio.Future[None]]":
        self._forwarding = in_thread("alerts", self._run)
        return [self._forwarding, in_thread("snapshot expiry", self._expire)]

    def problems(self) -> list[str]:
        return [self._problem] if time.monotonic() < self._problem_until else []

    async def close(self) -> None:
        self._jobs.put(None)
        await asyncio.wait([self._forwarding], timeout=WRITE_WITHIN + 1)

    def _begin(self, alert: Alert, results: Results) -> "Future[str | None] | None":
        if alert.state != "start" or alert.id not in results.snapshots:
            return None
        if not (wanted := results.snapshots[alert.id]):
            alert.no_snapshot = "gone"
        elif self._room.acquire(blocking=False):
            # A cancelled job stays queued while the disk hangs, and must not keep its frame:
            # a camera has only a few buffers.
            held = [wanted]
            writing = self._encoder.submit(lambda: self._write(alert, *held[0]))
            writing.add_done_callback(lambda _: held.clear())
            writing.add_done_callback(lambda _: self._room.release())
            return writing
        else:
            self._missed(alert, "behind")
        return None

    def _write(self, alert: Alert, capture: Capture, place: str | None) -> str | None:
        if name := self._writer.write(alert, capture, place):
            self._sizes.put((self.folder / name).stat().st_size)
        return name

    def _run(self) -> None:
        for alert, writing, deadline in iter(self._jobs.get, None):
            if writing:
                self._await(alert, writing, deadline)
            if alert.state == "start":
                ALERTS.labels(alert.rule).inc()
            self._forward(Results([alert]))

    def _await(self, alert: Alert, writing: "Future[str | None]", deadline: float) -> None:
        try:
            alert.snapshot = writing.result(deadline - time.monotonic())
            alert.no_snapshot = None if alert.snapshot else "private"
        except concurrent.futures.TimeoutError:
            writing.cancel()
            self._missed(alert, "behind")
        except OSError as error:
            self._missed(alert, "unwritten", error.strerror)

    def _missed(self, alert: Alert, reason: str, error: str | None = None) -> None:
        alert.no_snapshot = reason
        MISSED.labels(reason).inc()
        cure = _CURES[reason].format(folder=self.folder, error=error)
        if [problem := f"Alerts are going without their pictures: {cure}"] != self.problems():
            log.warning(problem)
        self._problem, self._problem_until = problem, time.monotonic() + _REPORT_FOR

    def _expire(self) -> None:
        settings = self._settings
        while True:
            used, oldest = 0, time.time()
            try:
                used, oldest = expire(self.folder, settings, time.time())
            except OSError as error:
                log.warning("snapshots cannot be expired", error=str(error))
            # Not for each file as it falls due, since the whole folder is read.
            keep = settings.keep_days * 86400
            wait = min(max(oldest + keep - time.time(), keep / 100, 1), _EXPIRE_EVERY)
            deadline = time.monotonic() + wait
            with suppress(queue.Empty):
                while used <= settings.max_mib * 2**20:
                    used += self._sizes.get(timeout=max(deadline - time.monotonic(), 0))
