"""metadata.csv: what the labels do not say about each image."""

from pathlib import Path

from livestock_vision.data.layout import ImageIndex
from livestock_vision.errors import Faults, FileError
from livestock_vision.formats.annotations import split_named, stated_path
from livestock_vision.formats.tables import identifier, read_table

_FILE_COLUMNS = ("file", "file_name", "filename")


def read_metadata(path: Path, index: ImageIndex, faults: Faults) -> tuple[dict[Path, dict[str, str]], list[str]]:
    """Each image's row, and the files that have a row but are not in the dataset."""
    rows: dict[Path, dict[str, str]] = {}
    absent = []
    for line, row in read_table(path, _FILE_COLUMNS):
        with faults.collecting():
            place = f"{path}, line {line}"
            file = row.pop(next(name for name in _FILE_COLUMNS if name in row))
            if not file:
                raise FileError(place, "names no file")
            identifier(row.get("animal", ""), place)
            if stated := row.get("split"):
                if not (split := split_named(stated)):
                    raise FileError(place, f"the split must be train, val or test, not {stated!r}")
                row["split"] = split
            image = index.find(path, stated_path(file), row.get("split"))
            if image is None:
                absent.append(file)
            elif rows.setdefault(image, row) != row:
                raise FileError(place, f"{file} has an earlier row that differs")
    if absent and not rows:
        faults.add(path, f"none of its files is in the dataset (the first is {absent[0]})")
    return rows, absent
