"""The cameras of a running daemon, and their status messages."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from analyticsd.analytics.results import Results
from analyticsd.config.schema import Camera
from analyticsd.decode import decoders_for, libav
from analyticsd.decode.pool import DecoderPool
from analyticsd.decode.slots import Slots
from analyticsd.ingest.admission import Admission
from analyticsd.ingest.connection import Sleep
from analyticsd.ingest.overflow import Overflow
from analyticsd.ingest.supervisor import Supervisor
from analyticsd.messages import Status
from analyticsd.pipeline import Pipeline
from analyticsd.service.load import Load, Pressure, describe_overload, name_cameras
from analyticsd.sinks.preview import Preview

_AT_ONCE = 8  # cameras' statuses
_BETWEEN_REPORTS, _ALL_WITHIN = 0.02, 0.7  # seconds


@dataclass
class _Member:
    supervisor: Supervisor
    task: "asyncio.Task[None]"
    load: Load = field(default_factory=lambda: Load(time.monotonic()))


class CameraManager:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._scene, self._stamp = pipeline, pipeline.scene, pipeline.scene.stamp
        self._overflow = Overflow(pipeline.batcher) if pipeline.device.may_overflow else None
        nvdec, gstreamer = pipeline.device.nvdec, pipeline.device.gstreamer
        pool = DecoderPool(decoders_for(nvdec, gstreamer), Slots(nvdec.address if nvdec else None))
        self._sleep = Sleep(pool, self._may_sleep, pipeline.lookout.last_seen)
        pipeline.lookout.on_vacated = self._vacated
        self._pressure, self._admission = Pressure(time.monotonic()), Admission()
        [self._preview] = [sink for sink in pipeline.sinks if isinstance(sink, Preview)]
        self._members: dict[str, _Member] = {}
        # When every file has ended, or a camera has met a fault that is not its own.
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def cameras(self) -> dict[str, Camera]:
        return {id_: member.supervisor.camera.settings for id_, member in self._members.items()}

    async def apply(self, cameras: Sequence[Camera], reason: str = "reload") -> None:
        """Makes these the cameras. One is reconnected only if its connection would differ."""
        old, new = self.cameras, {camera.id: camera for camera in cameras}
        stale = [id_ for id_ in old if id_ not in new or _link(old[id_]) != _link(new[id_])]
        if stale:
            await self._disconnect(stale, reason, forget=old.keys() - new.keys())
        for id_ in old.keys() - new.keys():
            del self._members[id_]
        for id_, camera in new.items():
            if id_ not in old:
                shared = self._pipeline.device, self._pipeline.batcher, self._overflow
                supervisor = Supervisor(
                    camera, *shared, self._changed, self._sleep, self._admission
                )
                self._members[id_] = _Member(supervisor, self._launch(supervisor))
            elif camera != old[id_]:
                member = self._members[id_]
                member.supervisor.camera.settings = camera
                if id_ in stale:
                    member.task = self._launch(member.supervisor)

    async def report(self) -> list[Status]:
        """A few cameras at a time, since the batch loop stands still meanwhile."""
        ids, statuses = list(self._members), []
        pause = min(_BETWEEN_REPORTS, _ALL_WITHIN * _AT_ONCE / max(len(ids), 1))
        for start in range(0, len(ids), _AT_ONCE):
            await asyncio.sleep(pause if start else 0)
            some, now = ids[start : start + _AT_ONCE], time.monotonic()
            for member in filter(None, map(self._members.get, some)):
                state = member.supervisor.camera
                member.load.sample(now, self._scene.analyzed(state.settings.id), state.dropped)
            statuses += self._announce(some)
        self._pressure.sample(time.monotonic(), [member.load for member in self._members.values()])
        return statuses

    def problems(self) -> list[str]:
        loads = {
            id_: m.load for id_, m in self._members.items() if m.supervisor.state == "streaming"
        }
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for id_ in loads:
            camera = self._members[id_].supervisor.camera
            for problem in self._scene.problems(camera.settings, camera.stream.asleep):
                alike[problem.partition(": ")[2]].append(id_)
        slow = [f"{name_cameras(ids)}: {problem}" for problem, ids in alike.items()]
        slow_path = None if libav.KNOWN else libav.SLOW_PATH
        decoder = gstreamer.problem if (gstreamer := self._pipeline.device.gstreamer) else None
        return [*filter(None, [slow_path, decoder, describe_overload(loads)]), *slow]

    def status(self, id_: str, seq: int = 0) -> Status:
        member = self._members[id_]
        supervisor, state = member.supervisor, member.supervisor.camera
        streaming = supervisor.state == "streaming"
        counts = self._scene.counts(state.settings)
        return Status(
            **self._stamp.header(seq),
            time=round(time.time(), 3),
            camera=id_,
            state=supervisor.state,
            error=supervisor.error,
            decoder=state.decoder,
            client=state.client,
            lost_packets=state.lost_packets,
            fps=round(member.load.fps, 1) if streaming else 0.0,
            lag=round(float(state.stream.lag.seconds), 3) if streaming else 0.0,
            decoded=state.decoded,
            analyzed=counts.analyzed,
            dropped=state.dropped,
            damaged=state.damaged,
            excess=counts.excess,
            too_small=counts.too_small,
            reconnects=supervisor.reconnects,
            overloaded=streaming and member.load.overloaded,
            asleep=streaming and bool(state.stream.asleep),
            slept=int(state.stream.slept),
            lines=counts.lines,
            zones=counts.zones,
        )

    def _may_sleep(self, camera: Camera) -> bool:
        """On the camera's threads."""
        wanted = camera.sleep == "always" or (
            camera.sleep == "auto" and self._pressure.reaches(camera.id)
        )
        return wanted and not self._preview.is_watched(camera.id)

    def _vacated(self, id_: str) -> None:
        """On the analysis thread."""
        camera = member.supervisor.camera if (member := self._members.get(id_)) else None
        if camera and self._may_sleep(camera.settings):
            camera.stream.recall_from = time.monotonic()

    def _announce(self, ids: Sequence[str]) -> list[Status]:
        present = filter(self._members.__contains__, ids)
        statuses = [self.status(id_, self._stamp.seq(f"status/{id_}/")) for id_ in present]
        self._pipeline.publish(Results([*statuses]))
        return statuses

    def _launch(self, supervisor: Supervisor) -> "asyncio.Task[None]":
        task = asyncio.create_task(self._run(supervisor))
        task.add_done_callback(self._finish)
        return task

    async def _run(self, supervisor: Supervisor) -> None:
        await supervisor.run()
        await self._pipeline.after_frames()  # so that the totals are final
        self._announce([supervisor.camera.settings.id])

    def _finish(self, task: "asyncio.Task[None]") -> None:
        if task.cancelled() or self.finished.done():
            return
        if error := task.exception():
            self.finished.set_exception(error)
        elif all(m.task.done() and not m.task.cancelled() for m in self._members.values()):
            self.finished.set_result(None)

    def _changed(self, supervisor: Supervisor) -> None:
        id_ = supervisor.camera.settings.id
        if supervisor.state in ("retrying", "ended"):
            self._pipeline.after_frames(lambda: self._pipeline.analyzer.end([id_], "camera"))
        if supervisor.state != "ended":
            self._announce([id_])

    async def _disconnect(self, ids: Sequence[str], reason: str, forget: set[str]) -> None:
        def end() -> Results:
            results = self._pipeline.analyzer.end(ids, reason)
            for id_ in forget:
                self._scene.forget(id_)
            return results

        tasks = [self._members[id_].task for id_ in ids]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self._pipeline.after_frames(end)


def _link(camera: Camera) -> tuple[object, ...]:
    keys = "url", "transport", "ca_file", "fingerprint", "rtsp_client", "timeout", "loop"
    return tuple(getattr(camera, key) for key in (*keys, "aspect_ratio"))
