"""RTSP cameras on loopback: MediaMTX, fed by `player` processes."""

import asyncio
import base64
import fcntl
import hashlib
import itertools
import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from bench.certificates import self_signed

HOST = "127.0.0.1"
ROOT = Path(__file__).parents[1]
# Below those that Linux gives to other sockets, which could take one before its server has started.
PORTS, BLOCK = range(12_000, 32_000), 1000


@cache
def install(package):
    """The folder, in this environment, of a conda-forge package such as "mediamtx 1.17.*"."""
    folder = Path(sys.prefix, package.split()[0])
    with folder.with_suffix(".installed").open("a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)  # another test process may be installing it
        record.seek(0)
        if record.read() != package or not folder.exists():
            import rattler

            machine = rattler.VirtualPackage.detect()  # packages ask for its version of glibc
            records = asyncio.run(
                rattler.solve(["conda-forge"], [package], virtual_packages=machine)
            )
            asyncio.run(rattler.install(records, folder, show_progress=False))
            record.truncate(0)
            record.write(package)
    return folder


def mediamtx():
    """The one on PATH, or else conda-forge's."""
    return shutil.which("mediamtx") or str(install("mediamtx 1.17.*") / "bin" / "mediamtx")


@cache
def _own_ports():
    """A block that no other process of ours has, while the socket that comes with it is open."""
    claim = socket.socket(socket.AF_UNIX)
    for first in PORTS[::BLOCK]:
        with suppress(OSError):
            claim.bind(f"\0analyticsd-bench-ports-{first}")
            return itertools.cycle(range(first, first + BLOCK, 2)), claim
    raise OSError("other tests or benchmarks have all the ports")


def free_port():
    """An even one. It and the next are free, for TCP and for UDP."""
    for port in itertools.islice(_own_ports()[0], BLOCK // 2):
        with suppress(OSError):
            for kind, offset in itertools.product((socket.SOCK_STREAM, socket.SOCK_DGRAM), (0, 1)):
                with socket.socket(type=kind) as probe:
                    probe.bind((HOST, port + offset))
            return port
    raise OSError("this process has no port left")


def wait_for(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.02)
    return value


class Rig:
    """A server whose cameras can be played, frozen and stopped, and which can itself crash."""

    def __init__(self, password=None, digest=False, tls=False):
        self.port, self._password, self._digest = free_port(), password, digest
        self._folder = tempfile.TemporaryDirectory(prefix="rig-")
        self._log = Path(self._folder.name, "server.log")
        self._players = {}
        self._tls = self._tls_config() if tls else {}
        self.start_server()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_server()
        self._folder.cleanup()

    def url(self, name):
        return f"rtsp://{HOST}:{self.port}/{name}"

    def tls_url(self, name):
        return f"rtsps://{self._tls['rtspsAddress']}/{name}"

    def play(self, clip, *names, options=(), wait=True):
        """One process loops `clip` on all these cameras."""
        seen = len(self._log.read_text())
        command = [sys.executable, Path(__file__).with_name("player.py"), *options, clip]
        player = subprocess.Popen([*command, *map(self.url, names)])
        self._players |= dict.fromkeys(names, player)
        if wait:
            self.wait_until_playing(*names, since=seen)

    def wait_until_playing(self, *names, since=0):
        for name in names:
            line = f"is publishing to path '{name}'"
            wait_for(lambda line=line: line in self._log.read_text()[since:], 60)

    def stop(self, name):
        player = self._players.pop(name)
        player.kill()
        player.wait()

    def freeze(self, name):
        """Connections stay open, but no frames come."""
        self._players[name].send_signal(signal.SIGSTOP)

    def resume(self, name):
        self._players[name].send_signal(signal.SIGCONT)

    def garble(self, name):
        self._players[name].send_signal(signal.SIGUSR1)

    def mend(self, name):
        self._players[name].send_signal(signal.SIGUSR2)

    def freeze_server(self):
        """Connections are accepted, but nothing is answered."""
        self._server.send_signal(signal.SIGSTOP)

    def resume_server(self):
        self._server.send_signal(signal.SIGCONT)

    def kill_server(self):
        self.freeze_server()  # or it would see its cameras go, and say goodbye to their readers
        for name in list(self._players):
            self.stop(name)
        self._server.kill()
        self._server.wait()

    def start_server(self):
        config = self._log.with_name("mediamtx.yml")
        config.write_text(json.dumps(self._config()))
        with self._log.open("w") as log:
            command = [mediamtx(), config]
            self._server = subprocess.Popen(command, stdout=log, stderr=log, cwd=config.parent)
        wait_for(self._is_listening)

    def _is_listening(self):
        assert self._server.poll() is None, self._log.read_text()
        return "[RTSP] listener opened" in self._log.read_text()

    def _config(self):
        reader = {"user": "any"}
        if self._digest:
            reader = {"user": "viewer", "pass": self._password}
        elif self._password:  # as a hash, since MediaMTX refuses some characters in the clear
            digest = base64.b64encode(hashlib.sha256(self._password.encode()).digest())
            reader = {"user": "viewer", "pass": f"sha256:{digest.decode()}"}
        rtp = free_port()
        return {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "readTimeout": "1h",  # or it would drop a frozen camera itself
            "writeQueueSize": 4096,
            "rtspTransports": ["tcp", "udp"],
            "rtspAddress": f"{HOST}:{self.port}",
            "rtpAddress": f"{HOST}:{rtp}",
            "rtcpAddress": f"{HOST}:{rtp + 1}",
            "rtspAuthMethods": ["digest" if self._digest else "basic"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                reader | {"permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        } | self._tls

    def _tls_config(self):
        certificate = self_signed(self._log.with_name("server"))
        return {
            "rtspEncryption": "optional",  # the players publish in the clear
            "rtspTransports": ["tcp"],
            "rtspsAddress": f"{HOST}:{free_port()}",
            "rtspServerCert": str(certificate.file),
            "rtspServerKey": str(certificate.key),
        }
