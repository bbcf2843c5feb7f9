"""What both deformations need: fits on coarser grids, and a way to weigh one fit against another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...image import Source
from ...model import Array
from ..appearance import Appearance, Comparison
from ..descent import Fit
from ..rendering import locally


def regridded(source: Source, plain: Fit, points: int, appearance: Appearance | None = None) -> Comparison:
    """Return a fit's comparison on a grid with at least this many points a side, or under another appearance.

    Blur is forgotten, because a fit without the deformation mistakes its misalignment for blur.
    """
    compared = plain.compared
    appearance = appearance or compared.appearance
    step = appearance.step_near(points, plain.grid.step)
    if step != plain.grid.step:
        return appearance.compare(source, plain.pose, compared.sign, step)
    grid, rendering = appearance.grid(step)
    return replace(compared, appearance=appearance, grid=grid, rendering=rendering)


def _energy(fit: Fit) -> Array:
    """Return the squared residual, with the appearance fitted, as it is not after a single step."""
    energy = np.zeros(fit.grid.shape, np.float32)
    for images, weight in zip(
        fit.normal.rows[:, fit.normal.unknowns.geometric :], fit.normal.robust, strict=True
    ):
        gram = ((images[:-1] * weight) @ images.T).astype(float)
        amounts = np.linalg.solve(gram[:, :-1] + np.diag(1e-5 * gram.diagonal() + 1e-12), gram[:, -1])
        energy += np.square(images[-1] - amounts.astype(np.float32) @ images[:-1]).reshape(energy.shape)
    return energy * fit.residuals.seen


def unexplained(fit: Fit, weight: Array) -> float:
    """Return the share of a patch's weighted energy that a fit leaves. The patch must be free of shading."""
    return (
        float(
            np.vdot(weight, _energy(fit)) / (np.vdot(weight, np.square(fit.residuals.patch).sum(0)) + 1e-12)
        )
        + 1e-12
    )


def improvement(before: Fit, after: Fit) -> float:
    """Return the mean log ratio of two fits' local squared residuals, to which a cover adds nothing."""
    seen = np.minimum(before.residuals.seen, after.residuals.seen)
    floor = 0.1 * after.normal.variance
    ratio = (locally(before.grid, _energy(before)) + floor) / (locally(after.grid, _energy(after)) + floor)
    return float(np.vdot(seen, np.log(ratio)) / (seen.sum() + 1e-9))
