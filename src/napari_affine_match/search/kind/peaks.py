"""Where a filter and its reverse respond most, over a whole picture and a set of angles and sizes."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from ...image import parallel_map, sample
from ...model import Array, Tick
from .features import Table, polarity
from .patches import SIZE, Window, linear_maps, plausibility

_BLOCK = 112  # grid steps a side that are filtered at once: few enough to stay in the cache
_LEFT_OUT = 0.04  # of the filters' energy, when they are reduced to a few principal ones
_PER_ROOM, _SPARE = 1.5, 60  # peaks kept for each object's area, and besides. Fewer loses crowded objects


def find_peaks(table: Table, window: Window, weights: Array, views: Array, tick: Tick) -> tuple[Array, Array]:
    """Return the placements of the highest maxima of a filter, and of its reverse, among some ``views``."""
    from scipy import fft

    filters = _rendered(window, weights, views)
    reach, flat = filters.shape[-1] // 2, filters.reshape(len(views), -1)
    energy, mixes = np.linalg.eigh(flat @ flat.T)
    mixes = mixes[:, np.cumsum(energy) >= _LEFT_OUT * energy.sum()]
    basis = np.tensordot(mixes.T, filters, 1)[..., ::-1, ::-1]

    beyond = int(window.radius / 2) + 1  # an object that the border cuts may have its center outside
    planes = np.pad(np.moveaxis(table.values[1:-1:2, 1:-1:2], -1, 0), [(0, 0), *[(reach + beyond,) * 2] * 2])
    shape = np.array(planes.shape[1:]) - 2 * reach
    block = np.ceil(shape / np.ceil(shape / _BLOCK)).astype(int)
    size = [fft.next_fast_len(side + 2 * reach + 2, real=True) for side in block]
    spectra, reverse = fft.fft(fft.rfft(basis, size[1]), size[0], axis=-2), polarity(len(planes))

    def in_block(corner: tuple[int, ...]) -> Array:
        """Return a row for each maximum: the filter's sign, its height, and its placement."""
        tick()
        low, high = np.maximum(np.subtract(corner, 1), 0), np.minimum(corner + block + 1, shape)
        part = planes[:, low[0] : high[0] + 2 * reach, low[1] : high[1] + 2 * reach]
        spectrum, (rows, cols) = fft.rfft2(part, size), high - low
        products, found = spectra * spectrum, []
        for sign, signs in ((1, np.ones_like(reverse)), (-1, reverse)):
            mixed = (signs @ products.view(np.float32).reshape(*spectra.shape[:2], -1)).view(np.complex64)
            responses = fft.irfft2(mixed.reshape(-1, *spectrum.shape[1:]), size)
            by_view = np.tensordot(mixes, responses[:, 2 * reach :, 2 * reach :][:, :rows, :cols], 1)
            heights = by_view.max(0)
            at = _maxima(heights)
            at = at[((at + low >= corner) & (at + low < corner + block)).all(1)]
            placed = views[by_view[:, *at.T].argmax(0)]
            placed[:, :2] = at + low - beyond
            found.append(np.column_stack([np.full(len(at), sign), heights[*at.T], placed]))
        return np.concatenate(found)

    corners = product(*(range(0, n, side) for n, side in zip(shape, block, strict=True)))
    found = np.concatenate(parallel_map(in_block, list(corners)))
    found = found[np.argsort(-found[:, 1], kind="stable")]
    most = round(_SPARE + _PER_ROOM * shape.prod() / (math.pi * window.length * window.radius))
    return found[found[:, 0] > 0, 2:][:most], found[found[:, 0] < 0, 2:][:most]


def _maxima(heights: Array) -> Array:
    """Return the (N, 2) places of the local maxima above zero."""
    padded = np.pad(heights, 1)
    around = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    around = np.maximum(np.maximum(around[:, :-2], around[:, 2:]), around[:, 1:-1])
    return np.argwhere((heights == around) & (heights > 0))


def _rendered(window: Window, weights: Array, views: Array) -> Array:
    """Return a (points, features) filter under each view, as (views, features, rows, cols)."""
    edge = int(np.abs(window.points).max()) + 2
    upright = np.zeros((weights.shape[1], 2 * edge + 1, 2 * edge + 1), np.float32)
    upright[:, *(window.points.T.astype(int) + edge)] = weights.T
    reach = math.ceil((edge - 1) * math.exp(views[:, SIZE].max()))
    offsets = np.indices((2 * reach + 1, 2 * reach + 1)).reshape(2, -1) - reach
    points = (np.linalg.inv(linear_maps(views)) @ offsets).swapaxes(0, 1).reshape(2, -1) + edge
    filters = sample(upright, points).reshape(len(upright), len(views), 2 * reach + 1, -1).swapaxes(0, 1)
    return (
        filters * (plausibility(views) * np.exp(-2 * views[:, SIZE])).astype(np.float32)[:, None, None, None]
    )
