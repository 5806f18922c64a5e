"""What `export` found, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from livestock_vision.errors import listed
from livestock_vision.report.page import Section, Table, cell, heading

MOST_LOST = 0.01
"""Of a main score on val, for a variant to be used."""


def variants_section(exported: Mapping[str, Any]) -> Section:
    chosen, judged, variants = exported["predicts"], exported["judged_by"], exported["variants"]
    scored = {name: row for name, row in variants.items() if "val" in row}
    columns = [(split, score) for split in ("val", "test") if split in variants[chosen] for score in judged]
    header = ["variant", *(f"{split} {heading(score)}" for split, score in columns), "network, ms"]
    rows = [
        [name, *(row[split][score] for split, score in columns), row.get("latency_ms")] for name, row in scored.items()
    ]
    split, names = columns[-1][0], listed(list(map(heading, judged)))
    own = listed([f"{heading(score)} of {cell(variants[chosen][split][score])}" for score in judged])
    text = f"The variant {chosen} predicts, with a {split} {own}. The run's other scores are of onnx, as trained."
    notes = [f"{name} is not used: {row['left_out']}." for name, row in variants.items() if "left_out" in row]
    notes.append(f"Each machine takes the fastest variant that loses at most {MOST_LOST} {names} on val.")
    return Section("Variants", text, [Table(header, rows)], notes=notes)
