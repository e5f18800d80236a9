"""Whatever a camera sends, each device sees the same people in the same colours."""

import struct
from unittest import mock

import av
import cv2
import numpy as np
import pytest

from analyticsd.frames import Crops, Frame
from analyticsd.inference.geometry import place_frames
from analyticsd.ingest.reader import Reader
from analyticsd.models.model_set import load_models
from tests.support import clips
from tests.support.loading import config_of, device_for, frames_of, state_of

BARS = np.array([[r, g, b] for r in (20, 235) for g in (20, 235) for b in (20, 235)], np.uint8)


@pytest.fixture(scope="module")
def device(toy_models, device_name):
    return device_for(toy_models, device_name)


def person_in(frame, device):
    rows = device.detect([frame])[0].rows
    [person] = rows[rows[:, 5] == 0]
    return person[:4]


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "options"),
    [
        ("a.mp4", "libx264", "yuv420p", {}),
        ("a.mp4", "libx264", "yuv420p", {"bf": "3"}),
        ("a.mp4", "libx264", "yuv420p", {"audio": True}),
        ("a.ts", "libx264", "yuv420p", {"bf": "2"}),
        ("a.mp4", "libx264", "yuv422p", {}),
        ("a.mp4", "libx264", "yuv420p10le", {"bf": "2"}),
        ("a.mp4", "libx265", "yuv420p", {}),
        ("a.mp4", "libx265", "yuv420p10le", {}),
        ("a.mp4", "libx265", "yuv444p", {}),
        ("a.avi", "mjpeg", "yuvj420p", {}),
        ("a.avi", "mjpeg", "yuvj422p", {}),
        ("a.avi", "mjpeg", "yuvj444p", {}),
        ("a.mkv", "ffv1", "yuv420p", {}),
    ],
)
def test_every_codec_shows_the_same_person(device, tmp_path, name, codec, pixels, options):
    lefts = np.arange(6) / 10 + 0.1
    pictures = [clips.scene(left=left) for left in lefts]
    frames = list(
        frames_of(clips.write_clip(tmp_path / name, pictures, codec, pixels, **options), device)
    )
    assert [frame.pts for frame in frames] == pytest.approx(np.arange(6) / 30, abs=1e-3)
    for frame, left in zip(frames, lefts, strict=True):
        assert person_in(frame, device) == pytest.approx(clips.person_box(left=left), abs=1.01)


@pytest.mark.gpu
@pytest.mark.parametrize(("pixels", "decoder"), [("yuv420p", "nvdec"), ("yuv444p", "cpu")])
def test_what_nvdec_lacks_is_decoded_on_the_cpu(toy_models, tmp_path, pixels, decoder):
    state = state_of(clips.write_clip(tmp_path / "a.mp4", [clips.scene()] * 3, pixels=pixels))
    assert len(list(Reader(state, device_for(toy_models, "cuda"), start=0).frames())) == 3
    assert (state.decoder, bool(state.fallback)) == (decoder, decoder == "cpu")


@pytest.mark.gpu
def test_the_detector_waits_for_just_the_streams_that_have_had_pictures(toy_models, tmp_path):
    from analyticsd.inference.cuda.driver import Stream

    device, followed = device_for(toy_models, "cuda"), []
    for kind in ("libx264", "yuv420p"), ("mjpeg", "yuvj420p"), ("libx264", "yuv444p"):
        [frame] = frames_of(clips.write_clip(tmp_path / "a.mkv", [clips.scene()], *kind), device)
        with mock.patch.object(Stream, "follow", autospec=True, side_effect=Stream.follow) as spy:
            device.detect([frame])
        followed.append([int(call.args[1].handle) == 0 for call in spy.call_args_list])
    assert followed == [[False], [False, True], [False, True, False]]


@pytest.mark.parametrize("colorspace", ["ITU601", "ITU709"])
@pytest.mark.parametrize("full_range", [False, True])
def test_colours_follow_the_tags(device, tmp_path, colorspace, full_range):
    bars = np.broadcast_to(BARS.repeat(80, axis=0), (360, 640, 3))
    clip = clips.write_clip(
        tmp_path / "a.mp4", [bars], colorspace=colorspace, full_range=full_range
    )
    [frame] = frames_of(clip, device)
    assert device.render(frame, 640)[180, 40::80, ::-1] == pytest.approx(BARS.astype(int), abs=3)


