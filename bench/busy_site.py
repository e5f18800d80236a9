"""Busy cameras with all that a site turns on: rules, snapshots and MQTT, and then the page.

python -m bench.busy_site CLIP 160 [--seconds 30] [--set KEY=VALUE]...
"""

import argparse
import secrets
import tempfile
import time
from pathlib import Path

from bench import stages
from bench.cameras import duration, existing, positive
from bench.looping_cameras import LoopingCameras
from bench.looping_server import Clip
from bench.measurement import HEADING, Measurement, batched_for
from bench.page_requests import page_open
from bench.receivers import Broker

SNAPSHOTS_A_SECOND = 10


def rules(cameras: int) -> list[dict]:
    """Only the first takes pictures, and its cooldown sets their rate."""
    return [
        {"name": "present", "zone": "middle", "cooldown": cameras / SNAPSHOTS_A_SECOND},
        {"name": "crossing", "line": "across", "snapshot": False},
        {"name": "no-helmet", "when": {"headwear": ["none", "hat"]}, "for": 1, "snapshot": False},
    ]


def measure(measurement: Measurement, folder: Path, options: argparse.Namespace) -> None:
    before, started = measurement.totals(), time.time()
    result = measurement.measure(options.cameras, options.seconds, options.settle)
    ended, rise = time.time(), measurement.totals() - before
    last = ended - options.seconds
    snapshots = sum(path.stat().st_mtime > last for path in folder.rglob("*.jpg"))
    alerts, missed, published = (
        rise[f"analyticsd_{name}_total", ""] / (ended - started)
        for name in ("alerts", "snapshots_missed", "output_messages")
    )
    print(HEADING, result, "", stages.HEADING, result.stages, "", sep="\n")
    print(
        f"A second: {snapshots / options.seconds:.1f} snapshots, {missed:.1f} missed, "
        f"{alerts:.1f} alerts, {published:.0f} MQTT messages. "
        f"{measurement.totals()['analyticsd_output_backlog', '']:.0f} await the broker",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=existing)
    parser.add_argument("cameras", type=positive)
    parser.add_argument("--seconds", type=duration, default=30)
    parser.add_argument("--settle", type=float, default=4)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options, token = parser.parse_args(), secrets.token_hex(24)
    flags = [f"--set={override}" for override in options.set]
    with (
        tempfile.TemporaryDirectory() as scratch,
        Broker(scratch) as broker,
        LoopingCameras(Clip(options.clip), 1) as simulator,
    ):
        Path(scratch, "token").write_text(token)
        document = {
            "http": {"token_file": Path(scratch, "token")},
            "mqtt": {"url": broker.url},
            "rule": rules(options.cameras),
        }
        document = batched_for(options.cameras, document)
        with Measurement(simulator, document, flags, shards=1, cores=None) as measurement:
            print("Rules, snapshots and MQTT\n")
            measure(measurement, simulator.folder, options)
            print("\nAnd the page\n")
            with page_open(measurement.http[0], token, simulator.names):
                measure(measurement, simulator.folder, options)


if __name__ == "__main__":
    main()
