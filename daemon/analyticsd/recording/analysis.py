"""One source: its frames, their results, and the pictures that are made of them."""

import math
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial

import structlog

from analyticsd.affinity import NOWHERE, Route, leave
from analyticsd.analytics.analyzer import Analyzer
from analyticsd.analytics.results import Results
from analyticsd.decode import decoders_for
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.drawing import Output, Overlay
from analyticsd.errors import AnalyticsError
from analyticsd.frames import Frame
from analyticsd.inference.base import Detected
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.errors import CameraError
from analyticsd.ingest.reader import Reader
from analyticsd.messages import Alert
from analyticsd.pictures import Capture
from analyticsd.recording.footage import Footage, name_of
from analyticsd.recording.live import newest_frames
from analyticsd.recording.parallel import in_lanes
from analyticsd.sinks.snapshots import SnapshotWriter

log = structlog.get_logger()


class Recording:
    """One source. `frames` may run on a thread of its own."""

    def __init__(
        self,
        analyzer: Analyzer,
        footage: Footage,
        outputs: Sequence[Output],
        start: float,
        snapshots: SnapshotWriter | None,
    ) -> None:
        self._analyzer, self._footage, self._camera = analyzer, footage, footage.camera
        self._outputs, self._start, self._snapshots = outputs, start, snapshots
        self._scene, self._device = analyzer.scene, analyzer.scene.device()
        self._state, self._last = CameraState(footage.camera), math.inf
        lost_after = self._scene.config.tracking.lost_after
        self._longest_step = max(lost_after, 3 / footage.rate) if footage.file else math.inf
        self._overlay: Overlay | None = None

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        seconds = self._footage.seconds
        return min(self._last / seconds, 1) if seconds and self._last < math.inf else 0

    def frames(
        self, stopping: threading.Event, in_parallel: bool = False, route: Route = NOWHERE
    ) -> Generator[Frame, None, None]:
        """Raises `AnalyticsError`, after the frames that there are."""
        file, state = self._footage.file, self._state
        try:
            if file:
                yield from self._every_frame(stopping, in_parallel, route)
            else:
                yield from newest_frames(state, self._device, stopping)
        except CameraError as error:
            raise AnalyticsError(error if file else f"{name_of(file)}: {error}") from None
        if not (state.decoded or stopping.is_set()):
            raise AnalyticsError(f"{name_of(file)}: no frame could be decoded")

    def first(self, seconds: float, stopping: threading.Event) -> Iterator[Results]:
        """The results of so much of the source, frame by frame on this thread."""
        first = None
        try:
            with closing(self.frames(stopping)) as frames:
                for frame in frames:
                    first = frame.pts if first is None else first
                    if stopping.is_set() or frame.pts - first >= seconds:
                        break
                    yield from self.analyze(frame, self._device.detect([frame]))
        finally:
            self.end()

    def analyze(self, frame: Frame, detected: Detected) -> Iterator[Results]:
        """The frame's results, once it is in the outputs. After a gap, ends come first."""
        if frame.pts - self._last > self._longest_step:
            yield self._end_tracks()
        self._last, results = frame.pts, self._analyzer.analyze([frame], detected)
        if self._outputs:
            self._draw(results)
        yield self._with_snapshots(results)

    def end(self) -> Results:
        """Ends the tracks and the alerts, and logs what makes the results unreliable."""
        for problem in self._scene.problems(self._camera):
            log.warning(problem)
        if self._state.damaged:
            log.warning("damaged frames were left out", frames=self._state.damaged)
        ends = self._end_tracks()
        ends.events += self._analyzer.rules.finish("camera")
        return ends

    def close(self) -> None:
        """Completes the outputs."""
        with ExitStack() as stack:
            for output in self._outputs:
                stack.callback(output.close)

    def _every_frame(
        self, stopping: threading.Event, in_parallel: bool, route: Route
    ) -> Iterator[Frame]:
        first, *others = decoders = decoders_for(self._device.nvdec, self._device.gstreamer)
        with ExitStack() as stack:
            stack.callback(leave, route)  # to close the decoder, and open the next
            if self._footage.is_still:  # the CPU has decoded it before other decoders have opened
                decoders = [SoftwareDecoder]
            elif in_parallel:
                decoders = [partial(in_lanes, stack, self._camera, first), *others]
            reader = Reader(
                self._state, self._device, decoders=decoders, start=self._start, route=route
            )
            reader.cancelled = stopping
            yield from reader.frames()

    def _draw(self, results: Results) -> None:
        [frame], [message] = results.frames, results.frame_messages()
        if outputs := [output for output in self._outputs if output.wants(message)]:
            self._overlay = self._overlay or Overlay(self._camera, *frame.display_size)
            capture = Capture.take(self._scene, results, 0)
            pixels = capture.render(self._device, max(frame.display_size))
            assert pixels is not None
            counts = self._scene.counts(self._camera)
            picture = self._overlay.draw(pixels, message, counts.lines, counts.zones)
            for output in outputs:
                output.add(picture, message)

    def _end_tracks(self) -> Results:
        return self._with_snapshots(self._analyzer.end([self._camera.id], "camera"))

    def _with_snapshots(self, results: Results) -> Results:
        if not (self._snapshots and results.snapshots):
            return results
        starts = (m for m in results.events if isinstance(m, Alert) and m.state == "start")
        for alert in (start for start in starts if start.id in results.snapshots):
            if wanted := results.snapshots[alert.id]:
                try:
                    alert.snapshot = self._snapshots.write(alert, *wanted)
                except OSError as error:
                    raise AnalyticsError(f"{self._snapshots.folder}: {error.strerror}") from None
            else:
                alert.no_snapshot = "gone"
        return results
