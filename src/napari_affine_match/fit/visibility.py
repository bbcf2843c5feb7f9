"""Which pixels show the object, judged by their residuals, and how much each residual is worth."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..image import Grid
from ..model import Array
from .rendering import locally

_SAMPLES = 800  # pixels on which quantiles are taken
_TYPICAL = 0.35  # the quantile taken as uncovered, so up to about 60% of an object may be hidden
_TOLERANCE = 3.0  # of the typical squared residual. Looser lets a cover pull; tighter wastes noisy pixels
_LEAST_SLIP = 0.01  # squared pixels of misalignment that are never taken for cover
_MOST_SLIP = 2.0  # and that are never excused: more would take a textured cover for misalignment
_PLAIN_MISFIT = 0.08  # of the template's variance: a smaller residual is not reported as cover


@dataclass(frozen=True, eq=False)
class Visibility:
    """The local squared residual, what an uncovered pixel would have, and the resulting weight."""

    energy: Array
    expected: Array
    weight: Array

    @classmethod
    def of(cls, grid: Grid, residual: Array, seen: Array, texture: Array, gain: float) -> Visibility:
        """Judge (colors, rows, cols) residuals."""
        energy = np.square(residual).sum(0) if len(residual) > 1 else np.square(residual[0])
        few = (slice(None, None, max(math.isqrt(seen.size // _SAMPLES), 1)),) * 2
        if seen.min() == 1:
            energy = locally(grid, energy)
            some, sharpness = energy[few].ravel(), texture[few].ravel()
        else:
            energy = locally(grid, energy * seen) / (locally(grid, seen) + np.float32(1e-6))
            inside = seen[few] >= 0.5 * seen[few].max()
            some, sharpness = energy[few][inside], texture[few][inside]
        typical = _quantile(some, _TYPICAL)
        # Sharp detail is never reproduced exactly, so its residuals are large without any cover.
        sharp = sharpness >= sharpness.mean()
        slip = _TOLERANCE * _quantile(
            (some[sharp] - typical) / (sharpness[sharp] + np.float32(1e-12)), _TYPICAL
        )
        slip = min(max(slip, _LEAST_SLIP * gain**2), _MOST_SLIP * gain**2)
        floor = _TOLERANCE * typical + 1e-6 * gain**2 * grid.contrast + 1e-20
        expected = np.float32(slip) * texture + np.float32(floor)
        return cls(energy, expected, seen * _below(energy, expected))

    def uncovered(self, contrast: float) -> Array:
        """Return each pixel's probability of showing the object, whose variance in the image is given."""
        return _below(self.energy, 2 * self.expected + np.float32(_PLAIN_MISFIT * contrast))


def _quantile(values: Array, share: float) -> float:
    rank = int(share * values.size)
    return float(np.partition(values, rank)[rank]) if values.size else 0.0


def _below(energy: Array, limit: Array) -> Array:
    """A soft step from 1 to 0, flat enough at first not to follow the noise."""
    return 1 / (1 + np.square(np.square(np.minimum(energy / limit, 1e3))))


def correlation_area(residual: Array, weight: Array) -> float:
    """Return how many neighboring residuals are worth one independent one."""
    weighted, area = residual * weight, 1.0
    total = np.vdot(weighted, weighted) + 1e-30
    for step in (1, weight.shape[1]):
        lagged = float(np.vdot(weighted.ravel()[step:], weighted.ravel()[:-step]) / total)
        # For a Gaussian autocorrelation, the sum over all lags follows from the first.
        area *= max(1 + 2 * max(lagged, 0), np.sqrt(np.pi / -np.log(min(max(lagged, 1e-9), 0.99))))
    return float(area)
