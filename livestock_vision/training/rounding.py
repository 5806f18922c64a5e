"""Rounding a network's weights so that each one's error is made up for by those that follow (GPTQ's method).

Neighbouring pixels and channels are much alike, and a trained filter weighs their small differences.
Weights that are each rounded to the nearest level lose those.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import openvino
from numpy.lib.stride_tricks import sliding_window_view

from livestock_vision.inference.engines import openvino_core
from livestock_vision.structures import Array

STEPS = 63.5
"""From zero to a row's largest weight, as NNCF has them for 7 bits."""
_MOST_INPUTS = 1200
"""To one output. The work grows with the cube of this, and the wide, late layers gain least."""
_SAMPLES, _PATCHES, _DAMPING = 48, 200, 0.01


def round_convolutions(layers: Any, samples: Sequence[Array]) -> None:
    """Put an OpenVINO model's weights on the levels that NNCF will give them."""
    filters = {node: node.input_value(1).get_node() for node in layers.get_ordered_ops() if _is_plain(node)}
    if not filters:
        return
    probe = openvino.Model([node.input_value(0) for node in filters], layers.get_parameters()).clone()
    request = openvino_core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    rng, patches = np.random.default_rng(0), [[] for _ in filters]  # type: ignore[var-annotated]
    for sample in samples[:_SAMPLES]:
        for found, maps, weights in zip(patches, request.infer(sample).to_tuple(), filters.values(), strict=True):
            found.append(_patches(maps, weights.data.shape[2:], rng))
    for (node, weights), found in zip(filters.items(), patches, strict=True):
        rounded = compensated(weights.data.reshape(len(weights.data), -1), np.concatenate(found))
        node.input(1).replace_source_output(openvino.opset13.constant(rounded.reshape(weights.data.shape)).output(0))


def _is_plain(node: Any) -> bool:
    if node.get_type_name() != "Convolution" or node.input_value(1).get_node().get_type_name() != "Constant":
        return False
    _, channels, *kernel = node.input_value(1).shape
    return len(kernel) == 2 and channels * np.prod(kernel) <= _MOST_INPUTS and max(node.get_dilations()) == 1


def _patches(maps: Array, kernel: tuple[int, ...], rng: np.random.Generator) -> Array:
    """What a filter sees at random places, a row for each."""
    padded = np.pad(maps, [(0, 0), (0, 0), *((side // 2, side // 2) for side in kernel)])
    windows = np.moveaxis(sliding_window_view(padded, kernel, axis=(2, 3)), 1, 3)
    places = rng.permutation(np.prod(windows.shape[:3]))[:_PATCHES]
    return windows[np.unravel_index(places, windows.shape[:3])].reshape(len(places), -1)


def compensated(weights: Array, inputs: Array) -> Array:
    """`weights` (outputs x K) on each row's own levels, changing their product with `inputs` (N x K) little."""
    moments = (inputs.T @ inputs).astype(float)
    moments += np.eye(len(moments)) * (_DAMPING * moments.diagonal().mean() + 1e-12)
    spread = np.linalg.cholesky(np.linalg.inv(moments))
    largest = np.abs(weights).max(axis=1)
    # A row's largest weight sets its levels, so it must stay as it is.
    pinned, step = np.abs(weights.T) == largest, np.maximum(largest, 1e-30) / STEPS
    rounded, errors = weights.T.astype(float), np.zeros(weights.T.shape)
    for column, own in enumerate(rounded):
        wanted = own - spread[column, :column] @ errors[:column]
        own[:] = np.where(pinned[column], own, np.round(wanted / step).clip(-int(STEPS), int(STEPS)) * step)
        errors[column] = (wanted - own) / spread[column, column]
    return np.ascontiguousarray(rounded.T, np.float32)
