"""A file gives the same in compiled runs as it does through PyAV."""

import ctypes
import gc
import random
import struct
from fractions import Fraction
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np
import pytest

from analyticsd.decode import libav
from analyticsd.decode.software import SoftwareDecoder, colors_of
from analyticsd.decode.yuv import GpuPlane, GpuYuv
from analyticsd.inference.cpu.uploader import HostMemory
from analyticsd.inference.cuda.uploader import Uploader
from analyticsd.ingest import runs
from analyticsd.ingest.errors import CameraError
from analyticsd.ingest.reader import Reader
from tests.support import clips
from tests.support.loading import device_for, state_of

NOISE = np.random.default_rng(0).integers(0, 256, (9, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
PAN = [NOISE[:66, 3 * n : 3 * n + 98] for n in range(47)]
KINDS = {
    "h264": ("libx264", {"g": "20"}),
    "h264 with B-frames": ("libx264", {"g": "20", "bf": "2", "x264-params": "b-adapt=0"}),
    "hevc": ("libx265", {}),
    "hevc with open groups": ("libx265", {"x265-params": "log-level=none:keyint=20:bframes=3"}),
}


@pytest.fixture
def tables(monkeypatch):
    """Those that are made for runs' pictures."""
    made, table = [], runs._Picture.table
    monkeypatch.setattr(runs._Picture, "table", lambda n: made.append(table(n)) or made[-1])
    return made


def frames_of(path, device=None, **settings):
    state = state_of(path, **settings)
    return Reader(state, device or HostMemory(), start=100).frames(), state


def read(path, compiled=True, **settings):
    """The pixels are looked at last, so none may have been reused or freed."""
    frames, failure = [], None
    with mock.patch.object(libav, "COMPILED", compiled):
        reading, state = frames_of(path, **settings)
        try:
            frames.extend(reading)
        except CameraError as error:
            failure = str(error)
    told = [
        (f.time, f.pts, f.width, f.aspect, f.picture.colors, [p.tobytes() for p in f.picture[:3]])
        for f in frames
    ]
    return told, state.decoded, state.damaged, failure


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("kind", KINDS)
def test_whole_damaged_and_cut_files(tmp_path, name, kind):
    codec, options = KINDS[kind]
    path = tmp_path / name
    clips.write_clip(path, PAN, codec, audio=True, movflags="+faststart", **options)
    assert read(path) == read(path, False) and len(read(path)[0]) == len(PAN)
    assert read(path, max_fps=7) == read(path, False, max_fps=7)
    whole, rng, damaged = path.read_bytes(), random.Random(0), 0
    with av.open(str(path)) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    for at in rng.sample(starts[1:], 10):
        at += rng.choice((4, 30))
        path.write_bytes(whole[:at] + rng.randbytes(24) + whole[at + 24 :])
        told = read(path)
        assert told == read(path, False)
        damaged += told[2]
    assert damaged
    path.write_bytes(whole[: starts[25] + 9])
    assert read(path) == read(path, False)


@pytest.mark.parametrize("options", [{}, {"bf": "2"}])
def test_a_file_whose_size_and_colours_change(tmp_path, options):
    parts = [
        clips.write_clip(tmp_path / "a.h264", PAN[:15], **options),
        clips.write_clip(tmp_path / "b.h264", [p[:40, :64] for p in PAN[:15]], **options),
        clips.write_clip(tmp_path / "c.h264", PAN[:15], pixels="yuv444p", aspect=2, **options),
        clips.write_clip(tmp_path / "d.h264", PAN[:15], pixels="yuv420p10le", **options),
        clips.write_clip(tmp_path / "e.h264", PAN[:15], full_range=True, **options),
    ]
    (path := tmp_path / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert read(path) == read(path, False) and len(read(path)[0]) == 75


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("change", [{"size": 64}, {"aspect": 2, "colorspace": "ITU601"}])
def test_a_change_that_the_file_does_not_flag_as_a_keyframe(tmp_path, change, b_frames):
    options = {"x265-params": f"log-level=none:keyint=99:bframes={b_frames}"}
    second = [picture[:, : change.get("size")] for picture in PAN]
    changed = options | {key: value for key, value in change.items() if key != "size"}
    first = clips.write_clip(tmp_path / "a.hevc", PAN, "libx265", **options)
    coded = clips.packets_of(first)
    coded += clips.packets_of(clips.write_clip(tmp_path / "b.hevc", second, "libx265", **changed))
    with av.open(str(first)) as like, av.open(str(path := tmp_path / "c.mkv"), "w") as output:
        stream = output.add_stream_from_template(like.streams.video[0])
        for number, packet in enumerate(map(av.Packet, coded)):
            packet.stream, packet.time_base, packet.is_keyframe = (
                stream,
                Fraction(1, 30),
                not number,
            )
            packet.pts = packet.dts = number
            output.mux(packet)
    told = read(path)
    assert told == read(path, False) and told[1:3] == (2 * len(PAN), 0)
    assert told[0][0][2:5] != told[0][-1][2:5]


def test_pictures_that_max_fps_passes_over_are_not_kept(tmp_path, tables):
    reading, _ = frames_of(clips.write_clip(tmp_path / "a.mp4", PAN, g="99"), max_fps=5)
    frames = list(reading)
    assert sum(each["frame"]["data"].any(axis=1).sum() for each in tables) == len(frames) - 1 == 7


def test_only_keyframes_go_through_python(tmp_path, monkeypatch):
    units, decode = [], SoftwareDecoder.decode
    monkeypatch.setattr(SoftwareDecoder, "decode", lambda d, u: units.append(u) or decode(d, u))
    assert len(read(clips.write_clip(tmp_path / "a.mp4", PAN))[0]) == len(PAN)
    assert [unit.keyframe for unit in units if unit] == [True] * 5


def test_pictures_are_freed_with_the_last_plane_that_is_kept(tmp_path, tables):
    reading, _ = frames_of(clips.write_clip(tmp_path / "a.mp4", PAN * 4))
    gc.disable()
    try:
        [plane] = [frame.picture.u for number, frame in enumerate(reading) if number == 3]
        assert len(tables) <= 3 and any(each["frame"]["data"].any() for each in tables)
        del plane
        assert not any(each["frame"]["data"].any() for each in tables)
    finally:
        gc.enable()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", KINDS)
def test_nvdec_gives_the_same_pictures_in_runs(tmp_path, toy_models, kind):
    codec, options = KINDS[kind]
    pictures = [picture.repeat(4, 0).repeat(4, 1) for picture in PAN]
    path = clips.write_clip(tmp_path / "a.mp4", pictures, codec, **options)
    device, told = device_for(toy_models, "cuda"), []
    for compiled in (True, False):
        with mock.patch.object(libav, "COMPILED", compiled):
            reading, state = frames_of(path, device)
            told.append([(f.pts, device.render(f, 392).tobytes()) for f in list(reading)])
        assert state.decoder == "nvdec"
    assert told[0] == told[1] and len(told[0]) == len(PAN)


def test_pictures_that_are_used_in_place_lie_where_their_frames_say(tmp_path, monkeypatch):
    """Host memory stands for the GPU's."""

    def in_place(_, frame):
        planes = [GpuPlane(p.buffer_ptr, p.width, p.height, p.line_size) for p in frame.planes]
        return GpuYuv(planes, colors_of(frame), frame)

    def first_row(frame):
        return ctypes.string_at(struct.unpack_from("Q", frame.picture.row)[0], frame.width)

    clip = clips.write_clip(tmp_path / "a.mp4", PAN, g="20")
    expected = [(f.pts, f.time, f.height, f.picture.y[0].tobytes()) for f in frames_of(clip)[0]]
    monkeypatch.setattr(SoftwareDecoder, "_pixels", in_place)
    device = SimpleNamespace(nvdec=None, gstreamer=None, uploader=lambda: Uploader(None))
    frames = list(frames_of(clip, device)[0])
    assert [(f.pts, f.time, f.height, first_row(f)) for f in frames] == expected
    assert len({frame.picture.row[24:] for frame in frames}) == 1
