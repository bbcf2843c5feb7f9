"""The dense part of the search: every disc of a level against a bank of views of the template."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy import float32, intp, uintp

from ...image import CORES, parallel_map
from ...model import Array, Tick, kernel
from .disc import Disc

_BATCH = 128  # positions taken at a time: all that they need then stays in the first-level cache
_TERMS = 5  # of each of two sums that are added in one pass. Their weights fill the vector registers
_STRIP, _FEWEST_ROWS = 12_000, 16  # positions whose scores are kept at once, and rows: two more are computed
_JOB = 100_000  # positions times groups in one job: few enough to cancel promptly
_LEAST = 0.35  # a correlation that background reaches everywhere
_FLAT = 1e-9  # a disc with less whitened energy than this holds only rounding error

PEAK = np.dtype([("score", float32), ("disc", np.int32), ("position", np.intp)])
"""A local maximum: its correlation, its group, and its index in the flattened levels."""
Parts = tuple[Array, Array]
"""Even components, and odd ones."""


@kernel
def _two_sums(weights: Array, row: int, batches: Array, out: Array, place: int) -> None:
    """Write the sums of some batches under two rows of weights, from the batch ``place`` of ``out`` on.

    On matrices this small, that is twice as fast as BLAS with AVX2.
    """
    sums = out[place * _BATCH :]
    for i in range(2 * _BATCH):
        sums[i] = 0
    for k in range(0, weights.shape[1], _TERMS):
        a, b, x = weights[row, k:], weights[row + 1, k:], batches[k * _BATCH :]
        a0, a1, a2, a3, a4, b0, b1, b2, b3, b4 = a[0], a[1], a[2], a[3], a[4], b[0], b[1], b[2], b[3], b[4]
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
def _peaks(best: Array, stride: int, margin: int, rows: int, found: Array) -> int:
    """List the flat indices of local maxima, leaving out the first row, the last and the margins."""
    count, row, one, width = 0, uintp(stride), uintp(1), stride - 2 * margin
    marks = np.empty(stride, np.int32)
    for y in range(1, rows - 1):
        start = uintp(y * stride + margin)
        for x in range(width):  # without branches, so that it is vectorized
            at = start + uintp(x)
            before = max(best[at - one], best[at - row - one], best[at - row], best[at - row + one])
            after = max(best[at + one], best[at + row - one], best[at + row], best[at + row + one])
            marks[x] = (best[at] > max(before, float32(_LEAST))) & (best[at] >= after)
        for x in range(width):
            found[uintp(count)] = y * stride + margin + x
            count += marks[x]
    return count


@kernel
def _search(
    pixels: Array,
    strips: Array,
    taps: Array,
    disc: Parts,
    bank: Parts,
    groups: int,
    odd_sign: float,
    out: Array,
) -> int:
    """List the peaks in some strips, each given as its first index, its stride and its number of rows."""
    count, offsets = 0, np.empty(taps.shape[1], np.intp)
    for strip in range(len(strips)):
        stride, rows = strips[strip, 1], strips[strip, 2] + 2
        first, found = strips[strip, 0] - stride, np.empty(rows * stride, np.int32)
        for tap in range(len(offsets)):
            offsets[tap] = taps[0, tap] * stride + taps[1, tap]
        size = -(-rows * stride // _BATCH) * _BATCH
        best = _correlate(pixels, first, size, offsets, disc, bank, groups, odd_sign)
        for group in range(groups):
            for n in range(_peaks(best[group], stride, taps[0, -1] + 1, rows, found)):
                peak, count = out[count], count + 1
                peak["score"], peak["disc"], peak["position"] = best[group, found[n]], group, first + found[n]
    return count


def end_to_end(levels: Sequence[Array]) -> tuple[Array, list[int]]:
    """Return (rows, cols) levels in one flat array, with room to read a batch past them, and their starts."""
    room = np.zeros(2 * _BATCH, float32)
    starts = accumulate((level.size for level in levels[:-1]), initial=room.size)
    return np.concatenate([room, *(level.ravel() for level in levels), room]), list(starts)


def best_discs(
    pixels: Array,
    starts: Sequence[int],
    shapes: Sequence[tuple[int, int]],
    disc: Disc,
    bank: Parts,
    turned: bool,
    tick: Tick,
) -> Array:
    """Return the local maxima of correlation with a bank, as ``PEAK`` records.

    Parameters
    ----------
    pixels, starts, shapes
        Levels, from ``end_to_end``. Each has a margin of ``disc.reach + 1`` that is not searched.
    bank
        The even and odd components of each (group, view). Each group has its own maxima.
    turned
        Whether each view also stands for itself after a half turn.
    """
    groups, margin = len(bank[0]), disc.reach + 1
    weights, views = (tuple(map(_whole_passes, parts)) for parts in ((disc.even[None], disc.odd[None]), bank))
    total = sum((height - 2 * margin) * width for height, width in shapes)
    share = total / CORES / math.ceil(total * groups / CORES / _JOB)
    jobs, done = defaultdict(list), 0
    for start, (height, width) in zip(starts, shapes, strict=True):
        top = margin
        while (left := height - margin - top) > 0:
            rows = min(max(math.ceil(min(share - done % share, _STRIP) / width), _FEWEST_ROWS), left)
            jobs[done // share].append((start + top * width, width, rows))
            top, done = top + rows, done + rows * width

    def search(strips: list[tuple[int, int, int]]) -> Array:
        tick()
        out = np.empty(groups * sum((rows + 1) * (width + 1) // 4 for _, width, rows in strips), PEAK)
        count = _search(pixels, np.array(strips), disc.taps, weights, views, groups, 1 - 2.0 * turned, out)
        return out[:count].view(np.uint8).copy()

    return np.concatenate(parallel_map(search, list(jobs.values()))).view(PEAK)
