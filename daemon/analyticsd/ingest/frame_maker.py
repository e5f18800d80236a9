"""From a camera's surfaces to frames, in Python."""

from typing import NamedTuple

from analyticsd.decode.base import Surface
from analyticsd.frames import Check, Frame
from analyticsd.inference.base import Uploader
from analyticsd.ingest.camera import CameraState


class FrameMaker(NamedTuple):
    camera: CameraState
    uploader: Uploader

    def shaped(self, surface: Surface) -> Surface:
        """With the camera's `aspect_ratio`."""
        if not (ratio := self.camera.settings.aspect_ratio):
            return surface
        (wide, tall), (height, width) = map(int, ratio.split(":")), surface.pixels.shapes[0]
        return surface._replace(aspect=min(max(wide * height / (tall * width), 0.25), 4))

    def make(self, shaped: Surface, time: float, pts: float, check: Check | None = None) -> Frame:
        (height, width), picture = shaped.pixels.shapes[0], self.uploader.upload(shaped.pixels)
        return Frame(self.camera.settings, time, pts, width, height, picture, shaped.aspect, check)
