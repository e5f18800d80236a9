"""From a batch's boxes to its results: the scene, each stage in turn, and the encoder."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future

import numpy as np

from analyticsd.analytics.classification import Classification
from analyticsd.analytics.fields import Fields
from analyticsd.analytics.json_encoder import JsonEncoder
from analyticsd.analytics.results import Results, Stage
from analyticsd.analytics.scene import Scene
from analyticsd.config.schema import Config
from analyticsd.frames import Detections, Frame
from analyticsd.inference import geometry, open_device
from analyticsd.inference.base import Detected, Device
from analyticsd.inference.sizes import models_for_device, runtime_for_cameras
from analyticsd.rules.stage import Rules
from analyticsd.stamp import Stamp
from analyticsd.threads import start_thread

# In order. A new stage goes at the end.
STAGES: list[Callable[[Scene], Stage]] = [Classification, Fields]


class Analyzer:
    def __init__(self, scene: Scene) -> None:
        self.scene, self._stages = scene, [make(scene) for make in STAGES]
        columns = [column for stage in self._stages for column in stage.columns]
        self._encode = JsonEncoder(columns, scene.camera_ids, scene.stamp)
        self.rules = Rules(scene)
        nothing = Detections(np.zeros((0, 6), np.float32), np.zeros(1, np.int32))
        self.complete(scene.update([], (nothing, [])))  # an empty batch compiles everything

    @classmethod
    def load(cls, config: Config, stamp: Stamp) -> "Analyzer":
        """Loads the models, and opens the device while the rest compiles: both take seconds."""
        models = models_for_device(config)
        device: Future[Device] = Future()

        def compile_() -> Analyzer:
            geometry.compile_ahead(models)
            return cls(Scene(config, models, stamp, device.result))

        analyzer = start_thread("compile", compile_)
        device.set_result(open_device(models, runtime_for_cameras(config)))
        return analyzer.result()

    def analyze(self, frames: list[Frame], detected: Detected) -> Results:
        return self.complete(self.scene.update(frames, detected))

    def end(self, camera_ids: Iterable[str], reason: str) -> Results:
        """Ends these cameras' tracks."""
        ended = dict.fromkeys(camera_ids, reason)
        ends = [event for id_ in ended for event in self.scene.end(id_, reason)]
        return self.complete(Results(ends, ended=ended))

    def configure(self, config: Config) -> Results:
        """After a reload, with this daemon's own cameras and areas."""
        self.scene.config = config
        return Results([*self.rules.configure(config)])

    def complete(self, results: Results) -> Results:
        self.start(results)
        return self.finish(results)

    def start(self, results: Results) -> None:
        """Until `finish`, the scene may start on a batch that is `independent` of this one."""
        for stage in self._stages:
            stage.start(results)

    def independent(self, first: list[Frame], second: list[Frame]) -> bool:
        """Whether two batches use different rows of the scene's tables."""
        cameras = {frame.camera.id for frame in first}
        apart = cameras.isdisjoint([frame.camera.id for frame in second])
        return apart and self.scene.config.tracking.enabled

    def finish(self, results: Results) -> Results:
        """Runs the stages, encodes the frames, and applies the rules."""
        results.cells = np.empty((len(results.detections), self._encode.width))
        results.columns = self._encode.places
        for stage in self._stages:
            stage(results)
        results.encoded = self._encode(results)
        self.rules(results)
        return results
