"""Configurations, devices and frames, in this process."""

import tempfile

from analyticsd.config.load import load_config
from analyticsd.config.schema import Camera
from analyticsd.config.secret import Secret
from analyticsd.inference import open_device
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.reader import Reader
from analyticsd.models.model_set import load_models
from bench.process import write_config


def config_of(document, *overrides):
    with tempfile.TemporaryDirectory() as folder:
        return load_config(write_config(folder, document), overrides)


def device_for(document, name, *overrides):
    config = config_of(document, f"runtime.device={name}", *overrides)
    return open_device(load_models(config), config.runtime)


def state_of(path, id="test", **settings):
    return CameraState(Camera(id=id, url=Secret(str(path)), **settings))


def frames_of(path, device, **settings):
    return Reader(state_of(path, **settings), device, start=0).frames()
