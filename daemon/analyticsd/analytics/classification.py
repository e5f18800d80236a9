"""The stage that gives objects their attributes: crops, the classifiers, and the votes."""

import time

from analyticsd.analytics.results import Results, Stage
from analyticsd.analytics.scene import Scene, checked
from analyticsd.frames import Crops
from analyticsd.inference.base import Classifying, no_crops
from analyticsd.jit import monomorphic
from analyticsd.records import Table
from analyticsd.tracking import votes
from analyticsd.tracking.crops import Crop, select


class Classification(Stage):
    def __init__(self, scene: Scene) -> None:
        self._scene, self._widths = scene, [model.width for model in scene.models.classifiers]
        self._submitted: list[tuple[int, Table[Crop], Classifying]] = []
        self._select, self._cast = monomorphic(select), monomorphic(votes.cast)

    def start(self, results: Results) -> None:
        scene, tables, self._submitted = self._scene, self._scene.tables, []
        objects = results.metadata, results.detections, results.starts
        for number, width in enumerate(self._widths):
            state = tables.cameras, tables.allowed, tables.pool.history
            crops, frames, boxes = self._select(scene.labels.classifiers, number, *objects, *state)
            if len(crops):
                waiting = scene.device().submit_crops(number, results.frames, Crops(frames, boxes))
                self._submitted.append((number, crops, waiting))
            elif not results.frames:  # so that an empty batch compiles the vote too
                self._submitted.append((number, crops, no_crops(width)))

    def __call__(self, results: Results) -> None:
        scene, tables, labels = self._scene, self._scene.tables, self._scene.labels
        while self._submitted:
            (number, crops, waiting), started = self._submitted.pop(0), time.monotonic()
            output = checked(waiting(), (len(crops), self._widths[number]))
            results.classifying += time.monotonic() - started
            answers = labels.attributes, crops, output
            changes = self._cast(labels.classifiers, number, *answers, tables.allowed, tables.pool)
            for frame, *change in changes.tolist():
                entry = scene.cameras[results.frames[frame].camera.id]
                results.events.append(scene.events.relabel(entry, *change))
