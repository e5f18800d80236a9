"""A process of `LoopingCameras`: an RTSP server that takes one `send` a frame.

The clip is packetised once for each lap, and all cameras share the bytes.
"""

import asyncio
import re
import socket
import struct
import sys
import time
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from bench.rig import HOST

PAYLOAD = 1400  # bytes
GOLDEN = 0.618034  # a step that spreads any number of points evenly over a circle
CAMERA = np.dtype([("offset", int), ("zero", float), ("plays", int)])


class Clip:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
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


class Server:
    def __init__(self, clip: Clip, cameras: np.ndarray) -> None:
        self.clip, self._cameras = clip, cameras

    async def run(self) -> None:
        """Prints its port, and serves until its input is closed."""
        server = await asyncio.start_server(self._converse, HOST, 0, backlog=1024)
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)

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
        offset, _, plays = self._cameras[camera].item()
        zero, self._cameras[camera] = loop.time() + delay, (offset, time.time() + delay, plays + 1)

        def send(number: int) -> None:
            if not writer.is_closing():
                writer.write(clip.frame(offset + number))
                loop.call_at(zero + (number + 1) / clip.rate, send, number + 1)

        loop.call_at(zero, send, 0)


if __name__ == "__main__":
    asyncio.run(Server(Clip(Path(sys.argv[1])), np.memmap(sys.argv[2], CAMERA)).run())
