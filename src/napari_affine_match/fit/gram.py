"""The sums of a weighted regression, for screening and for the fit."""

from __future__ import annotations

from numpy import float32, uintp

from ..image import kernel
from ..model import Array

BLOCK = 512
"""Pixels summed at a time: few enough that all the rows stay in the first-level cache."""


@kernel
def weighted_gram(rows: Array, target: Array, weight: Array, weighted: Array, out: Array) -> None:
    """Fill (rows, rows + 1) with the weighted products of the rows with each other, then with the target.

    ``weighted`` is scratch space of ``BLOCK`` values.
    """
    count, size = rows.shape
    for j in range(count):
        for k in range(j, count + 1):
            out[j, k] = 0
    for start in range(0, size, BLOCK):
        length, first = min(BLOCK, size - start), uintp(start)
        for j in range(count):
            total = float32(0)
            for i in range(length):
                weighted[i] = weight[first + uintp(i)] * rows[j, first + uintp(i)]
                total += weighted[i] * target[first + uintp(i)]
            out[j, count] += total
            for k in range(j, count):
                total = float32(0)
                for i in range(length):
                    total += weighted[i] * rows[k, first + uintp(i)]
                out[j, k] += total
    for j in range(count):
        for k in range(j):
            out[j, k] = out[k, j]
