"""Reading images and clips that have one class each, from their folders or from metadata.csv."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from livestock_vision.data.dataset import Dataset
from livestock_vision.data.folder import DatasetFolder
from livestock_vision.data.layout import set_name
from livestock_vision.errors import count, listed
from livestock_vision.files import folded, spelling_key
from livestock_vision.formats.annotations import split_named
from livestock_vision.settings import DataSettings
from livestock_vision.structures import Array, Category, Classes

LABEL = "label"
"""The metadata column that keeps each image's class as it was read, before `data.classes` merges any."""
SUBFOLDER = "subfolder"
"""The metadata column for the folder within a class folder."""
ANIMAL_COLUMNS = ("animal", LABEL)
"""Where the classes are individuals."""
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")


def read_categories(root: Path, settings: DataSettings, columns: Sequence[str] = (LABEL, "class")) -> Dataset:
    """The first of `columns` that metadata.csv fills gives the classes; with none, the folders do."""
    folder = DatasetFolder(root, settings.radiometric, settings.clip_frames)
    rows = folder.metadata
    column = next((name for name in columns if any(row.get(name) for row in rows.values())), None)
    places = {} if column else _class_folders(folder, columns[0])
    folder.formats.append("metadata.csv" if column else "class folders")
    if column:
        stated = _from_column(folder, column)
    else:
        stated = {path: places[path.parent][0] for path in folder.images if path.parent in places}
    if stated and (bare := [path for path in folder.images if path not in stated]):
        where = f"with no {column}" if column else "in no class folder"
        folder.notes.append(
            f"Left out {count(len(bare), 'file')} {where}, such as {bare[0].relative_to(folder.root).as_posix()}."
        )

    name_of = _one_spelling(stated.values(), folder.notes)
    classes = Classes.of(natsorted(sorted(set(name_of.values())), key=folded))
    index = {name: position for position, name in enumerate(classes.names)}
    for path, text in stated.items():
        inside = set_name(path.parent, folder.root) if column else places[path.parent][1]
        rows[path] = {SUBFOLDER: inside} | rows.get(path, {}) | {LABEL: name_of[text]}
    dataset = folder.dataset({path: Category(index[name_of[text]]) for path, text in stated.items()}, classes, {})
    return replace(dataset, notes=(*dataset.notes, *_contradictions(dataset)))


def categories(dataset: Dataset) -> Array:
    """Each image's class, or -1 for a stranger."""
    return np.array([next(iter(item.labels.classes), -1) for item in dataset.items], np.int64)


def _from_column(folder: DatasetFolder, column: str) -> dict[Path, str]:
    """A spreadsheet's errors, such as #N/A, are no class. A tag that has lost its zeros takes its folder's back."""
    stated, restored = {}, set()
    for path in folder.images:
        cell = folder.metadata.get(path, {}).get(column, "")
        if cell and not _SPREADSHEET_ERROR.fullmatch(cell):
            folders = path.relative_to(folder.root).parent.parts
            stated[path] = next((name for name in folders if cell.isdecimal() and name.lstrip("0") == cell), cell)
            restored |= {stated[path]} - {cell}
    folder.notes.append(f"Read the classes from the {column} column of metadata.csv.")
    if restored:
        folder.notes.append(f"That column lacks the leading zeros of {listed(sorted(restored))}; kept the folders'.")
    return stated


def _class_folders(folder: DatasetFolder, column: str) -> dict[Path, tuple[str, str]]:
    """For each folder of files, its class and its own subfolder within the class's."""
    root, index = folder.root, folder.index

    def is_split(path: Path) -> bool:
        return bool(split_named(path.name)) or index.split_of(path) != index.split_of(path.parent)

    filled = {path.parent for path in folder.images} | {path.parent for path in folder.unreadable}
    chains = {
        path: [step for step in reversed((path, *path.parents)) if root in step.parents and not is_split(step)]
        for path in filled
    }
    # Classes lie within splits, as in `train/sick`, unless splits lie within classes.
    within = {path: list(filter(index.split_of, steps)) for path, steps in chains.items() if index.split_of(path)}
    chains = {path: steps for path, steps in (chains | (within if any(within.values()) else {})).items() if steps}
    if not chains:
        folder.faults.add(root, f"needs a folder for each class inside it, or a metadata.csv with the column {column}")
        return {}
    # Folders that wrap every class, such as `images`, are passed over. One class alone keeps its innermost name.
    shared = len(os.path.commonprefix([[folded(step.name) for step in steps] for steps in chains.values()]))  # noqa: RUF071
    depth = min(shared, max(map(len, chains.values())) - 1)
    chains = {path: steps[depth:] for path, steps in chains.items() if steps[depth:]}

    homes = {steps[0] for steps in chains.values()}
    holding, beside = {above for path in filled for above in (path, *path.parents)}, {home.parent for home in homes}
    named = {fault.place for fault in folder.faults}
    for path in folder.folders:
        if path.parent in beside and path not in holding and str(path) not in named:
            folder.faults.add(path, "holds no images or clips that can be read; fill the folder or remove it")
    return {path: (steps[0].name, steps[1].name if steps[1:] else "") for path, steps in chains.items()}


def _one_spelling(texts: Collection[str], notes: list[str]) -> Mapping[str, str]:
    """Each class goes by the spelling that most of its files have."""
    spellings: dict[str, dict[str, int]] = {}
    for text in texts:
        found = spellings.setdefault(spelling_key(text), {})
        found[text] = found.get(text, 0) + 1
    name_of: dict[str, str] = {}
    for found in spellings.values():
        name = max(sorted(found), key=found.__getitem__).strip()
        name_of |= dict.fromkeys(found, name)
        if len(found) > 1:
            notes.append(f"Took {' and '.join(map(repr, sorted(found)))} as one class, {name!r}.")
    return name_of


def _contradictions(dataset: Dataset) -> list[str]:
    copies: dict[bytes, dict[str, str]] = {}
    for item in dataset.items:
        copies.setdefault(item.image.digest, {}).setdefault(item.metadata[LABEL], item.file)
    twice = [" and ".join(files.values()) for files in copies.values() if len(files) > 1]
    return [f"Found {count(len(twice), 'file')} under two classes, such as {twice[0]}; check them."] if twice else []
