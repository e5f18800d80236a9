"""The values of Home Assistant's entities, and the changes that the broker has yet to get."""

import sqlite3
import threading
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from analyticsd.messages import Alert, Area, Message, Status
from analyticsd.sinks.journal.database import decode_event
from analyticsd.sinks.journal.history import History
from analyticsd.sinks.outputs.entities import OFF, OFFLINE, ON, ONLINE, Topics

Update: TypeAlias = tuple[str, bytes | str]  # a topic, with a payload or a snapshot's path

_MAX_CHANGES = 10_000


class States:
    """For the output's thread, except `note`. Changes keep their order, so that a short alert is
    still on and then off."""

    def __init__(self, topics: Topics, alerts: Iterable[Alert]) -> None:
        """`alerts` are open already."""
        self._topics, self._lock = topics, threading.Lock()
        self._values: dict[str, bytes] = {}
        self._configured: Collection[str] = ()  # topics; the values of others are not sent
        self._pictures: dict[str, str] = {}
        self._changes: deque[Update] = deque()
        self._open: dict[str, set[str]] = {}  # alerts' ids, by their rule's topic
        self._statuses: dict[str, object] = {}  # what was last taken from each camera's
        self._unread: dict[str, Status] = {}  # left to the output's thread, one at a time
        for alert in alerts:
            self._note_alert(alert)
        self._pictures.clear()  # the camera's privacy settings may have changed since

    def note(self, messages: Sequence[Message]) -> None:
        for message in [m for m in messages if isinstance(m, Alert | Status | Area)]:
            with self._lock:
                if isinstance(message, Alert):
                    self._note_alert(message)
                elif isinstance(message, Status):
                    self._unread[message.camera] = message
                else:
                    self._count(message.occupancy, message.area, "occupancy")

    def configure(self, initial: Mapping[str, bytes | None], edited: Collection[str]) -> None:
        """Keeps only these topics, and no picture of the `edited` cameras."""
        with self._lock:
            sent = {topic: self._values.get(topic) for topic in self._configured}
            defaults = {topic: value for topic, value in initial.items() if value}
            self._values = defaults | {t: v for t, v in self._values.items() if t in initial}
            self._values |= dict.fromkeys(self._open, ON)
            self._statuses.clear()
            for camera in edited:
                self._pictures.pop(self._topics.state(camera, "snapshot"), None)
            self._changes += [item for item in self._values.items() if sent.get(item[0]) != item[1]]
            self._configured = initial.keys()

    def repeat(self) -> None:
        with self._lock:
            while self._unread:
                self._read_status()
            self._repeat()

    def repeat_value(self, topic: str) -> None:
        with self._lock:
            if value := ONLINE if topic == self._topics.availability else self._values.get(topic):
                self._add((topic, value))

    def next_change(self) -> Update | None:
        while self._changes or self._unread:
            with self._lock:
                if not self._changes:
                    self._read_status()
                    continue
                topic, value = self._changes.popleft()
                if isinstance(value, bytes) or self._pictures.get(topic) == value:
                    return topic, value
        return None

    def _repeat(self) -> None:
        """The values come before `online`, so that those of an earlier run are never shown."""
        online = self._topics.availability, ONLINE
        self._changes = deque([*self._values.items(), online, *self._pictures.items()])

    def _note_alert(self, alert: Alert) -> None:
        topic = self._topics.state(alert.camera, "rule", alert.rule)
        ids = self._open.setdefault(topic, set())
        if alert.state == "start":
            ids.add(alert.id)
            if alert.snapshot:  # first, so that what the rule triggers finds its picture
                self._pictures[image := self._topics.state(alert.camera, "snapshot")] = (
                    alert.snapshot
                )
                self._add((image, alert.snapshot))
        else:
            ids.discard(alert.id)
        if not ids:
            del self._open[topic]
        self._set(topic, ON if ids else OFF)

    def _read_status(self) -> None:
        status = self._unread.pop(next(iter(self._unread)))
        camera, shown = status.camera, (status.state, status.zones, status.lines)
        if self._statuses.get(camera) == shown:
            return
        self._statuses[camera] = shown
        for name, zone in status.zones.items():
            self._count(zone.occupancy, camera, "zone", name, "occupancy")
            self._count(zone.entered, camera, "zone", name, "entered")
        for name, line in status.lines.items():
            self._count(line.in_, camera, "line", name, "in")
            self._count(line.out, camera, "line", name, "out")
        streaming = ONLINE if status.state == "streaming" else OFFLINE
        self._set(self._topics.state(camera, "streaming"), streaming)

    def _count(self, count: int, source: str, *path: str) -> None:
        self._set(self._topics.state(source, *path), b"%d" % count)

    def _set(self, topic: str, value: bytes) -> None:
        if self._values.get(topic) != value:
            self._values[topic] = value
            self._add((topic, value))

    def _add(self, change: Update) -> None:
        self._changes.append(change)
        if len(self._changes) > _MAX_CHANGES + len(self._values):
            self._repeat()


def open_alerts(history: History | None) -> list[Alert]:
    """Those that a crash left open. Each is open until its end is published."""
    if history:
        with suppress(sqlite3.Error), history.connection() as db:
            rows = db.execute("SELECT CAST(event AS BLOB) FROM unended")
            return [alert for (text,) in rows if isinstance(alert := decode_event(text), Alert)]
    return []
