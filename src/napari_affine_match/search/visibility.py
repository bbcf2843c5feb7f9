"""Which pixels show the object, judged by their residuals, and how much each residual is worth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model.types import Array
from .appearance import locally
from .grid import Grid

_TYPICAL = 0.35  # the quantile taken as uncovered, so up to about 60% of an object may be hidden
_TOLERANCE = 3.0  # of the typical squared residual. Looser lets a cover pull; tighter wastes noisy pixels
_LEAST_SLIP = 0.01  # squared pixels of misalignment that are never taken for cover
_MOST_SLIP = 0.1  # and that are never excused: more would take a textured cover for misalignment
_PLAIN_MISFIT = 0.08  # of the template's variance: a smaller residual is not reported as cover


@dataclass(frozen=True, eq=False)
class Visibility:
    """The local squared residual, what an uncovered pixel would have, and the resulting weight."""

    energy: Array
    expected: Array
    weight: Array

    @classmethod
    def of(
        cls, grid: Grid, residual: Array, seen: Array, texture: Array, gain: float, before: Array
    ) -> Visibility:
        """Judge (colors, rows, cols) residuals. ``before`` is the weight that they were fitted with."""
        energy = np.square(residual).sum(0) if len(residual) > 1 else np.square(residual[0])
        if seen is grid.support and not grid.masked:
            energy = locally(grid, energy)
            some = energy[::3, ::3].flatten()
        else:
            energy = locally(grid, energy * seen) / (locally(grid, seen) + np.float32(1e-6))
            some = energy[::2, ::2][seen[::2, ::2] > 0.5 * seen[::2, ::2].max()]
        rank = int(_TYPICAL * some.size)
        typical = float(np.partition(some, rank)[rank]) if some.size else 0.0
        # Sharp detail is never reproduced exactly, so its residuals are large without any cover.
        leverage = before * texture
        slip = (np.vdot(leverage, energy) - typical * leverage.sum()) / (np.vdot(leverage, texture) + 1e-20)
        floor = _TOLERANCE * typical + 1e-6 * gain**2 * grid.contrast + 1e-20
        expected = np.float32(
            min(max(slip, _LEAST_SLIP * gain**2), _MOST_SLIP * gain**2)
        ) * texture + np.float32(floor)
        return cls(energy, expected, seen / (1 + np.square(np.minimum(energy / expected, 1e6))))

    def uncovered(self, contrast: float) -> Array:
        """Return each pixel's probability of showing the object, whose variance in the image is given."""
        excess = self.energy / (2 * self.expected + np.float32(_PLAIN_MISFIT * contrast))
        return 1 / (1 + np.minimum(excess, 1e3) ** 4)


def correlation_area(residual: Array, weight: Array) -> float:
    """Return how many neighboring residuals are worth one independent one."""
    weighted, area = residual * weight, 1.0
    total = np.vdot(weighted, weighted) + 1e-30
    for step in (1, weight.shape[1]):
        lagged = float(np.vdot(weighted.ravel()[step:], weighted.ravel()[:-step]) / total)
        # For a Gaussian autocorrelation, the sum over all lags follows from the first.
        area *= max(1 + 2 * max(lagged, 0), np.sqrt(np.pi / -np.log(min(max(lagged, 1e-9), 0.99))))
    return float(area)
