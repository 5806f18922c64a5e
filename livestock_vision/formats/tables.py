"""CSV tables: read as people save them, written so that text stays text in a spreadsheet."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from livestock_vision.errors import FileError
from livestock_vision.files import parsing, read_text

MAX_TABLE_MB = 256
_HEADER_SEARCH_ROWS = 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def column_name(text: str) -> str:
    """`Animal ID ` becomes `animal_id`."""
    return "_".join(text.casefold().split())


def identifier(text: str, place: str) -> str:
    """Refuse a long tag that a spreadsheet has rounded, since other animals' tags round to the same."""
    if re.fullmatch(r"\d([.,]\d+)?E\+\d\d", text, re.IGNORECASE):
        raise FileError(place, f"a spreadsheet has rounded the tag to {text}; export it again with that column as text")
    return text


def read_rows(path: Path, key: str, is_header: Callable[[list[str]], bool]) -> list[tuple[int, list[str]]]:
    """The header and the rows after it, each with its line number.

    The header is the first row whose column names `is_header` accepts. That also settles the separator.
    """
    text = read_text(path, MAX_TABLE_MB)
    with parsing(path, "a table", csv.Error):
        readings = []
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in itertools.islice(reader, _HEADER_SEARCH_ROWS):
                if is_header([column_name(cell) for cell in cells]):
                    readings.append((cells, reader))
                    break
        if not readings:
            raise FileError(path, f"has no header row with a column named {key}")
        header, reader = max(readings, key=lambda reading: len(reading[0]))
        rows = itertools.chain([header], reader)
        return [(reader.line_num, [_unescape(cell.strip()) for cell in cells]) for cells in rows]


def read_table(
    path: Path, key_columns: Collection[str], is_header: Callable[[list[str]], bool] | None = None
) -> list[tuple[int, dict[str, str]]]:
    """The rows of a table whose header has one of `key_columns`, or is what `is_header` accepts."""
    accepts = is_header or (lambda names: any(name in key_columns for name in names))
    (_, first), *rest = read_rows(path, next(iter(key_columns)), accepts)
    header, rows = [column_name(cell) for cell in first], []
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise FileError(path, f"has two columns named {min(repeated)}")
    for line, cells in rest:
        if any(cells[len(header) :]):
            raise FileError(f"{path}, line {line}", "has more cells than the header")
        if any(cells) and [column_name(cell) for cell in cells] != header:
            named = itertools.zip_longest(header, cells, fillvalue="")
            rows.append((line, {name: cell for name, cell in named if name}))
    return rows


@contextmanager
def table_writer(path: Path, header: Sequence[str]) -> Iterator[Callable[[Iterable[Sequence[Any]]], None]]:
    """A function that appends rows to a new table. What it has written survives a stop."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)

        def write(rows: Iterable[Sequence[Any]]) -> None:
            writer.writerows([_escape(cell) for cell in row] for row in rows)
            file.flush()

        write([header])
        yield write


def header_text(header: Sequence[str]) -> str:
    """The first line of a table that `table_writer` wrote."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_escape, header))
    return line.getvalue().strip()


def _escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
