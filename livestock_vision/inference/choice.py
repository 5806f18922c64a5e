"""Which of a model's faithful variants is the fastest on this machine."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from livestock_vision.errors import FileError, InputError, suggest
from livestock_vision.files import cache_folder, read_versioned
from livestock_vision.inference.card import GRAPH_FILE
from livestock_vision.inference.engines import Engine, OnnxEngine, has_cuda, openvino_core
from livestock_vision.inference.variants import FAST, FORMAT_VERSION, LAYERS, ONNX, RECORD_FILE, Record, Variant
from livestock_vision.workers import WORKERS, in_order

FASTEST = "fastest"
_WORTH_IT = 0.9
"""A less exact variant must take under this share of the time."""
_MOST_ROUNDS = 30


def choose(model: Path, wanted: str) -> Variant:
    """`wanted` is a variant's name, or `FASTEST`."""
    if wanted not in (names := (FASTEST, ONNX, *LAYERS)):
        raise InputError(f"There is no variant {wanted!r}. {suggest(wanted, names)}")
    if wanted == ONNX or (wanted == FASTEST and not ((model / FAST).exists() and find_spec("openvino"))):
        try:
            record = Record.load(model)
        # The trained graph needs no record.
        except FileError:
            return Variant()
        record.check(model, GRAPH_FILE)
        return Variant()
    if not (model / FAST).exists():
        raise InputError(f"{model} has no variant but {ONNX}. Add the others with: livestock-vision export RUN")
    record = Record.load(model)
    record.check(model)
    if wanted == FASTEST and has_cuda() and OnnxEngine(model / GRAPH_FILE).on_gpu:
        return Variant()
    usable = [name for name in runnable() if name in record.latency_ms]
    if wanted not in (FASTEST, *usable):
        cause = "was not kept by export" if wanted in runnable() else "cannot run on this machine"
        raise InputError(f"The variant {wanted} {cause}. Choose from: {', '.join(usable)}.")
    kept = _kept_for(record)
    name = fastest(_latencies(model, record, usable, kept)) if wanted == FASTEST else wanted
    return Variant(name, model / FAST, kept)


def runnable() -> list[str]:
    """Where the processor lacks bfloat16, OpenVINO would run float32 under that name."""
    if not find_spec("openvino"):
        return [ONNX]
    return [ONNX, *(name for name in LAYERS if name != "bf16" or "BF16" in _capabilities())]


def _capabilities() -> list[str]:
    return openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def this_machine() -> str:
    return f"{openvino_core().get_property('CPU', 'FULL_DEVICE_NAME').strip()} ({' '.join(_capabilities())})"


def fastest(latency_ms: Mapping[str, float]) -> str:
    best = ONNX
    for name in LAYERS:
        if name in latency_ms and latency_ms[name] < _WORTH_IT * latency_ms.get(best, np.inf):
            best = name
    return best


def time_variants(model: Path, files: Path, names: Iterable[str], seconds: float = 1.5) -> dict[str, float]:
    """Milliseconds for one pass of each graph in a worker. The variants take turns, and the best round counts."""
    parts = [graph.parent.relative_to(model) for graph in model.rglob(GRAPH_FILE)]
    engines = {name: [Variant(name, files / part).engine(model / part) for part in parts] for name in names}

    def milliseconds(graphs: list[Engine]) -> float:
        inputs = [np.full(engine.shape, 0.5, np.float32) for engine in graphs]
        started = time.perf_counter()
        for engine, images in zip(graphs, inputs, strict=True):
            engine(images)
        return round(1000 * (time.perf_counter() - started), 3)

    turns = [graphs for graphs in engines.values() for _ in range(WORKERS)]
    rounds, deadline = [list(in_order(milliseconds, turns, WORKERS))], time.monotonic() + seconds
    while time.monotonic() < deadline and len(rounds) < _MOST_ROUNDS:
        rounds.append(list(in_order(milliseconds, turns, WORKERS)))
    best = np.reshape(rounds, (len(rounds), len(engines), -1)).min(axis=(0, 2))
    return dict(zip(engines, best.tolist(), strict=True))


def _latencies(model: Path, record: Record, names: list[str], kept: Path | None) -> Mapping[str, float]:
    """Another processor than the export's times the variants for itself, once."""
    if record.machine == this_machine():
        return record.latency_ms
    with suppress(FileError):
        if kept:
            return read_versioned(kept / RECORD_FILE, Record, FORMAT_VERSION).latency_ms
    own = record.model_copy(update={"machine": this_machine(), "latency_ms": time_variants(model, model / FAST, names)})
    with suppress(OSError):
        if kept:
            own.save(kept)
    return own.latency_ms


def _kept_for(record: Record) -> Path | None:
    """A folder in the user's cache for this export on this processor. None where that cannot be written."""
    key = hashlib.sha1(repr((this_machine(), record.digests, list(record.latency_ms))).encode()).hexdigest()[:20]
    try:
        (folder := cache_folder() / "compiled" / key).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
