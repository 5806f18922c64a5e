"""Track numbers for a stream of predictions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice

from livestock_vision.errors import InputError
from livestock_vision.inference.tracking import Tracker
from livestock_vision.media.frames import is_still
from livestock_vision.structures import Prediction
from livestock_vision.structures.base import Instances

_TO_TELL_THE_RATE = 5


def track(predictions: Iterable[Prediction]) -> Iterator[Prediction]:
    """Each video's animals are numbered from 1, in `Prediction.tracks`. A still image is passed on as it is."""
    for source, video in groupby(predictions, lambda prediction: prediction.frame.source):
        first = list(islice(video, _TO_TELL_THE_RATE))
        if not isinstance(first[0].labels, Instances):
            raise InputError("Tracking follows boxes or keypoints, and this model gives one answer for a whole frame.")
        if len(first) == 1 and is_still(source):
            yield first[0]
            continue
        seconds = (first[-1].frame.time or 0) - (first[0].frame.time or 0)
        tracker = Tracker((len(first) - 1) / seconds) if seconds > 0 else Tracker()
        for prediction in chain(first, video):
            assert isinstance(prediction.labels, Instances)
            yield replace(prediction, tracks=tracker.update(prediction.labels))
