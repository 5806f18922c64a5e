"""What leaks between train, val and test, and what must go to stop it."""

from collections import Counter

import numpy as np

from livestock_vision.data.kin import COPY, LOOK_ALIKE, NEIGHBOUR, Kin, partners
from livestock_vision.errors import listed
from livestock_vision.structures import Array

_PLURALS = {COPY: "copies", LOOK_ALIKE: "near-copies", NEIGHBOUR: "neighbouring frames"}


class Leaks:
    """`groups` numbers each row's stated group, such as its animal, and `by` says what those are."""

    def __init__(self, kin: Kin, groups: Array, by: str | None) -> None:
        self.kin, self._groups, self._by = kin, groups, by

    def between(self, rows: Array, others: Array, sure: Array | None = None) -> dict[str, Array]:
        """For each kind of leak, pairs of one of the mask `rows` and one of the mask `others`. A row comes once.

        With `sure`, only those of the others bring their whole group.
        """
        found = self.kin.ties(rows, others)
        if self._by:
            mate = partners(self._groups, others if sure is None else sure)
            free = rows & (mate >= 0) & ~mask_of(found, len(rows))
            found[f"same {self._by}"] = np.c_[np.flatnonzero(free), mate[free]]
        return {kind: pairs for kind, pairs in found.items() if len(pairs)}

    def parted(self, splits: Array) -> tuple[Array, Counter[str]]:
        """The splits, with None for each row that leaks. Val gives way to test, and train to both."""
        splits, kinds = splits.copy(), Counter[str]()
        for own, others in (("val", ("test",)), ("train", ("val", "test"))):
            found = self.between(splits == own, among(splits, *others))
            kinds += {kind: len(pairs) for kind, pairs in found.items()}
            splits[mask_of(found, len(splits))] = None
        return splits, kinds

    def flattered(self, splits: Array) -> dict[str, Array]:
        """The leaks from train into val and test, with the held-out row first."""
        return self.between(among(splits, "val", "test"), splits == "train")


def among(splits: Array, *names: str) -> Array:
    return np.any([splits == name for name in names], axis=0)


def mask_of(found: dict[str, Array], rows: int) -> Array:
    mask = np.zeros(rows, bool)
    for pairs in found.values():
        mask[pairs[:, 0]] = True
    return mask


def causes(kinds: dict[str, int]) -> str:
    """`2 copies and 40 neighbouring frames`."""
    return listed(
        [
            f"{number} of the {kind}" if kind not in _PLURALS else f"{number} {kind if number == 1 else _PLURALS[kind]}"
            for kind, number in kinds.items()
        ]
    )
