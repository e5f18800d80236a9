from types import SimpleNamespace
from unittest import mock

import msgspec
import numpy as np
import pytest

from analyticsd.config.schema import Config, Line, Zone
from analyticsd.frames import Frame
from analyticsd.ingest.batcher import Batch
from analyticsd.pipeline import Pipeline
from bench import stand_ins
from bench.walkers import HEIGHT, WIDTH, simulate
from tests.support.playback import detected

PLACES = {
    "zones": (Zone(name="bay", points=((0.5, 0), (1, 0), (1, 1), (0.5, 1))),),
    "lines": (Line(name="door", points=((0.5, 1), (0.5, 0))),),
}
CAMERAS = [stand_ins.camera(f"c{number}", **PLACES) for number in range(6)]


class Ended(Exception):
    pass


def classify(_number, _frames, crops):
    """Answers and embeddings alike."""
    share = crops.boxes[:, :1] / WIDTH
    return np.hstack([share, 1 - share, share * 0])


def batches_of(groups):
    """Each group lists the cameras of one batch. A frame's picture is its boxes."""
    crowds = [simulate(seed, 12, 100, 10, pillars=2) for seed in range(len(CAMERAS))]

    def frame(number):
        sample = next(crowds[number])
        return Frame(CAMERAS[number], sample.pts, sample.pts, WIDTH, HEIGHT, sample.rows)

    return [Batch([frame(number) for number in group], []) for group in groups]


def boxes_in(frames):
    return detected(*(frame.picture for frame in frames))


def new_analyzer(tracking=True):
    settings = {"tracking": tracking, "dimensions": 3}
    analyzer = stand_ins.analyzer([stand_ins.classifier()], classify, **settings)
    analyzer.scene.device().__dict__.update(in_flight=2, name="stand-in")
    return analyzer


def messages_of(results):
    return results.payloads(), msgspec.json.encode(results.events)


def analyzed(batches, analyzer, detects_at_once=True):
    """With every batch waiting. Returns each one's messages, and the frames tracked by then."""
    told, tracked = [], []

    def publish(results):
        told.append(messages_of(results))
        tracked.append(sum(analyzer.scene.analyzed(camera.id) for camera in CAMERAS))

    def submit(frames):
        return SimpleNamespace(done=lambda: detects_at_once, result=lambda: boxes_in(frames))

    def end():
        raise Ended

    pipeline = Pipeline(analyzer, SimpleNamespace(history=None, publish=publish))
    pipeline.device.submit = submit
    for batch in (*batches, Batch([], [end])):
        pipeline._submit(batch)
    with pytest.raises(Ended):
        pipeline._analyze()
    return told, tracked


@pytest.mark.parametrize("tracking", [True, False])
def test_batches_that_overlap_give_the_messages_of_one_after_another(tracking):
    random = np.random.default_rng(0)
    groups = [random.permutation(len(CAMERAS))[: random.integers(1, 4)] for _ in range(400)]
    batches, alone = batches_of(groups), new_analyzer(tracking)
    told, tracked = analyzed(batches, new_analyzer(tracking))
    assert told == [messages_of(alone.analyze(b.frames, boxes_in(b.frames))) for b in batches]
    overlapped = np.count_nonzero(tracked > np.cumsum([len(group) for group in groups]))
    assert overlapped > 100 if tracking else not overlapped


def test_only_a_batch_of_other_cameras_is_tracked_ahead():
    _, tracked = analyzed(batches_of([[0, 1], [2], [2, 3], [0]]), new_analyzer())
    assert tracked == [3, 3, 6, 6]


def test_the_device_has_one_batchs_crops_while_the_other_is_worked_on():
    analyzer, steps = new_analyzer(), []
    device = analyzer.scene.device()

    def submit_crops(number, frames, crops):
        def wait():
            steps.append(("wait", *step))
            return classify(number, frames, crops)

        step = ("classify", "embed")[number], frames[0].camera.id
        steps.append(("ask", *step))
        return wait

    device.submit_crops = submit_crops
    analyzed(batches_of([[0, 1, 2], [3, 4, 5]] * 50), analyzer)
    overlap = [
        ("ask", "classify", "c0"),
        ("ask", "embed", "c3"),
        ("wait", "classify", "c0"),
        ("wait", "embed", "c3"),
    ]
    assert sum(steps[n : n + 4] == overlap for n in range(len(steps))) > 25
    for model in ("classify", "embed"):  # each has room for one batch's answers
        verbs = [verb for verb, name, _ in steps if name == model]
        assert verbs == ["ask", "wait"] * (len(verbs) // 2)


def test_a_batch_does_not_wait_for_the_boxes_of_the_next():
    _, tracked = analyzed(batches_of([[0], [1], [2]]), new_analyzer(), detects_at_once=False)
    assert tracked == [1, 2, 3]


def test_only_many_cameras_on_a_gpu_get_a_core_for_the_batch_loop(monkeypatch):
    monkeypatch.setattr("analyticsd.pipeline.PythonCore", core := mock.Mock())
    pipeline = Pipeline(new_analyzer(), mock.Mock(history=None))
    many = Config(cameras=tuple(stand_ins.camera(f"c{number}") for number in range(121)))
    for config in (many, many, Config(cameras=many.cameras[1:])):
        pipeline.configure(config)
    pipeline.device.name = "cpu"
    pipeline.configure(many)
    assert [name for name, *_ in core.mock_calls] == ["", "().reserve", "().close"]


def test_a_task_runs_before_any_later_frame_is_tracked():
    batches, analyzer, seen = batches_of([[0], [1]]), new_analyzer(), []
    batches[0].tasks.append(lambda: seen.append(analyzer.scene.analyzed("c1")))
    assert analyzed(batches, analyzer)[1] == [1, 2] and seen == [0]
