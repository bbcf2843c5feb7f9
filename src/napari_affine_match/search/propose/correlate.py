"""The dense part of the search: every disc of a level against a bank of views of the template."""

from __future__ import annotations

import numpy as np
from numpy import float32, uintp

from ...image import kernel
from ...model import Array
from .disc import Disc

_BATCH = 128  # positions in each matrix product: all its operands then stay in the first-level cache
_FLAT = 1e-9  # a disc with less whitened energy than this holds only rounding error


@kernel
def _correlate(
    level: Array,
    first: int,
    taps: Array,
    even: Array,
    odd: Array,
    bank_even: Array,
    bank_odd: Array,
    odd_sign: float,
    pairs: Array,
    parts: tuple[Array, Array, Array, Array],
    energy: Array,
    top: Array,
    best: Array,
) -> None:
    """Fill each group's best correlation, for consecutive positions of a flattened level.

    A half turn negates the odd components, so an ``odd_sign`` of -1 also tries each view turned.
    """
    features_even, features_odd, scores_even, scores_odd = parts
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
        for features in (features_even, features_odd):
            for k in range(features.shape[0]):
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


@kernel
def _peaks(best: Array, stride: int, reach: int, rows: int, least: float, marks: Array, found: Array) -> int:
    """List the flat indices of local maxima, leaving out the first row, the last and the margins."""
    count, row, one, width = 0, uintp(stride), uintp(1), stride - 2 * reach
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
    return count


def best_discs(
    level: Array, rows: range, disc: Disc, bank: tuple[Array, Array], turned: bool, least: float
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
    views = [part.reshape(-1, part.shape[2]) for part in bank]
    best = np.empty((groups, count), float32)
    _correlate(
        strip,
        guard + disc.reach * stride,
        disc.taps[0] * stride + disc.taps[1],
        disc.even,
        disc.odd,
        *views,
        -1.0 if turned else 1.0,
        np.empty((2, disc.taps.shape[1], _BATCH), float32),
        tuple(np.empty((len(part), _BATCH), float32) for part in (disc.even, disc.odd, *views)),
        np.empty(_BATCH, float32),
        np.empty(_BATCH, float32),
        best,
    )
    found = np.empty(groups * (len(rows) + 1) * (stride + 1) // 4 + 1, np.intp)
    peaks = _peaks(best, stride, disc.reach + 1, len(rows) + 2, least, np.empty(stride, np.intp), found)
    found = found[:peaks]
    group, position = np.divmod(found, count)
    return best.ravel()[found], group, position + (rows.start - 1) * stride
