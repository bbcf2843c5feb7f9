"""The paper's local deformation: the radial wave of equation (2), with its prior (4)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .motion import principal_scales
from .priors import Penalty, Prior, gaussian
from .types import Array, Pair


@dataclass(frozen=True)
class Wave:
    """``D(p) = amplitude * cos(2 pi * wavenumber * |p - c - center|)``. Each attribute is a (row, col) pair.

    Attributes
    ----------
    amplitude
        The paper's ``beta`` and ``alpha``, in image pixels.
    wavenumber
        ``k_y`` and ``k_x``, in cycles per template pixel.
    center
        ``y_0`` and ``x_0``, in template pixels from the template's center.
    """

    amplitude: Pair
    wavenumber: Pair
    center: Pair = (0.0, 0.0)

    @property
    def parameters(self) -> Array:
        """The amplitudes, the wavenumbers and the center."""
        return np.array([*self.amplitude, *self.wavenumber, *self.center], float)

    @staticmethod
    def of(values: Array) -> Wave:
        """Return the wave with these ``parameters``. A wavenumber's sign has no effect, so it is dropped."""
        down, across, k_down, k_across, row, col = values.tolist()
        return Wave((down, across), (abs(k_down), abs(k_across)), (row, col))

    def with_parameters(self, values: Array) -> Wave:
        """Return a wave with other parameters."""
        return Wave.of(values)

    def displacement(self, offsets: Array) -> Array:
        """Equation (2) at (2, N) offsets."""
        amplitude, wavenumber, center = self._columns(offsets)
        return amplitude * np.cos(math.tau * wavenumber * _length(offsets - center))

    def descent(self, offsets: Array, gradient: Array) -> Array:
        """Return the (6, N) products of the image gradient with the wave's Jacobian."""
        amplitude, wavenumber, center = self._columns(offsets)
        spokes = offsets - center
        distance = _length(spokes)
        phase = math.tau * wavenumber * distance
        swing = math.tau * amplitude * np.sin(phase) * gradient
        outward = np.sum(swing * wavenumber, 0) / np.maximum(distance, 1e-9)
        return np.concatenate([np.cos(phase) * gradient, -swing * distance, outward * spokes])

    def penalty(self, prior: Prior) -> Penalty:
        """Equation (4). The center is uniform, so it adds nothing."""
        normal = gaussian(self.parameters[:4], np.repeat([prior.amplitude_std, prior.wavenumber_std], 2))
        gradient, curvature = np.zeros(6), np.zeros((6, 6))
        gradient[:4], curvature[:4, :4] = normal.gradient, normal.curvature
        return Penalty(normal.value, gradient, curvature)

    def folds(self, linear: Array) -> bool:
        """Tell whether the wave's steepest slope reaches the smaller singular value of ``linear``."""
        slope = math.tau * math.hypot(*np.multiply(self.amplitude, self.wavenumber))
        return bool(slope >= principal_scales(linear)[1])

    def _columns(self, offsets: Array) -> Array:
        return self.parameters.reshape(3, 2, 1).astype(np.result_type(offsets, np.float32))

    def __repr__(self) -> str:
        return (
            "Wave(amplitude=({:.3f}, {:.3f}), wavenumber=({:.5f}, {:.5f}), center=({:.2f}, {:.2f}))"
        ).format(*self.parameters)


def _length(vectors: Array) -> Array:
    return np.sqrt(vectors[0] ** 2 + vectors[1] ** 2)
