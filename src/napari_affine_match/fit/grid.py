"""The template pixels that the fit sums over, and the image as seen on them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..image import LEVEL_BLUR, Box, Plane, Source, blur, sample, spline_coefficients
from ..model import Array, Geometry, Pose, principal_scales
from .prepared import Prepared

_MOST_POINTS = 200 * 200  # a larger template is fitted at a coarser step: time grows faster than precision
_FEWEST_POINTS = 32 * 32
_SENSOR_BLUR = 0.35  # of a stored pixel, in its own widths. Less passes more noise; more blunts the fit
_SLACK = 0.08  # of the object's size: how far a fit may move before it leaves the pixels that were read


@dataclass(frozen=True, eq=False)
class Grid:
    """The template at a whole step of its own pixels.

    Attributes
    ----------
    offsets
        (2, rows * cols), in template pixels from its center.
    pixels
        (colors, rows, cols), about zero on average, strongest color first.
    support
        (rows, cols): the mask.
    trust
        (rows, cols): less than 1 where instances vary in ways that the modes do not describe.
    modes
        (modes, colors, rows, cols).
    """

    step: int
    offsets: Array
    pixels: Array
    support: Array
    trust: Array
    modes: Array

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pixels.shape[1], self.pixels.shape[2]

    @cached_property
    def masked(self) -> bool:
        """Whether any pixel is left out."""
        return bool(self.support.min() < 1)

    @cached_property
    def contrast(self) -> float:
        """The leading color's variance."""
        return float(np.vdot(self.pixels[0] ** 2, self.support) / self.support.sum()) + 1e-12

    @cached_property
    def ramps(self) -> Array:
        """(3, rows * cols): a constant, and ramps of unit variance down and across."""
        spread = np.array(self.shape)[:, None] * self.step / math.sqrt(12)
        return np.array([np.ones(self.offsets.shape[1]), *self.offsets / spread], np.float32)


def grid_for(prepared: Prepared, pose: Pose) -> Grid:
    """Return the finest grid that is affordable and not much finer than the image."""
    shape = prepared.geometry.template_shape
    points, step = prepared.area / math.prod(prepared.geometry.template_spacing), 1
    points = max(points, math.prod(shape) / 3)
    largest = float(principal_scales(prepared.geometry.linear(pose))[0])
    while min(shape) >= 16 * step and (
        points > _MOST_POINTS * step**2 or (largest * step < 0.45 and points > 4 * _FEWEST_POINTS * step**2)
    ):
        step *= 2
    return prepared.part(make_grid, step)


def make_grid(prepared: Prepared, step: int) -> Grid:
    """Put the template on a grid of every ``step``-th pixel."""
    plane, modes, variance = prepared.plane, prepared.modes, prepared.variance
    if variance is not None:  # what the modes describe is fitted, so only the rest lowers the trust
        variance = np.maximum(variance - (modes**2).sum((0, 1)), 0.05 * variance)
    if step > 1:
        plane = plane.resampled((step, step))
        modes = np.array([prepared.beside(mode, plane.step) for mode in modes], np.float32)
        variance = None if variance is None else prepared.beside(variance, plane.step)
    support = np.ones(plane.shape, np.float32) if plane.valid is None else plane.valid[0] ** 4
    means = np.tensordot(plane.pixels, support, 2) / support.sum()
    trust = np.ones_like(support)
    if variance is not None:
        trust = 2 / (1 + np.maximum(variance[0] / (np.median(variance[0][support > 0]) + 1e-12), 1))
    offsets = plane.coordinates() - prepared.geometry.middle[:, None]
    pixels = plane.pixels - means[:, None, None]
    return Grid(step, offsets, pixels, support, trust, modes.reshape(-1, *pixels.shape))


@dataclass(frozen=True, eq=False)
class Crop:
    """The image round one object, ready to be sampled on a grid at any pose near the first."""

    plane: Plane
    coefficients: Array
    geometry: Geometry

    @classmethod
    def read(cls, source: Source, geometry: Geometry, grid: Grid, pose: Pose) -> Crop:
        """Read the pixels that a pose needs, blurred as the grid's pixels would integrate them."""
        low, high = geometry.bounds(pose)
        stride = geometry.linear(pose) * grid.step
        finest = float(principal_scales(stride)[1])
        box = Box.around(low, high, 6 + 2 * finest + _SLACK * float((high - low).max()), source.shape)
        plane = source.read(box, finest)
        while 2 * max(plane.step) <= finest * 0.9 * (1 if grid.step == 1 else 1.25):
            plane = plane.resampled((2 * plane.step[0], 2 * plane.step[1]))
        wanted = (
            (_SENSOR_BLUR if grid.step == 1 else LEVEL_BLUR) ** 2 * (stride**2).sum(1) / np.square(plane.step)
        )
        down, across = np.maximum(
            wanted - (_SENSOR_BLUR if plane.step == (1, 1) else LEVEL_BLUR) ** 2, 0
        ).tolist()
        return cls(plane, spline_coefficients(plane.pixels, (down, across)), geometry)

    def patch(self, grid: Grid, points: Array, colors: slice) -> tuple[Array, Array]:
        """Return the (colors, rows, cols) image at the grid's image points, and how much of each is data."""
        local = self.plane.to_local(points)
        patch = sample(self.coefficients[colors], local).reshape(-1, *grid.shape)
        last = np.array(self.plane.shape) - 1
        seen = grid.support
        if local.min() < 1 or (local.max(1) > last - 1).any():
            inside = np.minimum(local, last[:, None] - local).min(0).reshape(grid.shape)
            # Interpolation is poor in the outermost pixel, but still better than nothing.
            seen = seen * np.interp(inside, [-0.5, 0, 1], [0, 0.1, 1]).astype(np.float32)
        if self.plane.valid is not None:
            valid = sample(self.plane.valid, local).reshape(grid.shape)
            seen = seen * np.clip(4 * valid - 3, 0, 1) ** 2
        return patch, seen


def clear_of_edges(grid: Grid, variance: Array) -> Array:
    """Return a weight that falls where a blur of this covariance reaches past the template's mask."""
    rows, cols = variance[0, 0] + 0.3 * grid.masked, variance[1, 1] + 0.3 * grid.masked
    if max(rows, cols) < 0.05:
        return grid.trust
    padded = np.zeros((grid.shape[0] + 2, grid.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1] = grid.support
    unknown = 1 - blur(padded, rows, cols)[1:-1, 1:-1]
    return grid.trust / (1 + np.square(np.square(unknown * 8)))
