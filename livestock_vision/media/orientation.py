"""The eight EXIF orientations, for pixels, points and boxes."""

import numpy as np

from livestock_vision.structures import Array

# What turns stored pixels upright: transpose, then mirror left to right, then mirror top to bottom.
_STEPS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_UPRIGHT = (False, False, False)


def swaps_sides(orientation: int) -> bool:
    return _STEPS.get(orientation, _UPRIGHT)[0]


def undoing(orientation: int) -> int:
    """The orientation that turns an upright image back. All but the quarter turns undo themselves."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def upright_pixels(pixels: Array, orientation: int) -> Array:
    transpose, mirror_x, mirror_y = _STEPS.get(orientation, _UPRIGHT)
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return np.ascontiguousarray(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def upright_points(xy: Array, orientation: int) -> Array:
    """Points on the stored pixels, as fractions of each side, moved onto the upright image."""
    transpose, mirror_x, mirror_y = _STEPS.get(orientation, _UPRIGHT)
    xy = xy[..., :: -1 if transpose else 1]
    return np.where([mirror_x, mirror_y], 1 - xy, xy)


def upright_boxes(xyxy: Array, orientation: int) -> Array:
    return np.sort(upright_points(xyxy.reshape(-1, 2, 2), orientation), axis=1).reshape(-1, 4)
