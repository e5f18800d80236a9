import asyncio
import time
from unittest import mock

import pytest

from analyticsd.service.manager import CameraManager
from analyticsd.sinks.preview import Preview
from bench.stand_ins import camera


@pytest.mark.parametrize("sleep", ["always", "auto", "never"])
def test_a_camera_that_may_sleep_is_told_when_its_last_track_ends(monkeypatch, sleep):
    async def after_a_visit():
        manager = CameraManager(pipeline)
        await manager.apply([camera(sleep=sleep)])
        for id_ in "door", "removed":
            pipeline.lookout.on_vacated(id_)
        return manager._members["door"].supervisor.camera.stream

    monkeypatch.setattr(CameraManager, "_launch", mock.Mock())
    preview = mock.Mock(Preview, is_watched=lambda _: False)
    device = mock.Mock(nvdec=None, gstreamer=None, may_overflow=False)
    pipeline, began = mock.Mock(sinks=[preview], device=device), time.monotonic()
    assert (asyncio.run(after_a_visit()).recall_from >= began) == (sleep == "always")
