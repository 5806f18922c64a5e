"""Pascal VOC: one XML file per image."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from livestock_vision.errors import Faults, FileError
from livestock_vision.files import check_size, parsing, write_text
from livestock_vision.formats.annotations import Annotation, StatedBox, number, stated_size
from livestock_vision.structures import Boxes, Classes

MAX_FILE_MB = 16


def read_voc(files: Sequence[Path], image_stems: set[str], faults: Faults) -> Iterator[Annotation]:
    """The VOC files among `files`. Each belongs to the image that shares its name."""
    for path in files:
        if path.suffix.lower() == ".xml":
            with faults.collecting(), parsing(path, "Pascal VOC", ElementTree.ParseError, LookupError):
                check_size(path, MAX_FILE_MB)
                root = ElementTree.parse(path).getroot()
                if root.tag.casefold() == "annotation":
                    yield _annotation(path, root)


def _annotation(path: Path, root: ElementTree.Element) -> Annotation:
    for element in root.iter():
        element.tag = element.tag.casefold()
    boxes = []
    for position, item in enumerate(root.iterfind("object"), start=1):
        place = f"object {position}"
        name = item.findtext("name", "").strip()
        corners = [item.findtext(f"bndbox/{side}", "") for side in ("xmin", "ymin", "xmax", "ymax")]
        if not name or not all(corners):
            raise FileError(f"{path}, {place}", "needs a name and a bndbox with xmin, ymin, xmax and ymax")
        x1, y1, x2, y2 = map(number, corners)
        boxes.append(StatedBox(name, (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)), place))
    size = stated_size(root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip())
    # The <filename> element goes stale when files are renamed, so the file's own name decides.
    return Annotation(path, PurePosixPath(path.name), boxes, size)


def write_voc(path: Path, image: str, size: tuple[int, int], boxes: Boxes, classes: Classes, made_by: str) -> None:
    """In whole pixels, which is all that some tools read."""

    def add(parent: ElementTree.Element, tag: str, **fields: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, value in fields.items():
            ElementTree.SubElement(element, name).text = str(value)
        return element

    root = ElementTree.Element("annotation")
    ElementTree.SubElement(root, "filename").text = image
    add(root, "source", annotation=made_by)
    add(root, "size", width=size[0], height=size[1], depth=3)
    for (x1, y1, x2, y2), index in zip(boxes.xyxy.round().astype(int).tolist(), boxes.classes, strict=True):
        item = add(root, "object", name=classes.names[index], truncated=0, difficult=0)
        add(item, "bndbox", xmin=x1, ymin=y1, xmax=x2, ymax=y2)
    ElementTree.indent(root)
    write_text(path, ElementTree.tostring(root, encoding="unicode") + "\n")
