import random
import threading
from collections import Counter
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import av
import numpy as np
import pytest

from analyticsd.config.schema import Camera
from analyticsd.config.secret import Secret
from analyticsd.decode.nvdec import NvdecDecoder
from analyticsd.decode.software import SoftwareDecoder
from analyticsd.inference.cpu.uploader import HostMemory
from analyticsd.inference.cuda.uploader import Uploader
from analyticsd.ingest.camera import CameraState
from analyticsd.ingest.errors import CameraError
from analyticsd.ingest.reader import Reader
from analyticsd.recording.parallel import LANES, in_lanes
from tests.support import clips

PICTURES = [np.roll(clips.scene(96, 64), step, axis=1) for step in range(55)]


def read(
    path, in_parallel, decoder=SoftwareDecoder, pixels=lambda yuv: yuv.y.tobytes(), target=None
):
    """All that the reader tells, and how many keyframes each thread has decoded."""
    camera, threads = Camera(id="a", url=Secret(str(path))), Counter()
    state, told = CameraState(camera), []

    def counting(stream):
        made = decoder(stream)
        made.decode = partial(count, made.decode)
        return made

    def count(decode, unit):
        if unit and unit.keyframe:
            threads[threading.current_thread()] += 1
        return decode(unit)

    with ExitStack() as stack:
        parallel = partial(in_lanes, stack, camera, counting)
        reader = Reader(
            state, target or HostMemory(), decoders=[parallel if in_parallel else counting], start=0
        )
        try:
            told.extend((frame.pts, pixels(frame.picture)) for frame in reader.frames())
        except CameraError as error:
            told.append(str(error))
    return (told, state.damaged), threads


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_the_lanes_share_a_file_and_give_the_same_pictures(tmp_path, name, codec):
    path = clips.write_clip(tmp_path / name, PICTURES, codec)
    told, threads = read(path, True)
    assert told == read(path, False)[0] and len(told[0]) == 55
    assert sorted(threads.values()) == [2, 2, 2] and threading.current_thread() not in threads


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"bf": "2"}),
        ("libx264", {"x264-params": "intra-refresh=1"}),
        ("libx265", {"x265-params": "log-level=none:keyint=10:bframes=0:open-gop=1"}),
        ("mpeg4", {}),
    ],
)
def test_groups_that_are_not_independent_are_left_to_one_decoder(tmp_path, codec, options):
    path = clips.write_clip(tmp_path / "a.mkv", PICTURES, codec, **options)
    told, threads = read(path, True)
    assert told == read(path, False)[0] and threads[threading.current_thread()] >= 5


def test_parameter_sets_that_come_once_reach_the_groups_after_them(tmp_path):
    """The second part has other entropy coding, which only its first keyframe says."""
    first, second = (
        clips.packets_of(clips.write_clip(tmp_path / "a.h264", PICTURES, coder=coder))
        for coder in ("cabac", "cavlc")
    )
    bare = [data[max(data.find(b"\0\0\1\x65"), 0) :] for data in second[1:]]
    (path := tmp_path / "joined.h264").write_bytes(b"".join([*first[:20], second[0], *bare]))
    told = read(path, True)[0]
    assert told == read(path, False)[0] and len(told[0]) == 75


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_damage_has_the_same_effect(tmp_path, name):
    path = clips.write_clip(tmp_path / name, PICTURES)
    whole, rng, damaged = path.read_bytes(), random.Random(0), 0
    with av.open(str(path)) as container:
        spans = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    for start, size in rng.sample(spans[1:], 8):
        at = start + size // 2
        path.write_bytes(whole[:at] + rng.randbytes(24) + whole[at + 24 :])
        told = read(path, True)[0]
        assert told == read(path, False)[0]
        damaged += told[1]
    assert damaged


@pytest.mark.gpu
def test_nvdec_gives_every_picture_in_lanes(tmp_path, gpu):
    path = clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 55)
    target = SimpleNamespace(uploader=lambda: Uploader(gpu))
    on_gpu = partial(NvdecDecoder, gpu.nvdec()), lambda picture: picture.row[24:], target
    told, threads = read(path, True, *on_gpu)
    assert told == read(path, False, *on_gpu)[0] and len(told[0]) == 55
    assert len(threads) == LANES and threading.current_thread() not in threads
