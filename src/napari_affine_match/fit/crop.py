"""The image round one object, as the fit samples it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..image import LEVEL_BLUR, Box, Grid, Plane, Source, read_precisely, sample, spline_coefficients
from ..model import Array, Geometry, Pose, principal_scales

_SENSOR_BLUR = 0.35  # of a stored pixel, in its own widths. Less passes more noise; more blunts the fit
_OVERSAMPLED = 0.63  # of a coarse grid's step. A coarser crop aliases, which pulls a fit onto its pixels
_SLACK = 0.08  # of the object's size: how far a fit may move before it leaves the pixels that were read


@dataclass(frozen=True, eq=False)
class Crop:
    """The image round one object, ready to be sampled on a grid at any pose near the first.

    ``placement_std`` is how well the plane's place in the image is known, in image pixels.
    """

    plane: Plane
    coefficients: Array
    placement_std: float = 0.0

    @classmethod
    def read(cls, source: Source, geometry: Geometry, grid: Grid, pose: Pose) -> Crop:
        """Read the pixels that a pose needs, blurred as the grid's pixels would integrate them."""
        low, high = geometry.bounds(pose)
        stride = geometry.linear(pose) * grid.step
        finest = float(principal_scales(stride)[1])
        box = Box.around(low, high, 6 + 2 * finest + _SLACK * float((high - low).max()), source.shape)
        plane, placement_std = read_precisely(source, box, finest, math.prod(geometry.template_shape))
        while 2 * max(plane.step) <= finest * (0.9 if grid.step == 1 else _OVERSAMPLED):
            plane = plane.resampled((2 * plane.step[0], 2 * plane.step[1]))
        wanted = (
            (_SENSOR_BLUR if grid.step == 1 else LEVEL_BLUR) ** 2 * (stride**2).sum(1) / np.square(plane.step)
        )
        down, across = np.maximum(
            wanted - (_SENSOR_BLUR if plane.step == (1, 1) else LEVEL_BLUR) ** 2, 0
        ).tolist()
        return cls(plane, spline_coefficients(plane.pixels, (down, across)), placement_std)

    def at(self, points: Array) -> Array:
        """Return the (colors, N) image at (2, N) image points."""
        return sample(self.coefficients, self.plane.to_local(points))

    def patch(self, grid: Grid, points: Array, colors: slice) -> tuple[Array, Array]:
        """Return the (colors, rows, cols) image at the grid's image points, and how much of each is data."""
        local = self.plane.to_local(points)
        patch = sample(self.coefficients[colors], local).reshape(-1, *grid.shape)
        return patch, grid.support * self.plane.coverage(local).reshape(grid.shape)
