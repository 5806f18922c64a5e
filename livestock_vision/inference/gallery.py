"""model/gallery.sqlite: the pictures of each animal that an identity model knows."""

import io
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from livestock_vision.errors import FileError
from livestock_vision.files import check_format, check_size, replacing
from livestock_vision.media.frames import digest_of
from livestock_vision.report.overlay import as_image
from livestock_vision.structures import Array, Classes

FORMAT_VERSION = 1
GALLERY_FILE = "gallery.sqlite"
MAX_GALLERY_MB = 16_384
_THUMBNAIL_SIDE = 128
_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE model (digest BLOB NOT NULL);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY, animal TEXT NOT NULL, source TEXT NOT NULL, digest BLOB NOT NULL, embedding BLOB NOT NULL
);
CREATE INDEX by_animal ON pictures (animal);
CREATE TABLE thumbnails (id INTEGER PRIMARY KEY REFERENCES pictures ON DELETE CASCADE, jpeg BLOB NOT NULL);
"""


class Portrait(NamedTuple):
    """One enrolled picture."""

    animal: str
    source: str
    digest: bytes
    embedding: Array
    thumbnail: bytes


def thumbnail(picture: Array) -> bytes:
    buffer = io.BytesIO()
    as_image(picture, _THUMBNAIL_SIDE).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def centres(embeddings: Array, animals: Array) -> Array:
    """The mean direction of each animal's embeddings."""
    sums = np.zeros((animals.max() + 1, embeddings.shape[1]), np.float32)
    np.add.at(sums, animals, embeddings)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)


def similarity(embeddings: Array, others: Array) -> Array:
    """The cosine between unit vectors, moved from -1..1 to 0..1."""
    # Unlike a matrix product, einsum starts no threads to compete with the model's.
    return ((1 + np.einsum("...d,nd->...n", embeddings, others)) / 2).clip(0, 1)


class Gallery:
    """Each change is one transaction, so a crash or a second process never leaves half of one."""

    def __init__(self, graph: Path) -> None:
        """The gallery beside a model's graph."""
        self.path = graph.with_name(GALLERY_FILE)
        with self._connected() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            check_format(self.path, {"format_version": version or None}, FORMAT_VERSION)
            if database.execute("SELECT digest FROM model").fetchall() != [(digest_of(graph),)]:
                cause = "belongs to another model, whose embeddings mean nothing to this one"
                raise FileError(self.path, f"{cause}; put this model's own gallery back, and enrol the animals there")
            self._read(database)

    @staticmethod
    def create(graph: Path, portraits: Iterable[Portrait]) -> None:
        with replacing(graph.with_name(GALLERY_FILE)) as scratch:
            scratch.unlink(missing_ok=True)
            with closing(sqlite3.connect(scratch)) as database, database:
                database.executescript(_SCHEMA)
                database.execute("INSERT INTO model VALUES (?)", [digest_of(graph)])
                _insert(database, portraits)

    @contextmanager
    def changing(self) -> Iterator["Change"]:
        """Hold the file, with this object up to date, while the block decides on a change and makes it."""
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            self._read(database)
            yield Change(database)
            self._read(database)

    def nearest(self, embedding: Array, animal: str) -> tuple[str, Image.Image]:
        """The source and the thumbnail of that animal's most similar picture."""
        query = "SELECT source, embedding, jpeg FROM pictures JOIN thumbnails USING (id) WHERE animal = ?"
        with self._connected() as database:
            rows = database.execute(query, [animal]).fetchall()
        source, _, jpeg = max(rows, key=lambda row: float(np.frombuffer(row[1], "<f4") @ embedding))
        return source, Image.open(io.BytesIO(jpeg), formats=["JPEG"])

    def _read(self, database: sqlite3.Connection) -> None:
        rows = database.execute("SELECT animal, digest, embedding FROM pictures ORDER BY id").fetchall()
        try:
            positions: dict[str, int] = {}
            animals = np.array([positions.setdefault(row[0], len(positions)) for row in rows])
            embeddings = np.frombuffer(b"".join(row[2] for row in rows), "<f4").reshape(len(rows), -1)
        except (ValueError, TypeError) as error:
            raise FileError(self.path, "is damaged (it has no embeddings, or some of another length)") from error
        self.classes = Classes.of(list(positions))
        self.counts = dict(zip(positions, np.bincount(animals).tolist(), strict=True))
        self.owners: dict[bytes, str] = {digest: animal for animal, digest, _ in rows}
        """The animal that each file is enrolled as, by the file's digest."""
        self.centres = centres(embeddings, animals)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            check_size(self.path, MAX_GALLERY_MB)
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.executescript("PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON;")
                yield database
        except sqlite3.Error as error:
            raise FileError(self.path, f"cannot be used as a gallery ({error})") from error


class Change:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, portraits: Sequence[Portrait]) -> None:
        _insert(self._database, portraits)

    def remove(self, animal: str) -> None:
        self._database.execute("DELETE FROM pictures WHERE animal = ?", [animal])


def _insert(database: sqlite3.Connection, portraits: Iterable[Portrait]) -> None:
    for animal, source, digest, embedding, jpeg in portraits:
        row = (animal, source.encode(errors="replace").decode(), digest, embedding.astype("<f4").tobytes())
        added = database.execute("INSERT INTO pictures VALUES (NULL, ?, ?, ?, ?)", row)
        database.execute("INSERT INTO thumbnails VALUES (?, ?)", (added.lastrowid, jpeg))
