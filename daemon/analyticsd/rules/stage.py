"""The stage that turns events and the passing of time into alerts and areas' occupancy."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from analyticsd import messages
from analyticsd.analytics.results import Results, Stage
from analyticsd.analytics.scene import Scene
from analyticsd.config.schema import Config, Rule
from analyticsd.config.timezone import site_zone
from analyticsd.messages import Alert, Event, Message
from analyticsd.rules.areas import Areas
from analyticsd.rules.camera import CameraRules
from analyticsd.rules.conditions import Level, Presence
from analyticsd.rules.incidents import GRACE, OUTAGE, Incidents, Moment, end_of

TICK = 0.5  # seconds
_LATE = 30.0  # seconds; a frame from a camera that is catching up does not turn the time back
_MINUTES_OF_A_GAP = 7 * 24 * 60  # that are gone through one by one, for the rules' hours


class Rules(Stage):
    """It runs after the encoder, since an alert holds objects as they are published."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._zone = scene, site_zone(scene.config)
        self.areas = Areas(scene.stamp, self._zone)
        self._rules: dict[tuple[str, str], Incidents] = {}  # by camera or area, and rule
        self._cameras: dict[str, CameraRules] = {}
        self._of_areas: dict[str, list[Level]] = {}
        self._time: float | None = None  # of the last tick
        self._endings: dict[str, str] = {}  # why each camera's tracks last ended
        self.configure(scene.config)

    def __call__(self, results: Results) -> None:
        self._endings |= results.ended
        if not (self._rules or self.areas.doors):
            return
        frames, said = results.frames, list[Message]()
        if frames and (self._time is None or not -_LATE < frames[0].time - self._time < TICK):
            said += self.tick(frames[0].time)
        events = defaultdict(list)
        for event in results.events:
            if type(event) is Event:
                events[event.camera].append(event)
                if event.line and self.areas.doors:
                    said += self._follow(self.areas.cross(event))
        if self._cameras:
            said += self._update_cameras(results, events)
        results.events += said

    def tick(self, time: float) -> list[Message]:
        """Time passes, with or without frames."""
        before, self._time = time if self._time is None else self._time, time
        minutes = range(int(before) // 60 * 60 + 60, math.ceil(time), 60)[:_MINUTES_OF_A_GAP]
        said: list[Message] = []
        for moment in (*minutes, time):
            said += self._follow(self.areas.tick(moment))
            for rule in self._rules.values():
                if isinstance(rule, Level):
                    said += rule.alerts(moment)
                elif isinstance(rule, Presence) and rule.due == -math.inf:
                    said += rule.give_up(moment)
        return said

    def configure(self, config: Config) -> list[Alert]:
        """A rule that keeps its name and kind keeps its incidents. The others' end."""
        self.areas.configure(config.areas)
        before, cameras = self._rules, self._cameras
        self._rules, self._cameras, self._of_areas = {}, {}, defaultdict(list)
        own = {camera.id for camera in config.cameras} | {area.name for area in config.areas}
        self._endings = {id_: why for id_, why in self._endings.items() if id_ in own}
        for rule in config.rules:
            for place in sorted(own.intersection([rule.area] if rule.area else rule.cameras or ())):
                old = before.get((place, rule.name))
                kept = old and _kind(old.rule) == _kind(rule) and before.pop((place, rule.name))
                self._add(kept or self._make(rule, place), rule, cameras)
        self._note_changes(config)
        return self._finish(before.values(), "reload")

    def resume(self, starts: Iterable[Alert], alive: float, now: float) -> list[Alert]:
        """Alerts that a crash left open go on if their rule holds again. The others end."""
        ends = []
        for start in starts:
            rule = self._rules.get((start.camera, start.rule))
            if rule and now - alive <= OUTAGE:
                rule.resume(start, alive, now + GRACE)
                if rule.rule.offline:
                    self._cameras[start.camera].set_silent(True, alive)
                rule.last_start = max(rule.last_start, start.time)
            else:
                ends.append(end_of(start, Moment(alive), "shutdown", self._scene.stamp))
        return ends

    def with_cooldown(self) -> list[Incidents]:
        return [rule for rule in self._rules.values() if rule.rule.cooldown]

    def finish(self, reason: str) -> list[Alert]:
        """Ends every alert, for good."""
        rules, self._rules, self._cameras, self._of_areas = self._rules, {}, {}, {}
        return self._finish(rules.values(), reason)

    def _finish(self, rules: Iterable[Incidents], reason: str) -> list[Alert]:
        ends = []
        for rule in rules:
            last = self._last_frame(rule.camera) if isinstance(rule, Presence) else None
            ends += rule.finish(last or Moment(self._time or 0), reason)
        return ends

    def _last_frame(self, camera: str) -> Moment | None:
        """None if it has had none since its tracks ended."""
        entry = self._scene.cameras.get(camera)
        last = self._scene.tables.cameras[entry.row].frame if entry else None
        return Moment(float(last.time), float(last.pts)) if last is not None and last.seq else None

    def _make(self, rule: Rule, place: str) -> Incidents:
        kind = Level if rule.offline or rule.area else Presence
        return kind(rule, place, self._scene.stamp, self._zone)

    def _add(self, incidents: Incidents, rule: Rule, before: dict[str, CameraRules]) -> None:
        place, incidents.rule, incidents.due = incidents.camera, rule, -math.inf
        self._rules[place, rule.name] = incidents
        if isinstance(incidents, Level) and rule.area:
            self._of_areas[place].append(incidents)
            return
        if not (camera := self._cameras.get(place)):
            camera = self._cameras[place] = before.get(place) or CameraRules(place, self._scene)
            if place not in before:  # it may be down already
                camera.silent = self._endings.get(place) == "camera" and not self._last_frame(place)
            camera.presence, camera.offline, camera.due = [], [], -math.inf
        if isinstance(incidents, Presence):
            camera.presence.append(incidents)
        elif isinstance(incidents, Level):
            camera.offline.append(incidents)
            if camera.silent:
                incidents.set(True, self._time or 0)

    def _note_changes(self, config: Config) -> None:
        """Going through the tracks of every camera would hold up the batches for too long."""
        rules = {rule.name: replace(rule, cameras=None) for rule in config.rules}
        for settings in config.cameras:
            if camera := self._cameras.get(settings.id):
                now = settings, [rules[incidents.rule.name] for incidents in camera.presence]
                if now != camera.configured:
                    camera.configured, camera.recheck = now, "reload"

    def _follow(self, changes: Iterable[messages.Area]) -> Iterator[Message]:
        for change in changes:
            yield change
            for rule in self._of_areas.get(change.area, ()):
                rule.occupancy = change.occupancy
                rule.set(change.occupancy >= rule.rule.at_least, change.time)
                yield from rule.alerts(change.time)

    def _update_cameras(self, results: Results, events: dict[str, list[Event]]) -> Iterator[Alert]:
        for row in results.detections["kind_changed"].nonzero()[0]:  # a head has gained a body
            frame = results.frames[np.searchsorted(np.asarray(results.starts), row, "right") - 1]
            if camera := self._cameras.get(frame.camera.id):
                camera.recheck, camera.due = camera.recheck or "changed", -math.inf
        for index, frame in enumerate(results.frames):
            if camera := self._cameras.get(id_ := frame.camera.id):
                camera.last_frame = frame.time
                if frame.pts >= camera.due or id_ in events:
                    yield from camera.update(results, index, events.get(id_, []))
        for id_, reason in results.ended.items():
            if camera := self._cameras.get(id_):
                yield from camera.update(results, None, events[id_]) if id_ in events else ()
                camera.interrupt(reason, self._time or 0)


def _kind(rule: Rule) -> tuple[bool, ...]:
    return rule.offline, bool(rule.area), bool(rule.line), rule.at_least > 1 and not rule.area
