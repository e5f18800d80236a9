import json
from types import SimpleNamespace

import pytest
import structlog
from click.testing import CliRunner

from analyticsd.cli.analyze import analyze
from analyticsd.inference.cpu import CpuDevice
from bench.process import write_config


class LikeAGpu(CpuDevice):
    """It takes large batches, and works on one only when it is waited for."""

    name = "stand-in"

    def __init__(self, models, runtime):
        super().__init__(models)
        self.max_batch, self.batches, self.calls, self.waiting = runtime.batch, [], 0, 0

    def submit(self, frames):
        self.batches.append([(frame.camera.url.reveal(), frame.pts) for frame in frames])
        self.waiting += 1
        assert self.waiting <= self.in_flight and len(frames) <= self.max_batch

        def wait():
            self.waiting -= 1
            return self.detect(frames)

        return SimpleNamespace(result=wait)

    def classify(self, *arguments):
        self.calls += 1
        return super().classify(*arguments)


@pytest.fixture
def like_a_gpu(monkeypatch):
    """The devices that are opened from now on."""
    devices = []

    def open_device(*arguments):
        devices.append(LikeAGpu(*arguments))
        return devices[-1]

    monkeypatch.setattr("analyticsd.analytics.analyzer.open_device", open_device)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(3)))
    return devices


@pytest.fixture(scope="session")
def run(tmp_path_factory, toy_models):
    def run(*arguments, **tables):
        tables = toy_models | {"runtime": {"device": "cpu"}} | tables
        config = write_config(tmp_path_factory.mktemp("config"), tables)
        result = CliRunner().invoke(analyze, list(map(str, (*arguments, "-c", config))))
        structlog.reset_defaults()
        return SimpleNamespace(
            told=list(map(json.loads, result.stdout.splitlines())),
            logged=[json.loads(line) for line in result.stderr.splitlines() if line[:1] == "{"],
            error=str(result.exception) if result.exit_code else None,
        )

    return run
