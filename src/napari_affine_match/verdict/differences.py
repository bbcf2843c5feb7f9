"""Telling a cover from a difference, where a fitted object and the template disagree.

Many templates are ink on a plain ground: letters, shapes, or cells in a dark field. Where that ground
shows through in the image nothing is hidden, so ink that is missing or added there is a difference.
A cover is one connected stretch of something else.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..fit import Fit, regress
from ..image import Grid, blur, gradient
from ..model import Array

_SAME_TONE = 0.06  # of the ink's contrast, on top of the noise. Wider takes a dark cover for the ground
_PLAIN = 0.22  # the share of a photograph that may have one tone. A drawing has twice as much
SLIP = 0.3
"""Pixels by which an edge may be out of place without being a difference."""


class Differences(NamedTuple):
    """Where an object disagrees with the template.

    Attributes
    ----------
    cover
        (rows, cols): the probability that each pixel is under the cover or a neighbor. None if there is none.
    covered, unexplained
        The shares of the template's detail in view that are under the cover, and that disagree elsewhere.
    worst, swapped
        The most ink that is missing or added at one place, from 0 to 1, and all of it as a share of the
        template's. A blot that runs over the template's border and touches no stroke is a neighbor's.
    flat_ink
        How far the template is drawn in one flat ink on a plain ground, from 0 to 1.
    """

    cover: Array | None = None
    covered: float = 0.0
    unexplained: float = 0.0
    worst: float = 0.0
    swapped: float = 0.0
    flat_ink: float = 0.0


class _Ink(NamedTuple):
    """Both pictures in tones from 0, the ground, to 1, the ink. ``drawn`` is 0 for a photograph."""

    ours: Array
    theirs: Array
    slope: Array
    noise: float
    drawn: float


def differences(fit: Fit) -> Differences:
    """Sort the places where a fit's residuals are too large into a cover, and differences."""
    seen, visibility, gain = fit.residuals.seen, fit.residuals.visibility, float(fit.residuals.gains[0])
    if gain <= 0 or not seen.any():
        return Differences(unexplained=1.0, worst=1.0, swapped=1.0, flat_ink=1.0)
    differs, ink = seen * (1 - visibility.uncovered(gain**2 * fit.grid.contrast)), _ink(fit)
    swapped, flat_ink = (0 * seen, 0.0) if ink is None else (_swapped(ink) * seen, _flatness(ink, fit.grid))
    if differs.max() < 0.5 and swapped.max() < _SAME_TONE:
        return Differences(flat_ink=flat_ink)
    from scipy import ndimage

    stretches, count = ndimage.label((visibility.uncovered(0.0) < 0.5) & (seen > 0))

    def summed(values: Array) -> Array:
        """Sum over each stretch. The first entry is for the pixels in none."""
        return np.bincount(stretches.ravel(), (values * differs).ravel(), count + 1)

    on_ground = np.zeros_like(seen) if ink is None else ink.drawn * _ground_shows(ink, seen)
    foreign = np.where(summed(on_ground) < summed(1 - on_ground), summed(np.ones_like(seen)), 0)
    foreign[0] = 0
    cover = (stretches == foreign.argmax()) & foreign.any()
    detail = np.sqrt(fit.compared.rendering.texture)
    lost = differs * detail / (np.vdot(detail, seen) + 1e-12)
    found = Differences(
        differs * cover if cover.any() else None, float(lost[cover].sum()), float(lost[~cover].sum())
    )
    if ink is None:
        return found
    swapped = np.minimum(swapped * on_ground * ~cover, 1)
    blots, count = ndimage.label((ink.theirs > 0.5) & (seen > 0) | (ink.theirs > ink.ours) & (swapped > 0))
    is_own = np.ones(count + 1, bool)
    is_own[blots[~ndimage.binary_erosion(seen > 0)]] = False
    is_own[blots[ink.ours > 0.5]] = is_own[0] = True
    swapped *= is_own[blots]
    share = float(swapped.sum() / (np.vdot(np.abs(ink.ours), fit.grid.support) + 1e-9))
    if not is_own.all():  # a neighbor hides the ground as a cover does
        beside = (blur(~is_own[blots], 1, 1) > _SAME_TONE) * (np.abs(ink.ours) < 0.5) * ink.drawn * seen
        found = found._replace(cover=np.maximum(beside, differs * cover, dtype=np.float32))
    return found._replace(worst=float(swapped.max()), swapped=share, flat_ink=flat_ink)


