import ctypes

import av

from analyticsd.decode import libav, nvdec


def test_the_installed_pyav_has_the_fast_path():
    assert libav.KNOWN, "check the layouts in decode/libav.py against this PyAV, and add it there"


def test_the_layout_of_a_frame_is_ffmpegs():
    frame = av.VideoFrame(64, 48)
    frame.pts, frame.key_frame = 777, True
    seen = libav.fields_of(frame)
    assert (seen["width"], seen["height"], seen["pts"], seen["flags"]) == (64, 48, 777, 2)
    assert seen["data"].tolist() == [plane.buffer_ptr for plane in frame.planes]
    ctypes.c_int.from_address(libav.address_of(frame) + 320).value = 1
    assert frame.is_corrupt


def test_the_place_of_a_decoders_device_is_ffmpegs():
    """It is the field before one whose place FFmpeg tells."""
    context, find = av.CodecContext.create("h264", "r"), libav.LIBRARY["av_opt_find"]
    find.restype = ctypes.c_void_p
    option = find(ctypes.c_void_p(libav.address_of(context)), b"hwaccel_flags", None, 0, 0)
    assert ctypes.c_int.from_address(option + 16).value == libav.DEVICE_AT + 8


def test_a_held_frame_lets_go_of_its_pixels_before_pyav_would():
    held = nvdec._Held(frame := av.VideoFrame(64, 32))
    assert libav.fields_of(frame)["data"][0]
    del held
    assert not libav.fields_of(frame)["data"][0]
