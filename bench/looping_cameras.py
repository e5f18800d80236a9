"""Hundreds of RTSP cameras, each at its own place in one clip."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import numpy as np

from bench.looping_server import CAMERA, GOLDEN, Clip
from bench.rig import HOST, ROOT

CAMERAS_FOR_EACH_PROCESS, MOST = 50, 10_000
SERVER = [sys.executable, "-m", "bench.looping_server"]


class LoopingCameras:
    """Camera n's first frame is the clip's number `offsets[n]`, and is due at `zeros[n]`.
    They can stand in for `SimulatedCameras` over TCP."""

    def __init__(self, clip: Clip, count: int) -> None:
        self.clip, self.rate, places = clip, clip.rate, np.arange(MOST) * GOLDEN % 1
        self.folder = Path(tempfile.mkdtemp())
        self._shared = np.memmap(self.folder / "cameras", CAMERA, "w+", shape=MOST)
        self._shared["offset"] = clip.keyframes[(places * len(clip.keyframes)).astype(int)]
        self.offsets, self.zeros = self._shared["offset"].tolist(), self._shared["zero"]
        self.names, self.urls, self._processes = [], [], []
        self.grow(count)

    def grow(self, count: int) -> None:
        firsts = range(len(self.names), count, CAMERAS_FOR_EACH_PROCESS)
        for first, process in [(first, self._start()) for first in firsts]:
            if not (port := process.stdout.readline().strip()):
                self.__exit__()
                raise SystemExit("a server of the cameras did not start")
            names = [str(n) for n in range(count)[first : first + CAMERAS_FOR_EACH_PROCESS]]
            self.urls += [f"rtsp://{HOST}:{port}/{name}" for name in names]
            self.names += names

    def _start(self) -> subprocess.Popen:
        """Not a fork, which would hang on collecting a decoder whose threads it did not inherit."""
        command = [*SERVER, self.clip.path, self._shared.filename]
        options = {"stdin": PIPE, "stdout": PIPE, "text": True, "start_new_session": True}
        self._processes.append(subprocess.Popen(command, cwd=ROOT, **options))
        return self._processes[-1]

    def __enter__(self) -> "LoopingCameras":
        return self

    def __exit__(self, *_: object) -> None:
        while self._processes:
            (process := self._processes.pop()).kill()
            process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def settings(self, name: str) -> dict[str, str]:
        return {"id": name, "url": self.urls[int(name)]}

    def count_sent(self, name: str, begin: float, end: float) -> int:
        first, last = np.ceil((np.array([begin, end]) - self.zeros[int(name)]) * self.rate)
        return int(last - first)

    def sending_times(self, name: str, times: np.ndarray, pts: np.ndarray) -> np.ndarray:
        """When the frames that a daemon reported were due, so a late camera counts against it."""
        zero = self.zeros[int(name)]
        return np.where(times < zero, times, zero + pts - self.first_pts(name, times, pts))

    def first_pts(self, name: str, times: np.ndarray, pts: np.ndarray) -> float:
        """Of its last connection. After a reconnection, the promptest frame tells."""
        zero, reconnected = self.zeros[int(name)], self._shared["plays"][int(name)] > 1
        return np.max((pts - times + zero)[times >= zero], initial=0) if reconnected else 0
