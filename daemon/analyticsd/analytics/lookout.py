"""Whether cameras see anyone: when each last did, and whether a sleeping one's keyframe does."""

import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from analyticsd.analytics.faint import FaintBoxes
from analyticsd.analytics.results import Results
from analyticsd.analytics.scene import Scene
from analyticsd.config.schema import Camera
from analyticsd.frames import Detections, Floats, Frame
from analyticsd.inference.base import Detected
from analyticsd.jit import entry_point
from analyticsd.messages import Event
from analyticsd.records import NONE, Table, grown
from analyticsd.stamp import Stamp
from analyticsd.tracking.records import FrameMeta


class Lookout:
    """For the analysis thread, except `last_seen`."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._seen = scene, np.zeros(0)  # by row
        # They apply the same ignored zones, and what they find is not published.
        self._trial, self._lenient_trial = (
            Scene(scene.config, scene.models, Stamp(None), scene.device, scene.labels)
            for _ in range(2)
        )
        self._faint: dict[str, FaintBoxes] = {}  # by camera
        self.on_vacated: Callable[[str], None] = lambda _: None  # a camera's last track has ended
        self.note(Results())  # compiles it

    def last_seen(self, camera_id: str) -> float:
        """On the monotonic clock. While a track is hidden, that is now."""
        entry, seen = self._scene.cameras.get(camera_id), self._seen
        if not entry or entry.row >= len(seen) or _has_tracks(self._scene, camera_id):
            return time.monotonic()
        return float(seen[entry.row])

    def note(self, results: Results) -> None:
        if len(self._seen) < (rows := len(self._scene.tables.cameras)):
            self._seen = grown(self._seen, rows)
        _note(results.metadata, results.starts, self._seen, time.monotonic())
        for event in results.events:
            if type(event) is Event and event.kind == "track_end":
                self._note_end(event.camera)

    def sift(self, frames: list[Frame], detected: Detected) -> tuple[list[Frame], Detected]:
        """Answers the checks, and takes out those that show someone. Their cameras will send them
        again, after the frames that came before."""
        checks = [(index, frame.check) for index, frame in enumerate(frames) if frame.check]
        waking = set()
        for index, check in checks:
            if someone := self._sees_someone(frames[index], index, detected):
                waking.add(index)
            else:
                self._skip_to(frames[index])
            check.answer(someone)
        if not waking:
            return frames, detected
        rest = [index for index in range(len(frames)) if index not in waking]
        return [frames[index] for index in rest], _only(rest, detected)

    def _note_end(self, camera_id: str) -> None:
        if not _has_tracks(self._scene, camera_id):
            self.on_vacated(camera_id)

    def _sees_someone(self, frame: Frame, index: int, batch: Detected) -> bool:
        if _has_tracks(self._scene, frame.camera.id):
            return True
        faint = self._faint_boxes_of(frame.camera)
        faint.settle(self.last_seen(frame.camera.id))
        if batch[0].starts[index] == batch[0].starts[index + 1]:
            return False
        detected = _only([index], batch)
        if len(_boxes(self._trial, frame, detected)):
            return True
        boxes = _boxes(self._lenient_trial, replace(frame, camera=faint.lenient), detected)
        return faint.wake(boxes, time.monotonic())

    def _faint_boxes_of(self, camera: Camera) -> FaintBoxes:
        if len(self._faint) > len(self._scene.cameras):  # some have been removed
            for table in (self._faint, self._trial.cameras, self._lenient_trial.cameras):
                table.clear()
        if not (faint := self._faint.get(camera.id)) or faint.camera is not camera:
            floor = self._scene.models.detector.suppression.floor
            faint = self._faint[camera.id] = FaintBoxes(camera, floor)
        return faint

    def _skip_to(self, frame: Frame) -> None:
        """The tracker must not take the time between keyframes for the camera's rate."""
        if entry := self._scene.cameras.get(frame.camera.id):
            camera = self._scene.tables.cameras[entry.row]
            camera.frame.pts = frame.pts - camera.usual_interval


def _boxes(trial: Scene, frame: Frame, detected: Detected) -> Floats:
    """Those that would be published, with no tracks from earlier frames."""
    found = trial.update([frame], detected).detections
    trial.end(frame.camera.id, "camera")
    return np.array(found["box"].tolist(), np.float32).reshape(-1, 4)


def _has_tracks(scene: Scene, camera_id: str) -> bool:
    entry = scene.cameras.get(camera_id)
    return bool(entry and scene.tables.cameras[entry.row].first != NONE)


def _only(frames: list[int], detected: Detected) -> Detected:
    (rows, starts), excess = detected
    parts = [rows[:0], *(rows[starts[index] : starts[index + 1]] for index in frames)]
    ends = np.cumsum([len(part) for part in parts], dtype=np.int32)
    return Detections(np.concatenate(parts), ends), [excess[index] for index in frames]


@entry_point
def _note(
    metadata: Table[FrameMeta], starts: Table[int], seen: NDArray[np.float64], now: float
) -> None:
    for frame in metadata:
        if starts[frame.index + 1] > starts[frame.index]:
            seen[frame.camera] = now
