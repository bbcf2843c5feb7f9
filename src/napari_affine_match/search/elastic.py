"""Fitting an elastic field, from coarse to fine, and deciding whether there is one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..model.elastic import Elastic
from .fit import Fit, fit
from .source import Source
from .stages import improvement, regridded

# Grid points a side, cosines a side, and steps. Coarse grids see far; more cosines see finer bends.
_STAGES = ((24, 8, 8), (48, 12, 6), (10**6, 16, 5))
_FIRST_STIFFNESS, _FIRST_LENGTH = 15.0, 0.25  # until the evidence has chosen; the length in templates
_LEAST_IMPROVEMENT = 0.03  # share of the residual; interpolation error alone can imitate less


def fit_elastic(source: Source, plain: Fit, tick: Callable[[], None]) -> tuple[Fit, float]:
    """Return the fit with a field and the field's Occam factor, or ``plain`` if the evidence is against one."""
    prepared, given = plain.prepared, plain.prepared.options.prior.stiffness
    shape = prepared.geometry.template_shape
    elastic = Elastic(np.zeros((2, 1, 1)), shape, given or _FIRST_STIFFNESS, _FIRST_LENGTH * max(shape))
    best = replace(plain, pose=replace(plain.pose, deformation=elastic))
    for points, terms, steps in _STAGES:
        stage = regridded(source, plain, points)
        down, across = (
            max(3, min(round(terms * size / math.sqrt(math.prod(shape))), size // 3, 2 * terms))
            for size in shape
        )
        assert isinstance(best.pose.deformation, Elastic)
        start = replace(best.pose, deformation=best.pose.deformation.with_terms((down, across)))
        best = fit(source, prepared, start, plain.sign, after=stage, steps=steps, tick=tick)
    assert best.field is not None
    gained = improvement(fit(source, prepared, plain.pose, plain.sign, after=best, steps=1), best)
    independent = float(best.weight.sum()) / best.normal.area
    if given is None and (gained < _LEAST_IMPROVEMENT or gained * independent / 2 < best.field.occam):
        return plain, 0.0
    return best, best.field.occam
