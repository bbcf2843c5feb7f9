"""Structure under the one descent: every motion model, mask and deformation works with it unchanged."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...image import Grid, Plane, Source, gradient
from ...model import Array, Geometry, Pose
from ..appearance import Appearance
from ..crop import Crop
from .colors import OwnColors
from .edges import DETAIL, ENERGY, ORIENTATION, features
from .template import TemplateStructure

_MOST_POINTS = 256  # a side
_SCALAR = 0.7  # the deviation of each of the orientation's two planes, which share one unit of variance


class Structure(Appearance):
    """Edge orientation, edge energy and local detail, each recomputed from the rectified image.

    Attributes
    ----------
    finest
        The step, in template pixels, of the finest grid on which the two pictures agree.
    """

    blurs = (0.0, 2.0)  # what two modalities share is smoother than either. More would hide a misalignment
    bending = ((64, 12, 8), (128, 18, 8), (256, 30, 8))

    def __init__(self, template: TemplateStructure, finest: float) -> None:
        super().__init__(template.planes)
        self._own, self.finest = template, finest
        self.colors = DETAIL.start + template.colors

    def step_for(self, pose: Pose) -> float:
        """Return the step at which the pictures were found to agree."""
        return self.finest

    def step_near(self, points: int, finest: float) -> float:
        """Return the step for about this many points a side: once bent, finer detail may agree."""
        return self._own.even_step(min(points, _MOST_POINTS))

    def template_features(self, step: float) -> Grid:
        """Return the template's features at every ``step``-th pixel."""
        geometry = Geometry(self.template.geometry.template_shape)
        rows, cols = (max(int(size / step), 4) for size in geometry.template_shape)
        origin = geometry.middle - step * (np.array([rows, cols]) - 1) / 2
        plane = Plane(np.zeros((1, rows, cols), np.float32), None, (origin[0], origin[1]), (step, step))
        points, ones = plane.coordinates(), np.ones(plane.shape, np.float32)
        grid = Grid(
            plane=plane,
            offsets=points - geometry.middle[:, None],
            pixels=plane.pixels,
            support=ones,
            variance=None,
            trust=ones,
            modes=np.zeros((0, self.colors, rows, cols), np.float32),
        )
        crop = self.read(self._own.source, grid, geometry.pose(np.eye(2), geometry.middle), geometry)
        planes, seen = _features(crop, grid, points)
        return replace(grid, pixels=planes, support=seen)

    def read(self, source: Source, grid: Grid, pose: Pose, room: Geometry | None = None) -> Crop:
        """Read the image near a pose in its own colors, at twice the grid's resolution."""
        halved = replace(grid, plane=replace(grid.plane, step=(grid.step / 2, grid.step / 2)))
        return super().read(OwnColors.of(source), halved, pose, room)

    def image_features(self, crop: Crop, grid: Grid, points: Array, colors: slice) -> tuple[Array, Array]:
        """Return the image's features, with its energy and detail mixed to imitate each of the template's.

        So a stain may change its color or its sign, and an edge in one picture may be a line in the other.
        """
        planes, seen = _features(crop, grid, points)
        ours, theirs = (each[ENERGY:].reshape(-1, seen.size) for each in (grid.pixels, planes))
        products = theirs @ theirs.T
        mixing = np.linalg.solve(
            products + (0.05 * products.max() + 1e-6) * np.eye(len(theirs)), theirs @ ours.T
        )
        mixed = (mixing / (np.linalg.norm(mixing, axis=0) + 1e-12)).T.astype(np.float32) @ theirs
        return np.concatenate([planes[ORIENTATION], mixed.reshape(-1, *seen.shape)])[colors], seen

    @cached_property
    def for_bending(self) -> Appearance:
        """Itself: shading is already taken out."""
        return self


def _features(crop: Crop, grid: Grid, points: Array) -> tuple[Array, Array]:
    """Return the features at a grid's image points, weighted so that a residual counts alike in each."""
    rows, cols = grid.shape
    relative = (points - points[:, :1]).astype(np.float32).reshape(2, rows, cols)
    down, across = gradient(relative) / 4
    fine = np.empty((2, rows, 2, cols, 2))
    for y, x in np.ndindex(2, 2):
        fine[:, :, y, :, x] = relative + (2 * y - 1) * down + (2 * x - 1) * across
    picture = crop.at(fine.reshape(2, -1) + points[:, :1]).reshape(-1, 2 * rows, 2 * cols)
    seen = grid.support * crop.plane.coverage(crop.plane.to_local(points)).reshape(rows, cols)
    planes = features(picture, seen)
    planes[ENERGY:] *= _SCALAR
    return planes, seen
