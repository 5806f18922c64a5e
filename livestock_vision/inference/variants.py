"""model/fast/: quicker variants of a saved graph, and the record of how they scored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from livestock_vision.errors import FileError
from livestock_vision.files import read_versioned, write_json
from livestock_vision.inference.card import GRAPH_FILE
from livestock_vision.inference.engines import Engine, OnnxEngine, OpenVinoEngine
from livestock_vision.media.frames import digest_of

FORMAT_VERSION = 1
FAST = "fast"
RECORD_FILE = "variants.json"
DECODER_FILE, FLOAT_FILE, INT8_FILE = "decoder.onnx", "float.xml", "int8.xml"
ONNX = "onnx"
LAYERS = {"float32": (FLOAT_FILE, "f32"), "bf16": (FLOAT_FILE, "bf16"), "int8": (INT8_FILE, "f32")}
"""Each variant's file, and the precision of whatever in it is not quantised. The most exact comes first."""


@dataclass(frozen=True)
class Variant:
    """One way to run a model. By default it is the trained graph."""

    name: str = ONNX
    files: Path = Path()
    compiled: Path | None = None

    def of_part(self, part: str) -> Self:
        return replace(self, files=self.files / part)

    def engine(self, model: Path) -> Engine:
        if self.name == ONNX:
            return OnnxEngine(model / GRAPH_FILE)
        file, precision = LAYERS[self.name]
        return OpenVinoEngine(self.files / file, self.files / DECODER_FILE, precision, self.compiled)


class Record(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    machine: str
    """The processor that timed the variants."""
    latency_ms: dict[str, float]
    """Of the faithful variants. No other is ever run."""
    digests: dict[str, str]
    """Of the trained graphs and the variants' files, by their paths in the model's folder."""

    @classmethod
    def of(cls, model: Path, files: Path, machine: str, latency_ms: Mapping[str, float]) -> Self:
        """For `files`, a folder that is to become the model's own."""
        digests = {name: digest_of(path).hex() for name, path in _by_name(model, files).items()}
        return cls(machine=machine, latency_ms=dict(latency_ms), digests=digests)

    def save(self, files: Path) -> None:
        write_json(files / RECORD_FILE, self.model_dump())

    @classmethod
    def load(cls, model: Path) -> Self:
        return read_versioned(model / FAST / RECORD_FILE, cls, FORMAT_VERSION)

    def check(self, model: Path, only: str = "") -> None:
        """A damaged weight would still run, and give wrong answers. `only` is how the names to check end."""
        found = _by_name(model, model / FAST)
        for name, digest in self.digests.items():
            if name.endswith(only) and (name not in found or digest_of(found[name]).hex() != digest):
                cause = "is damaged, or has changed since the export" if name in found else "is missing"
                again = ", or export it again" * name.startswith(FAST)
                raise FileError(model / name, f"{cause}; copy the model again{again}")


def _by_name(model: Path, files: Path) -> dict[str, Path]:
    """The trained graphs and the variants' files, under the names that a record gives them."""
    paths = {graph.relative_to(model): graph for graph in model.rglob(GRAPH_FILE)}
    paths |= {FAST / file.relative_to(files): file for file in files.rglob("*.*") if file.is_file()}
    return {name.as_posix(): path for name, path in sorted(paths.items())}
