"""The one way that the search reads an image: a region at a level, cleaned and scaled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..model import Array, Pair
from .alpha import split_alpha
from .plane import Plane, Pyramid, fill_missing

# A hot pixel stands alone: its second brightest neighbor has under this share of its height.
# Higher would also remove the sharpest real spots.
_HOT_NEIGHBOR = 0.1
_FAR_OFF = 1e-3  # beside a range this many times their own, float32 would lose the picture's pixels
_LARGEST = 1e5  # in units of the image's ordinary range; keeps float32 sums of squares finite
_CHEAP = 2**18  # pixels that take about a millisecond to read
_NEIGHBORS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T


class Box(NamedTuple):
    """A rectangle of full-resolution pixels. The ends are exclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, low: Array, high: Array, margin: float, shape: tuple[int, int]) -> Box:
        """Return the box that holds two corners and a margin, cut to an image but never empty."""
        top, left = (
            min(max(math.floor(x - margin), 0), max(n - 2, 0)) for x, n in zip(low, shape, strict=True)
        )
        bottom, right = (min(max(math.ceil(x + margin) + 1, 2), n) for x, n in zip(high, shape, strict=True))
        return cls(top, left, bottom, right)


@dataclass(frozen=True, eq=False)
class Source:
    """An image that is read only where it is needed.

    Attributes
    ----------
    levels
        Anything that slices like an array: the image, then any stored coarser copies.
    channel_axis
        Where the channels are, or None.
    mixing
        (channels searched, channels stored): the linear map to the template's colors.
    mask
        The full-resolution pixels that count, or None.
    alpha
        Whether the last channel is opacity.
    """

    levels: Sequence[Any]
    channel_axis: int | None = None
    mixing: Array | None = None
    mask: Any = None
    alpha: bool = False

    def _shape_of(self, level: Any) -> tuple[int, int]:
        rows, cols = (int(n) for axis, n in enumerate(level.shape) if axis != self.channel_axis)
        return rows, cols

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Rows and columns at full resolution."""
        return self._shape_of(self.levels[0])

    @property
    def whole(self) -> Box:
        """The box that holds the whole image."""
        return Box(0, 0, *self.shape)

    @cached_property
    def _steps(self) -> list[Pair]:
        def step(full: int, size: int) -> float:  # a halved odd size was rounded, not stretched
            return float(round(full / size)) if abs(full / round(full / size) - size) < 1 else full / size

        shapes = map(self._shape_of, self.levels)
        return [(step(self.shape[0], rows), step(self.shape[1], cols)) for rows, cols in shapes]

    @property
    def stored_steps(self) -> tuple[float, ...]:
        """The size of each stored level's pixels, in those of the first."""
        return tuple(max(step) for step in self._steps)

    def pyramid(self, box: Box, channels: int | None = 1) -> Pyramid:
        """Return the pyramid of a region, in its leading channels. Nothing is read yet.

        A stored level may lie half its pixel off, so none is used where a finer one is cheap to read.
        """
        area = (box.bottom - box.top) * (box.right - box.left)
        costly = sum(area > _CHEAP * step**2 for step in self.stored_steps)
        return Pyramid(partial(self.read, box, channels=channels), self.stored_steps[: costly + 1], box)

    def read(self, box: Box, step: float = 1.0, channels: int | None = None) -> Plane:
        """Read a region from the coarsest stored level that is at least as fine as ``step``."""
        index = max((i for i, stored in enumerate(self._steps) if max(stored) <= step), default=0)
        (down, across), level = self._steps[index], self.levels[index]
        height, width = self._shape_of(level)
        rows = slice(min(int(box.top / down), height - 1), math.ceil(box.bottom / down))
        cols = slice(min(int(box.left / across), width - 1), math.ceil(box.right / across))
        if self.channel_axis is None:
            raw = np.asarray(level[rows, cols])[None]
        else:
            region = [rows, cols]
            region.insert(self.channel_axis, slice(None))
            raw = np.moveaxis(np.asarray(level[tuple(region)]), self.channel_axis, 0)
        origin = (down * rows.start + (down - 1) / 2, across * cols.start + (across - 1) / 2)
        valid = None if self.mask is None else self._mask_on(raw.shape[1:], origin, (down, across))
        if self.alpha:
            raw, opaque = split_alpha(raw)
            valid = opaque if valid is None else opaque & valid
        mixing = self.mixing
        if mixing is not None and not (used := mixing.any(0)).all():  # nor do their range and NaNs count
            raw, mixing = raw[used], mixing[:, used]
        pixels, valid, unit = standardize(raw, valid)
        if mixing is not None:
            pixels = np.tensordot(mixing[:channels], pixels, 1)
        if valid is not None:
            pixels = fill_missing(pixels, valid)
        return Plane(pixels, valid, origin, (down, across), unit)

    def _mask_on(self, shape: tuple[int, ...], origin: Pair, step: Pair) -> Array:
        rows, cols = (
            np.minimum(first + stride * np.arange(size), full - 1).astype(int)
            for first, stride, size, full in zip(origin, step, shape, self.shape, strict=True)
        )
        region = np.asarray(self.mask[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]).astype(
            bool, copy=False
        )
        return region if step == (1, 1) else region[np.ix_(rows - rows[0], cols - cols[0])]


