"""A table that `predict` wrote, or that someone corrected, read back as labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from livestock_vision.errors import Faults
from livestock_vision.files import parsing
from livestock_vision.formats.annotations import Annotation, StatedBox, number, stated_path
from livestock_vision.formats.tables import read_table

_CORNERS = ("x1", "y1", "x2", "y2")


def read_predictions(files: Sequence[Path], image_stems: set[str], faults: Faults) -> Iterator[Annotation]:
    """It needs `file` and the four corners. Without `frame`, a box stands for every frame of its file."""
    for path in files:
        found: dict[tuple[str, int | None], Annotation] = {}
        spoilt = set()
        for line, row in read_table(path, ["file"]):
            if row.get("status") != "no labels":
                before = len(faults)
                with faults.collecting(), parsing(f"{path}, line {line}", "a box", KeyError):
                    frame = int(row["frame"]) if row.get("frame") else None
                    blank = Annotation(path, stated_path(row["file"]), [], frame=frame)
                    _add_box(found.setdefault((row["file"], frame), blank), row, line)
                if len(faults) > before:
                    spoilt.add(row["file"])
        yield from (annotation for (file, _), annotation in found.items() if file not in spoilt)


def _add_box(annotation: Annotation, row: dict[str, str], line: int) -> None:
    if any(corners := [row[name] for name in _CORNERS]):
        x1, y1, x2, y2 = map(number, corners)
        annotation.boxes.append(StatedBox(row.get("class") or "0", (x1, y1, x2, y2), f"line {line}"))
        annotation.on_sensor = row.get("box_on") == "sensor"
