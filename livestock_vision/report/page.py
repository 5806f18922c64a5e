"""One self-contained HTML page, made of sections of tables and pictures."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from PIL import Image

from livestock_vision.files import read_text, write_text

_HEADINGS = {
    "map50": "mAP50",
    "map": "mAP",
    "oks_ap": "OKS AP",
    "pck": "PCK",
    "roc_auc": "ROC AUC",
    "size_mb": "size, MB",
    "latency_ms": "latency, ms",
}
_WIDEST = 8
_MAX_PAGE_MB = 256
_SECTION = re.compile(r"<section>.*?</section>", re.DOTALL)


def heading(name: str) -> str:
    """A score's name as people write it."""
    return _HEADINGS.get(name, name.replace("_", " ").replace("f1", "F1"))


def cell(value: Any) -> str:
    return "n/a" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def of(cls, corner: str, rows: Mapping[str, Mapping[str, Any]]) -> Self:
        """From named rows of named values."""
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        return cls([corner, *map(heading, columns)], [[name, *map(row.get, columns)] for name, row in rows.items()])

    def upright(self) -> Self:
        """With rows and columns exchanged, if it is too wide for a page or a terminal."""
        return self if len(self.header) <= _WIDEST else self.turned()

    def turned(self, corner: str = "") -> Self:
        header, *rows = zip(self.header, *self.rows, strict=True)
        return type(self)([corner, *header[1:]], rows)


@dataclass(frozen=True)
class Picture:
    content: bytes
    media_type: str
    caption: str

    @classmethod
    def of(cls, image: Image.Image, caption: str) -> Self:
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=85)
        return cls(buffer.getvalue(), "image/jpeg", caption)

    @property
    def address(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    notes: Sequence[str] = ()
    listing: str = ""
    folded: str = ""
    """If given, the listing is hidden behind these words."""
    small: bool = False
    """Whether its pictures are shown at half the usual width."""
    large: bool = False


def write_page(path: Path, title: str, sections: Sequence[Section], generated: bool) -> None:
    write_template(path, "page.html", title=title, sections=sections, generated=generated)


def write_template(path: Path, template: str, **values: Any) -> None:
    write_text(path, _filled(template, **values))


def put_second(path: Path, section: Section) -> None:
    """Add a section after the first of a written page, in place of any that has its title."""
    new = _SECTION.findall(_filled("page.html", title="", sections=[section], generated=False))[0]
    start = new[: new.index("</h2>")]
    page = _SECTION.sub(lambda old: "" if old[0].startswith(start) else old[0], read_text(path, _MAX_PAGE_MB))
    write_text(path, _SECTION.sub(lambda first: first[0] + new, page, count=1))


def _filled(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["cell"] = cell
    return environment.get_template(template).render(values)
