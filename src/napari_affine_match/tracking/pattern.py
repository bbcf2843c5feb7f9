"""What is fixed to the camera: a sensor's pattern, dust, a field stop or a caption.

A frame is the scene, shifted, plus the pattern. Given the shifts, the pattern is a least-squares problem at
each spatial frequency; given the pattern, each shift is a correlation's peak. The two are found in turn.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..image import blur
from ..model import Array
from .correlation import peak_shift, planes_of, spectrum

_APART = 1.5  # pixels. Frames that lie closer hardly tell the pattern from the scene, so others are paired
# In slow drift, the scene leaks into the pattern and shifts look too small. Each round tries them larger.
_GAINS = ((1.5, 2.0), (1.15, 1.3))
_SLIGHT = 0.02  # squared radians of phase. A frequency that drift changes less is left to the scene
_BLOCKS = 8  # along each side, which vote on whether there is a pattern
_BETTER, _WORSE = 0.9, 1.05  # a block votes if the pattern changes its residual by these factors
_EMPTY = 0.02  # of the mean residual: a block with less shows nothing, and abstains
_MAJORITY, _QUORUM = 0.8, 0.1  # the shares of the votes, and of the blocks, that must be for it
_SIGNIFICANT = 2.0  # times the energy that chance gives. Less takes some of the scene for pattern
_LOCAL = 25.0  # variance of the window in which that is judged


def camera_pattern(frames: Array) -> Array | None:
    """Return the pattern in (frames, channels, rows, cols) of detail that fades at its edges, or None."""
    if len(frames) < 4:
        return None
    spectra, inside = spectrum(frames), np.s_[..., : frames.shape[2], : frames.shape[3]]
    change = _power(np.diff(spectra, axis=0)).sum(0)
    whitening = 1 / np.sqrt(blur(change, 2, 2) + 0.1 * change.mean() + np.float32(1e-20))
    spectra *= whitening
    # The mean holds all of the pattern, and of the scene whatever drift has not smeared.
    mean = spectra.mean(0)
    shifts, numbers = _shifts(spectra - mean), np.arange(len(frames))
    stride = min(math.ceil(_APART / (np.median(np.hypot(*shifts.T)) + 1e-3)), len(frames) // 6)
    if stride > 1:
        spectra = spectra[np.lexsort((numbers % stride, 2 * numbers >= len(frames)))]
        shifts = _shifts(spectra - mean)
    for gain in _GAINS if stride > 2 else [()]:
        rough = min((_solved(spectra, each * shifts) for each in (1, *gain)), key=lambda each: each[1])[0]
        scenes = spectra - rough[0]
        shifts = _shifts(scenes)
    estimates = rough[0] + _solved(scenes, shifts)[0]

    def misfit(scenes: Array, shifts: Array) -> Array:
        left = np.array([each for each, _ in _residuals(scenes, shifts)]) * (1 / whitening)
        energy = np.square(planes_of(left)[inside]).sum((0, 1))
        for axis, size in enumerate(energy.shape):
            energy = np.add.reduceat(energy, np.arange(_BLOCKS) * size // _BLOCKS, axis)
        return energy

    # What lies still while cells move one way and another is the scene: there, the blocks disagree.
    # The pattern is fitted to these frames, and so takes up one pair's noise.
    ours, plain = misfit(spectra - estimates[0], shifts), misfit(spectra, _shifts(spectra))
    plain *= 1 - 1 / len(shifts)
    ratio = (ours + _EMPTY * plain.mean()) / (plain + _EMPTY * plain.mean() + 1e-30)
    better, worse = np.mean(ratio < _BETTER), np.mean(ratio > _WORSE)
    if better < max(_MAJORITY * (better + worse), _QUORUM):
        return None
    # Changes in the scene leak into it, but differently in each half of the frames.
    whole, first, second = planes_of(estimates / whitening)[inside]
    chance, found = blur(np.square([(first - second) / 2, whole]), _LOCAL, _LOCAL)
    chance *= _SIGNIFICANT
    return whole * (1 - np.square(chance / np.maximum(found, chance + np.float32(1e-30))))


def _shifts(spectra: Array) -> Array:
    return np.array([peak_shift(later, earlier)[0] for earlier, later in pairwise(spectra)])


def _residuals(spectra: Array, shifts: Array) -> Iterator[tuple[Array, Array]]:
    """Yield what each frame, shifted, leaves of the next, and the slip: what it would leave of a pattern."""
    rows, cols = np.fft.fftfreq(spectra.shape[2])[:, None], np.linspace(0, 0.5, spectra.shape[3])
    for (earlier, later), (down, across) in zip(pairwise(spectra), -2j * np.pi * shifts, strict=True):
        phase = np.exp(down * rows).astype(np.complex64) * np.exp(across * cols).astype(np.complex64)
        yield later - phase * earlier, 1 - phase


def _solved(spectra: Array, shifts: Array) -> tuple[Array, float]:
    """Return the pattern from all pairs of frames and from each half, and its sum of squares."""
    sums, levers = (
        np.zeros((3, *spectra.shape[1:]), np.complex64),
        np.zeros((3, 1, *spectra.shape[2:]), np.float32),
    )
    squares = 0.0
    for pair, (left, slip) in enumerate(_residuals(spectra, shifts)):
        half = 1 + 2 * pair // len(shifts)
        sums[half] += left * slip.conj()
        levers[half] += 2 * slip.real + np.float32(_SLIGHT)  # the slip's squared size
        squares += np.vdot(left, left).real
    sums[0], levers[0] = sums[1] + sums[2], levers[1] + levers[2]
    estimates = sums / levers
    return estimates, float(squares - np.vdot(estimates[0], sums[0]).real)


def _power(values: Array) -> Array:
    return np.square(values.real) + np.square(values.imag)
