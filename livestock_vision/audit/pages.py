"""An audit's page."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from livestock_vision.audit.findings import Case, Finding
from livestock_vision.audit.summary import Audit
from livestock_vision.audit.suspects import Suspect
from livestock_vision.data.dataset import Dataset, Item
from livestock_vision.media.scale import Scale
from livestock_vision.report.overlay import draw
from livestock_vision.report.page import Picture, Section, write_page
from livestock_vision.structures import Boxes, Prediction

_CASES_SHOWN, _CASES_LISTED, _SUSPECTS_SHOWN, _SIDE = 6, 100, 18, 400


def write_audit(audit: Audit, path: Path) -> None:
    dataset = audit.dataset
    sample = [
        _picture(dataset, [item], f"{item.name}{_classes(dataset, item)}")
        for item in dataset.sample(_CASES_SHOWN).items
    ]
    sections = [
        Section(
            "Summary",
            f"{audit.headline} {audit.verdict}",
            audit.tables(),
            notes=[f"{f.title}." for f in audit.findings],
        ),
        *(_finding(dataset, finding) for finding in audit.findings),
        *([] if audit.suspects is None else [_suspects(dataset, audit.suspects)]),
        Section("How it is read and split", notes=[*dataset.notes, *audit.plan]),
        Section("A sample", "Labels are white.", pictures=sample),
    ]
    write_page(path, f"Check of {dataset.root.name}", sections, dataset.generated)


def _finding(dataset: Dataset, finding: Finding) -> Section:
    cases = finding.cases
    shown: Sequence[Case] = [case for case in cases[:: len(cases) // _CASES_SHOWN + 1] if case.items]
    more = [f"and {len(cases) - _CASES_LISTED} more, which check --json lists"] * (len(cases) > _CASES_LISTED)
    return Section(
        finding.title,
        finding.advice,
        pictures=[_picture(dataset, case.items[:2], str(case)) for case in shown],
        listing="\n".join([*map(str, cases[:_CASES_LISTED]), *more]),
        folded="The files" if shown else "",
    )


def _suspects(dataset: Dataset, suspects: Sequence[Suspect]) -> Section:
    text = (
        "Labels are white; the model's answers are in colour. A model learns its own training images by heart, "
        "mistakes and all, so it finds fewer faults in those."
    )
    rows = [[each.item.name, each.reason, each.doubt] for each in suspects[_SUSPECTS_SHOWN:_CASES_LISTED]]
    return Section(
        "The labels most likely to be wrong or missing",
        text if suspects else "The model agrees with every label.",
        pictures=[_picture(dataset, [s.item], f"{s.item.name}: {s.reason}", s) for s in suspects[:_SUSPECTS_SHOWN]],
        listing="\n".join(f"{doubt:.2f}  {name}: {reason}" for name, reason, doubt in rows),
        folded="The next most likely",
    )


def _classes(dataset: Dataset, item: Item) -> str:
    names = dict.fromkeys(dataset.classes.names[index] for index in item.labels.classes)
    return f": {', '.join(names)}" if names else ""


def _picture(dataset: Dataset, items: Sequence[Item], caption: str, suspect: Suspect | None = None) -> Picture:
    """Side by side, each on a scale of its own."""
    images = []
    for item in items:
        frame = dataset.frame(item)
        prediction = Prediction(
            frame, *((suspect.found, suspect.classes) if suspect else (Boxes.of(), dataset.classes))
        )
        scale = Scale.fit([item.image.spread]) if item.image.spread else None
        images.append(draw(prediction, scale, item.labels, _SIDE))
    sheet = Image.new("RGB", (len(images) * (_SIDE + 8) - 8, max(image.height for image in images)), "white")
    for position, image in enumerate(images):
        sheet.paste(image, (position * (_SIDE + 8), 0))
    return Picture.of(sheet, caption)
