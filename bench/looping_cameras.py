"""Hundreds of RTSP cameras, each at its own place in one clip, for one `send` a frame.

The clip is packetised once for each lap, and all cameras share the bytes.
"""

import asyncio
import multiprocessing
import re
import shutil
import socket
import struct
import tempfile
import time
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from bench.rig import HOST

CAMERAS_FOR_EACH_PROCESS, MOST = 50, 10_000
FORK = multiprocessing.get_context("fork")
PAYLOAD = 1400  # bytes
GOLDEN = 0.618034  # a step that spreads any number of points evenly over a circle


class Clip:
    def __init__(self, path: Path) -> None:
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            self.rate, self.codec = float(stream.guessed_rate), stream.codec_context.name
            if self.codec not in ("h264", "hevc"):
                raise SystemExit(f"{path} is neither H.264 nor H.265")
            annex_b = BitStreamFilterContext(f"{self.codec}_mp4toannexb", stream)
            packets = [
                p for raw in container.demux(stream) if raw.size for p in annex_b.filter(raw)
            ]
        self.keyframes = np.flatnonzero([packet.is_keyframe for packet in packets])
        self._order = np.argsort(np.argsort([packet.pts for packet in packets])).tolist()
        frames = [list(self._interleaved(bytes(packet))) for packet in packets]
        self._data = b"".join(packet for frame in frames for packet in frame)
        self._counts = [len(frame) for frame in frames]
        starts = np.cumsum([0, *(len(packet) for frame in frames for packet in frame)])
        self._starts, self._edges = starts[:-1], starts[np.cumsum([0, *self._counts])].tolist()
        self._lap = lru_cache(8)(self._numbered)

    def __len__(self) -> int:
        return len(self._counts)

    def frame(self, number: int) -> memoryview:
        lap, index = divmod(number, len(self))
        return self._lap(lap)[self._edges[index] : self._edges[index + 1]]

    def _numbered(self, lap: int) -> memoryview:
        data, fields = np.frombuffer(self._data, np.uint8).copy(), np.dtype(">u2,>u4")
        header = np.empty(len(self._starts), fields)
        header["f0"] = (np.arange(len(header)) + lap * len(header)) % 2**16
        frames = np.repeat(self._order, self._counts) + lap * len(self)
        header["f1"] = np.rint(frames * 90000 / self.rate) % 2**32
        data[self._starts[:, None] + np.arange(6, 12)] = header.view(np.uint8).reshape(-1, 6)
        return data.data

    def _interleaved(self, frame: bytes):
        units = filter(None, (unit.rstrip(b"\0") for unit in frame.split(b"\0\0\1")))
        payloads = [payload for unit in units for payload in self._fragments(unit)]
        for left, payload in zip(reversed(range(len(payloads))), payloads, strict=True):
            marked = 96 if left else 96 | 0x80
            yield struct.pack(">cxHBB10x", b"$", 12 + len(payload), 0x80, marked) + payload

    def _fragments(self, unit: bytes) -> list[bytes]:
        """RFC 6184, 5.8, and RFC 7798, 4.4.3."""
        if len(unit) <= PAYLOAD:
            return [unit]
        if self.codec == "hevc":
            header, kind = [unit[0] & 0x81 | 49 << 1, unit[1]], unit[0] >> 1 & 0x3F
        else:
            header, kind = [unit[0] & 0xE0 | 28], unit[0] & 0x1F
        starts = range(len(header), len(unit), PAYLOAD)
        return [
            bytes([*header, kind | (at == starts[0]) << 7 | (at == starts[-1]) << 6])
            + unit[at : at + PAYLOAD]
            for at in starts
        ]


class LoopingCameras:
    """Camera n's first frame is the clip's number `offsets[n]`, and is due at `zeros[n]`.
    They can stand in for `SimulatedCameras` over TCP."""

    def __init__(self, clip: Clip, count: int) -> None:
        self.clip, self.rate, places = clip, clip.rate, np.arange(MOST) * GOLDEN % 1
        self.offsets = clip.keyframes[(places * len(clip.keyframes)).astype(int)].tolist()
        self.zeros, self._plays = FORK.RawArray("d", MOST), FORK.RawArray("i", MOST)
        self.names, self.urls, self._processes = [], [], []
        self.folder = Path(tempfile.mkdtemp())
        self.grow(count)

    def grow(self, count: int) -> None:
        for first in range(len(self.names), count, CAMERAS_FOR_EACH_PROCESS):
            with socket.create_server((HOST, 0), backlog=1024) as listener:
                names = [str(n) for n in range(count)[first : first + CAMERAS_FOR_EACH_PROCESS]]
                self.urls += [f"rtsp://{HOST}:{listener.getsockname()[1]}/{n}" for n in names]
                self.names += names
                self._processes.append(FORK.Process(target=self._run, args=[listener]))
                self._processes[-1].start()

    def __enter__(self) -> "LoopingCameras":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.join()
        shutil.rmtree(self.folder)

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
        zero, reconnected = self.zeros[int(name)], self._plays[int(name)] > 1
        return np.max((pts - times + zero)[times >= zero], initial=0) if reconnected else 0

    def _run(self, listener: socket.socket) -> None:
        async def serve() -> None:
            await (await asyncio.start_server(self._converse, sock=listener)).serve_forever()

        asyncio.run(serve())

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while True:
                text = await reader.readuntil(b"\r\n\r\n")  # after any receiver reports
                if found := re.search(rb"(?s)([A-Z_]+) rtsp://[^/]+/(\d+).*CSeq: (\d+)", text):
                    writer.write(self._answer(found[1], found[3].decode()))
                    if found[1] == b"PLAY":
                        self._play(int(found[2]), writer)
        except (OSError, EOFError):
            writer.close()

    def _answer(self, method: bytes, cseq: str) -> bytes:
        name = "H265" if self.clip.codec == "hevc" else "H264"
        sdp = f"v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 {name}/90000\r\n"
        body = sdp if method == b"DESCRIBE" else ""
        return (
            f"RTSP/1.0 200 OK\r\nCSeq: {cseq}\r\nSession: 1\r\nContent-Length: {len(body)}\r\n"
            f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n{body}"
        ).encode()

    def _play(self, camera: int, writer: asyncio.StreamWriter) -> None:
        clip, loop = self.clip, asyncio.get_running_loop()
        delay = camera * GOLDEN**2 % 1 * len(clip) / len(clip.keyframes) / clip.rate
        zero, self.zeros[camera] = loop.time() + delay, time.time() + delay
        self._plays[camera] += 1

        def send(number: int) -> None:
            if not writer.is_closing():
                writer.write(clip.frame(self.offsets[camera] + number))
                loop.call_at(zero + (number + 1) / clip.rate, send, number + 1)

        loop.call_at(zero, send, 0)
