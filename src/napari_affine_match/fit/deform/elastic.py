"""Fitting an elastic field, from coarse to fine, and deciding whether there is one."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...image import Source
from ...model import Elastic, Pose, Tick
from ..appearance import Comparison
from ..descent import Fit, fit
from ..rendering import Rendering
from .stages import improvement, regridded, unexplained

_TERMS_A_LENGTH = 4.0  # the prior leaves next to nothing for shorter cosines
_RETRY_STIFFNESS = 50.0  # each stage starts no stiffer, since it may see bends that the last could not
_FIRST_STIFFNESS, _FIRST_LENGTH = 15.0, 0.25  # until the evidence has chosen; the length in templates
_NEGLIGIBLE = 0.1  # image pixels; interpolation error alone can imitate less
# Where there is little texture, noise can imitate a field of this many pixels, but hardly improves the fit.
_WITHIN_NOISE, _NO_GAIN = 0.4, 0.02


def fit_elastic(source: Source, plain: Fit, tick: Tick) -> tuple[Fit, float]:
    """Return the fit with a field and its ``improvement``, or ``plain`` if the evidence leaves none."""
    posterior, appearance = plain.posterior, plain.compared.appearance
    given, shape = posterior.prior.stiffness, posterior.geometry.template_shape
    elastic = Elastic(np.zeros((2, 1, 1)), shape, given or _FIRST_STIFFNESS, _FIRST_LENGTH * max(shape))
    pose, affine = replace(plain.pose, deformation=elastic), plain.pose

    def descend(start: Pose, compared: Comparison, steps: int) -> Fit:
        return fit(posterior, compared, start, steps, tick)

    for number, (points, terms, steps) in enumerate(appearance.bending):
        stage = regridded(source, plain, points, appearance.for_bending)
        if number == 1 and improvement(descend(affine, stage, 0), descend(pose, stage, 0)) < 0:
            pose = replace(affine, deformation=elastic)  # the coarsest detail was not the object's own
        assert isinstance(pose.deformation, Elastic)
        loosened = replace(
            pose.deformation, stiffness=given or min(pose.deformation.stiffness, _RETRY_STIFFNESS)
        )
        best = descend(replace(pose, deformation=_resolved(loosened, terms)), stage, steps)
        pose = best.pose
    straight = descend(affine, best.compared, 0)
    gained = improvement(straight, best)
    if given is None and _evidence(straight, best) < 0:
        return plain, 0.0
    best = _with_mean_pose(best)
    assert isinstance(best.pose.deformation, Elastic)
    largest = np.abs(best.pose.deformation.on_grid(*best.grid.axes)).max()
    if given is None and largest < (_WITHIN_NOISE if gained < _NO_GAIN else _NEGLIGIBLE):
        return plain, 0.0
    rendering = Rendering.of(plain.grid, appearance.colors, best.compared.rendering.spread, best.modes)
    whole = replace(plain.compared, rendering=rendering)
    return replace(descend(best.pose, whole, 0), covariance=best.covariance), gained


def _evidence(straight: Fit, bent: Fit) -> float:
    """Return the log odds for a field against none: what it explains, less its Occam factor."""
    field = bent.field
    assert field is not None
    prior = field.elastic.prior_std
    occam = (
        np.square(field.elastic.parameters / prior).sum() / 2 - np.log(field.root.diagonal() / prior).sum()
    )
    weight = np.minimum(straight.residuals.seen, bent.residuals.weight)
    gained = math.log(unexplained(straight, weight) / unexplained(bent, weight))
    return gained * bent.normal.count / 2 - float(occam)


def _resolved(elastic: Elastic, most: int) -> Elastic:
    """Return the field with as many cosines as its prior has a use for, up to about ``most`` a side."""
    side = math.sqrt(math.prod(elastic.template_shape))
    terms = min(most, _TERMS_A_LENGTH * side / elastic.length + 3)
    down, across = (
        max(3, min(round(terms * size / side), size // 3, 2 * most)) for size in elastic.template_shape
    )
    return elastic.with_terms((down, across))


def _with_mean_pose(bent: Fit) -> Fit:
    """Move into the pose all of the field that the pose can express, leaving the map as it is.

    The data fix only their sum. After this the pose is the least-squares fit to the whole map.
    """
    geometry, motion, field = bent.posterior.geometry, bent.posterior.motion, bent.field
    elastic, pose = bent.pose.deformation, replace(bent.pose, deformation=None)
    assert field is not None
    assert isinstance(elastic, Elastic)
    (rows, cols), offsets = bent.grid.axes, bent.grid.offsets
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
