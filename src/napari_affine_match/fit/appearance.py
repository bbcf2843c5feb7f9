"""Appearance models: which features of the template and of the image a fit compares.

The descent sees only planes of features on a grid. To compare something other than intensities,
subclass ``Appearance``: every motion model, deformation, mask and prior then works with it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..image import Grid, Source, TemplatePlanes, blur
from ..model import Array, Geometry, Pose, principal_scales
from .crop import Crop
from .rendering import Rendering, blurred

_MOST_POINTS = 200 * 200  # a larger template is fitted at a coarser step: time grows faster than precision
_FEWEST_POINTS = 32 * 32
_FEWEST_ACROSS = 12  # points on a coarse grid's shorter side
_LOCAL = 4.0  # variance of the local mean's window, in grid pixels: wider sees further, and more shading


class Appearance:
    """The intensities themselves, in the template's principal colors. A fit finds their gain and shading.

    Attributes
    ----------
    colors
        How many of a grid's planes are fitted. The verdict checks the rest too.
    blurs
        The least and the most variance, in grid pixels, by which the image may be blurrier than the template.
    bending
        The stages of an elastic fit: grid points a side, cosines a side, and steps. Coarse grids see far;
        more cosines see finer bends.
    """

    blurs = (-math.inf, math.inf)
    bending = ((24, 8, 6), (48, 14, 7), (10**6, 18, 4))

    def __init__(self, template: TemplatePlanes) -> None:
        self.template, self.colors = template, template.colors
        self._grids: dict[float, tuple[Grid, Rendering]] = {}

    def template_features(self, step: float) -> Grid:
        """Return the template's features at every ``step``-th pixel."""
        return self.template.on_grid((step, step) if step > 1 else None)

    def image_features(self, crop: Crop, grid: Grid, points: Array, colors: slice) -> tuple[Array, Array]:
        """Return the image's features at a grid's image points, and how much of each point is data."""
        return crop.patch(grid, points, colors)

    def step_for(self, pose: Pose) -> float:
        """Return the finest step that is affordable, and not much finer than the image."""
        geometry = self.template.geometry
        shape, step = geometry.template_shape, 1
        points = max(self.template.area / math.prod(geometry.template_spacing), math.prod(shape) / 3)
        largest = float(principal_scales(geometry.linear(pose))[0])
        while min(shape) >= 16 * step:
            too_many = points > _MOST_POINTS * step**2
            too_fine = largest * step < 0.45 and points > 4 * _FEWEST_POINTS * step**2
            if not (too_many or too_fine):
                break
            step *= 2
        return step

    def step_near(self, points: int, finest: float) -> float:
        """Return the step of a grid with at least this many points a side, in octaves from the finest."""
        shape, step = self.template.geometry.template_shape, finest
        while math.sqrt(math.prod(shape)) >= 2 * step * points and min(shape) >= 2 * step * _FEWEST_ACROSS:
            step *= 2
        return step

    def read(self, source: Source, grid: Grid, pose: Pose, room: Geometry | None = None) -> Crop:
        """Read the pixels that ``image_features`` needs near a pose, or those under a larger ``room``."""
        return Crop.read(source, room or self.template.geometry, grid, pose)

    def grid(self, step: float) -> tuple[Grid, Rendering]:
        """Return the template's features, and their linearization before any blur. Both are kept."""
        if step not in self._grids:
            grid = self.template_features(step)
            self._grids[step] = (
                grid,
                Rendering.of(grid, self.colors, np.zeros((2, 2)), np.zeros(len(grid.modes))),
            )
        return self._grids[step]

    def compare(self, source: Source, pose: Pose, sign: float = 1.0, step: float | None = None) -> Comparison:
        """Set up the comparison of the template with the image near a pose."""
        grid, rendering = self.grid(step or self.step_for(pose))
        return Comparison(self, grid, self.read(source, grid, pose), rendering, sign)

    @cached_property
    def for_bending(self) -> Appearance:
        """The appearance to fit an elastic field to. A field is free enough to imitate uneven shading."""
        return _LocalDetail(self.template)


class _LocalDetail(Appearance):
    """Intensities less their local mean."""

    def template_features(self, step: float) -> Grid:
        grid = super().template_features(step)
        modes = local_detail(grid.modes, grid.support) if len(grid.modes) else grid.modes
        return replace(grid, pixels=local_detail(grid.pixels, grid.support), modes=modes)

    def image_features(self, crop: Crop, grid: Grid, points: Array, colors: slice) -> tuple[Array, Array]:
        patch, seen = super().image_features(crop, grid, points, colors)
        return local_detail(patch, seen), seen


def local_detail(planes: Array, weight: Array, window: float = _LOCAL) -> Array:
    """Return planes less their weighted mean in a window of this variance."""
    return planes - blur(planes * weight, window, window) / (blur(weight, window, window) + np.float32(1e-6))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The template and the image round one object, under one appearance and on one grid.

    Attributes
    ----------
    sign
        -1 if the image's contrast is reversed.
    """

    appearance: Appearance
    grid: Grid
    crop: Crop
    rendering: Rendering
    sign: float

    def patch(self, points: Array, colors: slice | None = None) -> tuple[Array, Array]:
        """Return the image's features, by default the fitted ones, with their contrast and blur matched."""
        patch, seen = self.appearance.image_features(
            self.crop, self.grid, points, colors or slice(self.appearance.colors)
        )
        return blurred(patch if self.sign > 0 else -patch, self.rendering.softening), seen
