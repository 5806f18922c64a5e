"""`suggest`: choose frames to label, and pre-label them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from livestock_vision import errors
from livestock_vision.data.candidates import Candidate, gather
from livestock_vision.data.labelled import images_in
from livestock_vision.data.sampling import small_picture, unsure_rows, varied_rows
from livestock_vision.data.seen import seen_images
from livestock_vision.errors import Faults, FileError, InputError
from livestock_vision.files import read_yaml
from livestock_vision.formats.layouts import LAYOUTS, UNLABELLED, layout_for
from livestock_vision.inference.doubt import doubt, pre_labels
from livestock_vision.inference.labelling_folder import Suggestion, check_free, write_folder
from livestock_vision.inference.loading import load
from livestock_vision.inference.predictor import Predictor
from livestock_vision.media.sources import Sources
from livestock_vision.structures import Array, Labels
from livestock_vision.workers import that_succeed

METHODS = ("kmeans", "random", "unsure")
MAX_COUNT = 10_000
_LEAST_CANDIDATES, _CANDIDATES_A_FRAME = 1000, 10


@dataclass(frozen=True)
class Suggested:
    path: Path
    frames: list[Suggestion]
    notes: list[str]
    faults: Faults
    """The inputs that failed."""

    @property
    def summary(self) -> str:
        wrote = f"Wrote {errors.count(len(self.frames), 'frame')} to {self.path}"
        if drafts := sum(frame.labels is not None for frame in self.frames):
            return f"{wrote}, {drafts} of them model-labelled. Correct them before you train on them."
        return f"{wrote}. Label them, and then train on the folder."


def suggest(
    sources: Sources,
    output: str | Path,
    count: int = 50,
    model: str | Path | None = None,
    labelled: Sources = (),
    format: str | None = None,
    method: str | None = None,
    seed: int = 0,
    on_progress: Callable[[str], None] = lambda _: None,
) -> Suggested:
    """Write `count` frames that are worth labelling to the new folder `output`, with the pre-labels of `model`.

    Frames that the `labelled` folders or the run `model` have, or that have labels beside them, are skipped.
    A bad file does not stop the rest, and is named in the result's `faults`.
    """
    method = (method or ("unsure" if model else "kmeans")).lower()
    _check(count, method, seed, model)
    output, places, datasets = Path(output).expanduser(), _paths(sources), _paths(labelled)
    predictor, runs = (load(model), _paths(model)) if model else (None, [])
    layout = layout_for(format, predictor.card.predicts if predictor else None)
    check_free(output, [*places, *datasets, *runs, *(root for run in runs for root in _trained_on(run))])

    rng, faults = np.random.default_rng(seed), Faults()
    radiometric = bool(predictor and predictor.card.canvas.radiometric)
    known = [image for run in runs for images in seen_images(run).values() for image in images]
    known += [image for root in datasets for image in images_in(root, places, radiometric)]
    most = max(_LEAST_CANDIDATES, _CANDIDATES_A_FRAME * count)
    candidates, notes = gather(places, known, most, radiometric, rng, faults, on_progress)
    if method == "random":
        candidates = [candidates[row] for row in sorted(rng.permutation(len(candidates))[:count])]

    usable, pictures, doubts = _survey(candidates, predictor if method == "unsure" else None, faults, on_progress)
    rows = unsure_rows(pictures, doubts, count, rng) if method == "unsure" else varied_rows(pictures, count, rng)
    chosen = []
    for row in sorted(rows):
        with faults.collecting():
            chosen.append((usable[row], *_judge(usable[row], predictor)))
    faults = Faults({str(fault): fault for fault in faults}.values())
    if not chosen:
        faults.raise_if_any("Nothing was suggested. The input")
        raise InputError(" ".join(["Nothing is left to label.", *notes]))
    if len(chosen) < count:
        notes.append(f"Found only {errors.count(len(chosen), 'new and distinct frame')}, of the {count} asked for.")
    if predictor and predictor.card.generated:
        notes.append("This model was trained on generated data, so expect poor pre-labels on real animals.")
    if predictor and layout is LAYOUTS["folders"] and any(labels is None for *_, labels in chosen):
        notes.append(f"The run has no answer for the frames in {UNLABELLED}/. Move each into a folder for its class.")
    on_progress("Writing the frames")
    check_free(output, ())
    return Suggested(output, write_folder(output, chosen, layout, predictor), notes, faults)


def _paths(sources: Sources) -> list[Path]:
    return [Path(path).expanduser() for path in ([sources] if isinstance(sources, str | Path) else sources)]


def _check(count: int, method: str, seed: int, model: str | Path | None) -> None:
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count must be from 1 to {MAX_COUNT:,}, not {count}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {errors.suggest(method, METHODS)}")
    if method == "unsure" and not model:
        raise InputError("The method unsure needs a run to ask; add --model RUN.")


def _trained_on(run: Path) -> list[Path]:
    """The run's dataset, where its recipe tells."""
    try:
        return [Path(read_yaml(run / "recipe.yaml")["data"]["root"])]
    except (FileError, LookupError, TypeError):
        return []


def _survey(
    candidates: list[Candidate], predictor: Predictor | None, faults: Faults, on_progress: Callable[[str], None]
) -> tuple[list[Candidate], Array, Array]:
    """The candidates that can be read, each one's small picture, and how unsure the model is of it."""
    usable, pictures, doubts = [], [], []
    surveyed = that_succeed(lambda each: (each, small_picture(each), _judge(each, predictor)[0]), candidates, faults)
    for done, (candidate, picture, unsure) in enumerate(surveyed):
        on_progress(f"Comparing frames: {done} of {len(candidates)}")
        usable.append(candidate)
        pictures.append(picture)
        doubts.append(unsure)
    return usable, np.array(pictures), np.array(doubts)


def _judge(candidate: Candidate, predictor: Predictor | None) -> tuple[float | None, Labels | None]:
    """The model's doubt, and its pre-labels if it has any."""
    if predictor is None:
        return None, None
    found, threshold = predictor.labels_in(candidate.read()), predictor.card.threshold
    labels = pre_labels(found, threshold)
    return doubt(found, threshold), labels if len(labels.classes) else None
