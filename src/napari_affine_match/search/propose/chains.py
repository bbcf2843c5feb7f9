"""Poses from several discs at once, for a template that reaches far beyond any one of them.

One disc gives a pose's linear part only roughly, which puts a distant part many pixels off. So each
strong peak gathers, disc by disc, the peak that best fits its pose so far, and a Kalman filter
corrects the pose by that peak's place. Points are complex numbers, in physical units, and the
correction at the offset ``z`` from the first disc is ``shift + turn * z + stretch * conj(z)``.
"""

from __future__ import annotations

import math

import numpy as np

from ...model import Array, Geometry, Motion, kernel

_VIEW_ERROR = 0.12  # standard deviation of a peak's turn and stretch
_VIEW_GATE = 0.25  # and of their differences between two peaks of one object
_PLACE_ERROR = 0.113  # and of its place, in disc radii
_GATE = 3.5  # standard deviations within which a peak is considered
# A true peak's rank is about uniform in logs, over 8 nats, and 2% of false peaks have a view near enough.
_FALSE_SHARE = 8 * 0.02
_BAND = 2.0  # disc radii: peaks are sorted into bands of this height, to find those near a place

# A flattened 2 x 2 matrix times this is its (turn, stretch).
_TO_COMPLEX = np.array([[1, 1], [-1j, 1j], [1j, 1j], [1, -1]]) / 2


@kernel
def _best_link(
    peaks: tuple[Array, ...], layout: Array, seed: int, disc: int, expected: complex, variance: float
) -> tuple[int, float]:
    """Return the peak of one disc that best continues a seed's chain, and its log likelihood ratio.

    That is ``-log(rank * chance) - distance^2``, where ``chance`` is that of a false peak's falling so near.
    The peak is -1 if none has a ratio above zero.
    """
    keys, places, views, signs, _, ranks = peaks
    band, bands, width = layout
    chance, gate = _FALSE_SHARE * math.pi * variance / (bands * band * width), _GATE * math.sqrt(variance / 2)
    view_variance = _VIEW_GATE**2 * (abs(views[seed, 0]) ** 2 + abs(views[seed, 1]) ** 2)
    top, bottom = max((expected.real - gate) / band, 0), min((expected.real + gate) / band + 1, bands)
    left, right = max(expected.imag - gate, 0), min(expected.imag + gate, width)
    best, most = -1, 0.0
    for row in range(int(top), int(bottom)):
        start = (disc * bands + row) * width
        for peak in range(np.searchsorted(keys, start + left), np.searchsorted(keys, start + right)):
            a, b, miss = (
                views[peak, 0] - views[seed, 0],
                views[peak, 1] - views[seed, 1],
                places[peak] - expected,
            )
            cost = (miss.real**2 + miss.imag**2) / variance
            cost += (a.real**2 + a.imag**2 + b.real**2 + b.imag**2) / view_variance
            if cost < _GATE**2 and signs[peak] == signs[seed]:
                gain = -math.log(ranks[peak] * chance) - cost
                if gain > most:
                    best, most = peak, gain
    return best, most


@kernel
def _chain(
    peaks: tuple[Array, ...],
    layout: Array,
    seeds: Array,
    offsets: Array,
    order: Array,
    variances: Array,
    work: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Fill each seed's (shift, turn, stretch), its score, and how far its farthest link lies.

    ``order`` lists, for each disc, the others from the nearest. ``variances`` are those of a peak's
    place at unit scale, turn and stretch.
    """
    (_, places, views, _, discs, ranks), (corrections, scores, reaches) = peaks, out
    covariance, lever, response = work[:3], work[3], work[4]
    for n, seed in enumerate(seeds):
        turn, stretch, state = views[seed, 0], views[seed, 1], corrections[n]
        noise = variances[0] * (abs(turn) ** 2 + abs(stretch) ** 2)
        covariance[:], scores[n] = 0, -math.log(ranks[seed])
        covariance[0, 0], covariance[1, 1], covariance[2, 2] = noise, variances[1], variances[2]
        for disc in order[discs[seed]]:
            offset = offsets[disc] - offsets[discs[seed]]
            z = turn * offset + stretch * offset.conjugate()
            lever[0], lever[1], lever[2] = 1, z, z.conjugate()
            expected, variance = places[seed] + z, noise
            for i in range(3):
                response[i] = 0
                for j in range(3):
                    response[i] += covariance[i, j] * lever[j].conjugate()
                expected += lever[i] * state[i]
                variance += (lever[i] * response[i]).real
            link, gain = _best_link(peaks, layout, seed, disc, expected, variance)
            if link >= 0:
                scores[n], reaches[n] = scores[n] + gain, max(reaches[n], abs(offset))
                for i in range(3):
                    state[i] += response[i] * (places[link] - expected) / variance
                    for j in range(3):
                        covariance[i, j] -= response[i] * response[j].conjugate() / variance


def chained(
    peaks: Array, discs: Array, anchors: Array, seeds: int, geometry: Geometry, motion: Motion
) -> Array:
    """Return the first ``seeds`` peaks as candidates that other discs' peaks have corrected, best first.

    ``peaks`` are candidates, with each disc's best first. ``anchors`` are the discs' offsets.
    """
    if not len(peaks):
        return peaks
    pixel, own = np.array(geometry.image_spacing), np.array(geometry.template_spacing)
    linear, offsets = peaks["linear"] / geometry.pixel_ratio, (anchors * own) @ [1, 1j]
    points = (peaks["center"] + (peaks["linear"] @ peaks["anchor"][:, :, None])[..., 0]) * pixel
    discs, ranks, radius = discs.astype(int), np.empty(len(peaks)), peaks["reach"][0] * own.min()
    for disc in range(len(anchors)):
        ranks[discs == disc] = 1 + np.arange(np.count_nonzero(discs == disc))

    places, band = (points - points.min(0)) @ [1, 1j], _BAND * radius
    rows, width = places.real // band, places.imag.max() + radius
    layout = np.array([band, rows.max() + 1, width])
    keys = (discs * layout[1] + rows) * width + places.imag  # by disc, then band, then column
    by_key, found = keys.argsort(), peaks[:seeds].copy()
    columns = keys, places, linear.reshape(-1, 4) @ _TO_COMPLEX, peaks["sign"], discs, ranks
    errors = _PLACE_ERROR * radius, _VIEW_ERROR * (motion.freedom > 2), _VIEW_ERROR * (motion.freedom > 4)
    corrections, (scores, reaches) = np.zeros((len(found), 3), complex), np.zeros((2, len(found)))
    _chain(
        tuple(column[by_key] for column in columns),
        layout,
        by_key.argsort()[:seeds],
        offsets,
        np.abs(offsets[:, None] - offsets).argsort(1)[:, 1:].copy(),
        np.square(errors),
        np.empty((5, 3), complex),
        (corrections, scores, reaches),
    )

    change = 2 * (corrections[:, 1:] @ _TO_COMPLEX.conj().T).real.reshape(-1, 2, 2)
    found["linear"] = (linear[:seeds] + change @ linear[:seeds]) * geometry.pixel_ratio
    moved = points[:seeds] + np.column_stack([corrections[:, 0].real, corrections[:, 0].imag])
    found["center"] = moved / pixel - (found["linear"] @ found["anchor"][:, :, None])[..., 0]
    found["reach"] += reaches / own.min()
    return found[np.argsort(-scores, kind="stable")]
