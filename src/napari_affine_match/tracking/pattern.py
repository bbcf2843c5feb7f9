"""What is fixed to the camera: a sensor's pattern, dust, a field stop or a caption.

A frame is the scene, shifted, plus the pattern. Given the shifts, the pattern is a least-squares problem at
each spatial frequency; given the pattern, each shift is a correlation's peak. The two are found in turn.
"""

from __future__ import annotations

import math

import numpy as np

from ..image import blur, peak_shift, planes_of, spectrum
from ..model import Array

EDGE = 4
"""Working pixels over which a frame fades out."""
_APART = 1.5  # pixels. Frames that lie closer hardly tell the pattern from the scene, so others are paired
# In slow drift, the scene leaks into the pattern and shifts look too small. Each round tries them larger.
_GAINS = ((1.5, 2.0), (1.15, 1.3))
_SLIGHT = 0.02  # squared radians of phase. A frequency that drift changes less is left to the scene
_BLOCKS = 8  # along each side, which vote on whether there is a pattern
_BETTER, _WORSE = 0.9, 1.05  # a block votes if the pattern changes its residual by these factors
_EMPTY = 0.03  # of the mean residual: a place with less shows nothing
_MAJORITY, _QUORUM = 0.8, 0.1  # the shares of the votes, and of the blocks, that must be for it
_ROUNDS = 4  # of reweighting. More hardly change the drift
_SIGNIFICANT = 2.0  # times the energy that chance gives. Less takes some of the scene for pattern
_NEAR, _LOCAL = 4.0, 25.0  # variances of the windows in which a residual is weighed, and chance is judged


