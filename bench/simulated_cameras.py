"""RTSP cameras for benchmarks."""

import os
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from bench.rig import Rig

CAMERAS_FOR_EACH_PLAYER = 32


def with_state_in(folder: Path | str) -> dict[str, str]:
    """The environment of a daemon whose journal is not to mix with the user's own."""
    return os.environ | {"STATE_DIRECTORY": str(folder)}


class SimulatedCameras:
    """Cameras that loop one clip, out of phase, and note when they send each frame."""

    def __init__(self, clip: Path, count: int, transport: str = "tcp") -> None:
        try:
            with av.open(str(clip)) as container:
                stream = container.streams.video[0]
                self.rate = float(stream.guessed_rate)
                packets = [(p.is_keyframe, p.pts) for p in container.demux(stream) if p.size]
        except (av.FFmpegError, IndexError):
            raise SystemExit(f"{clip} is not a video") from None
        self.keyframes, stamps = np.transpose(packets)
        if (np.diff(stamps) < 0).any():
            raise SystemExit(f"{clip} has B-frames, which cannot be timed; encode it with -bf 0")
        self._folder = tempfile.TemporaryDirectory()
        self.folder, self.rig = Path(self._folder.name), Rig(tls=transport == "tls")
        self._clip, self.names, self._sent = clip, [], {}
        self._transport = transport
        self.grow(count)

    def grow(self, count: int) -> None:
        """Starts more cameras, until there are so many."""
        new, logs = [f"cam{number}" for number in range(len(self.names), count)], []
        for start in range(0, len(new), CAMERAS_FOR_EACH_PLAYER):
            names = new[start : start + CAMERAS_FOR_EACH_PLAYER]
            logs.append(self.folder / f"{names[0]}.npy")
            self.rig.play(self._clip, *names, options=["--sent", logs[-1]], wait=False)
        self.rig.wait_until_playing(*new)
        time.sleep(1)
        rows = [row for log in logs for row in np.load(log, mmap_mode="r")]
        self._sent |= dict(zip(new, rows, strict=True))
        self.names += new

    def __enter__(self) -> "SimulatedCameras":
        return self

    def __exit__(self, *_: object) -> None:
        self.rig.__exit__()
        self._folder.cleanup()

    def settings(self, name: str) -> dict[str, str]:
        """A camera's table in a configuration."""
        if self._transport == "tls":
            return {"id": name, "url": self.rig.tls_url(name)}
        return {"id": name, "url": self.rig.url(name), "transport": self._transport}

    def sent(self, name: str) -> np.ndarray:
        return self._sent[name][: np.count_nonzero(self._sent[name])]

    def count_sent(self, name: str, begin: float, end: float) -> int:
        return int(np.diff(self.sent(name).searchsorted([begin, end]))[0])

    def sending_times(self, name: str, times: np.ndarray, pts: np.ndarray) -> np.ndarray:
        """Of the frames that a daemon reported. Its first is a keyframe, unless that was dropped,
        and pts counts on."""
        sent = self.sent(name)
        steps = np.rint((pts - pts[0]) * self.rate).astype(int)
        latest = int(np.percentile(sent.searchsorted(times + 1e-4) - 1 - steps, 10))
        near = (n for n in range(latest, latest - 3, -1) if self.keyframes[n % len(self.keyframes)])
        return sent.take(next(near, latest) + steps, mode="clip")
