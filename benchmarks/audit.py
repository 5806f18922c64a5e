"""Finding what belongs together, and the speed of `check`.

    python benchmarks/audit.py FOLDER [--only copies frames speed scale] [--cleanvision PYTHON]

FOLDER holds the sets that docs/benchmarks.md lists. PYTHON is an interpreter that has cleanvision.
"""

import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from processes import measure, parser_for

import livestock_vision as lv
from livestock_vision.media.video import read_video

TUNED_ON = ("thermal-cattle", "pig-pen", "pig-voc", "mouse-openfield", "cattle-pose")
HELD_OUT = ("pig-posture", "cow-faces")
PLANTED = 30
Random = np.random.Generator
CLEANVISION = """
import sys
from cleanvision import Imagelab
lab = Imagelab(sys.argv[1], verbose=False)
lab.find_issues({kind: {} for kind in sys.argv[2:]} or None, verbose=False)
"""


def hue_turned(image: Image.Image, rng: Random) -> Image.Image:
    hue, *rest = image.convert("HSV").split()
    turn = int(rng.choice([-25, 25]))
    return Image.merge("HSV", [hue.point(lambda value: (value + turn) % 256), *rest]).convert("RGB")


def noisy(image: Image.Image, rng: Random) -> Image.Image:
    pixels = np.asarray(image)
    return Image.fromarray((pixels + rng.normal(0, 10, pixels.shape)).clip(0, 255).astype(np.uint8))


def cropped(image: Image.Image, rng: Random) -> Image.Image:
    return ImageOps.crop(image, tuple((rng.uniform(0, 0.05, 4) * (image.size * 2)).astype(int).tolist()))


EDITS: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "recompressed": lambda image, _: image,
    "halved": lambda image, _: image.reduce(2),
    "flipped or quarter-turned": lambda image, rng: image.transpose(int(rng.integers(7))),
    "brightness": lambda image, rng: ImageEnhance.Brightness(image).enhance(rng.choice([0.7, 1.3])),
    "gamma": lambda image, rng: image.point(
        np.rint(255 * np.linspace(0, 1, 256) ** rng.choice([0.6, 1.6])).tolist() * 3
    ),
    "grey": lambda image, _: image.convert("L"),
    "hue": hue_turned,
    "inverted": lambda image, _: ImageOps.invert(image),
    "noise": noisy,
    "blurred": lambda image, _: image.filter(ImageFilter.GaussianBlur(image.width / 200)),
    "turned 3 to 20 degrees": lambda image, rng: image.rotate(rng.uniform(3, 20) * rng.choice([-1, 1]), Image.BILINEAR),
    "cropped up to 5% a side": cropped,
}


def images_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".png"))


def groups_in(folder: Path) -> dict[str, int]:
    """The group of each file that has company."""
    return {file: number for number, group in enumerate(lv.check(folder).as_json()["groups"]) for file in group}


def copies(data: Path, scratch: Path) -> None:
    """Edited copies among a set's own images, all under names that tell nothing."""
    for name in (*HELD_OUT, *TUNED_ON):
        (folder := scratch / f"copies-{name}").mkdir()
        rng, originals = np.random.default_rng(2), images_in(data / name)
        new_names = ("".join(rng.choice(list("abcdefghijklmnop"), 12)) + ".jpg" for _ in iter(int, 1))
        renamed = dict(zip(originals, new_names, strict=False))
        for original, file in renamed.items():
            (folder / file).symlink_to(original)
        planted = []
        sources = rng.permutation(len(originals))[: PLANTED * len(EDITS)]
        for turn, source in enumerate(originals[number] for number in sources):
            edit, file = list(EDITS)[turn % len(EDITS)], next(new_names)
            EDITS[edit](Image.open(source).convert("RGB"), rng).save(folder / file, quality=int(rng.integers(50, 95)))
            planted.append((edit, file, renamed[source]))
        group = groups_in(folder)
        missed = Counter(edit for edit, file, source in planted if group.get(file, -1) != group.get(source))
        print(f"{name}: {len(planted) - missed.total()} of {len(planted)} copies found; missed {dict(missed)}")
        # The faces of two cows, or two recordings of a pen, are known to be unrelated.
        owner = {"cow-faces": lambda path: path.parent.name, "pig-pen": lambda path: path.name[:15]}.get(name)
        if owner:
            owners: dict[int, set[str]] = {}
            for path, file in renamed.items():
                owners.setdefault(group.get(file, -1), set()).add(owner(path))
            merged = sum(len(owners[group[file]]) > 1 for file in renamed.values() if file in group)
            print(f"  {merged} of {len(renamed)} images share a group with an unrelated one")


