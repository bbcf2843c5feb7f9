"""The fit's first gain and shading, found without being misled by a cover."""

from __future__ import annotations

import math

import numpy as np

from ..image import Grid
from ..model import Array
from .gram import regress
from .rendering import Rendering
from .step import Unknowns
from .visibility import Visibility

_SAMPLES = 600  # pixels on which medians are taken
_CLEAR = 0.87  # a first weighting that keeps this share of the pixels needs no second
_ROUNDS = 4


def first_amounts(
    unknowns: Unknowns, rows: Array, grid: Grid, rendering: Rendering, patch: Array, seen: Array
) -> tuple[Array, Visibility]:
    """Fit gain and a plane alone, setting aside what is covered, before anything may move."""
    amounts, weight = np.zeros(unknowns.size), seen
    for attempt in range(_ROUNDS):
        for images, own, places in zip(rows, patch, unknowns.places, strict=True):
            amounts[places[unknowns.plain]] = regress(images[unknowns.plain], own, weight, 1e-4)
        gain, residual = unknowns.gains(amounts)[0], unknowns.residual(rows, amounts, patch)
        # Least squares takes a bright or dark cover for shading, and then sets the wrong pixels aside.
        if misled := not attempt and _by_medians(rendering.reference[0], patch[0], seen, residual[0]):
            gain, offset = misled
            residual = patch[:1] - gain * rendering.reference[:1] - offset
        before, visibility = weight, Visibility.of(grid, residual, seen, rendering.texture, gain)
        weight = visibility.weight
        if not misled and weight.sum() > (0.98 if attempt else _CLEAR) * before.sum():
            break
    return amounts, visibility


def _by_medians(reference: Array, patch: Array, seen: Array, residual: Array) -> tuple[float, float] | None:
    """Return the median gain and offset, if they fit most pixels clearly better than the given residual."""
    stride = max(math.isqrt(seen.size // _SAMPLES), 1)
    ours, theirs, inside = (
        reference[::stride, ::stride],
        patch[::stride, ::stride],
        seen[::stride, ::stride] > 0.5,
    )
    pairs = inside[1:, 1:] & inside[:-1, :-1]
    rise, found = (ours[1:, 1:] - ours[:-1, :-1])[pairs], (theirs[1:, 1:] - theirs[:-1, :-1])[pairs]
    if not rise.any():
        return None
    ratios = found * rise / (rise * rise + np.float32(1e-12))
    order = ratios.argsort()
    weights = np.abs(rise[order]).cumsum()
    gain = float(ratios[order[weights.searchsorted(weights[-1] / 2)]])
    left = np.sort((theirs - gain * ours)[inside])
    half = len(left) // 2
    widths = left[half:] - left[: len(left) - half]  # the narrowest half is the uncovered one
    least = widths.argmin()
    if widths[least] / 2 >= 0.8 * np.partition(np.abs(residual[::stride, ::stride][inside]), half)[half]:
        return None
    return gain, float(left[least + half // 2])
