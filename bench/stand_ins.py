"""An analyzer with no networks, for feeding it made-up boxes and classifier outputs."""

from functools import partial
from types import SimpleNamespace

from analyticsd.analytics.analyzer import Analyzer
from analyticsd.analytics.scene import Scene
from analyticsd.config.models import Tracking
from analyticsd.config.schema import Camera, Config
from analyticsd.config.secret import Secret
from analyticsd.models import specs
from analyticsd.models.model_set import ModelSet
from analyticsd.stamp import Stamp

LABELS = ("person", "head", "dog")
NETWORK = specs.Network("none", b"", True, "input", {})
CANVAS = specs.Canvas(64, 64)


def detector(labels=LABELS):
    decoding = specs.Decoding("yolox", (64, 64), 1, tuple(labels))
    suppression = specs.Suppression(0.1, (True,) * len(labels))
    return specs.Detector(NETWORK, CANVAS, True, decoding, suppression, 0.4)


def classifier(attributes=None, **settings):
    attributes = attributes or {"mask": ("no", "yes", "unknown")}
    outputs = tuple(specs.AttributeSpec(name, labels, name) for name, labels in attributes.items())
    return specs.Classifier(NETWORK, CANVAS, outputs, **settings)


def embedder(dimensions):
    network = specs.Network("none", b"", True, "input", {"output": (dimensions,)})
    return specs.Embedder(network, CANVAS, ())


def camera(id="door", **settings):
    return Camera(id=id, url=Secret("rtsp://door.example/"), **settings)


def device(classify, **more):
    """Crops are classified when they are waited for, as on the CPU."""

    def submit_crops(*arguments):
        return partial(classify, *arguments)

    return SimpleNamespace(classify=classify, submit_crops=submit_crops, **more)


def analyzer(classifiers=(), classify=None, labels=LABELS, tracking=True, dimensions=0):
    """`classify` stands for `Device.classify`. With `dimensions` it gives embeddings too."""
    config, stand_in = Config(tracking=Tracking(enabled=tracking)), device(classify)
    models = ModelSet(
        detector(labels), tuple(classifiers), embedder(dimensions) if dimensions else None
    )
    return Analyzer(Scene(config, models, Stamp("test", "0" * 8), lambda: stand_in))
