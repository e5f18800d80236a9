"""What is known of every camera: its tracks, zones, lines and counts."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from analyticsd.analytics.cameras import CameraEntry
from analyticsd.analytics.events import EventBuilder
from analyticsd.analytics.regions import LOST
from analyticsd.analytics.results import Results, Strings
from analyticsd.analytics.tables import Tables
from analyticsd.analytics.update import Settings, finish, prepare
from analyticsd.config.schema import Camera, Config
from analyticsd.frames import Crops, Detections, Floats, Frame, Ints
from analyticsd.inference.base import Classifying, Detected, Device, no_crops
from analyticsd.jit import monomorphic
from analyticsd.messages import LineCount, Message, ZoneCount
from analyticsd.models.model_set import ModelSet
from analyticsd.records import NONE
from analyticsd.stamp import Stamp
from analyticsd.tracking.labels import Labels
from analyticsd.tracking.records import FREE, CameraMeta, Detection, FrameMeta

LEAST_LINE_FPS = 2  # below this, lines miss crossings: see docs/tracking.md

_RawEvent: TypeAlias = tuple[int, int, int, int]  # the fields of `tables.RawEvent`
_pack_meta = FrameMeta.packer()


class Counts(NamedTuple):
    """A camera's totals, as in its status message."""

    lines: dict[str, LineCount]
    zones: dict[str, ZoneCount]
    analyzed: int
    excess: int
    too_small: int


