"""Errors that a user can act on."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_CAUSES_SHOWN = 100
_PLACES_SHOWN = 30


class InputError(ValueError):
    """Bad input. The message names the file or setting and the cause; commands exit with code 2."""


class FileError(InputError):
    """A fault in one file, or at one place in it."""

    def __init__(self, place: Path | str, cause: str) -> None:
        super().__init__(place, cause)
        self.place = str(place)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Faults(list[FileError]):
    """Collects faults, so that one message can name them all."""

    def add(self, place: Path | str, cause: str) -> None:
        self.append(FileError(place, cause))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a `FileError` raised in the block, and carry on after it."""
        try:
            yield
        except FileError as error:
            self.append(error)

    def raise_if_any(self, subject: str) -> None:
        if self:
            raise InputError(self.summary(subject))

    def summary(self, subject: str) -> str:
        places: dict[str, list[str]] = {}
        for fault in self:
            places.setdefault(fault.cause, []).append(fault.place)
        lines = []
        for cause, found in list(places.items())[:_CAUSES_SHOWN]:
            lines += [f"  {place}: {cause}" for place in found[:_PLACES_SHOWN]]
        if len(self) > len(lines):
            lines.append(f"  and {len(self) - len(lines)} more")
        return "\n".join([f"{subject} has {count(len(self), 'fault')}:", *lines])


def count(number: int, noun: str) -> str:
    """`1 box`, `2 boxes`."""
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun.endswith(("x", "ss")) else "s")


def listed(words: Sequence[str], most: int = 20) -> str:
    """`a, b and c`."""
    words = [*words[:most], f"{len(words) - most} more"] if len(words) > most else words
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices if none is near."""
    options = sorted(choices)
    nearest = difflib.get_close_matches(word, options, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(options[:40])}."
