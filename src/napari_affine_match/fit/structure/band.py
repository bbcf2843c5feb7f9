"""The template's structure at one fineness, and how far a patch of an image agrees with it beyond chance."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from ...image import Pyramid, gradient
from ...model import Array, Pair, kernel
from .edges import ENERGY, ORIENTATION, independence
from .sampling import as_poses, patches

# What a squared z score counts beside the orientation's: that of edges on edges, of the leading colors'
# detail, and of any other pairing. More finds pictures that share only that, and lets in more chance.
_ENERGY_WEIGHT, _DETAIL_WEIGHT, _OTHER_WEIGHT = 0.45, 0.4, 0.12
_LAGS = np.array([(y, x) for y in range(4) for x in range(-3, 4) if (y, x) >= (0, 0) and y * y + x * x <= 10])
_TAPER = 0.8  # of the lags' products, which keeps their sum positive
_LEAST_VARIANCE = 1e-3  # of a chance agreement: less is a flat patch
_LEAST_Z = 1.5  # a step is as short as if the orientations agreed at least this well


class Band(NamedTuple):
    """The template's features on one grid, with every plane flattened.

    Attributes
    ----------
    step, shape
        Of the grid. The step is in template pixels.
    support
        The mask.
    design
        (features, 1 + moves, points): each plane, weighted by its ``independence``, then its change under
        each of the ``MOVES`` at a fixed contrast.
    bends
        (features, moves, moves): the curvature of each plane's correlation with itself.
    chance
        (features, lags): what turns a patch's autocovariance into the variance of a chance agreement.
    """

    step: Array
    shape: tuple[int, int]
    support: Array
    design: Array
    bends: Array
    chance: Array

    def poses(self, candidates: Array) -> Array:
        """Return where candidates put this grid."""
        return as_poses(candidates["linear"] * self.step, candidates["center"])


def band_of(template: Pyramid, middle: Array, extent: tuple[int, int], step: Pair) -> Band:
    """Put the part of a template that has this middle and extent on a grid."""
    rows, cols = (max(math.floor(size / length + 0.01), 4) for size, length in zip(extent, step, strict=True))
    (planes,), (seen,) = patches(template, as_poses(np.diag(step)[None], middle), (rows, cols))
    planes *= independence(planes)
    flat = planes.reshape(len(planes), -1)
    down, across = gradient(planes).reshape(2, *flat.shape)
    y, x = np.indices((rows, cols), float32).reshape(2, -1) - np.array([[rows - 1], [cols - 1]], float32) / 2
    turn, zoom = across * y - down * x, down * y + across * x
    design = np.stack([flat, down, across, turn, zoom, down * y - across * x, down * x + across * y], 1)
    along = design[:, 1:] @ flat[..., None] / (np.vecdot(flat, flat) + 1e-12)[:, None, None]
    design[:, 1:] -= along * flat[:, None]
    products = (design @ design.swapaxes(1, 2)).astype(float)
    products[ORIENTATION] = products[ORIENTATION].sum(0)
    bends = products[:, 1:, 1:] / (products[:, :1, :1] + 1e-12)
    chance = chance_weights(flat, cols, float(seen.sum()))
    return Band(np.array(step, float), (rows, cols), seen.ravel(), design, bends, chance)


def chance_weights(planes: Array, cols: int, area: float) -> Array:
    """Return what turns a patch's autocovariance into the variance of its chance products with each plane."""
    chance = _autocovariance(planes, cols) / (area + 1e-6)
    chance[:, 1:] *= 2 * _TAPER
    return chance


def z_scores(ours: Array, chance: Array, theirs: Array, cols: int) -> Array:
    """Return the z score of each pairing of two sets of flattened planes."""
    variances = chance @ _autocovariance(theirs, cols).T
    return ours @ theirs.T / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))


@kernel
def _dot(first: Array, second: Array) -> float32:
    total = float32(0)
    for i in range(second.size):
        total += first[i] * second[i]
    return total


@kernel
def _autocovariance(planes: Array, cols: int) -> Array:
    """Return (planes, lags) sums of products. Rows are run together, which adds only a little noise."""
    out = np.empty((len(planes), len(_LAGS)), float32)
    for plane in range(len(planes)):
        for lag in range(len(_LAGS)):
            out[plane, lag] = _dot(planes[plane], planes[plane, abs(_LAGS[lag, 0] * cols + _LAGS[lag, 1]) :])
    return out


@kernel
def _add_term(z: Array, weight: float, least: float, bends: Array, normal: Array) -> float:
    """Return the evidence of a z score, given with its slopes, and add its derivatives to ``normal``."""
    for k in range(6):
        normal[k, 6] += weight * z[0] * z[k + 1]
        for m in range(6):
            normal[k, m] += weight * max(z[0] ** 2, least**2) * bends[k, m]
    return weight * z[0] ** 2 / 2


@kernel
def agreement(band: Band, theirs: Array, normal: Array) -> float:
    """Return the evidence of a patch's (features, points): its log likelihood ratio against chance.

    That is half the weighted sum of squared z scores. Each is a sum of products over its standard deviation
    between unrelated pictures with the same autocorrelations (Bartlett's formula), so two long edges that
    line up count for little. The (6, 7) ``normal`` gets the negative Hessian and the gradient by the moves.
    """
    design, chance, lags, z = band.design, band.chance, _autocovariance(theirs, band.shape[1]), np.empty(7)
    normal[:] = 0
    deviation = math.sqrt(max(_dot(lags[0], chance[0]) + _dot(lags[1], chance[1]), _LEAST_VARIANCE))
    for k in range(7):
        z[k] = (_dot(theirs[0], design[0, k]) + _dot(theirs[1], design[1, k])) / deviation
    z[0] = max(z[0], 0.0)
    evidence = _add_term(z, 1.0, _LEAST_Z, band.bends[0], normal)
    # Besides edges on edges, any plain feature of the image may show any of the template's, with
    # either sign: a stain in another color, or a bright nucleus where the other picture is smooth.
    for i in range(ENERGY, len(theirs)):
        for j in range(ENERGY, len(design)):
            deviation = math.sqrt(max(_dot(lags[i], chance[j]), _LEAST_VARIANCE))
            for k in range(7):
                z[k] = _dot(theirs[i], design[j, k]) / deviation
            weight = _DETAIL_WEIGHT if i == j == ENERGY + 1 else _OTHER_WEIGHT
            weight = _ENERGY_WEIGHT if i == j == ENERGY and z[0] > 0 else weight
            evidence += _add_term(z, weight, 0.0, band.bends[j], normal)
    return evidence
