"""The dense part of the search: every disc of a level against a bank of views of the template."""

from __future__ import annotations

import numpy as np
from numpy import float32, intp, uintp

from ...model import Array, kernel
from .disc import Disc

_BATCH = 128  # positions taken at a time: all that they need then stays in the first-level cache
_TERMS = 5  # of each of two sums that are added in one pass. Their weights fill the vector registers
_FLAT = 1e-9  # a disc with less whitened energy than this holds only rounding error

Parts = tuple[Array, Array]
"""Even components, and odd ones."""


@kernel
def _two_sums(weights: Array, row: int, batches: Array, out: Array, place: int) -> None:
    """Write the sums of some batches under two rows of weights, from the batch ``place`` of ``out`` on.

    On matrices this small, that is twice as fast as BLAS.
    """
    sums = out[place * _BATCH :]
    for i in range(2 * _BATCH):
        sums[i] = 0
    for k in range(0, weights.shape[1], _TERMS):
        j, n, x = row, row + 1, batches[k * _BATCH :]
        a0, a1, a2, a3, a4 = (
            weights[j, k],
            weights[j, k + 1],
            weights[j, k + 2],
            weights[j, k + 3],
            weights[j, k + 4],
        )
        b0, b1, b2, b3, b4 = (
            weights[n, k],
            weights[n, k + 1],
            weights[n, k + 2],
            weights[n, k + 3],
            weights[n, k + 4],
        )
        for i in range(_BATCH):
            x0, x1, x2, x3, x4 = x[i], x[_BATCH + i], x[2 * _BATCH + i], x[3 * _BATCH + i], x[4 * _BATCH + i]
            sums[i] += a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3 + a4 * x4
            sums[_BATCH + i] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3 + b4 * x4


def _whole_passes(weights: Array) -> Array:
    """Return (groups, rows, terms) weights as rows of whole passes, padded with zeros."""
    groups, rows, terms = weights.shape
    padded = np.zeros((groups, rows + rows % 2, terms + -terms % _TERMS), float32)
    padded[:, :rows, :terms] = weights
    return padded.reshape(-1, padded.shape[2])


@kernel
def _correlate(
    level: Array, first: int, count: int, taps: Array, disc: Parts, bank: Parts, groups: int, odd_sign: float
) -> Array:
    """Return each group's best correlation, for consecutive positions of a flattened level.

    A half turn negates the odd components, so an ``odd_sign`` of -1 also tries each view turned.
    """
    best, views = np.empty((groups, count), float32), len(bank[0]) // groups
    pairs, scores = np.zeros(disc[0].shape[1] * _BATCH, float32), np.empty(4 * _BATCH, float32)
    even = np.zeros((len(disc[0]) + _TERMS) * _BATCH, float32)
    odd = np.zeros((len(disc[1]) + _TERMS) * _BATCH, float32)
    energy, top, sign = np.empty(_BATCH, float32), np.empty(_BATCH, float32), float32(odd_sign)
    for start in range(0, count, _BATCH):
        energy[:] = _FLAT
        for parity, weights, features in ((float32(1), disc[0], even), (float32(-1), disc[1], odd)):
            for tap in range(taps.size):
                ahead, behind = level[first + start + taps[tap] :], level[first + start - taps[tap] :]
                for i in range(_BATCH):
                    pairs[tap * _BATCH + i] = ahead[i] + parity * behind[i]
            for row in range(0, len(weights), 2):
                _two_sums(weights, row, pairs, features, row)
                for i in range(_BATCH):
                    energy[i] += features[row * _BATCH + i] ** 2 + features[(row + 1) * _BATCH + i] ** 2
        for group in range(groups):
            top[:] = 0
            for view in range(group * views, (group + 1) * views, 2):
                _two_sums(bank[0], view, even, scores, intp(0))
                _two_sums(bank[1], view, odd, scores, intp(2))
                for i in range(_BATCH):
                    one, other = scores[2 * _BATCH + i], scores[3 * _BATCH + i]
                    one, other = max(one, sign * one), max(other, sign * other)
                    top[i] = max(top[i], scores[i] + one, scores[_BATCH + i] + other)
            for i in range(_BATCH):
                best[group, uintp(start + i)] = top[i] / np.sqrt(energy[i])
    return best


@kernel
def _peaks(best: Array, stride: int, reach: int, rows: int, least: float) -> Array:
    """List the flat indices of local maxima, leaving out the first row, the last and the margins."""
    count, row, one, width = 0, uintp(stride), uintp(1), stride - 2 * reach
    marks, found = np.empty(stride, np.int32), np.empty(len(best) * rows * (stride + 1) // 4 + 1, np.int32)
    for group in range(best.shape[0]):
        line = best[group]
        for y in range(1, rows - 1):
            start = uintp(y * stride + reach)
            for x in range(width):  # without branches, so that it is vectorized
                at = start + uintp(x)
                before = max(line[at - one], line[at - row - one], line[at - row], line[at - row + one])
                after = max(line[at + one], line[at + row - one], line[at + row], line[at + row + one])
                marks[x] = (line[at] > max(before, float32(least))) & (line[at] >= after)
            for x in range(width):
                found[uintp(count)] = group * best.shape[1] + y * stride + reach + x
                count += marks[x]
    return found[:count]


def best_discs(
    level: Array, rows: range, disc: Disc, bank: Parts, turned: bool, least: float
) -> tuple[Array, Array, Array]:
    """Find the local maxima of correlation with a bank, in some rows of a level.

    Parameters
    ----------
    level
        (rows, cols), with a margin of ``disc.reach + 1`` that is not searched.
    bank
        The even and odd components of each (group, view). Each group has its own maxima.
    turned
        Whether each view also stands for itself after a half turn.

    Returns
    -------
    The correlations, their groups, and their positions in the flattened level.
    """
    stride, groups = level.shape[1], len(bank[0])
    count = -(-(len(rows) + 2) * stride // _BATCH) * _BATCH  # rounded up to whole batches
    top, guard = rows.start - 1 - disc.reach, disc.reach
    strip = np.zeros(count + 2 * (disc.reach * stride + guard), float32)
    strip[guard : guard + (len(rows) + 2 + 2 * disc.reach) * stride] = level[
        top : rows.stop + 1 + disc.reach
    ].ravel()
    weights, views = (tuple(map(_whole_passes, parts)) for parts in ((disc.even[None], disc.odd[None]), bank))
    first, taps = guard + disc.reach * stride, disc.taps[0] * stride + disc.taps[1]
    best = _correlate(strip, first, count, taps, weights, views, groups, 1 - 2.0 * turned)
    found = _peaks(best, stride, disc.reach + 1, len(rows) + 2, least)
    group, position = np.divmod(found, count)
    return best.take(found), group.astype(np.int8), position + (rows.start - 1) * stride
