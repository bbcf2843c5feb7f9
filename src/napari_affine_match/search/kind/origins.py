"""Where in an image a picture was cut from, if it was: the user has said what lies there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...image import Box, Plane, Pyramid, Source
from ...model import Array, Tick

_TRIED = 6  # places at which a picture is compared pixel for pixel
_COMPARED = 199  # of its pixels
_SAME_PIXELS = 0.9995  # their correlation. Lower would take a clean copy for the original


class Origin(NamedTuple):
    """Where a picture's first pixel lies, and the image's raw units for each of the picture's."""

    first: Array
    gain: float


def origins(
    pictures: Sequence[Plane], source: Source, pyramid: Pyramid, step: float, tick: Tick
) -> Iterator[Origin | None]:
    """Yield each picture's origin in a pyramid's region, or None. They are sought on a grid of this step."""
    from scipy import fft

    coarse = pyramid.finer_than((step, step)).first_channel().resampled((step, step))
    pixels = coarse.pixels[0] - coarse.pixels[0].mean()
    size = [fft.next_fast_len(side, real=True) for side in pixels.shape]
    spectra = fft.rfft2(np.array([pixels, pixels, pixels**2]), size)
    for picture in pictures:
        tick()
        small = picture.first_channel().resampled((step, step))
        weight = np.ones(small.shape, np.float32) if small.valid is None else small.valid[0]
        centered = weight * (small.pixels[0] - np.average(small.pixels[0], weights=weight))
        product, total, squares = fft.irfft2(
            spectra * fft.rfft2([centered, weight, weight], size).conj(), size
        )
        energy = squares - total**2 / weight.sum()
        correlation, found = product / np.sqrt(np.maximum(energy, 1e-5 * energy.max()) + 1e-30), None
        for _ in range(_TRIED):
            row, col = np.unravel_index(correlation.argmax(), correlation.shape)
            correlation[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2] = -np.inf
            near = np.subtract(coarse.origin, small.origin) + step * np.array([row, col])
            if (found := _exactly(picture, source, near, step)) is not None:
                break
        yield found


def _exactly(picture: Plane, source: Source, near: Array, slack: float) -> Origin | None:
    """Look for a picture's very pixels, with the first within ``slack`` of ``near``."""
    box = Box.around(near, near + picture.shape, slack + 1, source.shape)
    around = source.read(box, channels=1)
    if any(np.less(around.shape, picture.shape)):
        return None
    known = np.argwhere(np.ones(picture.shape) if picture.valid is None else picture.valid[0])
    known = known[np.linspace(0, len(known) - 1, min(len(known), _COMPARED)).astype(int)]
    windows = np.lib.stride_tricks.sliding_window_view(around.pixels[0], picture.shape)[:, :, *known.T]
    ours, theirs = (each - each.mean(-1, keepdims=True) for each in (picture.pixels[0, *known.T], windows))
    products = theirs @ ours
    correlation = products / np.sqrt(np.square(theirs).sum(-1) * (ours @ ours) + 1e-30)
    best = np.unravel_index(correlation.argmax(), correlation.shape)
    if correlation[best] < _SAME_PIXELS:
        return None
    return Origin(np.add(best, box[:2]), float(products[best] / (ours @ ours)) * around.unit / picture.unit)
