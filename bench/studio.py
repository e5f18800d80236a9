"""RTSP cameras for benchmarks."""

import tempfile
import time
from pathlib import Path

import av
import numpy as np

from tests.support.rig import Rig

CAMERAS_FOR_EACH_PLAYER = 32


class Studio:
    """Cameras that loop one clip, out of phase, and note when they send each frame."""

    def __init__(self, clip: Path, count: int) -> None:
        with av.open(str(clip)) as container:
            stream = container.streams.video[0]
            self.rate = float(stream.guessed_rate)
            packets = [(p.is_keyframe, p.pts) for p in container.demux(stream) if p.size]
        self.keyframes, stamps = np.transpose(packets)
        if (np.diff(stamps) < 0).any():
            raise SystemExit(f"{clip} has B-frames, which cannot be timed; encode it with -bf 0")
        self._folder = tempfile.TemporaryDirectory()
        self.folder, self.rig = Path(self._folder.name), Rig()
        self.names = [f"cam{number}" for number in range(count)]
        starts = range(0, count, CAMERAS_FOR_EACH_PLAYER)
        logs = [self.folder / f"sent{start}.npy" for start in starts]
        for start, log in zip(starts, logs, strict=True):
            names = self.names[start : start + CAMERAS_FOR_EACH_PLAYER]
            self.rig.play(clip, *names, options=["--sent", log], wait=False)
        self.rig.wait_until_playing(*self.names)
        time.sleep(1)
        rows = [row for log in logs for row in np.load(log, mmap_mode="r")]
        self._sent = dict(zip(self.names, rows, strict=True))

    def __enter__(self) -> "Studio":
        return self

    def __exit__(self, *_: object) -> None:
        self.rig.__exit__()
        self._folder.cleanup()

    def sent(self, name: str) -> np.ndarray:
        return self._sent[name][: np.count_nonzero(self._sent[name])]

    def count_sent(self, name: str, begin: float, end: float) -> int:
        return int(np.diff(self.sent(name).searchsorted([begin, end]))[0])

    def sending_times(self, name: str, times: np.ndarray, pts: np.ndarray) -> np.ndarray:
        """Of the frames that a daemon reported. Its first is a keyframe, and pts counts on."""
        sent = self.sent(name)
        steps = np.rint((pts - pts[0]) * self.rate).astype(int)
        latest = (sent.searchsorted(times + 1e-4) - 1 - steps).min()
        first = np.flatnonzero(np.resize(self.keyframes, latest + 1))[-1]
        return sent[first + steps]