def with_data(planes: Array) -> tuple[Array, Array]:
    """Return which of (channels, rows, cols) have any finite pixel, and where all of those are finite."""
    finite = np.isfinite(planes)
    present = np.asarray(finite.any((1, 2)))
    return present, np.asarray(finite[present].all(0) & present.any())


def standardize(raw: Array, valid: Array | None) -> tuple[Array, Array | None, float]:
    """Turn (channels, rows, cols) of any real dtype into float32 of about unit range, without hot pixels.

    Returns the pixels (zero where missing), their validity (None if all count) and their unit.
    A channel with no finite pixel is zero, and does not make the others missing.
    """
    if raw.dtype == bool:
        raw = raw.view(np.uint8)
    low, high = float(raw.min()), float(raw.max())
    if not math.isfinite(low + high):
        present, finite = with_data(raw)
        if present.any() and not present.all():
            pixels = np.zeros(raw.shape, np.float32)
            pixels[present], weight, unit = standardize(raw[present], valid)
            return pixels, weight, unit
        valid = finite if valid is None else valid & finite
    if valid is not None and valid.all():
        valid = None
    if valid is not None:
        if not valid.any():
            return np.zeros(raw.shape, np.float32), np.zeros((1, *valid.shape), np.float32), 1.0
        known = raw[:, valid]
        low, high = float(known.min()), float(known.max())
        raw = np.where(valid, raw, np.median(known[:, :: 1 + known.shape[1] // 500]).astype(raw.dtype))
    floor, ceiling = _ordinary_range(raw)
    if floor >= ceiling:
        floor, ceiling = low, high
    unit = ceiling - floor or 1.0
    overshoot = max(high - ceiling, floor - low) / unit
    if overshoot > _LARGEST:
        raw = np.clip(raw.astype(float), floor - _LARGEST * unit, ceiling + _LARGEST * unit)
    fits_float32 = raw.dtype.itemsize <= 2 or (raw.dtype == np.float32 and 1e-30 < unit < 1e30)
    pixels = np.subtract(raw, floor, dtype=np.float32 if fits_float32 else float, order="C")
    pixels *= 1 / unit
    pixels = pixels.astype(np.float32, copy=False)
    if overshoot > 1:
        for plane in pixels:
            _mend_hot_pixels(plane)
    if valid is None:
        return pixels, None, unit
    weight = valid[None].astype(np.float32)
    return pixels * weight, weight, unit


def _ordinary_range(raw: Array) -> Pair:
    """The range of what is at least 2 pixels across, from a sample of 2 x 2 blocks."""
    stride = max(2, math.isqrt(raw[0].size) // 64)
    rows, cols = raw.shape[1] - 1, raw.shape[2] - 1
    blocks = np.array([raw[:, y : rows + y : stride, x : cols + x : stride] for y in (0, 1) for x in (0, 1)])
    if not blocks.size:
        return 0.0, 0.0
    lows, highs = blocks.min(0), blocks.max(0)
    floor, ceiling = float(highs.min()), float(lows.max())
    if (varied := lows < highs).any():  # a far-off constant, such as a no-data value, must not set the range
        inner = float(highs[varied].min()), float(lows[varied].max())
        if 0 < inner[1] - inner[0] < _FAR_OFF * (ceiling - floor):
            return inner
    return floor, ceiling


def _mend_hot_pixels(plane: Array) -> None:
    """Replace lone pixels far outside the unit range by the median of their neighbors."""
    rows, cols = np.divmod(np.flatnonzero((plane > 2) | (plane < -1)), plane.shape[1])
    around = []
    for where, offset, size in zip((rows, cols), _NEIGHBORS, plane.shape, strict=True):
        around.append(size - 1 - np.abs(size - 1 - np.abs(where[:, None] + offset)))  # mirrored at the edges
    side = np.sign(plane[rows, cols])
    ranked = np.sort(plane[around[0], around[1]] * side[:, None], axis=1)
    ground, second_brightest = ranked[:, 1], ranked[:, -2]
    hot = second_brightest - ground < _HOT_NEIGHBOR * (np.abs(plane[rows, cols]) - ground)
    plane[rows[hot], cols[hot]] = ranked[hot, 3:5].mean(1) * side[hot]
