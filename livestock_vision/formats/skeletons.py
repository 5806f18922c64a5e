"""Skeletons as label files state them, and skeleton.csv: a row for each point, with `name`, `parent` and `swap`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from livestock_vision.errors import FileError, suggest
from livestock_vision.files import spelling_key
from livestock_vision.formats.tables import read_table
from livestock_vision.structures import Skeleton
from livestock_vision.structures.skeleton import MAX_POINTS

PIG_SKELETON = Path(__file__).with_name("pig_skeleton.csv")
_BLANKS = ("", "none", "nan", "na", "-")


def check_point_count(place: Path | str, points: int) -> int:
    if not 2 <= points <= MAX_POINTS:
        hint = "; to find single points, draw boxes and use task=detection" if points == 1 else ""
        raise FileError(place, f"a skeleton has 2 to {MAX_POINTS} points, not {points}{hint}")
    return points


def stated_skeleton(
    place: Path | str,
    names: Sequence[str],
    edges: Iterable[Sequence[int]] = (),
    pairs: Iterable[Sequence[int]] = (),
) -> Skeleton:
    """Checked. No pairs says nothing of left and right, since most tools write none unless they are told to."""
    check_point_count(place, len(names))
    keys = [spelling_key(name) for name in names]
    for position, key in enumerate(keys):
        if not key or key in keys[:position]:
            raise FileError(place, f"two points are named {names[position]}" if key else "a point has no name")
    links, mirrored = ([(int(a), int(b)) for a, b in given if int(a) != int(b)] for given in (edges, pairs))
    if not all(0 <= point < len(names) for pair in mirrored for point in pair):
        raise FileError(place, f"a left and right pair has a point that is not among its {len(names)}")
    # Tools keep the edges of a point that was deleted.
    links = [link for link in links if min(link) >= 0 and max(link) < len(names)]
    skeleton = Skeleton(tuple(name.strip() for name in names), tuple(dict.fromkeys(links)))
    try:
        return skeleton.with_pairs(mirrored) if mirrored else skeleton
    except ValueError as error:
        raise FileError(place, str(error)) from None


def read_skeleton(path: Path) -> Skeleton:
    """A `swap` column that is left empty says that no point has a partner."""
    rows = read_table(path, ["name"])
    check_point_count(path, len(rows))
    places, names = [f"{path}, line {line}" for line, _ in rows], [row["name"] for _, row in rows]
    position: dict[str, int] = {}
    for point, name in enumerate(names):
        if not name or position.setdefault(spelling_key(name), point) != point:
            raise FileError(places[point], f"{name} is listed twice" if name else "has no name")

    def column(title: str) -> Iterable[tuple[int, int]]:
        for point, (_, row) in enumerate(rows):
            if (key := spelling_key(cell := row.get(title, ""))) in position:
                yield point, position[key]
            elif key not in _BLANKS:
                raise FileError(places[point], f"the {title} {cell} is not a point. {suggest(cell, names)}")

    parents, swaps = dict(column("parent")), dict(column("swap"))
    for point, name in enumerate(names):
        chain = [point]
        while chain[-1] in parents and len(chain) <= len(names):
            chain.append(parents[chain[-1]])
        if point in chain[1:]:
            cycle = " > ".join(names[link] for link in chain[: chain.index(point, 1) + 1])
            raise FileError(places[point], f"its parents form a cycle ({cycle}); leave a root's parent empty")
        if point in swaps and swaps.get(other := swaps[point]) != point:
            raise FileError(places[point], f"{name} swaps with {names[other]}, which does not swap with it")
    skeleton = stated_skeleton(path, names, [(parent, point) for point, parent in parents.items()])
    return skeleton.with_pairs(swaps.items()) if "swap" in rows[0][1] else skeleton
