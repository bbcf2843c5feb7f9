"""Taking out of two pictures what is fixed to the camera that took them both."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..model import Array
from .correlation import peak_shift, planes_of, spectrum
from .filters import blur
from .plane import Plane, fill_missing

_BANDS = (1.0, 6.0, 36.0)  # variances of the Gaussians between which detail is compared
_STRIPES = 400.0  # variance of the widest stripe. Wider ones are taken to be the scene's shading
_WINDOW = 9.0  # variance of a local comparison
_STANDS_OUT = 3.0  # times the energy of noise, or of the picture's usual detail
_SHARED = 2.0  # z score of the correlation in some band, below which the camera has left no mark
_WIDEST = 1024  # pixels a side, in which drift and change are measured. More takes long on large frames
_BLOCKS = 5  # along each side, in which change is counted


class Drift(NamedTuple):
    """The likeliest shift of the scene on the sensor.

    Attributes
    ----------
    lead
        How many times higher its correlation is than chance reaches.
    before, after
        The shares of the common area in which the pictures differ, without it and with it.
    """

    shift: Array
    lead: float
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class Scenes:
    """Two pictures without their camera.

    Attributes
    ----------
    pair, kept
        The image and the template as they were, amid their common area and at one gain, and what is scene.
    negligible
        The variance of a difference that resampling alone may leave.
    """

    image: Plane
    template: Plane
    pair: Array
    kept: Array
    negligible: float

    def changed(self, shift: Array) -> float:
        """Return the share of blocks in which the two differ by more than noise, after a shift."""
        from scipy import ndimage

        difference, kept = self.pair[0] - self.pair[1], self.kept
        if np.rint(shift).any():
            difference = self.pair[0] - ndimage.shift(self.pair[1], shift, order=1, mode="nearest")
            kept = kept & ndimage.shift(kept, shift, order=0)
            for axis in 0, 1:  # the sensor's stripes no longer cancel
                difference -= np.median(difference, axis, keepdims=True)
        weighted = np.array([difference * kept, kept], np.float32)
        narrow, wide = (np.divide(*blur(weighted, each, each) + np.float32(1e-12)) for each in _BANDS[1:])
        noise = _STANDS_OUT * _white_noise(difference) * _passed(*_BANDS[1:]) + self.negligible
        sums = (np.square(narrow - wide) - noise) * kept
        for axis, size in enumerate(kept.shape):
            sums = np.add.reduceat(sums, np.arange(_BLOCKS) * size // _BLOCKS, axis)
        return float(np.mean(sums[sums != 0] > 0)) if sums.any() else 1.0

    def drift(self) -> Drift:
        """Return the likeliest shift of whatever has moved.

        What has not moved correlates alike at opposite shifts, however strong it is. So it leaves nothing
        in the odd part of the cross-correlation, whose spectrum is the imaginary part.
        """
        theirs, ours = spectra = spectrum((self.pair - blur(self.pair, _BANDS[2], _BANDS[2])) * self.kept)
        powers = np.array([np.abs(theirs - ours) ** 2, np.square(np.abs(spectra)).sum(0)])
        change, whole = blur(powers, _BANDS[0], _BANDS[0]) + np.float32(1e-12)
        weight = change / (change + _STANDS_OUT * np.median(change)) / whole
        shift, height = peak_shift(1j * (theirs * ours.conj()).imag[None], weight)
        lead = height / math.sqrt(2 * math.log(self.kept.size))
        return Drift(shift, lead, self.changed(0 * shift), self.changed(shift))


def sharpest_shift(image: Plane, template: Plane, near: Array, reach: int) -> Array:
    """Return the whole-pixel place of a template's corner, near a guess, by phase correlation."""
    there, here = _common(image, template, near)
    pair = np.array([image.pixels[there], template.pixels[here]])
    theirs, ours = spectrum(pair - blur(pair, _BANDS[0], _BANDS[0]))
    cross = theirs * ours.conj()
    surface = planes_of(cross / np.sqrt(np.abs(cross) + 1e-20))
    lags = np.arange(-reach, reach + 1)
    window = surface[np.ix_(lags % surface.shape[0], lags % surface.shape[1])]
    return near + lags[list(np.unravel_index(window.argmax(), window.shape))]