@pytest.mark.parametrize("size", [(1294, 964), (1920, 1080), (360, 640), (3840, 2160), (160, 120)])
def test_boxes_return_to_the_source_within_a_pixel_of_the_network(device, tmp_path, size):
    [frame] = frames_of(clips.write_clip(tmp_path / "a.mp4", [clips.scene(*size)]), device)
    assert (frame.width, frame.height) == size
    pixel = max(size[0] / 640, size[1] / 384, 1)
    assert person_in(frame, device) == pytest.approx(clips.person_box(*size), abs=pixel + 0.01)


def test_the_resolution_may_change_in_the_middle_of_a_stream(device, tmp_path):
    sizes = [(640, 360)] * 3 + [(960, 576)] * 3
    parts = [clips.write_clip(tmp_path / f"{i}.h264", [clips.scene(*sizes[i])] * 3) for i in (0, 3)]
    (tmp_path / "both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(frames_of(tmp_path / "both.h264", device))
    assert [(frame.width, frame.height) for frame in frames] == sizes
    for frame, size in zip(frames, sizes, strict=True):
        assert person_in(frame, device) == pytest.approx(clips.person_box(*size), abs=1.5)


def test_frames_of_different_sizes_and_decoders_share_a_batch(device, tmp_path):
    [a] = frames_of(clips.write_clip(tmp_path / "a.mp4", [clips.scene()]), device)
    [b] = frames_of(clips.write_clip(tmp_path / "b.mkv", [clips.scene(320, 384)], "ffv1"), device)
    found, _ = device.detect([a, b])
    assert found.starts.tolist() == [0, 2, 4]
    assert found.rows[0, :4] == pytest.approx(clips.person_box(), abs=1)
    assert found.rows[2, :4] == pytest.approx(clips.person_box(320, 384), abs=1)


def test_batches_in_flight_keep_their_own_results(device, tmp_path):
    lefts = np.linspace(0.1, 0.6, 6)
    clip = clips.write_clip(tmp_path / "a.mp4", [clips.scene(left=left) for left in lefts])
    frames, found = list(frames_of(clip, device)), []
    for start in range(0, len(frames), device.in_flight):
        waiting = [device.submit([frame]) for frame in frames[start : start + device.in_flight]]
        found += [detecting.result()[0].rows[0, :4] for detecting in waiting]
        assert all(detecting.done() for detecting in waiting)
    assert found == [pytest.approx(clips.person_box(left=left), abs=1.5) for left in lefts]


def test_a_region_of_interest_gives_boxes_in_the_whole_frame(device, tmp_path):
    clip = clips.write_clip(tmp_path / "a.mp4", [clips.scene()])
    [frame] = frames_of(clip, device, roi=(0.4, 0.5, 1, 1))
    assert person_in(frame, device) == pytest.approx([256, 180, 320, 300], abs=1)


def test_crops_on_the_edge_empty_or_too_many_for_one_batch_are_all_answered(device, tmp_path):
    picture = np.full((360, 640, 3), (0, 0, 255), np.uint8)
    picture[100:200, 100:200] = clips.GREEN
    [frame] = frames_of(clips.write_clip(tmp_path / "a.mp4", [picture]), device)
    boxes = [[110, 110, 190, 190], [-30, -30, 30, 30], [300, 300, 300, 300], [900, 0, 950, 50]] * 10
    device.detect([frame])
    answers = device.classify(0, [frame], Crops(np.zeros(40, np.int32), np.float32(boxes)))
    assert answers.argmax(axis=1).reshape(10, 4)[:, :3].tolist() == [[1, 2, 2]] * 10
    assert answers[3] == pytest.approx([1 / 3] * 3, abs=0.01)  # nothing but padding


@pytest.mark.parametrize("count", [0, 1, 97, 384, 1100])
def test_any_number_of_crops_are_answered_in_their_order(device, tmp_path, count):
    picture = np.full((360, 640, 3), (0, 0, 255), np.uint8)
    picture[100:200, 100:200] = clips.GREEN
    [frame] = frames_of(clips.write_clip(tmp_path / "a.mp4", [picture]), device)
    green = np.random.default_rng(0).integers(2, size=count)
    boxes = np.float32([[410, 110, 490, 190], [110, 110, 190, 190]])[green]
    device.detect([frame])
    waiting = device.submit_crops(0, [frame], Crops(np.zeros(count, np.int32), boxes))
    assert waiting().argmax(axis=1).tolist() == (2 - green).tolist()


def test_a_large_head_does_not_alias(device, tmp_path):
    stripes = np.zeros((384, 384, 3), np.uint8)
    stripes[:, 1::3] = 255  # sampling the middle of each three would see only white
    [frame] = frames_of(clips.write_clip(tmp_path / "a.mkv", [stripes], "ffv1"), device)
    assert np.abs(device.render(frame, 128) - 85.0).max() <= 2


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="needs PyAV 18")
def test_a_phones_video_is_seen_upright(device, tmp_path):
    sideways = np.ascontiguousarray(np.rot90(clips.scene(), -1))
    clip = clips.write_clip(tmp_path / "a.mp4", [sideways] * 5, bf="2", rotation=90)
    boxes = [person_in(frame, device) for frame in frames_of(clip, device)]
    assert boxes == [pytest.approx(clips.person_box(), abs=1)] * 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_seen_as_its_exif_orientation_says(device, tmp_path, orientation):
    jpeg = cv2.imencode(".jpg", clips.scene()[..., ::-1])[1].tobytes()
    exif = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    path = tmp_path / "photo.jpg"
    path.write_bytes(jpeg[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + jpeg[2:])
    seen = device.render(next(frames_of(path, device)), 640)
    assert np.abs(seen.astype(int) - cv2.imread(path)).mean() < 2


@pytest.mark.parametrize(("width", "aspect"), [(320, 2), (1280, 0.5)])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mp4", "libx265")])
def test_pixels_that_are_not_square_are_seen_in_true_proportions(
    device, tmp_path, width, aspect, name, codec
):
    picture = np.full((360, 640, 3), (0, 0, 255), np.uint8)
    picture[100:200, 100:200] = clips.GREEN
    square, squeezed = (
        next(frames_of(clips.write_clip(tmp_path / name, [p] * 3, codec, aspect=a), device))
        for p, a in [(picture, 1), (cv2.resize(picture, (width, 360)), aspect)]
    )
    assert (squeezed.width, squeezed.height, squeezed.aspect) == (width, 360, aspect)
    shown = [device.render(frame, 640).astype(int) for frame in (square, squeezed)]
    assert np.abs(shown[0] - shown[1]).mean() < 1
    box, stored = np.float32([[100, 100, 200, 200]]), np.float32([1 / aspect, 1] * 2)
    answers = []
    for frame, scale in (square, 1), (squeezed, stored):
        assert device.detect([frame])[0].rows[:, :4] == pytest.approx(box * scale, abs=2.1)
        answers.append(device.classify(0, [frame], Crops(np.zeros(1, np.int32), box * scale)))
    assert answers[1] == pytest.approx(answers[0], abs=0.02)


def test_the_detector_gets_a_squeezed_frame_at_its_true_shape(toy_models):
    frame = Frame(state_of("a").settings, 0, 0, 960, 1080, None, 2.0)
    placement = place_frames([frame], load_models(config_of(toy_models)).detector)
    assert placement.tolist() == [[0, 0, 960, 1080, 0, 12, 640, 360]]


def test_the_containers_aspect_ratio_overrides_the_codecs(device, tmp_path):
    path = clips.write_clip(tmp_path / "a.mp4", [clips.scene()], aspect=1)
    path.write_bytes(path.read_bytes().replace(b"pasp\0\0\0\1", b"pasp\0\0\0\2"))
    assert next(frames_of(path, device)).aspect == 2
