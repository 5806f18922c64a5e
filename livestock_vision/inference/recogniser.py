"""An identity model: a graph that gives embeddings, and the gallery that they are matched against."""

from pathlib import Path

import numpy as np

from livestock_vision.data.clips import ClipSampler
from livestock_vision.errors import Faults, FileError, InputError, count, suggest
from livestock_vision.files import spelt_as
from livestock_vision.inference.card import GRAPH_FILE
from livestock_vision.inference.gallery import Gallery, Portrait, centres, similarity, thumbnail
from livestock_vision.inference.predictor import TRAINED, Predictor
from livestock_vision.inference.variants import Variant
from livestock_vision.media.frames import digest_of, is_recording, is_still, read_frames
from livestock_vision.media.scale import render
from livestock_vision.media.sources import Sources, find_media
from livestock_vision.structures import UNKNOWN, Array, Classes

MAX_NAME_LENGTH = 200
_FRAMES_A_CLIP = 8
_ENOUGH_PICTURES = 3
# Both are shares of the way up from 0.5, the similarity of unrelated pictures.
_LENIENCE = 0.8
"""Of the threshold, for more pictures of an enrolled animal. They are often wanted because it is being missed."""
_APART = 0.3
"""Of the similarity within two sets of pictures, for that between them."""


class Recogniser(Predictor):
    """`enrol` and `remove` change the gallery in the model's folder, with no training."""

    def __init__(self, folder: Path, variant: Variant = TRAINED) -> None:
        super().__init__(folder, variant)
        self.gallery = Gallery(folder / GRAPH_FILE)
        blank = np.zeros((self.card.canvas.height, self.card.canvas.width), np.uint8)
        if len(super().outputs(blank)["embedding"]) != self.gallery.centres.shape[1]:
            raise FileError(self.gallery.path, "is damaged (its embeddings are not of the model's length)")

    @property
    def classes(self) -> Classes:
        return self.gallery.classes

    @property
    def animals(self) -> dict[str, int]:
        """How many pictures each enrolled animal has."""
        return dict(self.gallery.counts)

    def outputs(self, fitted: Array) -> dict[str, Array]:
        outputs = super().outputs(fitted)
        return outputs | {"scores": similarity(outputs["embedding"], self.gallery.centres)}

    def enrol(self, name: str, sources: Sources, force: bool = False) -> list[str]:
        """Add an animal, or more pictures of one, from images, clips or folders. Returns what to tell the user.

        Pictures for a name that is enrolled must look like that animal, unless `force`.
        """
        if not isinstance(name, str):
            raise InputError(f"An animal's name is text, so that a tag keeps its zeros; got {name!r}.")
        if not 0 < len(name := name.strip()) <= MAX_NAME_LENGTH or not name.isprintable() or name.lower() == UNKNOWN:
            rule = f"Use 1 to {MAX_NAME_LENGTH} printable characters, other than {UNKNOWN!r}."
            raise InputError(f"{name[:40]!r} cannot name an animal. {rule}")
        if is_still(Path(name)) or is_recording(Path(name)):
            raise InputError(f"{name} is a file. Give the animal's name first, and then its pictures.")
        portraits = self._portraits(sources)
        with self.gallery.changing() as change:
            name = spelt_as(self.gallery.counts)(name)
            for portrait in portraits:
                if (owner := self.gallery.owners.get(portrait.digest, name)) != name:
                    raise InputError(f"{portrait.source} is enrolled already, as {owner}. Nothing was enrolled.")
            new = [
                portrait._replace(animal=name) for portrait in portraits if portrait.digest not in self.gallery.owners
            ]
            notes = [f"Passed over {count(len(portraits) - len(new), 'picture')} that {name} has already."] * (
                len(new) < len(portraits)
            )
            if new:
                notes += self._check(name, new, force)
                change.add(new)
        if (total := self.gallery.counts[name]) < _ENOUGH_PICTURES:
            notes.append(f"With so few pictures {name} will often be missed; add some from other days.")
        return [*notes, f"Enrolled {count(len(new), 'picture')} of {name}, who now has {total}."]

    def remove(self, *names: str) -> None:
        """Remove these animals and their pictures: all of them, or none."""
        with self.gallery.changing() as change:
            found = set(map(spelt_as(self.gallery.counts), map(str, names)))
            for name in found - self.gallery.counts.keys():
                raise InputError(f"No animal is enrolled as {name!r}. {suggest(name, self.gallery.counts)}")
            if len(found) == len(self.gallery.counts):
                raise InputError("A gallery needs at least one animal. Add the new ones first.")
            for name in found:
                change.remove(name)

    def _portraits(self, sources: Sources) -> list[Portrait]:
        """By the trained graph, so that the gallery is the same whichever machine added to it."""
        faults, canvas, trained = Faults(), self.card.canvas, Predictor(self.folder)
        portraits: dict[tuple[bytes, int], Portrait] = {}
        for path in find_media(sources, faults):
            with faults.collecting():
                frames = read_frames(path, canvas.radiometric)
                if is_recording(path):
                    frames = (taken.read(path) for taken in ClipSampler(_FRAMES_A_CLIP, 1).sample(path))
                digest = digest_of(path)
                for frame in frames:
                    embedding = trained.outputs(canvas.fit(frame))["embedding"]
                    small = thumbnail(render(frame, canvas.scale))
                    source = f"{path.name}, frame {frame.index}" if is_recording(path) else path.name
                    portraits[digest, frame.index] = Portrait("", source, digest, embedding, small)
        faults.raise_if_any("Nothing was enrolled. The input")
        if not portraits:
            raise InputError("Give at least one picture of the animal.")
        return list(portraits.values())

    def _check(self, name: str, portraits: list[Portrait], force: bool) -> list[str]:
        """Compare the pictures with the name's own animal, with the other animals, and with one another."""
        threshold = self.card.threshold
        embeddings = np.stack([portrait.embedding for portrait in portraits])
        scores = similarity(centres(embeddings, np.zeros(len(portraits), int))[0], self.gallery.centres)
        nearest = self.classes.names[scores.argmax()]
        alike = nearest == name and scores.max() - 0.5 >= _LENIENCE * (threshold - 0.5)
        if name in self.gallery.counts and not alike and not force:
            raise InputError(
                f"{name} is enrolled already, and these pictures may show another animal. Nothing was enrolled. "
                f"If the tag has moved, remove {name} first; if it is the same animal, add --force."
            )
        notes = []
        if nearest != name and scores.max() >= threshold:
            notes.append(f"These pictures look like {nearest}; check that this is not one animal under two names.")
        if pair := _two_animals(embeddings):
            first, second = (portraits[row].source for row in pair)
            notes.append(f"Compare {first} with {second}: if they are two animals, remove {name} and enrol each.")
        return notes


def _two_animals(embeddings: Array) -> tuple[int, int] | None:
    """A picture from each of two sets that are each alike within, and clearly unlike one another."""
    offsets = embeddings - embeddings.mean(axis=0)
    position = offsets @ np.linalg.svd(offsets, full_matrices=False)[2][0]
    sets = embeddings[position > 0], embeddings[position <= 0]
    if min(map(len, sets)) < _ENOUGH_PICTURES:
        return None
    within = min(similarity(own, own)[np.triu_indices(len(own), 1)].mean() for own in sets)
    apart = similarity(*sets).mean() - 0.5 < _APART * (within - 0.5)
    return (int(position.argmin()), int(position.argmax())) if apart else None
