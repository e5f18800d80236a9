"""The work of `analyticsd check`, and what it prints."""

from pathlib import Path

import click
import onnx

from analyticsd.cli.building import showing_progress
from analyticsd.config.schema import Config, Runtime
from analyticsd.errors import ModelError
from analyticsd.inference import wants_cuda
from analyticsd.inference.cuda.build import BuildOptions, Shape, build_engine
from analyticsd.inference.cuda.driver import gpu_for
from analyticsd.inference.cuda.provision import engine_to_save
from analyticsd.inference.cuda.support import find_support
from analyticsd.inference.cuda.trt import LOGGER, VERSION
from analyticsd.models.files import write_output
from analyticsd.models.formats import Size
from analyticsd.models.graph import dimensions, inputs_of
from analyticsd.models.identify import Neither, identify
from analyticsd.models.precision import is_quantized
from analyticsd.models.saved import description_path, write_engine
from analyticsd.models.specs import Classifier, Detector

Found = Detector | Classifier | Neither

_LABELS_SHOWN = 8


def report_model(path: Path, graph: onnx.ModelProto, config: Config, size: Size | None) -> Found:
    for heading, values in (("input", inputs_of(graph)), ("output", graph.graph.output)):
        for value in values:
            _print_row(heading, _tensor(value))
    if is_quantized(graph):
        _print_row("precision", "set by its Q/DQ nodes")
    match found := identify(path, config, size):
        case Detector(decoding=decoding):
            _print_row("format", f"{decoding.format} detector, {_input_format(found)}")
            _print_row("classes", _labels(found.labels))
        case Classifier():
            _print_row("format", f"classifier, {_input_format(found)}")
            for attribute in found.attributes:
                _print_row("classes", f"{attribute.name}: {_labels(attribute.labels)}")
        case Neither():
            _print_row("format", "not recognised")
            _print_row("", f"as a detector: {found.not_detector}")
            _print_row("", f"as a classifier: {found.not_classifier}")
    return found


def report_support(graph: onnx.ModelProto) -> bool:
    with LOGGER.quiet():  # its complaints are in the report
        support = find_support(graph)
    if support.whole:
        click.echo(f"{VERSION} supports the whole graph")
        return True
    click.echo(f"{VERSION} does not support the whole graph")
    for subgraph in support.subgraphs:
        click.echo(f"{'supported' if subgraph.supported else 'unsupported'} subgraph")
        for index in subgraph.nodes:
            node = graph.graph.node[index]
            click.echo(f"  {index:>5}  {node.op_type:<20} {node.name or ', '.join(node.output)}")
    for reason in support.reasons:
        _print_row("reason", reason)
    return False


def save_engine(
    path: Path, graph: onnx.ModelProto, found: Found, runtime: Runtime, size: Size | None
) -> None:
    gpu = gpu_for(runtime) if wants_cuda(runtime) else None
    target = gpu.name if gpu else f"any GPU that {VERSION} supports"
    if isinstance(found, Neither):
        with showing_progress():
            write_output(path, _build_as_it_is(graph, runtime, size, gpu is not None))
        click.echo(f"wrote {path} for {target}; it suits analyticsd.Engine, but not `model`")
        return
    with showing_progress():
        engine = engine_to_save(gpu, found, runtime)
    write_engine(path, found, engine)
    click.echo(f"wrote {path} and {description_path(path)} for {target}")
    if not gpu:
        click.echo("with no GPU in use, the engine has not been checked against the CPU")


def _build_as_it_is(
    graph: onnx.ModelProto, runtime: Runtime, size: Size | None, for_this_gpu: bool
) -> bytes:
    dynamic = [value for value in inputs_of(graph) if None in dimensions(value)]
    shapes = {value.name: _shape_range(value, runtime.batch, size) for value in dynamic}
    limits = runtime.workspace_mib, runtime.dla_core, is_quantized(graph)
    return build_engine(graph.SerializeToString(), BuildOptions(shapes, for_this_gpu, *limits))


def _shape_range(value: onnx.ValueInfoProto, batch: int, size: Size | None) -> tuple[Shape, Shape]:
    first, *rest = dimensions(value)
    sides = [size[1], size[0]] if size and rest.count(None) == 2 else []
    if rest.count(None) != len(sides):
        raise ModelError(
            f"its input {_tensor(value)} has open axes beyond the batch; give --size for a "
            "picture, or build it with analyticsd.Engine and its `shapes`"
        )
    fixed = [length or sides.pop(0) for length in rest]
    return (first or 1, *fixed), (first or batch, *fixed)


def _print_row(heading: str, text: str) -> None:
    click.echo(f"{heading:<10}{text}")


def _tensor(value: onnx.ValueInfoProto) -> str:
    tensor = value.type.tensor_type
    axes = [str(d.dim_value) if d.dim_value > 0 else d.dim_param or "?" for d in tensor.shape.dim]
    names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
    shape = f" [{', '.join(axes)}]" if tensor.HasField("shape") else ""
    return f"{value.name}: {names.get(tensor.elem_type, 'undefined')}{shape}"


def _input_format(model: Detector | Classifier) -> str:
    canvas, batch = model.canvas, "any batch" if model.network.batched else "one picture at a time"
    return f"{canvas.width}x{canvas.height} {'BGR' if canvas.bgr else 'RGB'}, {batch}"


def _labels(labels: tuple[str, ...]) -> str:
    more = len(labels) - _LABELS_SHOWN
    return ", ".join(labels[:_LABELS_SHOWN]) + (f" and {more} more" if more > 0 else "")