def frames(data: Path, scratch: Path) -> None:
    """Bursts of video frames among photographs of cows, all numbered in one series and split at random."""
    rng, faces = np.random.default_rng(1), images_in(data / "cow-faces")
    clips = [path for path in sorted((data / "videos").iterdir()) if path.stat().st_size > 100_000]
    for stride in (1, 5, 25):
        folder, burst_of, number = scratch / f"frames-{stride}", {}, 0
        bursts: list[list[Image.Image]] = [
            [Image.open(faces[n]).convert("RGB")] for n in rng.choice(len(faces), 200, replace=False)
        ]
        for clip in clips:
            taken, faults = [], lv.Faults()
            with faults.collecting():
                taken.extend(
                    Image.fromarray(each.pixels).reduce(2) for each in islice(read_video(clip), 0, 40 * stride, stride)
                )
            bursts += [taken] * (len(taken) > 1)
        for burst in [*rng.permutation(200), *range(200, len(bursts))]:
            number += 100 * (len(bursts[burst]) > 1)
            for image in bursts[burst]:
                file = f"{rng.choice(['train', 'train', 'train', 'test'])}/IMG_{(number := number + 1):05}.jpg"
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                image.save(folder / file)
                (folder / file).with_suffix(".txt").write_text("0 .5 .5 .5 .5")
                burst_of[file] = burst
        cases = [case for finding in lv.check(folder).findings if finding.kind == "leaks" for case in finding.cases]
        flagged = {case.files[0] for case in cases}
        tests = [file for file in burst_of if file.startswith("test")]
        video, still = (
            [file in flagged for file in tests if (burst_of[file] >= 200) == kind] for kind in (True, False)
        )
        print(
            f"Every {stride} frames: {sum(video)} of {len(video)} test frames flagged, "
            f"and {sum(still)} of {len(still)} photographs"
        )


def speed(data: Path, cleanvision: str) -> None:
    """Whole commands, the median of three, with the sides taking turns."""
    for name in ("pig-voc", "pig-pen", "thermal-cattle", "pig-posture", "cow-faces"):
        compare(data / name, cleanvision, 3)


def compare(folder: Path, cleanvision: str, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as page:
        ours = ["-m", "livestock_vision", "check", str(folder), "--output", page]
        peer = ["-c", CLEANVISION, str(folder)]
        sides = [
            (ours, {"exits": (0, 1)}),
            ([*peer, "exact_duplicates", "near_duplicates"], {"python": cleanvision}),
            (peer, {"python": cleanvision}),
        ]
        runs = [[measure(words, **more).wall_seconds for words, more in sides] for _ in range(repeats)]
    own, duplicates, everything = map(statistics.median, zip(*runs, strict=True))
    print(
        f"{folder.name}: {own:.1f} s; cleanvision {duplicates:.1f} s for duplicates ({duplicates / own:.2f}x), "
        f"{everything:.1f} s for all its checks ({everything / own:.2f}x)"
    )


def generate(data: Path, folder: Path, clips: range) -> None:
    """Clips of 50 frames, each a 320 x 240 window that drifts over a real frame, with YOLO labels and a random val."""
    scenes = [path for name in ("thermal-cattle", "pig-pen") for path in images_in(data / name)]
    for clip in clips:
        rng = np.random.default_rng(clip)
        scene = Image.open(scenes[rng.integers(len(scenes))]).convert("L")
        start, drift = rng.uniform((50, 50), (270, 190)), rng.uniform(-1, 1, 2)
        for frame in range(50):
            (part := folder / ("val" if rng.random() < 0.02 else "train")).mkdir(parents=True, exist_ok=True)
            x, y = start + frame * drift
            scene.crop((x, y, x + 320, y + 240)).save(part / f"clip{clip}_{frame:03}.jpg")
            (part / f"clip{clip}_{frame:03}.txt").write_text("0 .3 .5 .2 .2\n1 .7 .5 .2 .2")


def scale(data: Path, scratch: Path, cleanvision: str | None) -> None:
    folder = scratch / "generated"
    for clips in (range(500), range(500, 5000)):
        generate(data, folder, clips)
        run = measure(["-m", "livestock_vision", "check", str(folder), "--output", str(scratch / "page")], exits=(0, 1))
        print(f"{50 * clips.stop:,} generated images: {run.wall_seconds:.0f} s, {run.peak_mb:.0f} MB")
        if cleanvision and not clips.start:
            compare(folder, cleanvision, 1)


def main() -> None:
    parser = parser_for(__doc__, "copies", "frames", "speed", "scale")
    parser.add_argument("--cleanvision")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "copies" in arguments.only:
            copies(arguments.data, Path(scratch))
        if "frames" in arguments.only:
            frames(arguments.data, Path(scratch))
        if "speed" in arguments.only and arguments.cleanvision:
            speed(arguments.data, arguments.cleanvision)
        if "scale" in arguments.only:
            scale(arguments.data, Path(scratch), arguments.cleanvision)


if __name__ == "__main__":
    main()
