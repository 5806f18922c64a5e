"""Running one graph: all of it in onnxruntime, or its layers in OpenVINO."""

import os
import threading
from abc import ABC, abstractmethod
from functools import cache, partial
from pathlib import Path
from typing import Any

import onnxruntime

from livestock_vision.files import MB, check_size, parsing
from livestock_vision.structures import Array
from livestock_vision.workers import CORES, WORKERS, in_worker

MAX_GRAPH_MB = 2048
INPUT = "images"
_TWICE_BELOW = 32 * MB
"""A larger graph, such as a big forest's, is held once, and the workers share its threads."""
_CUDA = "CUDAExecutionProvider"
_FIRST_CALL = threading.Lock()
"""OpenVINO's Python binding sets itself up in its first call, and deadlocks if two threads make that at once."""


class Engine(ABC):
    shape: list[int]
    """Of the input."""

    @abstractmethod
    def __call__(self, images: Array) -> dict[str, Array]: ...


class _Threaded(Engine):
    """Any thread may call it. A worker gets its share of the cores, and any other caller all of them."""

    on_gpu = False
    _outputs: list[str]

    def __init__(self) -> None:
        self._prepared: dict[tuple[int, bool], Any] = {}

    @abstractmethod
    def _prepare(self, shared: bool) -> Any: ...

    @abstractmethod
    def _run(self, prepared: Any, images: Array) -> Any:
        """The outputs, in the order of `_outputs`."""

    def __call__(self, images: Array) -> dict[str, Array]:
        shared, arrays = in_worker() and not self.on_gpu, None
        # A compiled model's threads do not survive a fork.
        key = os.getpid(), shared
        if key not in self._prepared:
            with _FIRST_CALL:
                if key not in self._prepared:
                    arrays = self._run(prepared := self._prepare(shared), images)
                    self._prepared[key] = prepared
        return dict(zip(self._outputs, arrays or self._run(self._prepared[key], images), strict=True))


def _read(path: Path) -> bytes:
    check_size(path, MAX_GRAPH_MB)
    with parsing(path, "an ONNX model"):
        return path.read_bytes()


def _session(path: Path, graph: bytes, threads: int, cuda: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    # Between calls the cores are wanted for decoding, or for another graph.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = [*[(_CUDA, {"use_tf32": "0"})] * cuda, "CPUExecutionProvider"]
    with parsing(path, "an ONNX model", Exception):
        return onnxruntime.InferenceSession(graph, options, providers=providers)


def has_cuda() -> bool:
    """Whether onnxruntime is its GPU build. The machine may still lack a GPU."""
    return _CUDA in onnxruntime.get_available_providers()


class OnnxEngine(_Threaded):
    def __init__(self, path: Path) -> None:
        super().__init__()
        graph = _read(path)
        session = self._whole = _session(path, graph, CORES, has_cuda())
        self._for_workers = partial(_session, path, graph, CORES // WORKERS) if len(graph) < _TWICE_BELOW else None
        self.on_gpu = _CUDA in session.get_providers()
        self.shape, self._input = session.get_inputs()[0].shape, session.get_inputs()[0].name
        self._outputs = [output.name for output in session.get_outputs()]

    def _prepare(self, shared: bool) -> Any:
        return self._for_workers() if shared and self._for_workers else self._whole

    def _run(self, prepared: Any, images: Array) -> Any:
        return prepared.run(self._outputs, {self._input: images})


@cache
def openvino_core() -> Any:
    import openvino

    core = openvino.Core()
    # A mapped file could not be replaced on Windows.
    core.set_property({"ENABLE_MMAP": False})
    return core


class OpenVinoEngine(_Threaded):
    """The decoder, which turns the layers' outputs into boxes, points or classes, stays exact, in onnxruntime."""

    def __init__(self, layers: Path, decoder: Path, precision: str, compiled: Path | None) -> None:
        """`compiled` is a folder that keeps the compiled layers."""
        super().__init__()
        check_size(layers.with_suffix(".bin"), MAX_GRAPH_MB)
        with parsing(layers, "an OpenVINO model; upgrade openvino, or export again", RuntimeError):
            self._layers = openvino_core().read_model(layers)
        self.shape = list(self._layers.input().shape)
        self._options = {"INFERENCE_PRECISION_HINT": precision, "CACHE_DIR": str(compiled or "")}
        self._decoder = _session(decoder, _read(decoder), 1)
        self._between = [entry.name for entry in self._decoder.get_inputs()]
        self._outputs = [entry.name for entry in self._decoder.get_outputs()]
        self._this_thread = threading.local()

    def _prepare(self, shared: bool) -> Any:
        share = {"NUM_STREAMS": WORKERS, "INFERENCE_NUM_THREADS": CORES} if shared else {"PERFORMANCE_HINT": "LATENCY"}
        return openvino_core().compile_model(self._layers, "CPU", self._options | share | {"ENABLE_CPU_PINNING": False})

    def _run(self, prepared: Any, images: Array) -> Any:
        if not (request := getattr(self._this_thread, "request", None)):
            request = self._this_thread.request = prepared.create_infer_request()
        between = request.infer(images, share_inputs=True, share_outputs=True).to_tuple()
        return self._decoder.run(self._outputs, dict(zip(self._between, between, strict=True)))
