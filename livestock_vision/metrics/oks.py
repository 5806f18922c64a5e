"""COCO's average precision by object keypoint similarity, from faster-coco-eval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from livestock_vision.structures import MAX_DETECTIONS, Array, Poses

OKS_SIGMA = 0.072


def similarity(true: Poses, areas: Array, found: Poses) -> Array:
    """Of each animal found to each true one of its class. One with no points is a region of thrice its box's sides."""
    low, high = (true.xyxy[:, :2] - true.sizes)[:, None], (true.xyxy[:, 2:] + true.sizes)[:, None]
    bare = np.c_[~true.labelled.any(axis=1)]
    xy = found.xy[:, None]
    apart = ((xy - np.where(bare[..., None], xy.clip(low, high), true.xy)) ** 2).sum(axis=3)
    close = np.nansum(np.exp(-apart / (8 * OKS_SIGMA**2 * np.c_[areas])), axis=2) / (true.labelled | bare).sum(axis=1)
    return np.asarray(close * (found.classes[:, None] == true.classes))


def _as_coco(frames: Sequence[Poses], areas: Sequence[Any], classes: int) -> COCO:
    annotations: list[dict[str, Any]] = []
    for image, (poses, own_areas) in enumerate(zip(frames, areas, strict=True)):
        marked = np.dstack([np.nan_to_num(poses.xy), 2 * poses.labelled])
        for row in range(len(poses)):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image + 1,
                    "category_id": int(poses.classes[row]) + 1,
                    "keypoints": marked[row].ravel().tolist(),
                    "num_keypoints": int(poses.labelled[row].sum()),
                    "bbox": [*poses.xyxy[row, :2].tolist(), *poses.sizes[row].tolist()],
                    "area": float(own_areas[row]),
                    "score": float(poses.scores[row]),
                    "iscrowd": 0,
                }
            )
    images, categories = ([{"id": number + 1} for number in range(total)] for total in (len(frames), classes))
    return COCO({"images": images, "annotations": annotations, "categories": categories})


def oks_precision(truths: Sequence[Poses], areas: Sequence[Any], found: Sequence[Poses], classes: int) -> float | None:
    """The mean over classes, and over similarities from 0.5 to 0.95. `areas` are those of the true animals."""
    if not any(poses.labelled.any() for poses in truths):
        return None
    if not any(map(len, found)):
        return 0.0
    sides = _as_coco(truths, areas, classes), _as_coco(found, [poses.areas for poses in found], classes)
    sigmas = [OKS_SIGMA] * truths[0].points.shape[1]
    scorer = COCOeval_faster(*sides, "keypoints", ranges={}, kpt_oks_sigmas=sigmas, print_function=lambda *_: None)
    scorer.params.maxDets = [MAX_DETECTIONS]
    scorer.evaluate()
    scorer.accumulate()
    precision = scorer.eval["precision"][..., 0, -1]
    return float(precision[precision >= 0].mean())
