"""Real engines, built by TensorRT-RTX with no GPU."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

from analyticsd.config.models import AppearanceTable, ClassifierTable, DetectorTable
from analyticsd.config.schema import Runtime
from analyticsd.errors import ConfigError, ModelError
from analyticsd.frames import Crops
from analyticsd.inference.cuda import classification, device, provision, recipes
from analyticsd.inference.cuda.build import BuildOptions, build_engine, new_builder
from analyticsd.inference.cuda.cache import CacheEntry
from analyticsd.inference.cuda.progress import watcher
from analyticsd.inference.cuda.support import Subgraph, find_support
from analyticsd.inference.cuda.trt import IS_RTX, LOGGER, VERSION, trt
from analyticsd.models.classifier import load_classifier
from analyticsd.models.detector import load_detector
from analyticsd.models.embedder import load_embedder
from analyticsd.models.graph import dimensions
from analyticsd.models.specs import Origin, Recipe
from tests.support import layouts
from tests.support.darknet_files import write_darknet

pytestmark = pytest.mark.skipif(not IS_RTX, reason="only TensorRT-RTX builds with no GPU")


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    cfg = write_darknet(tmp_path_factory.mktemp("darknet"))
    return load_detector(DetectorTable(model=cfg, labels=("a", "b")))


def is_engine(serialized):
    size = trt.Runtime(LOGGER).engine_header_size
    return len(serialized) > size and serialized[1:4] == b"trt"


def test_fp16_and_fp32_give_different_engines(detector):
    half, full = (recipes.build(detector, Recipe(2, kind), False) for kind in ("fp16", "fp32"))
    assert is_engine(half) and is_engine(full) and half != full


def test_an_engine_of_fixed_sizes_ends_at_the_largest_batch(detector):
    recipe = recipes.recipe_for(detector, Runtime(max_batch=3, plugin="off"), (1, 2, 4, 8))
    assert recipe.sizes == (1, 2, 3)
    assert is_engine(recipes.build(detector, recipe, False))


def test_the_colour_histogram_is_built_as_the_device_asks_for_it():
    embedder = load_embedder(AppearanceTable())
    recipe = recipes.recipe_for(embedder, Runtime(precision="fp32"), classification.SIZES)
    assert is_engine(recipes.build(embedder, recipe, False))


def test_the_device_goes_on_without_the_histogram_but_not_without_a_users_model(monkeypatch):
    def fail(*_):
        raise ModelError("its engine disagrees with the CPU")

    monkeypatch.setattr(device, "open_runner", fail)
    histogram = load_embedder(AppearanceTable())
    crops = Crops(np.zeros(2, np.int32), np.ones((2, 4), np.float32))
    rows = device._classification(None, histogram, Runtime())([], crops)()
    assert rows.shape == (2, histogram.width) and np.isnan(rows).all()
    own = replace(histogram, network=replace(histogram.network, name="reid.onnx"))
    with pytest.raises(ModelError, match="disagrees"):
        device._classification(None, own, Runtime())


def test_a_model_with_qdq_nodes_is_built_with_fp16_around_them(tmp_path):
    model = layouts.quantized_classifier(tmp_path / "int8.onnx")
    classifier, recipe = load_classifier(ClassifierTable(model=model)), Recipe(2, workspace_mib=64)
    weights = onnx.load_from_string(recipes.graph_for(classifier, recipe)).graph.initializer
    assert onnx.TensorProto.FLOAT not in {tensor.data_type for tensor in weights}
    assert is_engine(recipes.build(classifier, recipe, False))


def test_an_int8_convolution_is_built_or_its_qdq_nodes_are_blamed(tmp_path):
    model = layouts.quantized_classifier(tmp_path / "int8.onnx", "Conv")
    classifier = load_classifier(ClassifierTable(model=model))
    if "RTX 1.6" in VERSION:
        with pytest.raises(ModelError, match="cannot build it with its Q/DQ nodes"):
            recipes.build(classifier, Recipe(2), False)
    else:
        assert is_engine(recipes.build(classifier, Recipe(2), False))


def test_a_watcher_hears_of_the_builders_phases(tmp_path):
    graph, heard = layouts.with_operator(tmp_path / "m.onnx", "Abs").read_bytes(), []
    token = watcher.set(lambda *report: heard.append(report))
    try:
        build_engine(graph, BuildOptions({}, for_this_gpu=False))
    finally:
        watcher.reset(token)
    assert heard and all(0 <= done <= steps for _, done, steps in heard)


@pytest.mark.filterwarnings("ignore:.*Timing cache")  # RTX has the calls, but times nothing
def test_timings_are_kept_and_ones_that_tensorrt_refuses_are_replaced(tmp_path):
    graph = layouts.with_operator(tmp_path / "m.onnx", "Abs").read_bytes()
    entry = CacheEntry(tmp_path, "timings")
    entry.write(foreign := b"from another TensorRT" * 10)
    for _ in "refused", "kept":
        assert is_engine(build_engine(graph, BuildOptions({}, for_this_gpu=False), entry))
        assert entry.read() not in (None, foreign)


def test_an_operator_that_tensorrt_lacks_is_named(tmp_path):
    graph = layouts.with_operator(tmp_path / "m.onnx", "Det").read_bytes()
    with pytest.raises(ModelError, match="cannot read it: Det odd: the operator is not supported"):
        build_engine(graph, BuildOptions({}, for_this_gpu=False))


@pytest.mark.parametrize("operator", ["Det", "Invented"])
def test_the_graph_is_split_around_what_tensorrt_lacks(tmp_path, operator):
    support = find_support(onnx.load(layouts.with_operator(tmp_path / "m.onnx", operator)))
    assert not support.whole
    assert support.subgraphs == [Subgraph(True, [0]), Subgraph(False, [1]), Subgraph(True, [2, 3])]
    assert support.reasons[0].startswith(f"{operator} odd: ")


def test_a_dla_that_is_not_there_is_an_error(detector):
    core = new_builder().num_DLA_cores
    with pytest.raises(ConfigError, match=f"runtime.dla_core: there is no DLA core {core}"):
        recipes.recipe_for(detector, Runtime(dla_core=core))


def test_nvdec_is_used_only_where_pyav_has_it(monkeypatch):
    assert device.uses_nvdec(Runtime(), "sm_90") and not device.uses_nvdec(Runtime(), "sm_87")
    assert not device.uses_nvdec(Runtime(decode="cpu"), "sm_90")
    monkeypatch.setattr(device, "hwdevices_available", lambda: ["drm"])
    assert not device.uses_nvdec(Runtime(), "sm_110")
    with pytest.raises(ConfigError, match="this PyAV has no NVDEC"):
        device.uses_nvdec(Runtime(decode="nvdec"), "sm_110")


def test_a_dla_has_no_fp32(detector):
    with pytest.raises(ConfigError, match="a DLA has no FP32"):
        recipes.recipe_for(detector, Runtime(dla_core=0, precision="fp32"))


def test_a_dla_gets_a_graph_with_a_fixed_batch(detector):
    graph = onnx.load_from_string(recipes.graph_for(detector, Recipe(4, dla_core=0))).graph
    assert dimensions(graph.input[0]) == [4, 3, 32, 64]


@pytest.mark.parametrize(
    ("origin", "complaint"),
    [
        (Origin("TensorRT 8.6.1", "Orin", "sm_87"), "built by TensorRT 8.6.1, and this is"),
        (Origin(VERSION, "Tesla T4", "sm_75"), r"another GPU \(Tesla T4, sm_75\) than this \(Orin"),
    ],
)
def test_a_saved_engine_from_elsewhere_says_so(origin, complaint):
    for fitting in Origin(VERSION), Origin(VERSION, "Orin NX", "sm_87"):
        provision.require_origin(fitting, "Orin", "sm_87")
    with pytest.raises(ModelError, match=complaint):
        provision.require_origin(origin, "Orin", "sm_87")
