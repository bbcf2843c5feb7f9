"""Weighted regression, for screening and for the fit."""

from __future__ import annotations

import numpy as np
from numpy import float32, uintp

from ..model import Array, kernel

BLOCK = 512
"""Pixels summed at a time: few enough that all the rows stay in the first-level cache."""


@kernel
def weighted_gram(rows: Array, target: Array, weight: Array, weighted: Array, out: Array) -> None:
    """Fill (rows, rows + 1) with the weighted products of the rows with each other, then with the target.

    ``weighted`` is scratch space of (2, ``BLOCK``) values. Two rows meet two at a time, which saves loads.
    """
    count, size = rows.shape
    last = count - 1
    for j in range(count):
        for k in range(count + 1):
            out[j, k] = 0
    for start in range(0, size, BLOCK):
        length, first = min(BLOCK, size - start), uintp(start)
        for j in range(0, count, 2):
            j0, j1, a, b = uintp(j), uintp(min(j + 1, last)), float32(0), float32(0)
            for i in range(length):
                at = first + uintp(i)
                upper, lower = weight[at] * rows[j0, at], weight[at] * rows[j1, at]
                weighted[0, i], weighted[1, i] = upper, lower
                a, b = a + upper * target[at], b + lower * target[at]
            out[j, count] += a
            out[j1, count] += b * (j < last)
            for k in range(j, count, 2):
                k0, k1 = uintp(k), uintp(min(k + 1, last))
                a = b = c = d = float32(0)
                for i in range(length):
                    left, right = rows[k0, first + uintp(i)], rows[k1, first + uintp(i)]
                    a, b = a + weighted[0, i] * left, b + weighted[0, i] * right
                    c, d = c + weighted[1, i] * left, d + weighted[1, i] * right
                out[j0, k0] += a
                out[j0, k1] += b * (k < last)
                out[j1, k0] += c * (j < last)
                out[j1, k1] += d * (k < last)
    for j in range(count):
        for k in range(j):
            out[j, k] = out[k, j]


@kernel
def eliminate(equations: Array) -> None:
    """Solve positive definite (n, n + m) equations in place, into their last m columns, by Gauss-Jordan."""
    count, columns = equations.shape
    for j in range(count):
        pivot = 1 / equations[j, j]
        for column in range(columns):
            equations[j, column] *= pivot
        for k in range(count):
            factor = equations[k, j] * (k != j)
            for column in range(columns if factor else 0):
                equations[k, column] -= factor * equations[j, column]


def inverse(matrix: Array) -> Array:
    """Invert a small, positive definite matrix."""
    equations = np.eye(len(matrix), 2 * len(matrix), len(matrix))
    equations[:, : len(matrix)] = matrix
    eliminate(equations)
    return equations[:, len(matrix) :].copy()


def regress(design: Array, target: Array, weight: Array, ridge: float) -> Array:
    """Return the weighted least-squares amounts of a design's rows. ``ridge`` is a share of the diagonal."""
    equations = np.empty((len(design), len(design) + 1))
    weighted_gram(design, target.ravel(), weight.ravel(), np.empty((2, BLOCK), float32), equations)
    diagonal = equations.ravel()[:: len(design) + 2]
    diagonal += ridge * diagonal + 1e-9
    eliminate(equations)
    return equations[:, -1]
