"""A template on a regular grid, and an image sampled on that grid under many poses."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..model import Array, place_all
from .filters import sample
from .plane import Plane, Pyramid


@dataclass(frozen=True, eq=False, kw_only=True)
class Grid:
    """A template at one step. ``TemplatePlanes.on_grid`` makes it.

    Attributes
    ----------
    plane
        The template as it was resampled, with the grid's origin and step.
    offsets
        (2, rows * cols), in template pixels from its center.
    pixels
        (colors, rows, cols): what is compared. About zero on average, strongest color first.
    support
        (rows, cols): the mask, which is zero where a point shows much of what lies outside it.
    variance
        (rows, cols): how much a learned template's instances vary, or None.
    trust
        (rows, cols): less than 1 where they vary in ways that the modes do not describe.
    modes
        (modes, colors, rows, cols).
    """

    plane: Plane
    offsets: Array
    pixels: Array
    support: Array
    variance: Array | None
    trust: Array
    modes: Array

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pixels.shape[1], self.pixels.shape[2]

    @property
    def step(self) -> float:
        """Template pixels from one row to the next."""
        return self.plane.step[0]

    @property
    def axes(self) -> tuple[Array, Array]:
        """The offsets of the rows and of the columns."""
        return self.offsets[0, :: self.shape[1]], self.offsets[1, : self.shape[1]]

    @cached_property
    def masked(self) -> bool:
        """Whether any pixel is left out."""
        return bool(self.support.min() < 1)

    @cached_property
    def area(self) -> float:
        """How many points lie under the mask."""
        return float(self.support.sum())

    @cached_property
    def contrast(self) -> float:
        """The leading color's variance."""
        return float(np.vdot(self.pixels[0] ** 2, self.support)) / self.area + 1e-12

    @cached_property
    def ramps(self) -> Array:
        """(3, rows * cols): a constant, and ramps of unit variance down and across."""
        ramps, (rows, cols) = np.ones((3, *self.shape), np.float32), self.axes
        ramps[1], ramps[2] = rows[:, None] / len(rows), cols / len(cols)
        ramps[1:] *= math.sqrt(12) / self.step
        return ramps.reshape(3, -1)

    @cached_property
    def probes(self) -> Array:
        """A few dozen offsets under the mask, by which to measure how far a pose moves."""
        inside = np.arange(self.support.size)
        inside = inside[self.support.ravel() > 0.5 * self.support.max()] if self.masked else inside
        return self.offsets.take(inside[np.arange(47) * (len(inside) - 1) // 46], 1)


def level_indices(candidates: Array, cell: float | Array) -> Array:
    """Return, for each candidate, the pyramid level that suits grid cells of this many template pixels."""
    linear = candidates["linear"]
    indices = np.log2(np.abs(linear[:, 0, 0] * linear[:, 1, 1] - linear[:, 0, 1] * linear[:, 1, 0]) * cell)
    return np.maximum(np.rint(indices), 2).astype(int) * (indices >= 1)  # level 1 is costly to make


def sample_under(
    pyramid: Pyramid, grid: Grid, candidates: Array, colors: int | None = None
) -> tuple[Array, Array]:
    """Return the image on a grid under each candidate, and how much of each point is data.

    Their shapes are (colors, candidates, rows, cols) and (candidates, rows, cols).
    Reversed contrast is undone. By default there are as many colors as the grid has.
    """
    points = place_all(candidates, grid.offsets).swapaxes(0, 1)
    indices = level_indices(candidates, math.prod(grid.plane.step))
    patches = np.empty((colors or len(grid.pixels), len(candidates), *grid.shape), np.float32)
    seen = np.empty(patches.shape[1:], np.float32)
    for index in set(indices.tolist()):
        level, mine = pyramid.level(index), indices == index
        local = level.to_local(points[:, mine].reshape(2, -1))
        patches[:, mine] = sample(level.pixels[: len(patches)], local).reshape(len(patches), -1, *grid.shape)
        seen[mine] = level.coverage(local).reshape(-1, *grid.shape)
    return patches * candidates["sign"].astype(np.float32)[:, None, None], seen
