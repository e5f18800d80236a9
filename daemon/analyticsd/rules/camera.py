"""One camera's rules, and what they need to know of it."""

import math
from collections.abc import Iterator, Mapping

import msgspec

from analyticsd import messages
from analyticsd.analytics.results import Results
from analyticsd.analytics.scene import Scene
from analyticsd.messages import Alert, Event, Object
from analyticsd.pictures import Capture
from analyticsd.rules.conditions import Level, Presence
from analyticsd.rules.incidents import Moment


class CameraRules:
    """It is its rules' `View`."""

    def __init__(self, id_: str, scene: Scene) -> None:
        self.presence: list[Presence] = []
        self.offline: list[Level] = []
        self.due = -math.inf  # the pts before which a frame with no event changes nothing
        self.last_frame: float | None = None  # its time
        self.silent = False  # from a lost connection to the next frame
        self.recheck: str | None = None  # why its tracks may have changed, with no event
        self.configured: object = None  # its settings and rules, to see what a reload changes
        self.now, self.width = Moment(0, 0), 0.0
        self.starts: dict[int, float] = {}
        self._id, self._scene = id_, scene
        self._frame: tuple[Results, int] | None = None
        self._shown: dict[int, Object] | None = None
        self._hidden: dict[int, tuple[Object, float]] | None = None

    def update(self, results: Results, index: int | None, events: list[Event]) -> list[Alert]:
        """`index` is that of its frame, if the batch has one."""
        if index is not None:
            frame, self._frame = results.frames[index], (results, index)
            self.now, self.width = Moment(frame.time, frame.pts), frame.width
            self.set_silent(False, frame.time)
        for event in events:
            if event.kind == "track_start":
                self.starts[event.track] = event.pts
            elif event.kind == "track_end":
                self.starts.pop(event.track, None)
            for rule in self.presence:
                rule.on_event(event, self)
        if self.recheck and index is not None:
            tracks = self._tracks()
            for rule in self.presence:
                for found, _ in tracks:
                    rule.on_track(found, self.recheck, self)
                rule.recount(self.recheck, self)
            self.recheck = None
        alerts = list(self._alerts(results))
        self.due = min((rule.due for rule in self.presence), default=math.inf)
        self._frame = self._shown = self._hidden = None
        return alerts

    def interrupt(self, reason: str, time: float) -> None:
        """After the `update` in which all its tracks ended."""
        for rule in self.presence:
            rule.interrupt()
        self.due = -math.inf
        if reason == "camera":
            self.set_silent(True, time if self.last_frame is None else self.last_frame)

    def set_silent(self, silent: bool, time: float) -> None:
        for rule in self.offline if silent or self.silent else ():
            rule.set(silent, time)
        self.silent, self.due = silent, -math.inf

    def shown(self) -> Mapping[int, Object]:
        if self._shown is None and self._frame:
            results, index = self._frame
            message = msgspec.json.decode(results.payload(index), type=messages.Frame)
            self._shown = {found.track: found for found in message.objects if found.track}
        return self._shown or {}

    def hidden(self) -> Mapping[int, tuple[Object, float]]:
        if self._hidden is None:
            tracks = self._tracks(before=self.now.clock)
            self._hidden = {found.track or 0: (found, pts) for found, pts in tracks}
        return self._hidden

    def _tracks(self, before: float = math.inf) -> list[tuple[Object, float]]:
        entry = self._scene.cameras.get(self._id)
        return self._scene.events.describe(entry, before) if entry else []

    def _alerts(self, results: Results) -> Iterator[Alert]:
        capture = None
        for rule in self.presence:
            for alert in rule.alerts(self) if self.now.clock >= rule.due else ():
                if alert.state == "start" and rule.rule.snapshot:
                    in_frame = self._frame and alert.objects[0] in self.shown().values()
                    if self._frame and in_frame:
                        capture = capture or Capture.take(self._scene, *self._frame)
                    place = rule.rule.line or rule.rule.zone
                    results.snapshots[alert.id] = (capture, place) if capture and in_frame else None
                yield alert