def _ink(fit: Fit) -> _Ink | None:
    """Return both pictures as ink on the template's commonest tone, or None if no tone is common."""
    grid, residuals = fit.grid, fit.residuals
    tones = blur(grid.pixels[0], 0.4, 0.4)[grid.support > 0]
    ordered = np.sort(tones[:: len(tones) // 1000 + 1])
    reach = _SAME_TONE * (float(tones.max()) - float(tones.min()))
    crowding = ordered.searchsorted(ordered + 2 * reach) - np.arange(len(ordered))
    ground = float(ordered[crowding.argmax() + crowding.max() // 2])
    contrast = float(tones.max() if tones.mean() > ground else tones.min()) - ground
    contrast = math.copysign(max(abs(contrast), reach), contrast)
    plain = np.count_nonzero(np.abs(tones - ground) < _SAME_TONE * abs(contrast)) / len(tones)
    if (drawn := min(plain / _PLAIN - 1, 1.0)) <= 0:
        return None
    # The fit's own model may bend the tones, so take off only a gain and a plane.
    ours, theirs = blur(np.array([fit.compared.rendering.reference[0], residuals.patch[0]]), 0.4, 0.4)
    design = np.concatenate([ours.reshape(1, -1), grid.ramps])
    gain, *plane = regress(design, theirs, residuals.weight + 0.01 * residuals.seen, 1e-6).astype(np.float32)
    theirs = (theirs - (plane @ grid.ramps).reshape(grid.shape)) / max(gain, np.float32(1e-6))
    ours, theirs = ((each - ground) / np.float32(contrast) for each in (ours, theirs))
    on_ground = residuals.weight * (np.abs(ours) < 2 * _SAME_TONE)
    noise = math.sqrt(np.vdot(np.square(theirs - ours), on_ground) / (on_ground.sum() + 1e-9))
    return _Ink(ours, theirs, np.sqrt(np.square(gradient(ours)).sum(0)), noise, drawn)


def _flatness(ink: _Ink, grid: Grid) -> float:
    """In a drawing, what is neither ink nor ground is an edge. A photograph has stretches of any tone."""
    tones = np.abs(ink.ours) * grid.support
    between = np.vdot(np.minimum(tones, np.abs(1 - tones)), ink.slope < _SAME_TONE) / (tones.sum() + 1e-9)
    return float(ink.drawn) * math.exp(-between / (2 * _SAME_TONE))


def _swapped(ink: _Ink) -> Array:
    """Return by how much the two differ at each pixel, beyond what noise and a slip explain."""
    return np.maximum(np.abs(ink.theirs - ink.ours) - SLIP * ink.slope - (_SAME_TONE + 3 * ink.noise), 0)


def _ground_shows(ink: _Ink, seen: Array) -> Array:
    """Return how far the template's ground lies under each pixel of the object, with its strokes erased."""
    from scipy import ndimage

    strokes = (ink.ours > 0.5) & (seen > 0)
    thickness = 2 * ndimage.distance_transform_cdt(np.pad(strokes, 1), "chessboard").max()
    under = ndimage.grey_opening(ink.theirs, round(max(1.5 * thickness + 4, min(seen.shape) / 2)))
    # Erasing takes the least of many noisy pixels, so it finds the ground two deviations too low.
    return 1 / (1 + np.minimum(np.abs(under + 2 * ink.noise) / (_SAME_TONE + 1.5 * ink.noise), 100) ** 4)
