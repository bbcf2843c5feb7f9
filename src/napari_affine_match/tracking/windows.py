"""A frame as the tracker sees it: small windows round its objects, all on one grid, and the field's shift."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..image import (
    Box,
    Plane,
    Pyramid,
    Source,
    TemplatePlanes,
    blur,
    decisive,
    gradient,
    peak_shift,
    resample,
    sample,
    spectrum,
    taper,
)
from ..model import Array

SIDE = 18.0
"""Grid points across an object. Fewer forgive more change, and tell fewer neighbors apart."""
PATCH, WINDOW = 29, 72
"""Grid points across the patch that holds an object, and across the window in which it is sought."""

_POOL = 1.6  # standard deviation over which edges are averaged, in their own pixels
_EDGES = 0.4  # how much the strength of edges counts beside intensity. It lasts while texture changes
_SOFT = 4.0  # variance of the blur on an object's outline, in grid points
_FIELD = 192  # pixels a side, at most, on which the field's shift is measured
_AXIS = np.arange(WINDOW) - (WINDOW // 2 - 1)
_GRID = np.stack(np.meshgrid(_AXIS, _AXIS, indexing="ij")).reshape(2, -1)
_INNER = slice(WINDOW // 2 - 1 - PATCH // 2, WINDOW // 2 + PATCH // 2)
MIDDLE = np.s_[..., _INNER, _INNER]
"""The patch at a window's center."""


@dataclass(frozen=True, eq=False)
class Outline:
    """How one template lies on the grid.

    Attributes
    ----------
    step
        Template pixels from one grid point to the next, on each axis.
    weight
        (PATCH, PATCH), summing to 1: the object, and a little of its surroundings.
    """

    step: Array
    weight: Array

    @classmethod
    def of(cls, template: TemplatePlanes) -> Outline:
        """Take the mask, or without one, the ellipse in the template's box: corners hold neighbors."""
        step = np.array(template.step(max(math.sqrt(template.area) / SIDE, max(template.size) / (PATCH - 3))))
        offsets = _GRID.reshape(2, WINDOW, WINDOW)[MIDDLE].reshape(2, -1) * step[:, None]
        middle = template.geometry.middle[:, None]
        reach = np.abs(offsets) / (middle + step[:, None] / 2)
        if template.plane.valid is None:
            inside = (np.hypot(*reach) < 1).astype(np.float32)
        else:
            mask = Plane(template.plane.valid).resampled((max(step[0], 1), max(step[1], 1)))
            inside = sample(mask.pixels, mask.to_local(offsets + middle))[0] * (reach.max(0) < 1)
        weight = blur(inside.reshape(PATCH, PATCH), _SOFT, _SOFT) + np.float32(1e-9)
        return cls(step, weight / weight.sum())


class Frame:
    """One frame, in all its channels. It keeps what has been read of it."""

    def __init__(self, source: Source) -> None:
        self.source = replace(source, mixing=None)
        self._pyramids: dict[Box, Pyramid] = {}
        self._features: dict[tuple[Box, int], Plane] = {}
        self._spectra: dict[Box, tuple[Array, float]] = {}

    def _pyramid(self, box: Box) -> Pyramid:
        if box not in self._pyramids:
            self._pyramids[box] = self.source.pyramid(box, None)
        return self._pyramids[box]

    def window(self, box: Box, linear: Array, center: Array, color: Array) -> tuple[Array, float]:
        """Return (3, WINDOW, WINDOW) intensity, edge strength and validity round a place, and their unit.

        ``linear`` takes grid points to pixels, and ``color`` mixes the channels.
        """
        step = math.sqrt(abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]))
        level = self._level(box, max(math.floor(math.log2(1.2 * step)), 0))
        local = level.to_local(linear @ _GRID + center[:, None])
        *channels, edges = sample(level.pixels, local)
        mixed = color @ channels if len(color) == len(channels) else np.mean(channels, 0)
        planes = [mixed, edges * np.float32(_EDGES * step), level.coverage(local)]
        return np.array(planes, np.float32).reshape(3, WINDOW, WINDOW), level.unit

    def _level(self, box: Box, octave: int) -> Plane:
        """Return the channels, and the strength of edges that are twice as fine: a cell's texture."""
        if (box, octave) not in self._features:
            pyramid = self._pyramid(box)
            level, finer = pyramid.level(2 * octave), pyramid.level(2 * octave - 2)
            edges = np.sqrt(np.square(gradient(finer.pixels)).sum(0).mean(0, keepdims=True))
            edges *= np.float32(finer.unit / level.unit / finer.step[0])
            first = finer.to_local(np.array(level.origin)[:, None])[:, 0]
            step = np.divide(level.step, finer.step)
            fitted = resample(edges, level.shape, tuple(first), tuple(step), (_POOL, _POOL))
            self._features[box, octave] = replace(level, pixels=np.concatenate([level.pixels, fitted]))
        return self._features[box, octave]

    def shift_since(self, earlier: Frame, box: Box, size: float) -> Array:
        """Return how far most of a region has moved since an earlier frame, or zero if unclear.

        Where a few like objects of this ``size`` are all there is, one may seem to move onto another.
        """
        (ours, step), (theirs, _) = self._spectrum(box), earlier._spectrum(box)
        if ours.shape != theirs.shape:
            return np.zeros(2)
        shift, peak = peak_shift(ours, theirs, size / step / 2)
        return shift * step * (peak > decisive(ours.shape[1:]))

    def _spectrum(self, box: Box) -> tuple[Array, float]:
        """Each frequency counts about the same, so that a lattice does not drown its defects."""
        if box not in self._spectra:
            side = math.sqrt((box.bottom - box.top) * (box.right - box.left))
            level = self._pyramid(box).level(2 * math.ceil(math.log2(side / _FIELD)))
            smooth = blur(level.pixels, 0.7, 0.7)
            spectra = spectrum((smooth - blur(smooth, 7, 7)) * taper(level.shape, min(level.shape) / 6))
            size = np.abs(spectra)
            size += np.median(size[:, ::4, ::4]) * 3 + np.float32(1e-20)
            self._spectra[box] = spectra / size, level.step[0]
        return self._spectra[box]
