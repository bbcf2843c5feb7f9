"""What the template should look like in the image: its blur, gain, shading and modes of variation."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..image import Grid, blur, gradient
from ..model import Array, Pair

_SLIGHT_SHARPNESS = 0.25  # grid pixels squared. Up to here a sharper image is modeled, not blurred
_WIDEST_BLUR = 0.12  # standard deviation, as a share of the template's size; more would match anything


@dataclass(frozen=True, eq=False)
class Rendering:
    """The template at one blur, and the images whose sum models the patch.

    Attributes
    ----------
    spread
        The 2 x 2 covariance, in grid pixels, by which the image is blurrier than the template.
    softening
        The part of it that is negative, and so is applied to the patch.
    reference
        (colors, rows, cols): the template after the positive part, with its modes.
    slopes
        (2, colors, points): its gradient, per template pixel.
    bends
        (3, colors, points): its change with the covariance's rows, columns and cross term.
    modes
        (modes, colors, points).
    texture
        (rows, cols): the squared gradient per grid pixel, averaged as the residuals are.
    trust
        (rows, cols): how far the reference can be believed.
    """

    spread: Array
    softening: Array
    coefficients: Array
    reference: Array
    slopes: Array
    bends: Array
    modes: Array
    texture: Array
    trust: Array

    @classmethod
    def of(
        cls, grid: Grid, colors: int, spread: Array, coefficients: Array, limits: Pair = (-math.inf, math.inf)
    ) -> Rendering:
        """Blur the template, with these amounts of its modes, to match an image."""
        widening = softening = spread
        if spread.any():
            variances, axes = np.linalg.eigh(spread)
            widest = _WIDEST_BLUR**2 * grid.area
            variances = np.minimum(np.maximum(variances, max(-widest, limits[0])), min(widest, limits[1]))
            widening = axes * np.maximum(variances, 0) @ axes.T
            softening = axes * (-variances * (variances < -_SLIGHT_SHARPNESS)) @ axes.T
        reference, modes = blurred(grid.pixels[:colors], widening), blurred(grid.modes[:, :colors], widening)
        if len(modes):
            reference = reference + np.tensordot(coefficients.astype(np.float32), modes, 1)
        slopes, bends = derivatives(reference)
        texture = locally(grid, np.square(slopes[:, 0]).sum(0))
        flat = (colors, reference[0].size)
        return cls(
            widening - softening,
            softening,
            coefficients,
            reference,
            slopes.reshape(2, *flat) / np.float32(grid.step),
            bends.reshape(3, *flat),
            modes.reshape(len(modes), *flat),
            texture,
            _clear_of_edges(grid, widening + softening),
        )


def blurred(planes: Array, covariance: Array) -> Array:
    """Blur planes by a 2 x 2 covariance."""
    (rows, cross), (_, cols) = covariance.tolist()
    return blur(planes, rows, cols, cross) if planes.size else planes


def locally(grid: Grid, values: Array) -> Array:
    """Average over the neighborhood by which cover is judged."""
    variance = min(max(values.size / 2500, 1.0), 6.0)
    return blur(values, variance, variance)


def derivatives(planes: Array) -> tuple[Array, Array]:
    """Return the gradient, to fourth order, and the change per unit of blur covariance."""
    down, across = (4 * (blur(planes, *variances) - planes) for variances in ((0.25, 0), (0, 0.25)))
    slopes = np.array([gradient(planes - down / 3, 0), gradient(planes - across / 3, 1)])
    return slopes, np.array([down, across, gradient(slopes[0], 1)])


def _clear_of_edges(grid: Grid, variance: Array) -> Array:
    """Return a weight that falls where a blur of this covariance reaches past the template's mask."""
    rows, cols = variance[0, 0] + 0.3 * grid.masked, variance[1, 1] + 0.3 * grid.masked
    if max(rows, cols) < 0.05:
        return grid.trust
    padded = np.zeros((grid.shape[0] + 2, grid.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1] = grid.support
    unknown = 1 - blur(padded, rows, cols)[1:-1, 1:-1]
    return grid.trust / (1 + np.square(np.square(unknown * 8)))
