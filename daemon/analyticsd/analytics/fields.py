"""The stage that fills the objects' standard columns."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analyticsd.analytics.results import Column, Results, Stage
from analyticsd.analytics.scene import Scene
from analyticsd.jit import entry_point, monomorphic
from analyticsd.records import NONE, Table
from analyticsd.tracking.geometry import load
from analyticsd.tracking.labels import Labels
from analyticsd.tracking.records import Detection, Pool


class Fields(Stage):
    """Its columns come first in a row. It sets the others to NaN."""

    def __init__(self, scene: Scene) -> None:
        self._tables, self._fill, labels = scene.tables, monomorphic(_fill), scene.labels
        self.columns = [
            Column("label", values=labels.names),
            Column("score"),
            Column("box", 4, decimals=1),
            Column("head", 4, decimals=1),
            Column("track", decimals=0),
            scene.events.zones,
            _attributes(labels),
            Column("head_estimated", values=(False, True)),
        ]

    def __call__(self, results: Results) -> None:
        self._fill(results.cells, results.detections, self._tables.pool)


@lru_cache(1)
def _attributes(labels: Labels) -> Column:
    """It has thousands of values to encode, and `analyze` has a scene for each file."""
    return Column("attributes", len(labels.attributes), values=labels.answers)


@entry_point
def _fill(cells: NDArray[np.float64], detections: Table[Detection], pool: Pool) -> None:
    attributes = pool.votes.shape[1]
    for index in range(len(detections)):
        row, detection, slot = cells[index], detections[index], detections[index].slot
        for cell in range(len(row)):
            row[cell] = math.nan
        row[0], row[1], row[12 + attributes] = detection.kind, detection.score, detection.estimated
        row[2], row[3], row[4], row[5] = load(detection.box)
        if detection.head_score:
            row[6], row[7], row[8], row[9] = load(detection.head)
        if slot != NONE:
            row[10], row[11] = pool.tracks[slot].id if detection.confirmed else math.nan, slot
            for attribute in range(attributes):
                row[12 + attribute] = pool.votes[slot, attribute].answer
