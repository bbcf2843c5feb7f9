"""A smooth displacement field, for tissue that does not move in one radial wave."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from .types import Array

_SPAN = 1.4  # of the cosines, in templates: more frees the edges, less resolves finer bends
_SMOOTHNESS = 6.0  # Matern's nu: higher suits gentle warps, lower allows a kink
_FOLD_SAMPLES = 5  # for each cosine, at which folding is checked
_MANY_POINTS = 500  # above this, the recurrence for cos(n x) is quicker than float64 cosines
_LEAST_AREA = 0.1  # share of its affine area that every part keeps: the margin for folds between samples


@dataclass(frozen=True, eq=False)
class Elastic:
    """``D`` as a sum of products of cosines, under a Gaussian prior that favors the long ones.

    Attributes
    ----------
    coefficients
        (2, down, across), in image pixels: for each axis of the displacement, one for each pair of cosines.
    template_shape
        The (rows, cols) that the field covers.
    stiffness
        The prior expects a slope of ``1 / stiffness``: at 20, parts stretch or slide by about 5%.
    length
        The distance, in template pixels, over which the prior expects points to move together.
    """

    coefficients: Array
    template_shape: tuple[int, int]
    stiffness: float
    length: float

    @property
    def parameters(self) -> Array:
        """The coefficients, as one vector."""
        return self.coefficients.ravel()

    def with_parameters(self, values: Array) -> Elastic:
        """Return the field with these coefficients."""
        return replace(self, coefficients=values.reshape(self.coefficients.shape))

    def with_terms(self, terms: tuple[int, int]) -> Elastic:
        """Return the field with this many cosines along each axis, dropping the shortest or adding zeros."""
        kept = self.coefficients[:, : terms[0], : terms[1]]
        return replace(
            self, coefficients=np.pad(kept, [(0, n) for n in np.subtract((2, *terms), kept.shape)])
        )

    def displacement(self, offsets: Array) -> Array:
        """Return ``D`` at (2, N) offsets."""
        down, across = self._cosines(*offsets)
        return np.einsum("aik,ik->ak", self.coefficients.astype(down.dtype) @ across, down)

    def on_grid(self, rows: Array, cols: Array) -> Array:
        """Return ``D`` as (2, rows, cols), far more quickly than point by point."""
        down, across = self._cosines(rows, cols)
        return down.T @ self.coefficients.astype(down.dtype) @ across

    def plus(self, rows: Array, cols: Array, extra: Array) -> Elastic:
        """Return this field with a smooth one added, which is given as (2, rows, cols)."""
        down, across = (np.linalg.pinv(each.T, 1e-3) for each in self._cosines(rows, cols))
        return replace(self, coefficients=self.coefficients + down @ extra @ across.T)

    def project(self, rows: Array, cols: Array, forces: Array) -> Array:
        """Sum (..., 2, rows, cols) values against each term, giving (..., parameters)."""
        down, across = self._cosines(rows, cols)
        return (down @ forces @ across.T).reshape(*forces.shape[:-3], -1)

    def gram(self, rows: Array, cols: Array, tensor: Array) -> Array:
        """Return the coefficients' curvature, from the gradient's (2, 2, rows, cols) outer products."""
        down, across = (
            (each[:, None] * each).reshape(-1, each.shape[1]) for each in self._cosines(rows, cols)
        )
        _, m, n = self.coefficients.shape
        sums = (down @ tensor @ across.T).reshape(2, 2, m, m, n, n)
        return sums.transpose(0, 2, 4, 1, 3, 5).reshape(2 * m * n, -1)

    @cached_property
    def prior_std(self) -> Array:
        """The prior's standard deviation for each parameter: a Matern spectrum."""
        down, across = self._frequencies
        squared = down[:, None] ** 2 + across**2
        power = (1 + squared * self.length**2 / (2 * _SMOOTHNESS)) ** -(_SMOOTHNESS + 1)
        power[0, 0] = power[-1, -1]  # a constant is the pose's own translation
        slope = math.sqrt(np.sum(power * squared) / 2)
        # A cosine's mean square is a half, and the constant's is one.
        variance = power * np.outer(1 + (down > 0), 1 + (across > 0))
        return np.tile(np.sqrt(variance).ravel(), 2) / (slope * self.stiffness)

    def folds(self, linear: Array) -> bool:
        """Tell whether any part of the template is turned over, or nearly."""
        rows, cols = (
            np.linspace(-size / 2, size / 2, _FOLD_SAMPLES * terms)
            for size, terms in zip(self.template_shape, self.coefficients.shape[1:], strict=True)
        )
        slopes = np.gradient(self.on_grid(rows, cols), rows[1] - rows[0], cols[1] - cols[0], axis=(1, 2))
        (a, b), (c, d) = np.swapaxes(slopes, 0, 1) + linear[..., None, None]
        return bool(np.min((a * d - b * c) / np.linalg.det(linear)) < _LEAST_AREA)

    @cached_property
    def _frequencies(self) -> list[Array]:
        sizes = zip(self.template_shape, self.coefficients.shape[1:], strict=True)
        return [np.arange(terms) * math.pi / (_SPAN * size) for size, terms in sizes]

    def _cosines(self, rows: Array, cols: Array) -> list[Array]:
        """Return each axis's (terms, points) cosines. Past their span they stay level."""
        cosines = []
        for offsets, size, frequencies in zip(
            (rows, cols), self.template_shape, self._frequencies, strict=True
        ):
            kind = np.result_type(offsets, np.float32)
            along = np.minimum(np.maximum(offsets + _SPAN * size / 2, 0), _SPAN * size)
            if kind == np.float32 or len(along) < _MANY_POINTS or len(frequencies) < 2:
                cosines.append(np.cos(frequencies.astype(kind)[:, None] * along))
            else:
                cosines.append(chebvander(np.cos(frequencies[1] * along), len(frequencies) - 1).T)
        return cosines

    def __repr__(self) -> str:
        field = self.on_grid(*(np.linspace(-size / 2, size / 2, 33) for size in self.template_shape))
        largest = np.hypot(*field).max()
        return f"Elastic(up to {largest:.2f} px, stiffness={self.stiffness:.3g}, length={self.length:.3g})"
