"""An animal's named points, the edges between them, and their left and right pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

MAX_POINTS = 200


@dataclass(frozen=True)
class Skeleton:
    names: tuple[str, ...]
    edges: tuple[tuple[int, int], ...] = ()
    """From parent to child, where the labels tell which is which."""
    swaps: tuple[int, ...] | None = None
    """The point that each becomes in a mirror. None where that is not known."""

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def numbered(cls, points: int) -> Self:
        """For labels that give their points no names."""
        return cls(tuple(f"point_{number}" for number in range(1, points + 1)))

    @property
    def unnamed(self) -> bool:
        return self.names == self.numbered(len(self)).names

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(point, other) for point, other in enumerate(self.swaps or ()) if point < other]

    def with_pairs(self, pairs: Iterable[Sequence[int]]) -> Self:
        """Raises ValueError if a point is in two pairs."""
        partner: dict[int, int] = {}
        for first, second in pairs:
            for point, other in ((first, second), (second, first)):
                if partner.setdefault(point, other) != other:
                    raise ValueError(f"{self.names[point]} is in two left and right pairs")
        return type(self)(self.names, self.edges, tuple(partner.get(point, point) for point in range(len(self))))

    @property
    def parents(self) -> list[int]:
        """Each point's parent, or -1 for a root. An edge that would close a loop is passed over."""
        parents: dict[int, int] = {}
        children = {child for _, child in self.edges}
        both_ways = [*self.edges, *(edge[::-1] for edge in self.edges)]
        for root in sorted(range(len(self)), key=children.__contains__):
            reached = [root] if parents.setdefault(root, -1) < 0 else []
            for point in reached:
                new = dict.fromkeys((end for start, end in both_ways if start == point and end not in parents), point)
                parents |= new
                reached += new
        return [parents[point] for point in range(len(self))]
