"""The search for the best member of a learned class, whose members screen little better than clutter."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..image import blur, gradient, sample_under
from ..model import Array, Tick, joined, principal_scales
from ..verdict import Finding
from .region import GLANCE, PARTS, Region
from .screen import MIDDLING, Stage

_PROPOSALS, _ORDINARY_IMAGE = 1800, 30  # of each look, in an image of so many templates' area
_FIRST = Stage(18, 6)  # on a coarser grid, too many members end at a wrong pose
_MODE_PRIOR = 0.2  # a mode's precision, as a share of the mean's. Lower lets clutter borrow the modes
_PER_SMALL, _PER_STRETCH = 0.25, 0.3  # for fewer pixels than the grid, and stretch: clutter needs both
_BATCH, _FITTED = 256, 4


def find_learned(region: Region, tick: Tick) -> list[Finding]:
    """Screen many poses, and fit those where the template and its modes explain the most."""
    keep = _PROPOSALS * max(region.room / _ORDINARY_IMAGE, 1) ** 0.7
    found = joined(*(region.propose(look, keep, tick)[:] for look in (GLANCE, PARTS)))
    found = region.screen(region.screen(found, _FIRST, tick)[: round(keep / 2)], MIDDLING, tick)
    for start in range(0, len(found), _BATCH):
        tick()
        found["screening"][start : start + _BATCH] = np.exp(_explained(region, found[start : start + _BATCH]))
    found = region.distinct(found)
    fits = region.examine(found[:_FITTED], tick)
    return [
        replace(each, **region.standing(found, found[at : at + 1])._asdict()) for at, each in enumerate(fits)
    ]


def _explained(region: Region, candidates: Array) -> Array:
    """Return the mean log of each pose's local detail over what the model leaves of it, less its charges.

    Clutter that shares only a strong outline gains little, because most places gain nothing.
    """
    template = region.template
    grid = template.on_grid(template.step(math.sqrt(template.area) / MIDDLING.side))
    variance = blur(np.asarray(grid.variance).reshape(grid.shape), 2, 2)
    precision = grid.support / (0.05 + variance / (variance.mean() + 1e-20))
    patches, seen = sample_under(region.pyramid, grid, candidates, 1)
    basis, theirs = _detail(np.concatenate([grid.pixels[:1], grid.modes[:, 0]])), _detail(patches[0])
    weighted = (basis * precision).reshape(len(basis), -1)
    gram = weighted @ basis.reshape(weighted.shape).T
    gram += np.diag((np.arange(len(gram)) > 0) * _MODE_PRIOR * gram[0, 0] + 1e-20)
    amounts = theirs.reshape(len(theirs), -1) @ np.linalg.solve(gram, weighted).T
    left = theirs - np.tensordot(amounts * (amounts[:, :1] > 0), basis, 1)
    before, after = (blur(np.square(each).sum(1), 1, 1) + 1e-10 for each in (theirs, left))
    gain = np.tensordot(np.log(before / after) * seen, precision**0.5, 2) / (precision**0.5).sum()
    large, small = np.log(principal_scales(candidates["linear"] * grid.plane.step))
    stretch = np.log(np.divide(*principal_scales(candidates["linear"] / template.geometry.pixel_ratio)))
    return np.asarray(gain + _PER_SMALL * (large.clip(max=0) + small.clip(max=0)) - _PER_STRETCH * stretch**2)


def _detail(planes: Array) -> Array:
    """Return (planes, 5, rows, cols): the first derivatives, then the second, weighted to count alike."""
    slopes = gradient(planes)
    (rows, cross), (_, cols) = 2 * gradient(slopes)
    return np.stack([*slopes, rows, cols, 2**0.5 * cross], 1)
