"""How alike two thumbnails are, whatever their tones and whichever way up they lie."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain

import cv2
import numpy as np

from livestock_vision.media.frames import THUMBNAIL
from livestock_vision.structures import Array

_CHUNK = 256
_WAVES = 10
_WHITE = 248
_RINGS, _HARMONICS, _ANGLES = 7, 7, 120
_MIDDLE = (THUMBNAIL - 1) / 2
_STEPS = np.arange(THUMBNAIL)
_ALIGNING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3)
_INNER = np.pad(np.ones((THUMBNAIL - 4,) * 2, np.uint8), 2)
_SHARED_GRAIN, _FLAT, _MOST_PATCHES = 0.6, 0.008, 0.7


def _rows(weights: Array) -> Array:
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_BLUR = _rows(np.exp(-(np.subtract.outer(_STEPS, _STEPS) ** 2) / (2 * 0.7**2)))
# Patches five or six pixels wide, which overlap.
_PATCHES = _rows(np.abs(np.subtract.outer(np.linspace(2, THUMBNAIL - 3, 10), _STEPS)) <= 2)
_COSINES = np.cos(np.pi * np.outer(np.arange(_WAVES), _STEPS + 0.5) / THUMBNAIL).astype(np.float32)
_PITCH = np.hypot.outer(np.arange(_WAVES), np.arange(_WAVES)).astype(np.float32)
_PARITY = (-1.0) ** np.arange(_WAVES)
_FLIPS = np.array(
    [np.outer(_PARITY**down, _PARITY**across).ravel() for down in (0, 1) for across in (0, 1)], np.float32
)


def in_chunks(function: Callable[..., Array], *arrays: Array) -> Array:
    """On every core, and so that a large set is never held as floats."""
    starts = range(0, len(arrays[0]), _CHUNK)
    if len(starts) <= 1:
        return function(*arrays)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        parts = pool.map(lambda start: function(*(array[start : start + _CHUNK] for array in arrays)), starts)
        first = next(parts)
        result = np.empty((len(arrays[0]), *first.shape[1:]), first.dtype)
        for start, part in zip(starts, chain([first], parts), strict=True):
            result[start : start + _CHUNK] = part
    return result


def _unit(rows: Array) -> Array:
    flat = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    return (flat / np.sqrt(np.einsum("ij,ij->i", flat, flat.conj()).real)[:, None].clip(1e-3)).reshape(rows.shape)


def _spectrum(pictures: Array) -> Array:
    """Cosine waves of unit length in all. The finer count for more, or the lighting would decide everything."""
    return _unit(_COSINES @ pictures.astype(np.float32) @ _COSINES.T * _PITCH)


def _standard(pictures: Array) -> Array:
    return _unit(pictures - pictures.mean(axis=(1, 2), keepdims=True)) * THUMBNAIL


def correlation(first: Array, second: Array) -> Array:
    """Of each pair as it lies, from -1 to 1."""
    return (_spectrum(first) * _spectrum(second)).sum(axis=(1, 2))


def square_signature(pictures: Array) -> Array:
    """The same after a flip, a quarter turn or an inversion."""
    waves = np.abs(_spectrum(pictures))
    turned, upper = waves.transpose(0, 2, 1), np.triu_indices(_WAVES)
    return np.hstack([pick(waves, turned)[:, *upper] for pick in (np.maximum, np.minimum)])


def square_difference(first: Array, second: Array) -> Array:
    """For each pair, once the second is flipped and turned to fit best: the largest `_difference`, and the median."""
    own, other = _spectrum(first), _spectrum(second)
    fits = np.hstack([(own * each).reshape(-1, _WAVES**2) @ _FLIPS.T for each in (other, other.transpose(0, 2, 1))])
    best, first, second = np.abs(fits).argmax(axis=1), first.copy(), second.copy()
    second[best & 4 > 0] = second[best & 4 > 0].transpose(0, 2, 1)
    second[best & 2 > 0] = second[best & 2 > 0, ::-1]
    second[best & 1 > 0] = second[best & 1 > 0, :, ::-1]
    _match_whites(first, second, fits.max(axis=1) > -fits.min(axis=1))
    difference, contrast = _difference(_standard(_blurred(first)), _standard(_blurred(second)))
    # Two animals in one place on a plain floor differ in the floor's grain, which a copy shares.
    same_grain = (difference < _SHARED_GRAIN * contrast + _FLAT).mean(axis=1) >= _MOST_PATCHES
    blank = np.minimum(first.max(axis=(1, 2)), second.max(axis=(1, 2))) == 0
    return np.c_[np.where(same_grain & ~blank, difference.max(axis=1), np.inf), np.median(difference, axis=1)]


def _match_whites(first: Array, second: Array, positive: Array) -> None:
    """A brightened copy has lost its highlights, so as large a share of the other picture is cut off, in place."""
    whites = [(each >= _WHITE).sum(axis=(1, 2)) for each in (first, second)]
    for own, fewer, more in ((first, *whites), (second, *whites[::-1])):
        rows = np.flatnonzero(positive & (more > fewer + THUMBNAIL))
        ordered = np.sort(own[rows].reshape(-1, THUMBNAIL**2), kind="stable")
        own[rows] = np.minimum(own[rows], ordered[np.arange(len(rows)), -more[rows], None, None])


def _blurred(pictures: Array) -> Array:
    return _BLUR @ pictures.astype(np.float32) @ _BLUR.T


def _patch_means(pictures: Array) -> Array:
    return (_PATCHES @ pictures @ _PATCHES.T).reshape(*pictures.shape[:-2], len(_PATCHES) ** 2)


def _difference(first: Array, second: Array) -> tuple[Array, Array]:
    """For each patch: what one picture has that no change of tone gives the other, and the patch's contrast.

    New colours leave little, while an animal that has moved leaves much, however alike the rest of the pen is.
    """
    means = _patch_means(first), _patch_means(second)
    own, other = (_patch_means(each**2) - mean**2 + 1e-4 for each, mean in zip((first, second), means, strict=True))
    shared = (_patch_means(first * second) - means[0] * means[1]) ** 2 / (own * other)
    contrast = np.sqrt(np.maximum(own, other))
    return contrast * np.sqrt((1 - shared).clip(0)), contrast


@cache
def _ring_waves() -> Array:
    down, across = np.meshgrid(_STEPS - _MIDDLE, _STEPS - _MIDDLE, indexing="ij")
    radii = np.linspace(2.5, 13, _RINGS)[:, None, None, None]
    rings = np.exp(-((np.hypot(down, across) - radii) ** 2) / (2 * 1.3**2))
    waves = rings * np.exp(1j * np.arange(1, _HARMONICS + 1)[:, None, None] * np.arctan2(down, across))
    waves -= waves.mean(axis=(2, 3), keepdims=True)
    weighted = _unit(waves.reshape(_RINGS * _HARMONICS, -1)).reshape(_RINGS, _HARMONICS, -1)
    weighted *= np.sqrt(np.arange(1, _HARMONICS + 1))[:, None]
    return np.ascontiguousarray(weighted.reshape(_RINGS * _HARMONICS, -1).T, np.complex64).view(np.float32)


def _harmonics(pictures: Array) -> Array:
    """Waves around rings about the middle, N x rings x harmonics. A turn changes only their phases."""
    waves = pictures.reshape(-1, THUMBNAIL**2).astype(np.float32) @ _ring_waves()
    return _unit(waves).view(np.complex64).reshape(-1, _RINGS, _HARMONICS)


def round_signature(pictures: Array) -> Array:
    """Much the same after a flip, a turn by any angle or a slight crop."""
    waves = _harmonics(pictures)
    between = _unit(np.concatenate([np.abs(waves), np.abs(waves[:, 1:] - waves[:, :-1])], axis=1))
    return between.reshape(-1, (2 * _RINGS - 1) * _HARMONICS)


def best_turn(first: Array, second: Array) -> Array:
    """For each pair: how well they correlate at best, whether the second is then mirrored, and its angle."""
    own, other = _harmonics(first), _harmonics(second)
    angles = np.linspace(0, 2 * np.pi, _ANGLES, endpoint=False)
    turns = np.exp(1j * np.outer(np.arange(1, _HARMONICS + 1), angles)).astype(np.complex64)
    fits = np.hstack([((own * each).sum(axis=1) @ turns).real for each in (other.conj(), other)])
    mirrored, step = np.divmod(fits.argmax(axis=1), _ANGLES)
    return np.c_[fits.max(axis=1), mirrored, angles[step]]


def warped_difference(first: Array, second: Array, turns: Array) -> Array:
    """The largest `_difference` of each pair where they overlap, once aligned from its `best_turn`."""
    first, second = _blurred(first), _blurred(np.where(turns[:, 1, None, None] > 0, second[:, ::-1], second))
    aligned = np.reshape(list(map(_align, first, second, turns[:, 2])), (-1, THUMBNAIL, THUMBNAIL, 2))
    overlap = ((aligned[..., 1] > 0.5) * _INNER).astype(np.float32)

    def standard(pictures: Array) -> Array:
        area = overlap.sum(axis=(1, 2), keepdims=True).clip(1)
        return np.asarray(
            _unit((pictures - (pictures * overlap).sum(axis=(1, 2), keepdims=True) / area) * overlap) * np.sqrt(area)
        )

    difference, contrast = _difference(standard(first), standard(aligned[..., 0]))
    whole = _patch_means(overlap) > 0.999
    # Any one shape on a plain ground can be warped into another, so here the patches must have something to share.
    shared = (whole & (difference < _SHARED_GRAIN * contrast)).sum(axis=1) >= _MOST_PATCHES * whole.sum(axis=1)
    return np.where(shared & (whole.mean(axis=1) > 1 / 3), (difference * whole).max(axis=1), np.inf)


def _align(first: Array, second: Array, angle: float) -> Array:
    """The second picture laid over the first, and in another channel where it reaches."""
    start = cv2.getRotationMatrix2D((_MIDDLE, _MIDDLE), -np.degrees(angle), 1).astype(np.float32)
    try:
        _, warp = cv2.findTransformECC(first, second, start, cv2.MOTION_AFFINE, _ALIGNING, _INNER, 1)
    except cv2.error:
        return np.zeros((THUMBNAIL, THUMBNAIL, 2), np.float32)
    return cv2.warpAffine(np.dstack([second, _INNER]), warp, first.shape, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
