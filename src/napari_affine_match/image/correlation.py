"""The shift between two pictures of one size, from the peak of their cross-correlation."""

from __future__ import annotations

import math

import numpy as np

from ..model import Array

_MARGIN = 1.7  # standard deviations above the highest of as many independent values


def spectrum(planes: Array, shape: tuple[int, int] | None = None) -> Array:
    """Return the spectra of (..., rows, cols) planes, padded with zeros to a shape or to a convenient one."""
    from scipy import fft

    padded = shape or [2 * fft.next_fast_len(-(-n // 2), True) for n in planes.shape[-2:]]
    return np.asarray(fft.rfft2(planes, padded))


def planes_of(spectra: Array) -> Array:
    """Undo ``spectrum``. The planes come back padded with zeros at their far ends."""
    from scipy import fft

    return np.asarray(fft.irfft2(spectra))


def peak_shift(moved: Array, still: Array, near: float | None = None) -> tuple[Array, float]:
    """Return the shift between two (channels, ...) spectra, and its peak in standard deviations.

    A shift of much more than ``near`` must then have by far the highest peak.
    """
    surface = planes_of((moved * still.conj()).sum(0))
    if near is not None:
        surface *= 1 + np.outer(*(np.exp(-np.square(np.fft.fftfreq(n, near / n)) / 2) for n in surface.shape))
    (rows, cols), (y, x) = surface.shape, divmod(int(surface.argmax()), surface.shape[1])
    peak, shift = float(surface[y, x]), []
    for line, at, size in (surface[:, x], y, rows), (surface[y], x, cols):
        before, after = float(line[at - 1]), float(line[(at + 1) % size])
        part = (after - before) / (4 * peak - 2 * (before + after) + 1e-30)
        shift.append((at + size // 2) % size - size // 2 + part)
    return np.array(shift), peak / (math.sqrt(np.vdot(surface, surface) / surface.size) + 1e-30)


def taper(shape: tuple[int, ...], width: float) -> Array:
    """Return a (rows, cols) weight that rises from zero at the edges to one at this distance from them."""
    rows, cols = (np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]) / width, 1) for n in shape)
    return np.outer(*(np.sin(np.pi / 2 * side, dtype=np.float32) ** 2 for side in (rows, cols)))


def decisive(shape: tuple[int, ...]) -> float:
    """Return a peak, in standard deviations, that unrelated pictures of this shape do not reach."""
    return math.sqrt(2 * math.log(math.prod(shape))) + _MARGIN