def camera_pattern(frames: Array) -> Array | None:
    """Return the pattern in (frames, channels, rows, cols) of detail that fades at its edges, or None."""
    if len(frames) < 4:
        return None
    spectra, inside = spectrum(frames), np.s_[..., : frames.shape[2], : frames.shape[3]]
    change = np.square(np.abs(np.diff(spectra, axis=0))).sum(0)
    color = np.sqrt(blur(change, 2, 2) + 0.1 * change.mean() + np.float32(1e-20))
    spectra *= 1 / color
    # The mean holds all of the pattern, and of the scene whatever drift has not smeared.
    mean = spectra.mean(0)
    shifts, numbers = _shifts(spectra - mean), np.arange(len(frames))
    stride = min(math.ceil(_APART / (np.median(np.hypot(*shifts.T)) + 1e-3)), len(frames) // 6)
    if stride > 1:
        spectra = spectra[np.lexsort((numbers % stride, 2 * numbers >= len(frames)))]
        shifts = _shifts(spectra - mean)
    for gain in _GAINS if stride > 2 else [()]:
        rough = min((_solved(spectra, each * shifts) for each in (1, *gain)), key=lambda each: each[1])[0]
        shifts = _shifts(spectra - rough)
    pattern, slips = rough + _solved(spectra - rough, shifts)[0], _slips(spectra, shifts)
    left = planes_of(_unexplained(spectra - pattern, slips) * color)[inside]
    plain = planes_of(_unexplained(spectra, _slips(spectra, _shifts(spectra))) * color)[inside]
    if not _is_better(left, plain):
        return None
    return _reweighted(planes_of(pattern * color)[inside], left, shifts, slips)


def _shifts(spectra: Array) -> Array:
    return np.array([peak_shift(spectra[k + 1], spectra[k])[0] for k in range(len(spectra) - 1)])


def _slips(spectra: Array, shifts: Array) -> Array:
    """Return, for each shift, the share of a spectrum that is left when a shifted copy is taken from it."""
    frequencies = np.fft.fftfreq(spectra.shape[2]), np.linspace(0, 0.5, spectra.shape[3])
    down, across = (np.exp(-2j * np.pi * np.outer(shifts[:, k], frequencies[k])).astype("F") for k in (0, 1))
    return np.asarray(1 - down[:, None, :, None] * across[:, None, None])


def _unexplained(spectra: Array, slips: Array) -> Array:
    """Return what each frame, shifted, leaves of the next."""
    return np.asarray(spectra[1:] - (1 - slips) * spectra[:-1])


def _solved(spectra: Array, shifts: Array) -> tuple[Array, float]:
    """Return the pattern that best explains all pairs of frames, and the sum of squares that it leaves."""
    slips = _slips(spectra, shifts)
    left = _unexplained(spectra, slips)
    sums = (left * slips.conj()).sum(0)
    pattern = sums / (2 * slips.real.sum(0) + _SLIGHT * len(slips))  # that is the slips' squared size
    return pattern, float((np.vdot(left, left) - np.vdot(pattern, sums)).real)


def _is_better(ours: Array, plain: Array) -> bool:
    """Return whether the residuals with a pattern are smaller than those without, nearly everywhere.

    What lies still while cells move one way and another is the scene: there, the blocks disagree.
    """
    energy = np.array([np.einsum("pcij,pcij->ij", each, each) for each in (ours, plain)])
    rows, cols = np.minimum(2 * EDGE, np.array(energy.shape[1:]) // 4)
    energy = energy[:, rows : -rows or None, cols : -cols or None]  # the fading is fixed to the camera too
    for axis in (1, 2):
        energy = np.add.reduceat(energy, np.arange(_BLOCKS) * energy.shape[axis] // _BLOCKS, axis)
    energy[1] *= 1 - 1.5 / len(ours)  # a fitted pattern takes up this much noise: a frame is in two pairs
    energy += _EMPTY * energy[1].mean() + 1e-30
    better, worse = np.mean(energy[0] < _BETTER * energy[1]), np.mean(energy[0] > _WORSE * energy[1])
    return bool(better >= max(_MAJORITY * (better + worse), _QUORUM))


def _reweighted(pattern: Array, left: Array, shifts: Array, slips: Array) -> Array:
    """Return the pattern when what it leaves of each pair counts by the inverse of its local energy.

    A changing scene leaks into the pattern, so each place is best learned while it is quiet. The steps
    are preconditioned descent, for which whole-pixel shifts are close enough.
    """
    steps, (_, rows, cols) = np.rint(shifts).astype(int), pattern.shape
    far, lever = np.abs(steps).max(), 2 * slips.real.mean(0) + 0.1
    border, inside = ((0, 0), (far, far), (far, far)), np.s_[:, far : far + rows, far : far + cols]
    shifted = [np.s_[:, y : y + rows, x : x + cols] for y, x in (far - steps).tolist()]

    def descent(residuals: Array) -> tuple[Array, Array]:
        slope = np.pad(residuals.sum(0), border)
        for place, each in zip(shifted, residuals, strict=True):
            slope[place] -= each
        return slope[inside], scale * planes_of(spectrum(scale * slope[inside]) / lever)[:, :rows, :cols]

    for _ in range(_ROUNDS):
        energy = blur(np.square(left), _NEAR, _NEAR)
        weights = 1 / (energy + (_EMPTY * energy.mean((0, 2, 3), keepdims=True) + 1e-20))
        scale = 1 / np.sqrt(blur(weights.sum(0), _NEAR, _NEAR))
        slope, step = descent(weights * left)
        padded = np.pad(step, border)
        change = step - np.array([padded[place] for place in shifted])
        length = float(np.vdot(step, slope)) / (float(np.vdot(weights * change, change)) + 1e-30)
        left, pattern = left - length * change, pattern + length * step
    # What still leaks differs between the two halves of the frames.
    weights[: len(left) // 2] *= -1
    chance, found = blur(np.square([descent(weights * left)[1], pattern]), _LOCAL, _LOCAL)
    chance *= _SIGNIFICANT
    return pattern * (1 - np.square(chance / np.maximum(found, chance + 1e-30)))
