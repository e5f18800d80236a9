import numpy as np
import pytest
from msgspec.structs import replace

from analyticsd.doctor.clip import sample_frames
from analyticsd.frames import Frame
from analyticsd.inference import open_device
from analyticsd.inference.sizes import (
    models_for_device,
    models_on_a_gpu,
    runtime_for_cameras,
    size_on_a_cpu,
    size_on_a_gpu,
)
from analyticsd.service.reload import _needing_restart
from bench.stand_ins import camera
from tests.support.loading import config_of

H100, T4, ORIN_NANO = 132, 40, 8


@pytest.mark.parametrize(
    ("picture", "size"),
    [
        ((1920, 1080), (768, 448)),
        ((1080, 1920), (448, 768)),
        ((640, 480), (640, 480)),
        ((640, 360), (640, 384)),
        ((320, 240), (512, 384)),
        ((4000, 2), (4000, 32)),
    ],
)
def test_on_a_cpu_the_input_has_the_pictures_shape(picture, size):
    assert size_on_a_cpu(Frame(camera(), 0, 0, *picture, None)) == size


def test_the_shape_is_that_of_the_roi_in_square_pixels():
    assert size_on_a_cpu(Frame(camera(roi=(0, 0, 0.5, 1)), 0, 0, 960, 960, None, 2)) == (576, 576)


@pytest.mark.parametrize(
    ("cameras", "multiprocessors", "size"),
    [
        ([camera()] * 30, H100, (960, 544)),
        ([camera()] * 50, H100, (768, 448)),
        ([camera()] * 160, H100, (640, 384)),
        ([camera(max_fps=5)] * 160, H100, (960, 544)),
        ([camera(enabled=False)] * 160 + [camera()], T4, (960, 544)),
        ([camera()] * 4, ORIN_NANO, (640, 384)),
        ([], H100, (640, 384)),
    ],
)
def test_on_a_gpu_the_input_is_as_large_as_its_cameras_leave_room_for(
    cameras, multiprocessors, size
):
    assert size_on_a_gpu(cameras, multiprocessors)[0] == size


@pytest.mark.parametrize(
    ("cameras", "overrides", "batch"),
    [
        (120, [], 32),
        (121, [], 64),
        (200, ["camera_defaults.max_fps=10"], 32),
        (200, ["runtime.max_batch=32"], 32),
    ],
)
def test_many_cameras_get_larger_batches_unless_the_user_chooses(cameras, overrides, batch):
    tables = [{"id": f"c{n}", "url": "rtsp://door.example/"} for n in range(cameras)]
    assert runtime_for_cameras(config_of({"camera": tables}, *overrides)).batch == batch


def test_a_reload_that_outgrows_the_size_asks_for_a_restart():
    def site(count):
        return config_of({"camera": [{"id": f"c{n}", "url": "a.mp4"} for n in range(count)]})

    models = models_on_a_gpu(site(1), H100)
    assert _needing_restart(site(1), site(33), models) == []
    assert "detector.size" in _needing_restart(site(1), site(34), models)[0]
    assert _needing_restart(site(60), site(500), models_on_a_gpu(site(60), H100)) == []


def test_cameras_of_two_shapes_share_a_batch_and_get_the_boxes_of_their_own_sizes():
    def detect(frames, **detector):
        config = config_of({"detector": detector, "runtime": {"device": "cpu"}})
        return open_device(models_for_device(config), config.runtime).detect(frames)[0].rows

    wide = sample_frames()[0]
    tall = replace(wide, camera=camera(roi=(0, 0, 0.4, 1)))
    apart = [detect([frame], size=list(size_on_a_cpu(frame))) for frame in (wide, tall)]
    assert size_on_a_cpu(wide) != size_on_a_cpu(tall) and all(map(len, apart))
    assert detect([wide, tall]) == pytest.approx(np.concatenate(apart), abs=0.01)
