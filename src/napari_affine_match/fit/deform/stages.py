"""What both deformations need: fits on coarser grids, and a way to weigh one fit against another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...image import Source, blur
from ...model import Array
from ..appearance import locally
from ..descent import Fit, unblurred
from ..grid import Crop, Grid, make_grid
from ..prepared import Prepared

_LOCAL = 4.0  # variance of the local mean's window, in grid pixels: wider sees further, and more shading
_FEWEST_ACROSS = 12  # points on a coarse grid's shorter side


def regridded(source: Source, fit: Fit, points: int) -> Fit:
    """Return something to pass as ``after``, so that the next fit has at least this many points a side.

    Blur is forgotten, because a fit without the deformation mistakes its misalignment for blur.
    """
    prepared, step = fit.prepared, fit.grid.step
    shape = prepared.geometry.template_shape
    while np.sqrt(np.prod(shape)) >= 2 * step * points and min(shape) >= 2 * step * _FEWEST_ACROSS:
        step *= 2
    grid = prepared.part(make_grid, step)
    crop = fit.crop if step == fit.grid.step else Crop.read(source, prepared.geometry, grid, fit.pose)
    return replace(fit, grid=grid, crop=crop, appearance=prepared.part(unblurred, grid))


def high_passed(fit: Fit) -> Fit:
    """Return something to pass as ``after``, so that the next fit compares only local detail.

    A field is free enough to imitate uneven shading or staining, and must not be tempted to.
    """
    grid, crop = fit.prepared.part(_detail_grid, fit.grid), _DetailCrop(**vars(fit.crop))
    return replace(fit, grid=grid, crop=crop, appearance=fit.prepared.part(unblurred, grid))


class _DetailCrop(Crop):
    def patch(self, grid: Grid, points: Array, colors: slice) -> tuple[Array, Array]:
        patch, seen = super().patch(grid, points, colors)
        return _detail(patch, seen), seen


def _detail_grid(_: Prepared, grid: Grid) -> Grid:
    modes = _detail(grid.modes, grid.support) if len(grid.modes) else grid.modes
    return replace(grid, pixels=_detail(grid.pixels, grid.support), modes=modes)


def _detail(planes: Array, weight: Array) -> Array:
    """Return planes less their weighted local mean."""
    return planes - blur(planes * weight, _LOCAL, _LOCAL) / (blur(weight, _LOCAL, _LOCAL) + np.float32(1e-6))


def _energy(fit: Fit) -> Array:
    """Return the local squared residual, with the appearance fitted, as it is not after a single step."""
    energy = np.zeros(fit.grid.shape, np.float32)
    for images, weight in zip(
        fit.normal.rows[:, fit.normal.layout.geometric :], fit.normal.robust, strict=True
    ):
        gram = ((images[:-1] * weight) @ images.T).astype(float)
        amounts = np.linalg.solve(gram[:, :-1] + np.diag(1e-5 * gram.diagonal() + 1e-12), gram[:, -1])
        energy += np.square(images[-1] - amounts.astype(np.float32) @ images[:-1]).reshape(energy.shape)
    return locally(fit.grid, energy * fit.seen)


def improvement(before: Fit, after: Fit) -> float:
    """Return the mean log ratio of two fits' local squared residuals, to which a cover adds nothing."""
    seen = np.minimum(before.seen, after.seen)
    floor = 0.1 * after.normal.variance
    ratio = (_energy(before) + floor) / (_energy(after) + floor)
    return float(np.vdot(seen, np.log(ratio)) / (seen.sum() + 1e-9))
