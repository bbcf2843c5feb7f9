"""Fitting one object by structure, on a grid that suits the pair."""

from __future__ import annotations

from ...image import Box, Source
from ...model import Options, Pose, Tick
from ..descent import Fit, fit
from .appearance import Structure
from .colors import OwnColors
from .stretch import StiffPosterior
from .template import TemplateStructure

_POINTS = (32, 52, 80, 120)  # a side of the grids on which a pose may be fitted
_SHARPER = (
    0.6  # a finer grid is taken if it keeps this share of the evidence, which then fixes the pose better
)
_STEPS = 8
_MARGIN = 8  # pixels that are read round an object


class StructureFitter:
    """Fits poses of one template."""

    SCORED = 52
    """Points a side of the one grid on which scores are given, so that they compare."""

    def __init__(self, template: TemplateStructure, options: Options) -> None:
        self.template = template
        self._posterior = StiffPosterior(template.geometry, options.motion.widened(), options.prior)

    def fit(self, source: Source, start: Pose, tick: Tick) -> Fit:
        """Descend from a pose, on the finest grid on which the two pictures still agree."""
        start = self._posterior.motion.nearest(start)
        image, candidate = (
            OwnColors.of(source).region(self.box(source, start, 0)),
            self.template.candidate(start),
        )
        best, chosen = 0.0, _POINTS[0]
        for points in _POINTS:
            band = self.template.band(points)
            evidence = band.agreement(band.under(image, candidate)).evidence[0]
            if evidence < _SHARPER * best:
                break
            best, chosen = max(best, evidence), points
        return self._descend(source, start, chosen, _STEPS, tick)

    def compared_at(self, source: Source, pose: Pose) -> Fit:
        """Compare the pictures at a pose without moving it, on the grid of scores."""
        return self._descend(source, pose, self.SCORED, 0, lambda: None)

    def box(self, source: Source, pose: Pose, margin: float) -> Box:
        """Return the box round an object, with a margin in shares of its size."""
        low, high = self.template.geometry.bounds(pose)
        return Box.around(low, high, margin * self.template.planes.side_at(pose) + _MARGIN, source.shape)

    def _descend(self, source: Source, start: Pose, points: int, steps: int, tick: Tick) -> Fit:
        appearance = Structure(self.template, self.template.even_step(points))
        return fit(self._posterior, appearance.compare(source, start), start, steps, tick)