def without_camera(image: Plane, template: Plane, corner: Array) -> Scenes | None:
    """Remove a sensor's pattern from both, and mask whatever is blank, or stands out and has not moved.

    The template's corner lies at ``corner`` of the image, on the same pixels of the sensor.
    Returns None if the two share nothing there.
    """
    there, here = _common(image, template, corner)
    raw = np.array([image.pixels[there], template.pixels[here]])
    # The bands are made one at a time, since the first mostly settles it and frames may be large.
    levels = chain([raw], (blur(raw, variance, variance) for variance in _BANDS))
    bands = (narrow - wide for narrow, wide in pairwise(levels))
    fine = next(bands)
    if all(
        _z_score(band, width) <= _SHARED for band, width in zip(chain([fine], bands), _BANDS, strict=True)
    ):
        return None
    striped = [axis for axis in (1, 2) if _is_striped(image.pixels, axis)]
    (image, their_noise), (template, our_noise) = (
        _without_pattern(each, striped) for each in (image, template)
    )
    theirs, ours = (
        each - blur(each, _BANDS[2], _BANDS[2]) for each in (image.pixels[there], template.pixels[here])
    )
    gain = _gain(ours, theirs)
    theirs *= gain
    shared, change = blur(np.array([ours * theirs, np.square(ours - theirs) / 2]), _WINDOW, _WINDOW)
    live = blur(np.abs(fine[1]), _WINDOW, _WINDOW) > 1e-4 * np.abs(fine[1]).mean()
    noise = (our_noise + gain**2 * their_noise) / 2 * _passed(_BANDS[0], _BANDS[2]) + 1e-4 * ours.var()
    usual = abs(np.median(shared[live])) + np.median(change[live]) + noise
    fixed = (shared > _STANDS_OUT * usual) & (change < _STANDS_OUT * usual + 0.02 * shared)
    scene = blur((fixed | ~live).astype(np.float32), _WINDOW, _WINDOW) < 0.1
    if not scene.any():
        return None
    cleaned = _masked(image, there, scene), _masked(template, here, scene)
    middle = tuple(slice(max(size - _WIDEST, 0) // 2, (size + _WIDEST) // 2) for size in scene.shape)
    pair = np.array([gain * raw[0][middle], raw[1][middle]])
    return Scenes(*cleaned, pair, scene[middle], 1e-4 * float(ours.var()))


def _z_score(pair: Array, variance: float) -> float:
    """Return the significance of the correlation of two pictures' detail, which is finer than a Gaussian."""
    correlation = np.mean(pair[0] * pair[1]) / (pair[0].std() * pair[1].std() + 1e-20)
    return float(correlation) * math.sqrt(pair[0].size / (4 * math.pi * variance))


def _gain(ours: Array, theirs: Array) -> float:
    """Return the ratio of two pictures' contrasts, where they show the same thing."""
    own, other, shared = blur(np.array([ours * ours, theirs * theirs, ours * theirs]), _WINDOW, _WINDOW)
    weight = (np.maximum(shared, 0) / np.sqrt(own * other + np.float32(1e-20))) ** 16
    return math.sqrt((np.vdot(weight, own) + 1e-20) / (np.vdot(weight, other) + 1e-20))


def _white_noise(pixels: Array) -> float:
    """Return the variance of white noise. The 2 x 2 checker filter has four times as much."""
    checks = np.abs(np.diff(np.diff(pixels, axis=0), axis=1))
    return float(np.median(checks[checks > 0]) / 0.6745 / 2) ** 2 if checks.any() else 0.0


def _common(image: Plane, template: Plane, corner: Array) -> tuple[tuple[int, slice, slice], ...]:
    """Return the indices of the leading color's pixels that both have: the image's, then the template's."""
    first, last = np.maximum(corner, 0), np.minimum(corner + template.shape, image.shape)
    boxes = (first, last), (first - corner, last - corner)
    return tuple((0, slice(top, bottom), slice(left, right)) for (top, left), (bottom, right) in boxes)


def _masked(plane: Plane, where: tuple[int, slice, slice], kept: Array) -> Plane:
    valid = np.ones_like(plane.pixels[:1]) if plane.valid is None else plane.valid.copy()
    valid[where] *= kept
    return plane if valid.all() else replace(plane, pixels=fill_missing(plane.pixels, valid), valid=valid)


def _passed(narrow: float, wide: float) -> float:
    """Return the share of white noise's variance in the difference of two Gaussians of these variances."""
    return (1 / narrow + 1 / wide - 4 / (narrow + wide)) / (4 * math.pi)


def _is_striped(pixels: Array, axis: int) -> bool:
    """Tell whether the step from one row (axis 1) or column (2) to the next is much the same all along."""
    steps = np.diff(pixels[:1], axis=axis)
    return bool(np.median(np.abs(np.median(steps, 3 - axis))) > np.median(np.abs(steps)) / _STANDS_OUT)


def _without_pattern(plane: Plane, striped: list[int]) -> tuple[Plane, float]:
    """Remove stripes, hot pixels, and detail no stronger than noise. Also return the noise's variance."""
    pixels = plane.pixels.copy()
    for axis in striped:
        lines = np.moveaxis(pixels, axis, 1)
        lines -= np.median(lines - blur(np.ascontiguousarray(lines), _STRIPES, 0), 2, keepdims=True)
    noise = _white_noise(pixels[0])
    for lines in (pixels, pixels.swapaxes(1, 2)):
        before, here, after = lines[:, :-2], lines[:, 1:-1], lines[:, 2:]
        here[:] = np.maximum(np.minimum(before, here), np.minimum(np.maximum(before, here), after))
    blurred = [blur(pixels, variance, variance) for variance in _BANDS]
    pixels = blurred[-1].copy()
    for index, narrow in enumerate(_BANDS[:-1]):
        band, floor = (
            blurred[index] - blurred[index + 1],
            _STANDS_OUT * noise * _passed(narrow, _BANDS[index + 1]),
        )
        pixels += band * np.maximum(
            1 - floor / (blur(band * band, 2 * narrow, 2 * narrow) + np.float32(1e-20)), 0
        )
    return replace(plane, pixels=pixels), noise
