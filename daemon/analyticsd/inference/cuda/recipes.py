"""From a detector or a classifier, and the `[runtime]` keys, to its engine."""

import onnx

from analyticsd.config.schema import Runtime
from analyticsd.errors import ConfigError
from analyticsd.inference.cuda import plugin
from analyticsd.inference.cuda.build import (
    DLA_NEEDS_FLAGS,
    BuildOptions,
    Shape,
    build_engine,
    require_dla,
)
from analyticsd.inference.cuda.cache import CacheEntry
from analyticsd.inference.cuda.trt import HAS_PLUGINS, IS_RTX, VERSION
from analyticsd.models.graph import set_input
from analyticsd.models.precision import is_quantized, to_fp16
from analyticsd.models.specs import Classifier, Detector, Recipe

_CROPS_FOR_EACH_FRAME = 8  # sizes a classifier's largest batch; more go in a further batch
_FIXED_CROPS = 96  # for 32 frames, where each size costs memory and time at each start


def largest_batch(model: Detector | Classifier, runtime: Runtime) -> int:
    if not model.network.batched:
        return 1
    return runtime.batch * (1 if isinstance(model, Detector) else _CROPS_FOR_EACH_FRAME)


def up_to(sizes: tuple[int, ...], largest: int) -> tuple[int, ...]:
    return *(size for size in sizes if size < largest), largest


def recipe_for(
    model: Detector | Classifier, runtime: Runtime, sizes: tuple[int, ...] = ()
) -> Recipe:
    """The one to try first. `sizes` promises that it will run only those and its largest batch."""
    if runtime.plugin == "on" and not HAS_PLUGINS:
        raise ConfigError(f'runtime.plugin: {VERSION} has no plugins; use "auto" or "off"')
    if runtime.dla_core is not None and runtime.precision == "fp32":
        raise ConfigError('runtime.dla_core: a DLA has no FP32; set runtime.precision = "fp16"')
    require_dla(runtime.dla_core)
    largest = largest_batch(model, runtime)
    # For a range of shapes, TensorRT-RTX compiles again at each start, whatever its cache holds.
    fixed = IS_RTX and sizes and model.network.batched
    if fixed and isinstance(model, Classifier):
        largest = min(largest, max(_FIXED_CROPS, _FIXED_CROPS * runtime.batch // 32), sizes[-1])
    return Recipe(
        max_batch=largest,
        precision=runtime.precision,
        plugin=isinstance(model, Detector) and HAS_PLUGINS and runtime.plugin != "off",
        workspace_mib=runtime.workspace_mib,
        dla_core=runtime.dla_core,
        sizes=up_to(sizes, largest) if fixed else (),
    )


def build(
    model: Detector | Classifier,
    recipe: Recipe,
    for_this_gpu: bool = True,
    timings: CacheEntry | None = None,
) -> bytes:
    """With the plugin, this is for a child process: see `probe`."""
    network, shape = model.network, model.canvas.shape
    shapes: dict[str, tuple[Shape, Shape]] = {}
    if network.batched and recipe.dla_core is None:
        shapes[network.input] = (1, *shape), (recipe.max_batch, *shape)
    quantized = is_quantized(onnx.load_from_string(network.onnx))
    options = BuildOptions(
        shapes, for_this_gpu, recipe.workspace_mib, recipe.dla_core, quantized, recipe.sizes
    )
    if recipe.plugin:
        plugin.register()
    return build_engine(graph_for(model, recipe), options, timings)


def graph_for(model: Detector | Classifier, recipe: Recipe) -> bytes:
    graph, on_dla = model.network.onnx, recipe.dla_core is not None
    if on_dla:  # it allows no dynamic axis
        fixed = onnx.load_from_string(graph)
        set_input(fixed, [recipe.max_batch, *model.canvas.shape])
        graph = fixed.SerializeToString()
    if recipe.precision == "fp16" and not (on_dla and DLA_NEEDS_FLAGS):
        graph = to_fp16(graph)
    if recipe.plugin and isinstance(model, Detector):
        graph = plugin.with_plugin(graph, model.decoding)
    return graph
