"""Temperature matrices, as camera software exports them to CSV."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from livestock_vision.errors import FileError
from livestock_vision.files import check_size, parsing
from livestock_vision.media.images import MAX_FILE_MB
from livestock_vision.media.thermal.thermogram import KELVIN, Conditions, Thermogram, check_grid
from livestock_vision.structures import Array

_FEWEST_COLUMNS = 8
_MOST_TITLE_LINES = 100
_FRAME_LABEL = re.compile(r"[^\W\d]+ ?\d+")
_UNIT_LINE = re.compile(r"(?:\bunits?|\bscale|\btemperatures? (?:in\b|[(\[]))(.{0,40})", re.IGNORECASE)
_UNIT = re.compile(r"\b(?:deg ?)?(c|celsius|f|fahrenheit|k|kelvin|counts?|raw|signal|radiance)\b", re.IGNORECASE)
_DEGREES = re.compile("[°º\ufffd] ?([CF])\\b")
_EMISSIVITY = re.compile(r"emissivity\W+([01][.,]\d+)", re.IGNORECASE)


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return next(csv.reader([line], delimiter=separator), []) if '"' in line else line.rstrip("\r\n").split(separator)


def _row(line: str, separator: str) -> tuple[bool, Array] | None:
    """Whether the line starts a frame (`Frame 2`), and its numbers, with -inf for an empty cell. None for text."""
    cells = _cells(line if separator == "," else line.replace(",", "."), separator)
    labelled = bool(cells and _FRAME_LABEL.fullmatch(cells[0].strip()))
    try:
        return labelled, np.array(cells, np.float32)
    except ValueError:
        cells = [cell.strip().replace(",", ".") or "-inf" for cell in [""] * labelled + cells[labelled:]]
    try:
        return labelled, np.array(cells, np.float32)
    except ValueError:
        return None


def _separator(line: str) -> str | None:
    """The separator under which a line is a row of a matrix."""
    for separator in "\t; ,":
        if (row := _row(line, separator)) and (~np.isneginf(row[1])).sum() >= _FEWEST_COLUMNS:
            return separator
    return None


def _lines(path: Path) -> Iterator[str]:
    """Only titles hold more than ASCII, so their encoding does not matter."""
    with parsing(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from iter(lambda: file.readline(2**20), "")


def is_matrix(path: Path) -> bool:
    """Tells an export from the other tables in a folder, whose header names every column."""
    try:
        for line in itertools.islice(_lines(path), _MOST_TITLE_LINES):
            if _separator(line):
                return True
            # V1, V2, ... is no more than a numbering.
            if len(set(re.findall(r"[^\W\d][^\d,;\t]*", line))) >= _FEWEST_COLUMNS:
                break
    except (FileError, csv.Error):
        pass
    return False


def read_matrix(path: Path) -> Iterator[Thermogram | Array]:
    """Each matrix in the file. Whole numbers may be counts, so they are left for a stated scale."""
    check_size(path, MAX_FILE_MB)
    with parsing(path, "a temperature matrix", csv.Error):
        lines = _lines(path)
        title: list[str] = []
        for line in itertools.islice(lines, _MOST_TITLE_LINES):
            if separator := _separator(line):
                break
            if len(re.findall(r"\d[.,]\d+[,;\t]", line)) >= _FEWEST_COLUMNS:
                raise FileError(f"{path}, line {len(title) + 1}", "has a cell that is not a number")
            title.append(line)
        else:
            raise FileError(path, f"holds no matrix of temperatures (rows of {_FEWEST_COLUMNS} or more numbers)")
        decimals = re.compile(r"\d\.\d" if separator == "," and '"' not in line else r"\d[.,]\d")
        for rows, has_decimals in _frames(path, itertools.chain([line], lines), separator, len(title) + 1, decimals):
            grid = _without_margins(np.stack(rows))
            whole = not has_decimals and np.array_equal(grid, grid.round())
            yield grid.astype(np.int64) if whole else _in_stated_unit(path, grid, "".join(title))


def _frames(
    path: Path, lines: Iterable[str], separator: str, first_line: int, decimals: re.Pattern[str]
) -> Iterator[tuple[list[Array], bool]]:
    rows: list[Array] = []
    has_decimals, text_at = False, 0
    gaps: set[int] = set()
    for number, line in enumerate(lines, start=first_line):
        if not line.strip(' \t\r\n,;"'):
            gaps.add(len(rows))
            continue
        labelled, values = _row(line, separator) or (False, None)
        if rows and labelled:
            yield rows, has_decimals
            rows, text_at, gaps = [], 0, set()
        if values is None or np.isneginf(values).all():
            # Text may follow a matrix, but a row of numbers after it means that it was a damaged row.
            text_at = text_at or (0 if labelled else number)
            if values is None and rows and len(_cells(line, separator)) == len(rows[0]) and decimals.search(line):
                raise FileError(f"{path}, line {number}", "has a cell that is not a number")
            continue
        if text_at:
            raise FileError(f"{path}, line {text_at}", "is not a row of numbers, but lies inside the matrix")
        if rows and len(values) != len(rows[0]):
            raise FileError(f"{path}, line {number}", f"has {len(values)} cells, and the rows above {len(rows[0])}")
        check_grid(path, len(values), len(rows) + 1)
        has_decimals = has_decimals or bool(decimals.search(line))
        rows.append(values)
    heights = np.diff(sorted({0, *gaps, len(rows)}))
    if len(heights) > 1 and heights.min() == heights.max() >= _FEWEST_COLUMNS:
        raise FileError(
            path, "empty lines part it into equal blocks; if they are frames, head each with Frame 1, Frame 2"
        )
    if rows:
        yield rows, has_decimals


def _without_margins(grid: Array) -> Array:
    """Drop an empty column on either side, and a first row or column that only numbers the others."""

    def numbering(values: Array) -> bool:
        values = values[np.isfinite(values)][1:]
        return len(values) > 2 and values[0] in (0, 1, 2) and bool((np.diff(values) == 1).all())

    grid = grid[1:] if numbering(grid[0]) and len(grid) > 1 else grid
    grid = grid[:, :-1] if np.isneginf(grid[:, -1]).all() else grid
    grid = grid[:, 1:] if np.isneginf(grid[:, 0]).all() or numbering(grid[:, 0]) else grid
    return np.where(np.isfinite(grid), grid, np.float32(np.nan))


def _in_stated_unit(path: Path, grid: Array, title: str) -> Thermogram | Array:
    """A line about units decides. Failing that, the degrees in which the title gives its settings do."""
    stated = [
        word[1].lower() for line in _UNIT_LINE.finditer(title) if (word := _UNIT.search(line[1].replace("º", " ")))
    ]
    units = set(stated[:1]) or {letter.lower() for letter in _DEGREES.findall(title)}
    if len(units) > 1:
        raise FileError(path, "its title has both °C and °F; add a line such as Units = C")
    unit = units.pop() if units else None
    if unit in ("count", "counts", "raw", "signal"):
        return np.nan_to_num(grid, posinf=0).round().astype(np.int64)
    if unit == "radiance":
        raise FileError(path, "holds radiance; export it again as temperatures")
    celsius = {"f": (grid - 32) / 1.8, "k": grid - KELVIN}.get((unit or "c")[0], grid)
    emissivity = float(match[1].replace(",", ".")) if (match := _EMISSIVITY.search(title)) else None
    return Thermogram(celsius, settings=Conditions(emissivity)) if unit or emissivity else grid
