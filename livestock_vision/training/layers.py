"""From a trained ONNX graph to its layers in OpenVINO's format, as they are and in 8 bits."""

import io
import logging
import math
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import onnx
import openvino
from onnx.utils import Extractor

from livestock_vision.inference.engines import openvino_core
from livestock_vision.inference.variants import DECODER_FILE, FLOAT_FILE, INT8_FILE
from livestock_vision.structures import Array
from livestock_vision.training.rounding import round_convolutions

_LEAST_DEPTH = {"Conv": 2, "Gemm": 2, "MatMul": 3}


def _is_layer(node: Any) -> bool:
    """Nodes are named after their modules, so a product deep among those is a transformer's, and one in none
    is scikit-learn's.

    YOLO's `dfl` is a convolution only in form: it gives the sides of the boxes.
    """
    return node.name.count("/") >= _LEAST_DEPTH.get(node.op_type, math.inf) and "/dfl/" not in node.name


def has_layers(graph: Path) -> bool:
    return any(map(_is_layer, onnx.load(graph).graph.node))


def write_layers(graph: Path, folder: Path) -> None:
    """Cut the graph after its last layers. What follows is the decoder.

    Coordinates need more digits than bfloat16 has, and one size that varies would slow all that OpenVINO runs.
    """
    model = onnx.shape_inference.infer_shapes(onnx.load(graph), data_prop=True)
    inputs, outputs = ([entry.name for entry in side] for side in (model.graph.input, model.graph.output))
    varying, before = set(inputs), set(inputs)
    for node in model.graph.node:
        if not varying.isdisjoint(node.input):
            varying.update(node.output)
    needed, decoded = set[str](), set(outputs)
    for node in reversed(model.graph.node):
        if _is_layer(node) or not needed.isdisjoint(node.output):
            needed.update(filter(None, node.input))
            before.update(node.output)
        elif not decoded.isdisjoint(node.output):
            decoded.update(node.input)
    between, parts = sorted(before & varying & decoded), Extractor(model)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(parts.extract_model(between, outputs), folder / DECODER_FILE)
    body = parts.extract_model(inputs, between)
    # Converting joins SiLU's two nodes, which then run inside their convolution. Without them, reading is as good.
    has_silu, content = any(node.op_type == "Sigmoid" for node in body.graph.node), body.SerializeToString()
    layers = openvino.convert_model(io.BytesIO(content)) if has_silu else openvino_core().read_model(content)
    openvino.save_model(layers, folder / FLOAT_FILE, compress_to_fp16=False)


def write_int8(folder: Path, samples: Sequence[Array]) -> None:
    """`samples` are inputs of the graph, which show the range of each layer's values."""
    import nncf
    from nncf.quantization.advanced_parameters import OverflowFix

    nncf.set_log_level(logging.ERROR)
    # NNCF looks for a CUDA compiler that it will not use, and torch warns that there is none.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    # Without VNNI, sums of 8-bit weights overflow. With 7 bits, every x86 processor gives what was scored.
    advanced = nncf.AdvancedQuantizationParameters(overflow_fix=OverflowFix.ENABLE)
    round_convolutions(layers := openvino_core().read_model(folder / FLOAT_FILE), samples)
    with redirect_stdout(io.StringIO()):
        layers = nncf.quantize(
            layers,
            nncf.Dataset(samples),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(samples),
            advanced_parameters=advanced,
        )
    openvino.save_model(layers, folder / INT8_FILE, compress_to_fp16=False)
