"""The fields that every message starts with."""

import itertools
import secrets
import socket
from collections import defaultdict
from collections.abc import Iterator
from typing import TypedDict

FORMAT_VERSION = 1


class _Optional(TypedDict, total=False):
    file: str


class Header(_Optional):
    v: int
    node: str
    run: str
    seq: int


class Stamp:
    """Numbers the messages of one run. Each topic must be stamped from one thread."""

    def __init__(
        self, node: str | None = None, run: str | None = None, file: str | None = None
    ) -> None:
        self.node, self._file = node or socket.gethostname(), file
        self.run = run or secrets.token_hex(4)
        self._counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def __call__(self, topic: str) -> Header:
        return self.header(self.seq(topic))

    def seq(self, topic: str) -> int:
        return next(self._counters[topic])

    def counter(self, topic: str) -> Iterator[int]:
        return self._counters[topic]

    def header(self, seq: int) -> Header:
        """`seq` comes last, for the JSON encoder."""
        if self._file:
            return {
                "v": FORMAT_VERSION,
                "node": self.node,
                "run": self.run,
                "file": self._file,
                "seq": seq,
            }
        return {"v": FORMAT_VERSION, "node": self.node, "run": self.run, "seq": seq}
