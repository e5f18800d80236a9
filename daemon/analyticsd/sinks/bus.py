"""The ZeroMQ sink. Events, alerts and areas go by way of the journal, if there is one."""

import asyncio
from functools import partial
from typing import Any

import structlog

from analyticsd.analytics.results import Results
from analyticsd.config.schema import Config
from analyticsd.config.shard import Shard
from analyticsd.config.timezone import site_zone
from analyticsd.counts.meter import Meter
from analyticsd.counts.records import Doors
from analyticsd.errors import AnalyticsError
from analyticsd.messages import Status
from analyticsd.sinks.base import Sink
from analyticsd.sinks.journal.history import History
from analyticsd.sinks.journal.location import claim_journal
from analyticsd.sinks.journal.replay import Replay, replay_endpoints
from analyticsd.sinks.journal.writer import COMMITTED_FIRST, Writer
from analyticsd.sinks.publisher import Publisher
from analyticsd.threads import in_thread

log = structlog.get_logger()

_STORE_WITHIN = 5.0  # seconds
_SEND_WITHIN = 0.7
_COUNTED = COMMITTED_FIRST | Status


class MessageBus(Sink):
    def __init__(self, config: Config, shard: Shard | None) -> None:
        self._publisher = Publisher(config.publish)
        self._writer: Writer | None = None
        self.history: History | None = None
        self._replay: Replay | None = None
        self._problems: list[str] = []
        # Without tracks nothing is counted, which must not pass for a watched and empty place.
        self._meter = Meter(site_zone(config)) if config.tracking.enabled else None
        if config.journal.enabled:
            self._open_journal(config, shard)

    def start(self) -> "list[asyncio.Future[None]]":
        self._publisher.compile_ahead()
        for problem in self._problems:
            log.error(problem)
        if not self._writer:
            return []
        if self._meter:
            self._meter.measure(Results())  # compiles it
        replay = self._replay.endpoint if self._replay else "off until journal.bind is set"
        log.info("recording events", path=str(self._writer.recorder.path), replay=replay)
        # With an offset and nowhere to ask, a subscriber would wait at each gap.
        write = partial(self._writer.run, self._publisher.publish, with_offsets=bool(self._replay))
        self._recording = in_thread("journal", self._writer.recorder.run)
        self._releasing = in_thread("events", write)
        threads = [self._recording, self._releasing]
        return [*threads, in_thread("replay", self._replay.run)] if self._replay else threads

    def publish(self, results: Results) -> None:
        messages = results.events
        if not self._writer:
            self._publisher.publish(messages, results.encoded)
            return
        at_once = [m for m in messages if not isinstance(m, COMMITTED_FIRST)]
        self._publisher.publish(at_once, results.encoded)
        measured = self._meter.measure(results) if self._meter and results.frames else []
        counted = [m for m in messages if isinstance(m, _COUNTED)]
        if measured or counted:
            self._writer.add([*measured, *counted])

    def configure(self, config: Config) -> None:
        """An area's counts and coverage are those of its lines."""
        if self._writer:
            self._writer.add([Doors(config.areas)])

    def journal_fields(self) -> dict[str, Any]:
        """For the `daemon` message."""
        if not (self._writer and self._replay):
            return {}
        journal, last_offset = self._writer.id, self._writer.last_offset
        return {"journal": journal, "last_offset": last_offset, "replay": self._replay.endpoint}

    def problems(self) -> list[str]:
        recording = self._writer.recorder.problems() if self._writer else []
        return [*self._problems, *recording, *(self.history.problems() if self.history else [])]

    async def close(self) -> None:
        if self._writer:
            self._writer.add(self._meter.finish() if self._meter else [])
            self._writer.stop()
            await asyncio.wait([self._recording, self._releasing], timeout=_STORE_WITHIN)
        await asyncio.wait([in_thread("close", self._publisher.close)], timeout=_SEND_WITHIN)

    def _open_journal(self, config: Config, shard: Shard | None) -> None:
        """What the configuration names must work. What it leaves to us never stops the daemon."""
        try:
            self._writer = Writer(config, claim_journal(config, shard))
        except AnalyticsError as error:
            if config.journal.path:
                raise
            self._problems.append(
                f"Events are not being recorded ({error}). Set journal.path to a file that can "
                "be written, or journal.enabled to false, and restart"
            )
            return
        self.history = History(self._writer)
        try:
            self._replay = Replay(config, self.history) if replay_endpoints(config) else None
        except AnalyticsError as error:
            if config.journal.bind != "auto":
                raise
            self._problems.append(f"Missed events cannot be replayed ({error}). Set journal.bind")
