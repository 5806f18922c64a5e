"""What an identity model's scores show, as sections of its report."""

import numpy as np
from PIL import Image

from livestock_vision.inference.recogniser import Recogniser
from livestock_vision.metrics.identity import IdentityScorer
from livestock_vision.report.classes import SIDE, UNIT, portrait, tile
from livestock_vision.report.page import Picture, Section
from livestock_vision.report.plots import lines
from livestock_vision.tasks.class_findings import caption, most_confident

_MOST_MISTAKES = 60


def strangers(scorer: IdentityScorer) -> Section:
    thresholds = np.linspace(0.5, 1, 101)
    rates = [scorer.rejections(threshold) for threshold in thresholds]
    series = {
        name.replace("_", " "): (thresholds, np.array([rate[name] for rate in rates], float))
        for name in ("known_kept", "strangers_accepted")
    } | {"threshold": (np.full(3, scorer.threshold), np.linspace(0, 1, 3))}
    text = (
        f"{len(scorer.strangers)} of these images show animals that are not enrolled."
        if len(scorer.strangers)
        else "None of these images shows a stranger, so pictures made of halves of two animals stand in. "
        "To measure the real rate, evaluate on animals that are not enrolled."
    )
    about = "Known animals named rightly, and strangers named at all, by the similarity asked for."
    return Section("Strangers", text, pictures=[lines(series, about, xlabel="similarity", ylim=UNIT)])


def mistakes(scorer: IdentityScorer, model: Recogniser) -> Section:
    wrong = most_confident(scorer, np.where(scorer.known, ~scorer.right, scorer.confidence >= scorer.threshold))
    pictures = []
    for row in wrong[:_MOST_MISTAKES]:
        strip = Image.new("RGB", (3 * SIDE, SIDE), "white")
        strip.paste(portrait(scorer.dataset, scorer.dataset.items[row], model.card.canvas.scale))
        sources = []
        for place, animal in enumerate((scorer.answers[row], scorer.truth[row]), start=1):
            if animal >= 0:
                source, image = model.gallery.nearest(scorer.predictions[row].embedding, model.classes.names[animal])
                strip.paste(tile(image), (place * SIDE, 0))
                sources.append(source)
        pictures.append(Picture.of(strip, f"{caption(scorer, row)}. Beside it: {'; '.join(sources)}"))
    text = (
        "Left, the image. Middle, the nearest gallery picture of the animal that it was taken for. Right, the nearest "
        f"of the animal in its label. The most confident come first; {len(pictures)} of {len(wrong)} are shown."
    )
    return Section("Mistakes", text if wrong else "None.", pictures=pictures)
