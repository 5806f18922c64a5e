"""`check`: audit a dataset. Without a run it imports no torch."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from livestock_vision.audit import repeats
from livestock_vision.audit.findings import Finding, label_warnings
from livestock_vision.audit.pages import write_audit
from livestock_vision.audit.reading import KINDS, check_suits, read_any
from livestock_vision.audit.summary import Audit
from livestock_vision.data.class_levels import check_several
from livestock_vision.data.dataset import Dataset
from livestock_vision.data.splits import Splitter
from livestock_vision.errors import InputError
from livestock_vision.files import claim_folder
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.structures import Category
from livestock_vision.training.recipes import Overrides, flatten, recipe_from
from livestock_vision.training.run import check_outside

if TYPE_CHECKING:
    from livestock_vision.audit.judge import Judge


def check(
    data: str | Path, overrides: Overrides = (), model: str | Path | None = None, output: str | Path | None = None
) -> Audit:
    """What the dataset holds, and its faults. `overrides` may set `task` and `data.*`, as for `fit`.

    With `model`, a run folder, it also ranks the labels most likely to be wrong. `output` is a folder for report.html.
    """
    root = Path(data).expanduser()
    if output:
        check_outside(Path(output), root)
    usual = {"task": "auto"}
    recipe, before = recipe_from([usual, overrides]), flatten(recipe_from([usual]))
    for key, value in flatten(recipe).items():
        if value != before.get(key) and (key == "data.root" or not key.startswith(("data.", "task"))):
            raise InputError(f"check takes task and data.* other than data.root, and not {key}.")
    task, settings = None if recipe.task == "auto" else recipe.task, recipe.data
    judge = _judge(Path(model)) if model else None
    if judge:
        check_suits(root, judge.task)
        settings = settings.model_copy(update={"radiometric": settings.radiometric and judge.radiometric})
    task, dataset, findings = read_any(root, judge.task if judge and not task else task, settings)
    plan: list[str] = []
    if len(dataset):
        splitter = (KINDS[task].splitter if dataset.formats else Splitter)(settings)
        grouped, leaks = splitter.find_leaks(dataset)
        findings += [*repeats.contradictions(leaks.kin, dataset.classes), *repeats.leaks_in(grouped, leaks)]
        findings += [*repeats.copies(leaks.kin), *label_warnings(dataset)]
        plan = _plan(splitter, dataset, findings) if dataset.formats else []
        # What belongs together, whichever splits it was put in.
        whole = splitter.find_leaks(dataset.with_items(replace(item, split=None) for item in dataset.items))[0]
        dataset = dataset.with_items(
            replace(i, group=own.group) for i, own in zip(dataset.items, whole.items, strict=True)
        )
    audit = Audit(task, dataset, sorted(findings, key=lambda finding: finding.severity), plan)
    if judge and dataset.formats:
        audit = replace(audit, suspects=judge.suspects(dataset))
    if output:
        claim_folder(folder := Path(output).expanduser(), "check")
        audit = replace(audit, page=folder / "report.html")
        write_audit(audit, folder / "report.html")
    return audit


def _judge(run: Path) -> "Judge":
    from livestock_vision.audit.judge import Judge

    return Judge(run)


def _plan(splitter: Splitter, dataset: Dataset, findings: list[Finding]) -> list[str]:
    """What fit would make of it. Where fit would refuse, that is a fault."""
    try:
        dataset.check_one_depth()
        if isinstance(dataset.items[0].labels, Category):
            check_several(dataset)
        split = splitter(dataset)
    except InputError as error:
        findings.append(Finding("refused", "fault", "fit would refuse this dataset", str(error)))
        return []
    sizes = ", ".join(f"{len(split.subset(name))} {name}" for name in SPLITS)
    return [f"fit would use {sizes}.", *split.notes[len(dataset.notes) :]]
