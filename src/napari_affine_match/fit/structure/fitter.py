"""Fitting one object by structure, on a grid that suits the pair."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...image import Box, Source
from ...model import Array, Options, Pose, Tick, best_first, joined
from ..descent import Fit, fit
from .appearance import Structure
from .climbing import climb
from .colors import OwnColors
from .edges import DETAIL
from .measures import fit_score, orientation_score
from .sampling import patches
from .stretch import StiffPosterior
from .template import TemplateStructure

_POINTS = (32, 52, 80, 120)  # a side of the grids on which a pose may be fitted
_SCORED = 52  # and of the one on which scores are given, so that they compare
_CLIMB = 4  # the most steps up the evidence on each grid
_STEPS = 5  # and of the descent from there; twice as many with perspective, which a climb lacks
_MARGIN = 8  # pixels that are read round an object
_SLACK = 0.05  # and the share of its size by which a climb may move it


class Glance(NamedTuple):
    """The share of the template's detail that one channel shows with the same sign, and the share in view."""

    same_detail: float
    in_view: float


class StructureFitter:
    """Fits poses of one template."""

    def __init__(self, template: TemplateStructure, options: Options) -> None:
        self.template, self._appearances = template, dict[int, Structure]()
        self._posterior = StiffPosterior(template.geometry, options.motion.widened(), options.prior)

    def fit(self, source: Source, start: Pose, tick: Tick) -> Fit:
        """Descend from a pose, on ever finer grids while the evidence grows."""
        template, motion = self.template, self._posterior.motion
        image = OwnColors.of(source).region(self.box(source, start, _SLACK))
        best = starts = template.candidate(motion.nearest(start))
        chosen = _POINTS[0]
        for points in _POINTS:
            found = climb(image, template.band(points), starts, _CLIMB, template.geometry, motion, tick)
            if (found := best_first(found)[:1])["agreement"][0] <= best["agreement"][0]:
                break
            # The coarsest grid may show nothing that is shared, and so lead a good start astray.
            best, chosen, starts = found, points, joined(found, starts) if points == _POINTS[0] else found
        steps = _STEPS * (1 + (motion.model == "perspective"))
        return self._descend(source, template.pose(best[0]), chosen, steps, tick)

    def compared_at(self, source: Source, pose: Pose) -> Fit:
        """Compare the pictures at a pose without moving it, on the grid of scores."""
        return self._descend(source, pose, _SCORED, 0, lambda: None)

    def score(self, source: Source, pose: Pose) -> float:
        """Return the correlation of the edges' directions at a pose. An affine one is quicker to sample."""
        if pose.deformation is not None or any(pose.perspective):
            return fit_score(self.compared_at(source, pose))
        return orientation_score(*self._under(OwnColors.of(source), pose))

    def glance(self, source: Source, pose: Pose) -> Glance:
        """Return what the verdict needs to know of a pose besides its screening score."""
        ours, theirs, seen = self._under(replace(source, mixing=None), pose)
        ours, theirs = ours[DETAIL][0], theirs[DETAIL]
        correlations = theirs @ ours / (np.linalg.norm(theirs, axis=1) * np.linalg.norm(ours) + 1e-9)
        support = self.template.band(_SCORED).support
        return Glance(max(float(correlations.max()), 0) ** 2, float(seen @ support / (support.sum() + 1e-6)))

    def box(self, source: Source, pose: Pose, margin: float) -> Box:
        """Return the box round an object, with a margin in shares of its size."""
        low, high = self.template.geometry.bounds(pose)
        return Box.around(low, high, margin * self.template.planes.side_at(pose) + _MARGIN, source.shape)

    def _under(self, source: Source, pose: Pose) -> tuple[Array, Array, Array]:
        """Return the template's flattened features on the grid of scores, the image's, and what is seen."""
        band, image = self.template.band(_SCORED), source.pyramid(self.box(source, pose, 0), None)
        (theirs,), (seen,) = patches(image, band.poses(self.template.candidate(pose)), band.shape)
        return band.design[:, 0], theirs.reshape(len(theirs), -1) * band.support, seen.ravel()

    def _descend(self, source: Source, start: Pose, points: int, steps: int, tick: Tick) -> Fit:
        if points not in self._appearances:
            self._appearances[points] = Structure(self.template, self.template.even_step(points))
        return fit(self._posterior, self._appearances[points].compare(source, start), start, steps, tick)
