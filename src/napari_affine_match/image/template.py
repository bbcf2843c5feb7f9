"""A template's pixels as every stage reads them: cleaned, in its principal colors, and on a grid."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..model import Array, Geometry, Motion, Pair, Pose, Template
from .filters import gradient
from .grid import Grid
from .plane import Plane, Pyramid, fill_missing
from .source import Source, standardize

SMALLEST_OBJECT = 14
"""Pixels across. Smaller objects are too easily imitated, and cost the most to seek."""
_GAPS_ACROSS = 6  # gaps in a mask are closed up to this fraction of its extent
_SCATTERED = 1.8  # if that multiplies its area by this
_MOST_CHANNELS = 6  # colors beyond the strongest few cost time and add little
_IMPURE = 0.85  # a grid point with no more than this under the mask shows mostly the object's surroundings
_CHANNEL_SHARE = 0.04  # a color with less of the template's detail is only checked, not fitted


@dataclass(frozen=True, eq=False)
class TemplatePlanes:
    """A template, made ready once for every tile and frame.

    Attributes
    ----------
    plane
        The template in its own principal colors, strongest first.
    mixing
        (principal colors, channels), or None for a grey template.
    colors
        How many of those colors hold enough detail to fit.
    modes
        (modes, colors, rows, cols) in ``plane``'s units. May be empty.
    variance
        (1, rows, cols): how much each pixel varies between instances, or None.
    """

    geometry: Geometry
    plane: Plane
    mixing: Array | None
    colors: int
    modes: Array
    variance: Array | None

    @classmethod
    def of(
        cls, template: Template, geometry: Geometry, to_grey: Array | None = None, gains: Array | None = None
    ) -> TemplatePlanes:
        """Prepare a checked, channels-last template.

        ``to_grey`` mixes its channels for a grey image, and ``gains`` multiplies them first. A channel
        whose gain is zero, or that is all NaN, is left out of the colors.
        """

        def planes(array: Array) -> Array:
            array = array if gains is None else array * np.where(gains > 0, gains, np.nan)
            return array[None] if template.mean.ndim == 2 else np.moveaxis(array, -1, 0)

        channels = planes(template.mean)
        pixels, valid, unit = standardize(channels, template.mask)
        if valid is not None:
            pixels = fill_missing(pixels, valid)
        mixing, colors = to_grey, 1
        if to_grey is None and len(pixels) > 1:
            present = np.isfinite(channels).any((1, 2))
            mixing, colors = _colors(pixels[present], valid)
            mixing = mixing @ np.eye(len(pixels), dtype=np.float32)[present]

        def mixed(array: Array) -> Array:
            return array if mixing is None else np.tensordot(mixing, array, 1)

        def like_pixels(array: Array) -> Array:
            return np.ascontiguousarray(np.nan_to_num(planes(array) / unit), np.float32)

        plane = Plane(mixed(pixels), valid, unit=unit)
        modes = [mixed(like_pixels(mode)) for mode in (() if template.modes is None else template.modes)]
        variance = None if template.std is None else (like_pixels(template.std) ** 2).sum(0, keepdims=True)
        stacked = np.array(modes, np.float32).reshape(-1, *plane.pixels.shape)
        return cls(geometry, plane, mixing if to_grey is None else None, colors, stacked, variance)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def like_own(self, picture: Array) -> Plane:
        """Return another picture that has the template's channels, in its colors."""
        mixing = self.mixing
        if mixing is None and picture.ndim == 3:
            mixing = np.full((1, picture.shape[2]), 1 / picture.shape[2], np.float32)
        source = Source([picture], 2 if picture.ndim == 3 else None, mixing)
        return source.read(source.whole)

    @cached_property
    def leading(self) -> TemplatePlanes:
        """The template in its strongest color alone."""
        if len(self.plane.pixels) == 1:
            return self
        return replace(self, plane=self.plane.first_channel(), colors=1, modes=self.modes[:, :1])

    @cached_property
    def for_search(self) -> TemplatePlanes:
        """``leading``, with the gaps of a mask of scattered points closed.

        No coarse grid has a point that lies wholly under such a mask, but the filler between its
        points is a fair picture of the object. The fit uses the true mask.
        """
        plain, spacing = self.leading, self.geometry.template_spacing
        widest_gap = math.sqrt(math.prod(self.extent)) / _GAPS_ACROSS
        if plain.plane.valid is None or self.thickness > widest_gap / 2:
            return plain
        from scipy.ndimage import maximum_filter, minimum_filter

        down, across = (math.ceil(widest_gap / pixel / 2) for pixel in spacing)
        mask, size = np.pad(plain.plane.valid[0] > 0, [[down], [across]]), (2 * down + 1, 2 * across + 1)
        closed = minimum_filter(maximum_filter(mask, size), size)[None, down:-down, across:-across]
        if closed.sum() < _SCATTERED * plain.plane.valid.sum():
            return plain
        return replace(plain, plane=replace(plain.plane, valid=closed.astype(np.float32)))

    @cached_property
    def pyramid(self) -> Pyramid:
        """The template at coarser steps."""
        return Pyramid(lambda _: self.plane)

    def on_grid(self, step: Pair | None = None) -> Grid:
        """Return the template resampled to a step, in its own pixels. None leaves the pixels as they are."""
        plane = self.plane if step is None else self.pyramid.at(step)

        def alike(planes: Array) -> Array:
            return planes if step is None else Plane(planes).resampled(step).pixels

        support = trust = np.ones(plane.shape, np.float32)
        if plane.valid is not None:
            under_mask = plane.valid[0] / plane.valid.max()
            support = np.square(np.maximum(under_mask - _IMPURE, 0) / (1 - _IMPURE))
        variance = None
        if self.variance is not None:
            variance = alike(self.variance)[0]
            # What the modes describe is fitted, so only the rest lowers the trust.
            rest = alike(np.maximum(self.variance - (self.modes**2).sum((0, 1)), 0.05 * self.variance))[0]
            times_typical = rest / (np.median(rest[support > 0]) + 1e-12)
            trust = 2 / (1 + np.maximum(times_typical, 1))
        means = plane.pixels.reshape(len(plane.pixels), -1) @ support.ravel() / support.sum()
        return Grid(
            plane=plane,
            offsets=plane.coordinates() - self.geometry.middle[:, None],
            pixels=plane.pixels - means[:, None, None],
            support=support,
            variance=variance,
            trust=trust,
            modes=np.array([alike(mode) for mode in self.modes], np.float32).reshape(-1, *plane.pixels.shape),
        )

    def step(self, length: float) -> Pair:
        """Return a physical length in template pixels, on each axis."""
        return length / self.geometry.template_spacing[0], length / self.geometry.template_spacing[1]

    @cached_property
    def size(self) -> Pair:
        """The physical height and width."""
        (rows, cols), (down, across) = self.geometry.template_shape, self.geometry.template_spacing
        return rows * down, cols * across

    @cached_property
    def extent(self) -> Pair:
        """The physical height and width of the mask."""
        if self.plane.valid is None:
            return self.size
        rows, cols = (np.ptp(np.flatnonzero(self.plane.valid[0].any(axis))) + 1.0 for axis in (1, 0))
        return rows * self.geometry.template_spacing[0], cols * self.geometry.template_spacing[1]

    @cached_property
    def area(self) -> float:
        """The physical area under the mask."""
        return (
            self.size[0]
            * self.size[1]
            * (1.0 if self.plane.valid is None else float(self.plane.valid.mean()))
        )

    @cached_property
    def thickness(self) -> float:
        """The physical diameter of the largest disc under the mask."""
        if self.plane.valid is None:
            return min(self.size)
        from scipy.ndimage import distance_transform_edt

        length = max(math.sqrt(self.area) / 40, *self.geometry.template_spacing)
        inside = np.pad(Plane(self.plane.valid).resampled(self.step(length)).pixels[0] > 0.5, 1)
        diameter = max(2 * float(distance_transform_edt(inside).max()) - 1, 1)
        return min(diameter * length, *self.size)

    def side_at(self, pose: Pose) -> float:
        """Return the side of a square with the object's area, in image pixels."""
        return math.sqrt(self.area * math.prod(pose.scale) / math.prod(self.geometry.image_spacing))

    def scales(self, motion: Motion) -> Pair:
        """Return the scales worth seeking: a motion's, without those that leave too few pixels."""
        low, high = motion.scale_range
        pixel = math.sqrt(math.prod(self.geometry.image_spacing))
        # Length makes up for width: a long object counts as one of its area that is twice as long as wide.
        own, across = (
            max(min(a, b), math.sqrt(a * b / 2)) for a, b in (self.geometry.template_shape, self.size)
        )
        return min(max(low, min(SMALLEST_OBJECT, own) * pixel / across), high), high


def _colors(pixels: Array, valid: Array | None) -> tuple[Array, int]:
    """Return the principal colors of the template's detail, and how many of them matter."""
    plane = Plane(pixels, valid)
    step = max(math.sqrt(pixels[0].size) / 32, 1.0)
    plane = plane.resampled((step, step))
    detail = gradient(plane.pixels) * (1 if plane.valid is None else plane.valid)
    detail = detail.swapaxes(0, 1).reshape(len(pixels), -1).astype(float)
    energy, colors = np.linalg.eigh(detail @ detail.T)
    energy, colors = energy[::-1][:_MOST_CHANNELS], colors.T[::-1][:_MOST_CHANNELS]
    colors = colors * np.where(colors.sum(1, keepdims=True) < 0, -1, 1)
    return colors.astype(np.float32), max(int((energy > _CHANNEL_SHARE * energy[0]).sum()), 1)
