"""Which pixels show the object, judged by their residuals, and how much each residual is worth."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..image import Grid
from ..model import Array, kernel
from .rendering import locally

_SAMPLES = 800  # pixels on which quantiles are taken
_TYPICAL = 0.35  # the quantile taken as uncovered, so up to about 60% of an object may be hidden
_TOLERANCE = 3.0  # of the typical squared residual. Looser lets a cover pull; tighter wastes noisy pixels
_LEAST_SLIP = 0.01  # squared pixels of misalignment that are never taken for cover
_MOST_SLIP = 2.0  # and that are never excused: more would take a textured cover for misalignment
_PLAIN_MISFIT = 0.08  # of the template's variance: a smaller residual is not reported as cover


@dataclass(frozen=True, eq=False)
class Visibility:
    """The local squared residual and the resulting weight. Uncovered, it is ``slip * texture + floor``."""

    energy: Array
    texture: Array
    slip: float
    floor: float
    weight: Array

    @classmethod
    def of(cls, grid: Grid, residual: Array, seen: Array, texture: Array, gain: float) -> Visibility:
        """Judge (colors, rows, cols) residuals."""
        gain = float(gain)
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
        slip = _TOLERANCE * _quantile(_slips(some, sharpness, typical), _TYPICAL)
        slip = min(max(slip, _LEAST_SLIP * gain**2), _MOST_SLIP * gain**2)
        floor = _TOLERANCE * typical + 1e-6 * gain**2 * grid.contrast + 1e-20
        return cls(energy, texture, slip, floor, _below(energy, texture, slip, floor) * seen)

    def uncovered(self, contrast: float) -> Array:
        """Return each pixel's probability of showing the object, whose variance in the image is given."""
        return _below(self.energy, self.texture, 2 * self.slip, 2 * self.floor + _PLAIN_MISFIT * contrast)


def _quantile(values: Array, share: float) -> float:
    rank = int(share * values.size)
    return float(np.partition(values, rank)[rank]) if values.size else 0.0


@kernel
def _slips(energy: Array, texture: Array, typical: float) -> Array:
    """Return the squared slip that would explain each residual, where the texture is above its mean."""
    slips, count, mean = np.empty(energy.size, np.float32), 0, 0.0
    for sharpness in texture:
        mean += sharpness / texture.size
    for i in range(energy.size):
        slips[count] = (energy[i] - typical) / (texture[i] + 1e-12)
        count += texture[i] >= mean
    return slips[:count]


@kernel
def _below(energy: Array, texture: Array, slip: float, floor: float) -> Array:
    """A soft step from 1 to 0, flat enough at first not to follow the noise."""
    out = np.empty_like(energy)
    energies, textures, steps, one = energy.reshape(-1), texture.reshape(-1), out.reshape(-1), np.float32(1)
    for i in range(energy.size):
        ratio = min(energies[i] / (np.float32(slip) * textures[i] + np.float32(floor)), np.float32(1e3))
        steps[i] = one / (one + ratio * ratio * ratio * ratio)
    return out


@kernel
def correlation_area(residual: Array, weight: Array) -> float:
    """Return how many neighboring residuals, of a flattened plane, are worth one independent one."""
    flat, area, sums = weight.reshape(-1), 1.0, np.zeros(3)
    for lag, step in enumerate((0, 1, weight.shape[1])):
        total, ahead = np.float32(0), np.uintp(step)
        for i in range(flat.size - step):
            total += residual[i] * flat[i] * residual[ahead + np.uintp(i)] * flat[ahead + np.uintp(i)]
        sums[lag] = total
    for lagged in sums[1:]:
        # For a Gaussian autocorrelation, the sum over all lags follows from the first.
        share = min(max(lagged / (sums[0] + 1e-30), 1e-9), 0.99)
        area *= max(1 + 2 * share, math.sqrt(math.pi / -math.log(share)))
    return area
