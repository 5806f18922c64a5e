"""What an audit found, as tables and as JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.audit.findings import Finding
from livestock_vision.audit.suspects import Suspect
from livestock_vision.data.dataset import Dataset, group_count, items_by
from livestock_vision.errors import count, listed
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.report.page import Table
from livestock_vision.structures import Array
from livestock_vision.structures.base import Instances

_SIZES = {"smallest": 0, "5%": 5, "median": 50, "95%": 95, "largest": 100}


@dataclass(frozen=True)
class Audit:
    task: str
    dataset: Dataset
    findings: list[Finding]
    """Faults come first."""
    plan: list[str]
    """How fit would split the dataset."""
    suspects: list[Suspect] | None = None
    page: Path | None = None

    @property
    def faults(self) -> int:
        return sum(finding.severity == "fault" for finding in self.findings)

    @property
    def headline(self) -> str:
        labels = (
            f"with labels for {self.task} ({listed(self.dataset.formats)})"
            if self.dataset.formats
            else "with no labels"
        )
        return f"{count(len(self.dataset), 'image')} in {count(group_count(self.dataset.items), 'group')}, {labels}."

    @property
    def verdict(self) -> str:
        return f"{count(self.faults, 'fault')} and {count(len(self.findings) - self.faults, 'warning')}."

    def counts(self) -> dict[str, dict[str, int]]:
        """For each supplied split and for all, the labels of each class."""
        by_split = items_by(lambda item: item.split, self.dataset.items)
        parts = {split: by_split[split] for split in SPLITS if split in by_split} | {"all": self.dataset.items}
        names = self.dataset.classes.names
        return {
            part: dict(zip(names, self.dataset.class_counts(own).tolist(), strict=True)) for part, own in parts.items()
        }

    def images(self) -> dict[str, int]:
        return {split: n for split in SPLITS if (n := len(self.dataset.subset(split)))} | {"all": len(self.dataset)}

    def box_sizes(self) -> dict[str, dict[str, float]]:
        """By class, the side in pixels of a square of each box's area."""
        labels = [item.labels for item in self.dataset.items if isinstance(item.labels, Instances)]
        if not labels:
            return {}
        corners: Array = np.concatenate([each.xyxy for each in labels])
        sides = np.sqrt((corners[:, 2:] - corners[:, :2]).prod(axis=1)).astype(float)
        classes = np.concatenate([each.classes for each in labels])
        return {
            name: dict(
                zip(
                    _SIZES,
                    np.nanpercentile(sides[classes == index], list(_SIZES.values())).round(1).tolist(),
                    strict=True,
                )
            )
            for index, name in enumerate(self.dataset.classes.names)
            if np.isfinite(sides[classes == index]).any()
        }

    def tables(self) -> list[Table]:
        counts, images, sizes = self.counts(), self.images(), self.box_sizes()
        rows = [[name, *(counts[part][name] for part in images)] for name in self.dataset.classes.names]
        tables = [Table(["", *images], [["images", *images.values()], *rows])]
        rounded = {name: {key: round(side) for key, side in own.items()} for name, own in sizes.items()}
        return tables + [Table.of("box side, pixels", rounded)] * bool(sizes)

    def as_json(self) -> dict[str, Any]:
        findings = [
            {name: getattr(finding, name) for name in ("kind", "severity", "message", "advice")}
            | {"cases": [{"files": case.files, "detail": case.detail} for case in finding.cases]}
            for finding in self.findings
        ]
        groups = items_by(lambda item: item.group, self.dataset.items).values()
        suspects = [{"file": s.item.name, "doubt": round(s.doubt, 4), "reason": s.reason} for s in self.suspects or ()]
        return {
            "dataset": str(self.dataset.root),
            "ok": not self.faults,
            "task": self.task,
            "formats": list(self.dataset.formats),
            "generated": self.dataset.generated,
            "images": self.images(),
            "labels": self.counts(),
            "box_sizes": self.box_sizes(),
            "findings": findings,
            "groups": [[item.name for item in group] for group in groups if len(group) > 1],
            "notes": list(self.dataset.notes),
            "plan": self.plan,
            "suspects": None if self.suspects is None else suspects,
            "page": self.page and str(self.page),
        }
