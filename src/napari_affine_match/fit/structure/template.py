"""A template's structure, made ready once for every tile and frame."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ...image import Box, Source, TemplatePlanes
from ...model import CANDIDATE, Array, Pair, Pose, Template
from .band import Band, band_of
from .colors import OwnColors
from .tones import Tones

_TONES = 32  # points a side on which tones are compared
_LONGEST = 1.8  # a grid's longer side, in sides of a square with as many points under the mask


class TemplateStructure:
    """A template in its own colors, and its bands.

    Attributes
    ----------
    side
        The physical side that a grid divides: that of a square of the mask's area, or more for a thin mask.
    middle, shape
        Of the box that holds the mask. The bands cover it, and a candidate's center is where its middle lies.
    """

    def __init__(self, template: Template, planes: TemplatePlanes) -> None:
        self.planes, self.geometry = planes, planes.geometry
        self.source = OwnColors.of(
            Source([template.mean], 2 if template.mean.ndim == 3 else None, mask=template.mask)
        )
        self.pyramid = self.source.region(self.source.whole)
        self.colors = 1 if template.mean.ndim == 2 else min(template.mean.shape[2], 2)
        self.side = max(math.sqrt(planes.area), max(planes.extent) / _LONGEST)
        counted = np.ones(self.geometry.template_shape, bool) if template.mask is None else template.mask
        rows, cols = (np.flatnonzero(counted.any(axis))[[0, -1]] for axis in (1, 0))
        self.middle = np.array([rows.mean(), cols.mean()])
        self.shape = int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1
        self._bands: dict[Pair, Band] = {}

    def step(self, points: float) -> Pair:
        """Return the step of a grid with this many points a side, or fewer if it would outdo the pixels."""
        return self.planes.step(max(self.side / points, min(self.geometry.template_spacing)))

    def even_step(self, points: float) -> float:
        """Return the one step for both axes, in template pixels, that gives as many points."""
        return max(math.sqrt(math.prod(self.step(points))), 1.0)

    def band(self, points: float) -> Band:
        """Return the features on the grid of that step. They are kept."""
        step = self.step(points)
        if step not in self._bands:
            self._bands[step] = band_of(self.pyramid, self.middle, self.shape, step)
        return self._bands[step]

    @cached_property
    def tones(self) -> Tones:
        """Its tones, to compare with an image's."""
        return Tones(self.pyramid, self.middle, self.band(_TONES))

    def room(self, box: Box) -> float:
        """Return a region's area, in the template's."""
        pixel = math.prod(self.geometry.image_spacing)
        return (box.bottom - box.top) * (box.right - box.left) * pixel / self.planes.area

    def pose(self, candidate: Array) -> Pose:
        """Return a candidate's pose."""
        linear = candidate["linear"]
        return self.geometry.pose(linear, candidate["center"] + linear @ (self.geometry.middle - self.middle))

    def candidate(self, pose: Pose) -> Array:
        """Return an array of one candidate, with a pose's affine part."""
        found, linear = np.zeros(1, CANDIDATE), self.geometry.linear(pose)
        found["linear"], found["sign"] = linear, 1
        found["center"] = pose.center + linear @ (self.middle - self.geometry.middle)
        return found
