"""The template's structure at one fineness, and how far patches of an image agree with it beyond chance."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import float32, uintp

from ...image import Pyramid, gradient, kernel
from ...model import MOVES, Array, Pair
from .edges import ENERGY, ORIENTATION, features, independence

ENERGY_WEIGHT, OTHER_WEIGHT = 0.7, 0.2
"""What the squared z scores of the edge energy and of other pairings count beside the orientation's."""

_LAGS = [(y, x) for y in range(4) for x in range(-3, 4) if (y, x) >= (0, 0) and y * y + x * x <= 10]
_TAPER = 0.8  # of the lags' products, which keeps their sum positive
_LEAST_Z = 1.5  # a step is as long as if the orientations agreed at least this well


@kernel
def _warp(pixels: Array, valid: Array, maps: Array, places: Array, out: Array, seen: Array) -> None:
    """Sample planes bilinearly under 2 x 3 maps into the given ``places``. ``seen`` is at half the size."""
    last_row, last_col = float32(pixels.shape[1] - 1.001), float32(pixels.shape[2] - 1.001)
    width, zero, one = out.shape[3], float32(0), float32(1)
    below, beside = uintp(pixels.shape[2]), uintp(1)
    index, parts = np.empty(width, np.uint32), np.empty((3, width), float32)
    downs, acrosses, insides = parts[0], parts[1], parts[2]
    for n in range(len(maps)):
        (a, b, c), (d, e, f) = maps[n, 0], maps[n, 1]
        for y in range(out.shape[2]):
            for x in range(width):
                row, col = a * float32(y) + b * float32(x) + c, d * float32(y) + e * float32(x) + f
                insides[x] = min(max(min(row, last_row - row, col, last_col - col) + one, zero), one)
                row, col = min(max(row, zero), last_row), min(max(col, zero), last_col)
                downs[x], acrosses[x] = row - np.floor(row), col - np.floor(col)
                index[x] = np.int32(row) * np.int32(below) + np.int32(col)
            for color in range(len(pixels)):
                flat, line = pixels[color].ravel(), out[color, places[n], y]
                for x in range(width):
                    at = uintp(index[x])
                    upper = flat[at] + acrosses[x] * (flat[at + beside] - flat[at])
                    lower = flat[at + below] + acrosses[x] * (flat[at + below + beside] - flat[at + below])
                    line[x] = upper + downs[x] * (lower - upper)
            for x in range(width if valid.size else 0):
                insides[x] *= valid[uintp(index[x])] * valid[uintp(index[x]) + below + beside]
            line = seen[places[n], y // 2]
            for x in range(width // 2):
                line[x] *= insides[2 * x] * insides[2 * x + 1]


def patches(pyramid: Pyramid, strides: Array, centers: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Sample a picture for ``features`` on grids whose steps are (count, 2, 2) strides of its pixels."""
    fine, halves = (2 * shape[0], 2 * shape[1]), strides / 2
    indices = np.floor(np.log2(np.abs(np.linalg.det(halves))) + 0.3).clip(0).astype(int)
    levels = {index: pyramid.level(index) for index in set(indices.tolist())}
    out = np.empty((len(levels[indices[0]].pixels), len(strides), *fine), float32)
    seen = np.ones((len(strides), *shape), float32)
    for index, level in levels.items():
        places = np.flatnonzero(indices == index)
        linear = halves[places] / np.array(level.step)[:, None]
        first = level.to_local(centers[places].T).T - linear @ (np.array(fine) - 1) / 2
        maps = np.concatenate([linear, first[..., None]], 2).astype(float32)
        valid = np.zeros(0, float32) if level.valid is None else level.valid.ravel()
        _warp(level.pixels, valid, maps, places, out, seen)
    return out, seen


def _autocovariance(planes: Array) -> Array:
    """Return (..., lags) sums of products. Rows are run together, which adds only a little noise."""
    flat, width = planes.reshape(*planes.shape[:-2], -1), planes.shape[-1]
    shifts = (abs(y * width + x) for y, x in _LAGS)
    return np.stack([np.vecdot(flat[..., : flat.shape[-1] - k], flat[..., k:]) for k in shifts], -1)


@dataclass(frozen=True, eq=False)
class Agreement:
    """How each of some patches agrees with the template.

    Attributes
    ----------
    evidence
        Half the weighted sum of the features' squared z scores: the log likelihood ratio against chance.
    pull, curvature
        Its gradient and its negative Hessian by the ``MOVES``.
    """

    evidence: Array
    pull: Array
    curvature: Array


@dataclass(frozen=True, eq=False)
class Band:
    """The template's features on one grid.

    Attributes
    ----------
    step
        Of the grid, in template pixels.
    planes
        (features, rows, cols), weighted by their ``independence``.
    support
        (rows, cols): the mask.
    """

    step: Pair
    planes: Array
    support: Array

    @classmethod
    def of(cls, template: Pyramid, middle: Array, shape: tuple[int, int], step: Pair) -> Band:
        """Put the part of a template that has this middle and shape on a grid."""
        rows, cols = (
            max(math.floor(size / length + 0.01), 4) for size, length in zip(shape, step, strict=True)
        )
        picture, seen = patches(template, np.diag(step)[None], middle[None], (rows, cols))
        planes = features(picture, seen)[:, 0]
        return cls(step, planes * independence(planes), seen[0])

    @cached_property
    def _design(self) -> Array:
        """(features, 1 + moves, points): each plane, then its change under each move at a fixed contrast."""
        planes = self.planes.reshape(len(self.planes), 1, -1)
        offsets = (
            np.indices(self.support.shape).reshape(2, -1) - (np.array(self.support.shape)[:, None] - 1) / 2
        )
        moves = (MOVES @ np.vstack([offsets, np.ones(offsets.shape[1])])).astype(float32)
        down, across = gradient(self.planes).reshape(2, *planes.shape)
        slopes = down * moves[:, 0] + across * moves[:, 1]
        slopes -= (np.vecdot(slopes, planes) / (np.vecdot(planes, planes) + 1e-12))[..., None] * planes
        return np.concatenate([planes, slopes], 1)

    @cached_property
    def _bends(self) -> Array:
        """(features, moves, moves): the curvature of each plane's correlation with itself."""
        products = (self._design @ self._design.swapaxes(1, 2)).astype(float)
        products[ORIENTATION] = products[ORIENTATION].sum(0)
        return products[:, 1:, 1:] / (products[:, :1, :1] + 1e-12)

    @cached_property
    def _chance(self) -> Array:
        """(lags, features): what turns a patch's autocovariance into the variance of a chance agreement."""
        weights = np.r_[1, np.full(len(_LAGS) - 1, 2 * _TAPER)]
        return (_autocovariance(self.planes) * weights).T / (self.support.sum() + 1e-6)

    def under(self, image: Pyramid, candidates: Array) -> Array:
        """Return the image's (features, candidates, rows, cols) on this grid."""
        picture, seen = patches(
            image, candidates["linear"] * self.step, candidates["center"], self.support.shape
        )
        return features(picture, seen * self.support)

    def agreement(self, theirs: Array) -> Agreement:
        """Weigh the (features, count, rows, cols) of some patches.

        A z score is a sum of products over its standard deviation between unrelated pictures with the same
        autocorrelations (Bartlett's formula). So two long edges that line up count for little.
        """
        count, design = theirs.shape[1], self._design
        flat = theirs.reshape(len(theirs), count, -1)
        variances = _autocovariance(theirs) @ self._chance
        # Besides edges on edges, any plain feature of the image may show any of the template's, with
        # either sign: a stain in another color, or a bright nucleus where the other picture is smooth.
        terms = [(ENERGY, ENERGY, ENERGY_WEIGHT - OTHER_WEIGHT)]
        terms += [
            (i, j, OTHER_WEIGHT) for i in range(ENERGY, len(theirs)) for j in range(ENERGY, len(design))
        ]
        sums = np.array(
            [flat[0] @ design[0].T + flat[1] @ design[1].T, *(flat[i] @ design[j].T for i, j, _ in terms)]
        )
        spread = np.array(
            [variances[0, :, 0] + variances[1, :, 1], *(variances[i, :, j] for i, j, _ in terms)]
        )
        scores = sums / np.sqrt(np.maximum(spread, 1e-3))[..., None]
        z, weights = scores[..., 0], np.array([1, *(weight for *_, weight in terms)])[:, None]
        z[:2] = np.maximum(z[:2], 0)
        evidence = (weights * z**2).sum(0) / 2
        z[0] = np.maximum(z[0], _LEAST_Z)
        bends = self._bends[[0, *(j for _, j, _ in terms)]]
        return Agreement(
            evidence,
            np.einsum("tn,tnm->nm", weights * z, scores[..., 1:]),
            np.einsum("tn,tlm->nlm", weights * z**2, bends),
        )
