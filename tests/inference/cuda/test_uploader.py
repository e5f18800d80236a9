"""Who allocates and frees pinned memory, and when. The memory here is plain, with no GPU."""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from analyticsd.decode.yuv import GpuPlane, GpuYuv, Yuv, colors_for
from analyticsd.inference.cuda import uploader
from analyticsd.inference.cuda.uploader import Uploader

COLORS = colors_for(1, False, True)
GPU = SimpleNamespace(enter=lambda: None, shares_memory=True)


class Memory:
    def __init__(self, shape=(1,), dtype=np.uint8):
        self.array, self.address = np.zeros(shape, dtype), 8


@pytest.fixture
def allocated(monkeypatch):
    live = weakref.WeakSet()
    monkeypatch.setattr(uploader, "PinnedBuffer", lambda *a: live.add(it := Memory(*a)) or it)
    return live


def picture(width=8):
    return Yuv(*(np.ones((4, width), np.uint8) for _ in range(3)), COLORS)


def test_buffers_that_one_camera_is_done_with_serve_the_next_and_dropping_them_frees_none(
    allocated,
):
    shared = Uploader(GPU)
    held = [shared.buffer(picture()), shared.buffer(picture()), shared.upload(picture())]
    addresses = {buffer.address for buffer in held[:2]}
    held.clear()
    assert len(allocated) == 3
    held = [shared.buffer(picture()) for _ in range(3)]
    assert len(allocated) == 3 and addresses < {buffer.address for buffer in held}


def test_a_camera_that_keeps_changing_its_size_piles_up_no_buffers(allocated):
    shared = Uploader(GPU)
    for width in range(8, 99):
        shared.upload(picture(width))
    assert len(allocated) == 1


def test_buffers_that_stay_idle_are_freed_one_by_one(allocated, monkeypatch):
    monkeypatch.setattr(uploader, "_IDLE_FOR", 0)
    monkeypatch.setattr(uploader, "_BETWEEN_FREEINGS", 0)
    shared, planes = Uploader(GPU), [GpuPlane(0, 8, 4, 8)] * 2
    [shared.buffer(picture()) for _ in range(3)].clear()
    for left in (2, 1, 0, 0):
        shared.upload(GpuYuv(planes, COLORS, None))
        assert len(allocated) == left


def test_a_frame_from_nvdec_is_let_go_by_the_next_camera_and_not_by_the_batch_loop():
    shared, planes = Uploader(GPU), [GpuPlane(0, 8, 4, 8)] * 2
    frame = weakref.ref(owner := Memory())
    shared.upload(GpuYuv(planes, COLORS, owner))
    del owner
    assert frame()
    shared.upload(GpuYuv(planes, COLORS, None))
    assert not frame()


def test_a_crowd_of_cameras_is_spared_memory_only_so_fast(allocated, monkeypatch):
    shared, like, now = Uploader(GPU), picture(1 << 18), 1000.0  # 3 MiB
    monkeypatch.setattr(uploader, "time", SimpleNamespace(monotonic=lambda: now))
    assert sum(shared.can_spare(like) for _ in range(500)) == 86
    now += 1
    assert sum(shared.can_spare(like) for _ in range(500)) == 8
    assert shared.can_spare(GpuYuv([GpuPlane(0, 8, 4, 8)] * 2, COLORS, None))
    held = [shared.buffer(like) for _ in range(10)]
    held.clear()
    held += [shared.buffer(like) for _ in range(10) if shared.can_spare(like)]
    assert len(held) == 2 and len(allocated) == 10
