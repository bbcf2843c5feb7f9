"""A piece of an image at one resolution, and the pyramid of its coarser copies."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..model import Array, Pair, kernel
from .filters import resample, sample

LEVEL_BLUR = 0.6
"""A level's blur, in its own pixels. Less aliases; more loses the detail that tells poses apart."""
_PIXEL_BLUR = 0.5  # what a stored image is taken to have
_LEAST_BLUR = 0.45  # a narrower Gaussian is too coarsely sampled to interpolate with

_SAME_STEP = 1.1  # a stored level whose step is within this factor of the wanted one is used as it is


@dataclass(frozen=True, eq=False)
class Plane:
    """Finite float32 pixels of about unit range, and where they lie in the full-resolution image.

    Attributes
    ----------
    pixels
        (channels, rows, cols). Missing pixels are filled smoothly from their surroundings.
    valid
        (1, rows, cols): the share of each pixel that is data. None means all.
    origin, step
        Pixel ``i`` lies at ``origin + step * i``.
    unit
        The image's own units in one unit of ``pixels``.
    blur
        In this plane's pixels.
    """

    pixels: Array
    valid: Array | None = None
    origin: Pair = (0.0, 0.0)
    step: Pair = (1.0, 1.0)
    unit: float = 1.0
    blur: float = _PIXEL_BLUR

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pixels.shape[1], self.pixels.shape[2]

    def to_local(self, points: Array) -> Array:
        """Take (2, N) full-resolution points to this plane's pixels."""
        return _to_local(np.ascontiguousarray(points, float), *map(float, (*self.origin, *self.step)))

    def coordinates(self) -> Array:
        """Return the (2, rows * cols) full-resolution positions of the pixels."""
        return _coordinates(*self.shape, *map(float, (*self.origin, *self.step))).reshape(2, -1)

    def coverage(self, local: Array) -> Array:
        """Return how far each of (2, N) points, in this plane's pixels, can be interpolated from data."""
        share = _inside(local, *self.shape)
        if self.valid is not None:
            of_data = sample(self.valid, local)[0]
            share *= np.clip(4 * of_data - 3, 0, 1) ** 2  # zero once a quarter of the weight is on filler
        return share

    def first_channel(self) -> Plane:
        """Return the leading channel alone."""
        return self if len(self.pixels) == 1 else replace(self, pixels=self.pixels[:1])

    def resampled(self, step: Pair, margin: int = 0) -> Plane:
        """Return the same area at another step, with ``margin`` more pixels of repeated edge all round."""
        ratio = (step[0] / self.step[0], step[1] / self.step[1])
        if max(ratio) > 2.01:
            halved = (self.step[0] * min(ratio[0], 2), self.step[1] * min(ratio[1], 2))
            return self.resampled(halved).resampled(step, margin)
        shape, first, sigma = [], [], []
        for size, factor in zip(self.shape, ratio, strict=True):
            shape.append(max(round(size / factor), 2) + 2 * margin)
            first.append((size - 1 - (shape[-1] - 1) * factor) / 2)
            sigma.append(math.sqrt(max((LEVEL_BLUR * factor) ** 2 - self.blur**2, _LEAST_BLUR**2)))
        grid = (shape[0], shape[1]), (first[0], first[1]), ratio, (sigma[0], sigma[1])
        return Plane(
            resample(self.pixels, *grid),
            None if self.valid is None else resample(self.valid, *grid),
            (self.origin[0] + first[0] * self.step[0], self.origin[1] + first[1] * self.step[1]),
            step,
            self.unit,
            LEVEL_BLUR,
        )


@kernel
def _coordinates(rows: int, cols: int, top: float, left: float, down: float, across: float) -> Array:
    points = np.empty((2, rows, cols))
    for y in range(rows):
        for x in range(cols):
            points[0, y, x], points[1, y, x] = top + down * y, left + across * x
    return points


@kernel
def _to_local(points: Array, top: float, left: float, down: float, across: float) -> Array:
    local = np.empty(points.shape)
    for i in range(points.shape[1]):
        local[0, i], local[1, i] = (points[0, i] - top) / down, (points[1, i] - left) / across
    return local


@kernel
def _inside(local: Array, rows: int, cols: int) -> Array:
    """Interpolation is poor in the outermost pixel, but still better than nothing."""
    share = np.empty(local.shape[1], np.float32)
    for i in range(share.size):
        depth = min(local[0, i], rows - 1 - local[0, i], local[1, i], cols - 1 - local[1, i])
        share[i] = min(max(0.1 + 0.9 * depth, 0.1 + 0.2 * depth, 0.0), 1.0)
    return share


def fill_missing(pixels: Array, valid: Array) -> Array:
    """Continue the valid pixels smoothly into the others, whose own values must be finite."""
    known = np.concatenate([pixels * valid, valid])
    return np.where(valid > 0, pixels, _spread(known))


def _spread(known: Array) -> Array:
    """Push-pull interpolation of weighted values, whose weights are the last plane."""
    shape = known.shape[1], known.shape[2]
    if max(shape) <= 4:
        coarse = known[:-1].sum((1, 2), keepdims=True) / max(known[-1].sum(), 1e-20)
    else:
        half = (shape[0] + 1) // 2, (shape[1] + 1) // 2
        coarse = _spread(resample(known, half, (0.5, 0.5), (2, 2), (0.8, 0.8)))
        coarse = resample(coarse, shape, (-0.25, -0.25), (0.5, 0.5), (0.5, 0.5))
    coarse_weight = np.float32(0.05) * (1 - known[-1:])
    return (known[:-1] + coarse_weight * coarse) / (known[-1:] + coarse_weight)


class Pyramid:
    """Copies of one region at any coarser step, made when first asked for.

    ``read(step)`` returns the region from the coarsest stored level that is at least as fine as
    ``step``; ``stored`` lists the steps of those levels. ``box`` is the region's top, left, bottom and right.
    """

    def __init__(
        self,
        read: Callable[[float], Plane],
        stored: tuple[float, ...] = (1.0,),
        box: tuple[float, ...] = (0, 0, math.inf, math.inf),
    ) -> None:
        self._read, self.box, self._stored = read, box, stored
        self._levels: dict[int, Plane] = {}

    def level(self, index: int) -> Plane:
        """Return the region at a step of about ``2 ** (index / 2)``, or as stored if that is coarser."""
        index = max(index, 0)
        if index not in self._levels:
            step = 2 ** (index / 2)
            octave = (index - 1) // 2  # the last whole one before this level
            is_stored = any(2**octave < stored / _SAME_STEP <= step for stored in self._stored)
            plane = self._read(step * _SAME_STEP) if index == 0 or is_stored else self.level(2 * octave)
            is_coarse_enough = plane.step[0] * _SAME_STEP >= step
            self._levels[index] = plane if is_coarse_enough else plane.resampled((step, step))
        return self._levels[index]

    def finer_than(self, step: Pair) -> Plane:
        """Return the octave from which to resample to this step."""
        return self.level(2 * math.floor(math.log2(min(step) / 1.2)))

    def at(self, step: Pair) -> Plane:
        """Return the region at exactly this step."""
        return self.finer_than(step).resampled(step)
