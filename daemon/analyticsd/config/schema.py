"""The configuration's keys, with their types and defaults. docs/configuration.md explains them."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from analyticsd.config.models import ClassifierTable, DetectorTable, Tracking
from analyticsd.config.outputs import Mqtt, Webhook
from analyticsd.config.secret import Secret
from analyticsd.config.table import Name, Positive, Score, Share, Table, Text, matching

MAX_CAMERAS = 1024
MAX_RULES = 4096
MAX_BOXES = 512  # in one frame


DeviceName: TypeAlias = Annotated[
    str, matching(r"auto|cpu|cuda(:\d{1,3})?", "use auto, cpu, cuda, or cuda:N for GPU number N")
]
Fingerprint: TypeAlias = Annotated[
    str, matching(r"any|([0-9a-fA-F]{2}:?){32}", "expected the 64 hex digits of a SHA-256, or any")
]
Ratio: TypeAlias = Annotated[str, matching(r"[1-9]\d{0,3}:[1-9]\d{0,3}", "write it like 16:9")]
TimeOfDay: TypeAlias = Annotated[str, matching(r"([01]?\d|2[0-3]):[0-5]\d", "write it like 04:00")]
Names: TypeAlias = Annotated[tuple[str, ...], Meta(min_length=1)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e7)]
Anchor: TypeAlias = Literal["feet", "center", "head"]


class Region(Table, frozen=True, kw_only=True):
    """Something drawn on a camera's picture, in fractions of its width and height."""

    name: Text
    points: tuple[tuple[float, float], ...]
    labels: tuple[str, ...] = ("person",)
    anchor: Anchor = "feet"


class Zone(Region, frozen=True, kw_only=True):
    ignore: bool = False
    mask: bool = False

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "ignore", self.ignore or self.mask)


class Line(Region, frozen=True, kw_only=True):
    pass


class Camera(Table, frozen=True, kw_only=True):
    id: Name
    url: Secret
    username: str | None = None
    password: Secret | None = None
    password_file: Path | None = None
    password_env: str | None = None
    enabled: bool = True
    transport: Literal["auto", "tcp", "udp"] = "auto"
    ca_file: Path | None = None
    fingerprint: Fingerprint | None = None
    rtsp_client: Literal["auto", "ffmpeg"] = "auto"
    timeout: Annotated[float, Meta(ge=0.1, le=2000)] = 8
    max_fps: Positive | None = None
    loop: bool = False
    aspect_ratio: Ratio | None = None
    roi: tuple[Share, Share, Share, Share] = (0, 0, 1, 1)
    confidence: Score | None = None
    attributes: tuple[str, ...] | None = None
    pictures: Literal["clear", "blurred", "none"] = "clear"
    sleep: Literal["auto", "always", "never"] = "auto"
    zones: tuple[Zone, ...] = msgspec.field(default=(), name="zone")
    lines: tuple[Line, ...] = msgspec.field(default=(), name="line")


class Area(Table, frozen=True, kw_only=True):
    name: Name
    lines: Annotated[tuple[Text, ...], Meta(min_length=1)]  # each is camera/line
    reset: TimeOfDay | None = None


class Rule(Table, frozen=True, kw_only=True):
    name: Name
    cameras: Names | None = None
    zone: Text | None = None
    line: Text | None = None
    direction: Literal["in", "out"] | None = None
    area: Text | None = None
    offline: bool = False
    labels: Names | None = None
    when: dict[str, Names] = msgspec.field(default_factory=dict)
    at_least: Annotated[int, Meta(ge=1, le=1_000_000)] = 1
    for_: Seconds = msgspec.field(default=0, name="for")
    hours: Annotated[tuple[Text, ...], Meta(min_length=1, max_length=100)] | None = None
    cooldown: Seconds = 0
    snapshot: bool = True


class Snapshots(Table, frozen=True, kw_only=True):
    path: Path | None = None  # beside the journal
    keep_days: Positive = 7
    max_mib: Annotated[float, Meta(ge=1, le=1e7)] = 1024


class Runtime(Table, frozen=True, kw_only=True):
    device: DeviceName = "auto"
    decode: Literal["auto", "nvdec", "cpu"] = "auto"
    precision: Literal["fp16", "fp32"] = "fp16"
    max_batch: Annotated[int, Meta(ge=1, le=256)] | None = None
    plugin: Literal["auto", "on", "off"] = "auto"
    cuda_graphs: bool = True
    workspace_mib: Annotated[int, Meta(ge=1, le=1 << 20)] | None = None
    dla_core: Annotated[int, Meta(ge=0, le=15)] | None = None
    cache_dir: Path | None = None

    @property
    def batch(self) -> int:
        """`inference.sizes` has the default for many cameras."""
        return self.max_batch or 32


class Publish(Table, frozen=True, kw_only=True):
    bind: tuple[str, ...] = ("tcp://127.0.0.1:5555",)
    connect: tuple[str, ...] = ()
    encoding: Literal["json", "msgpack"] = "json"
    queue: Annotated[int, Meta(ge=1, le=10_000_000)] = 10_000
    secret_key_file: Path | None = None
    allowed_keys: tuple[str, ...] = ()


class Journal(Table, frozen=True, kw_only=True):
    enabled: bool = True
    path: Path | None = None  # in the state folder
    bind: str = "local"  # or "auto", or an endpoint
    keep_days: Positive = 7
    max_mib: Annotated[float, Meta(ge=1, le=1e7)] = 1024
    counts_days: Positive = 400


class Http(Table, frozen=True, kw_only=True):
    bind: str = "127.0.0.1:8080"
    token_file: Path | None = None


class Log(Table, frozen=True, kw_only=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["auto", "json", "console"] = "auto"


class Config(Table, frozen=True, kw_only=True):
    timezone: Text | None = None  # the machine's
    cameras: Annotated[tuple[Camera, ...], Meta(max_length=MAX_CAMERAS)] = msgspec.field(
        default=(), name="camera"
    )
    areas: tuple[Area, ...] = msgspec.field(default=(), name="area")
    rules: Annotated[tuple[Rule, ...], Meta(max_length=MAX_RULES)] = msgspec.field(
        default=(), name="rule"
    )
    detector: DetectorTable = DetectorTable()
    classifiers: tuple[ClassifierTable, ...] = msgspec.field(
        default=(ClassifierTable(),), name="classifier"
    )
    tracking: Tracking = Tracking()
    runtime: Runtime = Runtime()
    publish: Publish = Publish()
    journal: Journal = Journal(bind="auto")
    snapshots: Snapshots = Snapshots()
    mqtt: Mqtt | None = None
    webhooks: tuple[Webhook, ...] = msgspec.field(default=(), name="webhook")
    http: Http | None = None
    log: Log = Log()