class Scene:
    """For one thread, except `counts`, `analyzed` and `problems`, which any may call."""

    def __init__(
        self,
        config: Config,
        models: ModelSet,
        stamp: Stamp,
        device: Callable[[], Device],
        labels: Labels | None = None,
    ) -> None:
        """`device` waits until the device is open. Scenes can share the models' `labels`."""
        self.config, self.models, self.stamp, self.device = config, models, stamp, device
        self.labels = labels or Labels(models)
        embedder, tracking = models.embedder, config.tracking
        self.tables = Tables(self.labels, embedder.width if embedder else 0)
        self.events = EventBuilder(self.tables, self.labels, stamp)
        self.cameras: dict[str, CameraEntry] = {}
        self.camera_ids = Strings()  # by row
        self._prepare, self._finish = monomorphic(prepare), monomorphic(finish)
        threshold = float(embedder.threshold if embedder else 0)
        self._settings = Settings(
            tracking.enabled, float(tracking.lost_after), threshold, self.labels.estimates_heads
        )

    def update(self, frames: list[Frame], detected: Detected) -> Results:
        """Pairs and tracks a batch's boxes, and follows them through the zones and lines."""
        return self.start(frames, detected)()

    def start(self, frames: list[Frame], detected: Detected) -> Callable[[], Results]:
        """As far as asking the device for embeddings. What it returns waits for them and does the
        rest, which must come before the scene takes another batch."""
        ((rows, starts), excess), tables = detected, self.tables
        events: list[Message] = []
        entries, metadata = self._describe(frames, excess, events)
        if len(tables.spare) < len(rows):  # every box might start a track
            tables.reserve_slots(len(rows))
        raw = Detections(plain(rows, np.float32), plain(starts, np.int32))
        state = self._settings, tables.cameras, tables.layout, tables.pool, tables.log
        found = np.empty(len(rows), Detection.DTYPE)
        offsets, links, link_starts, owners, boxes = self._prepare(
            metadata, raw, self.labels.kind_of_class, *state, found
        )
        embedded = self._embed(frames, owners, boxes)

        def complete() -> Results:
            started = time.monotonic()
            embeddings = checked(embedded(), (len(owners), tables.pool.embeddings.shape[1]))
            waited = time.monotonic() - started
            kept, logged, taken = self._finish(
                metadata, offsets, links, link_starts, embeddings, *state, tables.spare, found
            )
            tables.spare, raw_events = tables.spare[taken:], tables.log.events[:logged].tolist()
            if not self._settings.tracking:
                self._count_occupants(entries, raw_events)
            elif raw_events:
                events.extend(self._build_events(entries, raw_events))
            results = Results(events, frames, metadata, found[:kept], offsets, waited)
            results.detected = detected
            return results

        return complete

    def end(self, camera_id: str, reason: str) -> list[Message]:
        """Ends a camera's visits and tracks. Its totals stay."""
        if not (entry := self.cameras.get(camera_id)):
            return []
        events: list[Message] = []
        for slot in self.tables.slots_of(entry.row):
            self.tables.pool.tracks[slot].state, self.tables.pool.embeddings[slot] = FREE, 0
            if slot in self.events.tracks:
                for what, line in self.events.last_crossings(entry, slot):
                    events += self.events.build(entry, what, slot, line)
                events += self.events.end(entry, slot, reason)
        camera = self.tables.cameras[entry.row]
        camera.first, camera.frame = NONE, FrameMeta.new()
        entry.zones = {name: ZoneCount(0, count.entered) for name, count in entry.zones.items()}
        return events

    def forget(self, camera_id: str) -> None:
        """Frees a camera that was removed, after its `end`."""
        self.cameras.pop(camera_id, None)

    def counts(self, camera: Camera) -> Counts:
        entry = self.cameras.get(camera.id)
        meta = self.tables.cameras[entry.row] if entry else CameraMeta.new()
        lines, zones = (entry or CameraEntry(camera, NONE, iter(()))).counts(camera)
        return Counts(lines, zones, int(meta.analyzed), int(meta.excess), int(meta.too_small))

    def analyzed(self, camera_id: str) -> int:
        entry = self.cameras.get(camera_id)
        return int(self.tables.cameras[entry.row].analyzed) if entry else 0

    def problems(self, camera: Camera, asleep: bool = False) -> list[str]:
        """What makes a camera's counts unreliable now."""
        if not camera.lines or not self._settings.tracking:
            return []
        entry = self.cameras.get(camera.id)
        interval = self.tables.cameras[entry.row].usual_interval if entry and not asleep else 0
        if camera.max_fps and camera.max_fps < LEAST_LINE_FPS:
            cause, cure = f"max_fps is {camera.max_fps:g}", "raise it"
        elif interval > 1.25 / LEAST_LINE_FPS:  # at the least rate itself, intervals vary
            cause, cure = "too few frames are analysed", "raise the rate"
        else:
            return []
        return [
            f"camera {camera.id}: {cause}, so its lines miss crossings; "
            f"{cure} to {LEAST_LINE_FPS} fps or more"
        ]

    def _describe(
        self, frames: list[Frame], excess: list[int], events: list[Message]
    ) -> tuple[list[CameraEntry], Any]:
        entries, packed = [], bytearray()
        for index, frame in enumerate(frames):
            entry = self.cameras.get(frame.camera.id)
            if entry is None or entry.camera is not frame.camera:
                entry = self._configure(frame.camera, events)
            entries.append(entry)
            packed += _pack_meta(
                index,
                entry.row,
                frame.width,
                frame.height,
                frame.aspect,
                frame.time,
                frame.pts,
                next(entry.seqs),
                excess[index],
            )
        return entries, np.frombuffer(packed, FrameMeta.DTYPE)

    def _embed(self, frames: list[Frame], owners: Ints, boxes: Floats) -> Classifying:
        if not len(owners):
            return no_crops(self.tables.pool.embeddings.shape[1])
        embedder = len(self.models.classifiers)
        return self.device().submit_crops(embedder, frames, Crops(owners, boxes))

    def _build_events(self, entries: list[CameraEntry], raw: list[_RawEvent]) -> Iterator[Message]:
        for _, frame, slot, _ in [event for event in raw if event[0] == LOST]:
            crossings = self.events.last_crossings(entries[frame], slot)
            raw += [(what, frame, slot, line) for what, line in crossings]
        for what, frame, slot, region in sorted(raw):
            yield from self.events.build(entries[frame], what, slot, region)

    def _count_occupants(self, entries: list[CameraEntry], raw: list[_RawEvent]) -> None:
        """Without tracking there are no events: only who is in which zone now."""
        zones, inside = defaultdict(list), [dict.fromkeys(entry.zones, 0) for entry in entries]
        for _, frame, slot, region in raw:
            zones[slot].append(name := entries[frame].regions[region].name)
            inside[frame][name] += 1
        self.events.zones.clear()
        for slot, names in zones.items():
            self.events.zones[slot] = names
        for entry, occupancy in zip(entries, inside, strict=True):
            entry.zones = {name: ZoneCount(count) for name, count in occupancy.items()}

    def _configure(self, camera: Camera, events: list[Message]) -> CameraEntry:
        """For a camera that is new, or has new settings. Visits to zones that are gone end."""
        entry = self.cameras.get(camera.id) or self._add(camera)
        kept = {zone.name for zone in camera.zones if not zone.ignore}
        slots = self.tables.slots_of(entry.row)
        entry.allow(camera, slots, self.tables, self.labels)
        for slot in filter(self.events.tracks.__contains__, slots):
            gone = [zone for zone in self.events.tracks[slot].zones if zone not in kept]
            events += [self.events.leave(entry, slot, zone, "reload") for zone in gone]
        entry.configure(camera, slots, self.tables, self.labels)
        # Scores arrive as float32, in which 0.7 is less than 0.7.
        confidence = (camera.confidence or self.models.detector.confidence) - 1e-6
        self.tables.cameras[entry.row].confidence = confidence
        return entry

    def _add(self, camera: Camera) -> CameraEntry:
        taken = {entry.row for entry in self.cameras.values()}
        row = next(row for row in itertools.count() if row not in taken)
        self.tables.reserve_cameras(row + 1, 0, 0)
        self.tables.cameras[row] = CameraMeta.new(first=NONE)
        self.camera_ids[row] = camera.id.encode()
        seqs = self.stamp.counter(f"frame/{camera.id}/")
        entry = self.cameras[camera.id] = CameraEntry(camera, row, seqs)
        return entry


def checked(answers: NDArray[Any], shape: tuple[int, int]) -> Any:
    """A device's answers for some crops. Compiled code would overrun any of another shape."""
    if answers.shape != shape:
        raise ValueError(f"the answers for the crops must be {shape}, not {answers.shape}")
    return plain(answers, np.float32)


def plain(array: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """Another type or layout would be compiled for in the middle of a run."""
    usual = array.flags.carray and array.dtype == dtype
    return array if usual else np.array(array, dtype, order="C")
