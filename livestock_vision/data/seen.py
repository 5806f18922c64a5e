"""What a run folder records of its images, so that they are known again under any name."""

from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import FileError
from livestock_vision.files import check_format, parsing, read_json, replacing, write_json
from livestock_vision.formats.annotations import SPLITS
from livestock_vision.media.frames import THUMBNAIL, ImageInfo, thumbnails

FORMAT_VERSION = 1
RECORD_FILE = "run.json"
THUMBNAILS_FILE = "thumbnails.npy"


def save_seen(folder: Path, dataset: Dataset, fingerprint: str) -> None:
    images = {split: [item.image for item in dataset.subset(split).items] for split in SPLITS}
    with replacing(folder / THUMBNAILS_FILE) as scratch, scratch.open("wb") as file:
        np.save(file, thumbnails(list(chain(*images.values()))))
    digests = {split: [image.digest.hex() for image in found] for split, found in images.items()}
    write_json(folder / RECORD_FILE, {"format_version": FORMAT_VERSION, "data": fingerprint, "images": digests})


def read_record(folder: Path) -> dict[str, Any]:
    path = folder / RECORD_FILE
    return check_format(path, read_json(path, limit_mb=256), FORMAT_VERSION)


def seen_images(folder: Path) -> dict[str, list[ImageInfo]]:
    """By split. A run with no thumbnails gives blank ones, which match nothing, and a bare model gives no images."""
    if not (folder / RECORD_FILE).is_file():
        return {}
    digests, small = read_record(folder)["images"], repeat(bytes(THUMBNAIL**2)).__next__
    if (path := folder / THUMBNAILS_FILE).is_file():
        with parsing(path, "thumbnails"):
            stored = np.lib.format.open_memmap(path, mode="r")
        if stored.dtype != np.uint8 or stored.shape != (sum(map(len, digests.values())), THUMBNAIL, THUMBNAIL):
            raise FileError(path, f"is damaged (it does not hold a thumbnail for each image in {RECORD_FILE})")
        small = map(bytes, stored).__next__
    return {
        split: [ImageInfo((0, 0), 1, bytes.fromhex(digest), small(), None) for digest in digests[split]]
        for split in SPLITS
    }
