"""The real command, in a process of its own."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import zmq

from bench.rig import HOST, free_port

COMMAND = [sys.executable, "-m", "analyticsd"]


def to_toml(document):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {value(v)}" for k, v in item.items()) + "}"
        if isinstance(item, list | tuple):
            return "[" + ", ".join(map(value, item)) + "]"
        return json.dumps(str(item) if isinstance(item, Path) else item)

    return "".join(f"{key} = {value(item)}\n" for key, item in document.items())


def write_config(folder, document):
    path = Path(folder, "cams.toml")
    path.write_text(to_toml(document))
    return path


def analyticsd(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


def waiting(socket):
    """When each message that is there was taken, and its payload, with no frame's objects.

    `recv_multipart` and whole frames would make the subscriber the limit at 7,000 a second.
    """
    messages, receive, no_wait = [], socket.recv, int(zmq.NOBLOCK)
    with suppress(zmq.Again):
        while len(messages) < 256:
            is_frame, payload = receive(no_wait).startswith(b"frame/"), receive()
            short = payload[: payload.find(b',"width"')] + b"}" if is_frame else payload
            messages.append((time.time(), short))
    return messages


class RunningDaemon:
    """A daemon, and all that a plain SUB socket has heard from it."""

    def __init__(self, folder, document, *arguments, **options):
        self.endpoint = document.get("publish", {}).get("bind") or f"tcp://{HOST}:{free_port()}"
        self._publish = {"bind": self.endpoint} | document.get("publish", {})
        self._folder = folder
        self.heard = []
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        self.socket.rcvhwm = self.socket.linger = 0
        self.socket.reconnect_ivl = 10
        self.socket.subscribe(b"")
        self.socket.connect(self.endpoint)
        self._log = Path(tempfile.mkstemp(".log", dir=folder)[1])
        command = [*COMMAND, "--config", self.write_config(document), *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.socket.close()

    @property
    def log(self):
        return self._log.read_text()

    def write_config(self, document):
        return write_config(self._folder, document | {"publish": self._publish})

    def next(self, prefix="", seconds=120, **fields):
        """The next message on such a topic that has these values."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if not self.socket.poll(200):
                assert self.process.poll() is None, self.log
                continue
            topic, message = self._receive()
            if topic.startswith(prefix) and all(message.get(k) == v for k, v in fields.items()):
                return message
        raise AssertionError(f"no {prefix} with {fields} within {seconds} s\n{self.log}")

    def on(self, prefix):
        """All so far."""
        while self.socket.poll(0):
            self._receive()
        return [message for topic, message in self.heard if topic.startswith(prefix)]

    def stop(self, seconds=10):
        self.process.send_signal(signal.SIGTERM)
        status = self.process.wait(seconds)
        self.socket.poll(100)
        return status

    def _receive(self):
        topic, payload = self.socket.recv_multipart()
        self.heard.append((topic.decode(), json.loads(payload)))
        return self.heard[-1]
