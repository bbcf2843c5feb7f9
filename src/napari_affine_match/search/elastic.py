"""Fitting an elastic field, from coarse to fine, and deciding whether there is one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..model.elastic import Elastic
from .field import axes
from .fit import Fit, fit
from .source import Source
from .stages import improvement, regridded

# Grid points a side, cosines a side, and steps. Coarse grids see far; more cosines see finer bends.
_STAGES = ((24, 8, 8), (48, 12, 6), (10**6, 16, 5))
_FIRST_STIFFNESS, _FIRST_LENGTH = 15.0, 0.25  # until the evidence has chosen; the length in templates
_LEAST_IMPROVEMENT = 0.03  # share of the residual; interpolation error alone can imitate less


def fit_elastic(source: Source, plain: Fit, tick: Callable[[], None]) -> tuple[Fit, float]:
    """Return the fit with a field and its ``improvement``, or ``plain`` if the evidence is against one."""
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
    return _with_mean_pose(best), gained


def _with_mean_pose(bent: Fit) -> Fit:
    """Move into the pose all of the field that the pose can express, leaving the map as it is.

    The data fix only their sum. After this the pose is the least-squares fit to the whole map.
    """
    geometry, motion, field = bent.prepared.geometry, bent.prepared.options.motion, bent.field
    elastic, pose = bent.pose.deformation, replace(bent.pose, deformation=None)
    assert field is not None
    assert isinstance(elastic, Elastic)
    (rows, cols), offsets = axes(bent.grid), bent.grid.offsets
    jacobian = np.stack(
        [
            motion.descent(pose, geometry, offsets, np.broadcast_to(axis[:, None], offsets.shape))
            for axis in np.eye(2)
        ],
        1,
    )
    weighted = jacobian * bent.grid.support.ravel()
    gram = np.tensordot(weighted, jacobian, ([1, 2], [1, 2]))
    share = np.linalg.solve(gram, elastic.project(rows, cols, weighted.reshape(-1, 2, *bent.grid.shape)))
    mean = motion.nearest(pose.with_parameters(pose.parameters + motion.basis @ share @ elastic.parameters))
    moved = (geometry.place(pose, offsets) - geometry.place(mean, offsets)).reshape(2, *bent.grid.shape)

    own = share @ field.root.T
    follows = np.eye(motion.freedom, len(bent.covariance)) - own @ field.coupling
    covariance = bent.covariance.copy()
    covariance[: motion.freedom, : motion.freedom] = follows @ covariance @ follows.T + own @ own.T
    return replace(
        bent, pose=replace(mean, deformation=elastic.plus(rows, cols, moved)), covariance=covariance
    )
