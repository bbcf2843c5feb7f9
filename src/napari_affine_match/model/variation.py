"""Training a prototype (section 2.1): the robust mean of aligned examples, and how they vary about it."""

from __future__ import annotations

import numpy as np

from .template import Template
from .types import Array, Tick

_COVERAGE = 0.5  # share of the examples that must show a pixel for it to be in the mask
_OUTLIER = 3.0  # standard deviations, at which a pixel's weight in the mean is a half
_ABOVE_NOISE = 1.5  # a mode is kept if its variance is this many times the median mode's


def summarize(examples: Array, most_modes: int, tick: Tick = lambda: None) -> Template:
    """Return the template of (examples, rows, cols, channels) pictures, NaN where they have no data.

    Differences of gain and offset are not variation, since the fit removes them. ``tick`` is called
    between steps, and may cancel the work.
    """
    from scipy.ndimage import distance_transform_edt

    known = np.asarray(np.isfinite(examples).all(3, keepdims=True))
    counts = known.sum(0)[..., 0]
    mask = counts >= max(_COVERAGE * counts.max(), min(counts.max(), 2))
    values = _levelled(np.where(known, examples, 0), known, tick)
    mean, weights = _median(values, known), known.astype(float)
    for _ in range(3):
        tick()
        squares = np.square(values - mean).mean(3, keepdims=True)
        typical = (
            2.2 * (_median(squares, known) + np.median(squares[known])) / 2
        )  # chi-square's median is 0.45
        weights = known / (1 + np.square(squares / (_OUTLIER**2 * typical + 1e-12)))
        mean = (weights * values).sum(0) / (weights.sum(0) + 1e-300)
    tick()
    deviations = (values - mean) * known * mask[..., None]
    std = np.sqrt(np.square(deviations).sum(0) / np.maximum(counts - 1, 1)[..., None])
    nearest = distance_transform_edt(counts == 0, return_distances=False, return_indices=True)
    offset, gain = _typical_level(examples, known, values)
    return Template(
        mean[tuple(nearest)] * gain + offset, mask, std * gain, _modes(deviations, most_modes) * gain
    )


def _levelled(values: Array, known: Array, tick: Tick) -> Array:
    """Give every example the same offset and gain, in units of the contrast."""
    reference = np.zeros(values.shape[1:])
    for first in (True, False, False):
        tick()
        offsets, spreads = _moments(values, known)
        # Each example shows its own part of the object, so it is compared with that part of the mean.
        middles, contrasts = (
            (0.0, 1.0) if first else _moments(np.broadcast_to(reference, values.shape), known)
        )
        levelled = (values - offsets) / spreads * contrasts + middles
        reference = (levelled * known).sum(0) / np.maximum(known.sum(0), 1)
        reference /= _moments(reference[None], np.max(known, 0)[None])[1][0]
    return levelled


def _typical_level(examples: Array, known: Array, levelled: Array) -> tuple[Array, float]:
    """Return the offset and gain that take levelled values back to those of the median example."""
    (offsets, spreads), (middles, contrasts) = (
        _moments(np.where(known, examples, 0), known),
        _moments(levelled, known),
    )
    gain = float(np.median(spreads / contrasts))
    return np.median(offsets - gain * middles, 0), gain


def _moments(values: Array, known: Array) -> tuple[Array, Array]:
    """Return each example's mean in each channel, and its standard deviation over all of them."""
    counts = np.maximum(known.sum((1, 2), keepdims=True), 1)
    means = (values * known).sum((1, 2), keepdims=True) / counts
    variances = (np.square(values - means) * known).sum((1, 2), keepdims=True) / counts
    return means, np.sqrt(variances.mean(3, keepdims=True)) + 1e-150


def _median(values: Array, known: Array) -> Array:
    """Return the median of the examples that show each pixel, or 0 where none does."""
    ordered, counts = np.sort(np.where(known, values, np.inf), 0), known.sum(0, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, 0) for at in (np.maximum(counts - 1, 0) // 2, counts // 2))
    return np.where(counts > 0, (low + high) / 2, 0)[0]


def _modes(deviations: Array, most: int) -> Array:
    """Return the principal components that stand above the noise, each at one standard deviation."""
    flat = deviations.reshape(len(deviations), -1)
    if not most or len(flat) < 2:
        return np.zeros((0, *deviations.shape[1:]))
    few = len(flat) <= flat.shape[1]  # the smaller product has the same spectrum
    variances, axes = np.linalg.eigh(flat @ flat.T if few else flat.T @ flat)
    variances, axes = variances[:0:-1], axes[:, :0:-1]
    noise = np.median(variances[: np.count_nonzero(flat.any(0)) or None])
    count = min(most, max(int(np.count_nonzero(variances > _ABOVE_NOISE * noise)), 1))
    leading = axes[:, :count].T
    modes = leading @ flat if few else leading * np.sqrt(np.abs(variances[:count, None]))
    modes /= np.sqrt(len(flat) - 1)
    signs = np.sign(np.take_along_axis(modes, np.abs(modes).argmax(1, keepdims=True), 1))
    return (signs * modes).reshape(count, *deviations.shape[1:])
