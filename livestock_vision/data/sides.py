"""Which points are left and right of one another, so that a mirrored picture can have their names swapped."""

import re
from collections.abc import Iterator
from dataclasses import replace

from livestock_vision.errors import listed
from livestock_vision.structures import Skeleton

_OTHER = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# `l`, and a side with front, hind or back in either order: `fl`, `RH`.
_SIDE_WORD = re.compile(r"[fhb]?[lr]|[lr][fhb]|.*(left|right).*|near|off|far")
_COMES_IN_PAIRS = re.compile(r"(?<![nr])ear|eye|leg|hoof|paw|foot|knee|hock|horn|wing|hip|elbow|shoulder|wrist|ankle")
_REMEDY = "To mirror them, name the pairs in a skeleton.csv."


def with_sides(skeleton: Skeleton, settled: bool = False) -> tuple[Skeleton, str]:
    """The skeleton with its own pairs and those that its names show, or with none if in doubt. And what to say.

    A `settled` skeleton is one whose pairs the user has listed, and is never doubted.
    """
    names = skeleton.names
    stated = {point for pair in skeleton.pairs for point in pair}
    keys = {_key(name): point for point, name in enumerate(names) if point not in stated}
    found = [(point, keys[other]) for key, point in keys.items() for other in _mirrored(key) if other in keys]
    try:
        paired = skeleton.with_pairs([*skeleton.pairs, *found])
        doubt = None if settled else _doubt(paired)
    except ValueError as error:
        paired, doubt = skeleton, None if settled else str(error)
    if doubt:
        return replace(skeleton, swaps=None), f"Pictures are not mirrored, as {doubt}. {_REMEDY}"
    pairs = listed([f"{names[point]}/{names[other]}" for point, other in paired.pairs], most=100)
    return paired, f"Left and right pairs: {pairs or 'none'}."


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _mirrored(key: str) -> Iterator[str]:
    """The name with one word or letter that could mean a side changed to the other side."""
    for side in re.finditer("left|right|l|r", key):
        yield key[: side.start()] + _OTHER[side[0]] + key[side.end() :]


def _doubt(skeleton: Skeleton) -> str | None:
    if skeleton.unnamed:
        return None if skeleton.pairs else "the labels name neither their points nor any left and right pair"
    alone = [name for point, name in enumerate(skeleton.names) if (skeleton.swaps or ())[point] == point]
    for name in alone:
        if any(_SIDE_WORD.fullmatch(word.lower()) for word in _WORD.findall(name)):
            return f"{name} seems to be on one side, and has no partner"
    families: dict[str, list[str]] = {}
    for name in alone:
        part = _COMES_IN_PAIRS.search(name.casefold())
        families.setdefault(part[0] if part else re.sub(r"\d+", "#", _key(name)), []).append(name)
    # `p1` and `p2` may be a pair, and `hoof1` to `hoof4` two. `spine1` to `spine4` are a row.
    for stem, members in families.items():
        if len(members) == 2 or (len(members) > 2 and "#" not in stem):
            return f"{listed(members)} may be left and right"
    return None if skeleton.pairs else "the points' names show no left and right pair"
