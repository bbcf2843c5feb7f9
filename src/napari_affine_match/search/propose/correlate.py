"""The dense part of the search: every disc of a level against a bank of views of the template."""

from __future__ import annotations

import numpy as np
from numpy import float32, uintp

from ...model import Array, kernel
from .disc import Disc

_BATCH = 128  # positions in each matrix product: all its operands then stay in the first-level cache
_FLAT = 1e-9  # a disc with less whitened energy than this holds only rounding error

Parts = tuple[Array, Array]
"""Even components, and odd ones."""


@kernel
def _correlate(
    level: Array, first: int, count: int, taps: Array, disc: Parts, bank: Parts, groups: int, odd_sign: float
) -> Array:
    """Return each group's best correlation, for consecutive positions of a flattened level.

    A half turn negates the odd components, so an ``odd_sign`` of -1 also tries each view turned.
    """
    (even, odd), (bank_even, bank_odd), best = disc, bank, np.empty((groups, count), float32)
    pairs = np.empty((2, taps.size, _BATCH), float32)
    energy, top = np.empty(_BATCH, float32), np.empty(_BATCH, float32)
    features = np.empty((len(even) + len(odd), _BATCH), float32)
    scores_even, scores_odd = (
        np.empty((len(bank_even), _BATCH), float32),
        np.empty((len(bank_odd), _BATCH), float32),
    )
    features_even, features_odd = features[: len(even)], features[len(even) :]
    views = bank_even.shape[0] // best.shape[0]
    for start in range(0, best.shape[1], _BATCH):
        for tap in range(taps.size):
            ahead, behind = uintp(first + start + taps[tap]), uintp(first + start - taps[tap])
            for i in range(_BATCH):
                pairs[0, tap, i] = level[ahead + uintp(i)] + level[behind + uintp(i)]
            for i in range(_BATCH):
                pairs[1, tap, i] = level[ahead + uintp(i)] - level[behind + uintp(i)]
        np.dot(even, pairs[0], features_even)
        np.dot(odd, pairs[1], features_odd)
        np.dot(bank_even, features_even, scores_even)
        np.dot(bank_odd, features_odd, scores_odd)
        for i in range(_BATCH):
            energy[i] = _FLAT
        for k in range(len(features)):
            for i in range(_BATCH):
                energy[i] += features[k, i] * features[k, i]
        for group in range(best.shape[0]):
            for i in range(_BATCH):
                top[i] = 0
            for view in range(group * views, (group + 1) * views):
                for i in range(_BATCH):
                    of_odd = max(scores_odd[view, i], float32(odd_sign) * scores_odd[view, i])
                    top[i] = max(top[i], scores_even[view, i] + of_odd)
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
    views = bank[0].reshape(-1, bank[0].shape[2]), bank[1].reshape(-1, bank[1].shape[2])
    first, taps = guard + disc.reach * stride, disc.taps[0] * stride + disc.taps[1]
    best = _correlate(strip, first, count, taps, (disc.even, disc.odd), views, groups, 1 - 2.0 * turned)
    found = _peaks(best, stride, disc.reach + 1, len(rows) + 2, least)
    group, position = np.divmod(found, count)
    return best.take(found), group.astype(np.int8), position + (rows.start - 1) * stride
