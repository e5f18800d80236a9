"""Starts everything, and stops it in order."""

import asyncio
import contextlib
import gc
import signal
import socket
import time
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from analyticsd import __version__, heap, messages
from analyticsd.analytics.analyzer import Analyzer
from analyticsd.analytics.results import Results
from analyticsd.config.editing import Editor
from analyticsd.config.load import load_config
from analyticsd.config.schema import Config
from analyticsd.config.shard import Shard
from analyticsd.inference import wake_device
from analyticsd.ingest.sleep import fast_sleep
from analyticsd.pipeline import Pipeline
from analyticsd.service import alerts, systemd
from analyticsd.service.manager import CameraManager
from analyticsd.service.reload import Reloader, own_part
from analyticsd.service.saving import Saver
from analyticsd.sinks.bus import MessageBus
from analyticsd.sinks.outputs import warn_of_idle_topics
from analyticsd.stamp import Stamp
from analyticsd.threads import in_thread, start_thread

log = structlog.get_logger()

REPORT_EVERY = 2.0  # seconds
_END_TRACKS_WITHIN = 5.0


class Daemon:
    def __init__(
        self, config: Config, path: Path, overrides: tuple[str, ...], shard: Shard | None
    ) -> None:
        """`config` is what the file at `path` and the overrides come to."""
        self._config = config
        self._reloader = Reloader(config, partial(load_config, path, overrides), shard)
        editor = Editor(path, overrides, for_anyone=not (config.http and config.http.token_file))
        self._saver = Saver(editor, self._reloader, shard)
        self._shard, self._cameras = shard, own_part(config, shard).cameras
        self._stamp = Stamp(f"{socket.gethostname()}:{shard.number}" if shard else None)
        self._bus = MessageBus(config, shard)  # before the models: a busy port is quick to find
        warn_of_idle_topics(config)
        wake_device(config.runtime)
        self._problems: list[str] = []  # shared with the web server
        self._web = None
        if config.http:
            from analyticsd.web import WebServer

            self._web = WebServer(config.http)

    async def run(self) -> None:
        """Until SIGTERM, SIGINT or the end of every file."""
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, stop.set)
        loop.add_signal_handler(signal.SIGINT, stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reloader.request)
        stopped: asyncio.Future[Any] = asyncio.create_task(stop.wait())
        if self._web:
            await self._web.start()
        loading = in_thread("load", self._load)
        while not (loading.done() or stopped.done()):
            systemd.notify(status="loading the models", extend_timeout_usec=60_000_000)
            await asyncio.wait([stopped, loading], timeout=10, return_when=asyncio.FIRST_COMPLETED)
        if not stopped.done():
            await self._serve(loading.result(), stopped)

    def _load(self) -> Analyzer:
        compiling = start_thread("compile", fast_sleep.compile_ahead)
        analyzer = Analyzer.load(self._config, self._stamp)
        analyzer.configure(own_part(self._config, self._shard))
        compiling.result()
        heap.trim()
        return analyzer

    async def _serve(self, analyzer: Analyzer, stopped: "asyncio.Future[Any]") -> None:
        pipeline = Pipeline(analyzer, self._bus)
        manager = CameraManager(pipeline)
        alerts.restore(pipeline)
        batching = asyncio.create_task(pipeline.run())
        loops = [
            run(pipeline, manager) for run in (self._report, self._reloader.run, self._saver.run)
        ]
        loops += alerts.keep_time(pipeline), _watchdog(pipeline)
        chores = [asyncio.create_task(loop) for loop in loops]
        sinks = [thread for sink in pipeline.sinks for thread in sink.start()]
        ends = [stopped, manager.finished, batching, *chores, *sinks]
        gc.freeze()  # so that a collection, which stops every thread, is short
        await manager.apply(self._cameras)
        if self._web:
            self._web.show(pipeline, manager, self._saver, self._problems)
        log.info("started", device=pipeline.device.name, cameras=len(self._cameras))
        systemd.notify(ready=1)
        done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)

        log.info("stopping")
        systemd.notify(stopping=1)
        for chore in chores:
            chore.cancel()
        if not batching.done():  # if it failed, the journal ends the tracks at the next start
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(_end_everything(pipeline, manager), _END_TRACKS_WITHIN)
        await pipeline.close()
        for end in done:
            end.result()

    async def _report(self, pipeline: Pipeline, manager: CameraManager) -> None:
        models, due = pipeline.scene.models.hashes(), time.monotonic() + REPORT_EVERY
        while True:
            heartbeat = messages.Daemon(
                **self._stamp("daemon/"),
                time=round(time.time(), 3),
                version=__version__,
                device=pipeline.device.name,
                models=models,
                plugin=pipeline.device.plugin,
                problems=list(self._problems),
                **self._bus.journal_fields(),
            )
            pipeline.publish(Results([heartbeat]))
            await asyncio.sleep(max(due - time.monotonic(), REPORT_EVERY / 2))
            due = time.monotonic() + REPORT_EVERY
            states = [status.state for status in await manager.report()]
            summary = f"{states.count('streaming')} of {len(states)} cameras streaming"
            self._find_problems(pipeline, manager)
            systemd.notify(status=". ".join([summary, *self._problems]))

    def _find_problems(self, pipeline: Pipeline, manager: CameraManager) -> None:
        """Logs the cameras' once, though their figures change. The others log their own."""
        known = {_advice(problem) for problem in self._problems}
        for problem in (of_cameras := manager.problems()):
            if _advice(problem) not in known:
                log.warning(problem)
        of_sinks = [problem for sink in pipeline.sinks for problem in sink.problems()]
        self._problems[:] = *self._reloader.problems(), *of_sinks, *of_cameras


async def _end_everything(pipeline: Pipeline, manager: CameraManager) -> None:
    await manager.apply([], "shutdown")
    await pipeline.after_frames(lambda: Results([*pipeline.analyzer.rules.finish("shutdown")]))


def _advice(problem: str) -> str:
    return problem.rpartition(", so ")[2]


async def _watchdog(pipeline: Pipeline) -> None:
    """Each ping has been through the whole batch loop, whether or not any camera is up."""
    seconds = systemd.watchdog_seconds() or 60
    while True:
        await pipeline.after_frames()
        systemd.notify(watchdog=1)
        await asyncio.sleep(seconds / 4)
