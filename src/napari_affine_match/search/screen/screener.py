"""The second stage: refine many candidates on small grids of the template, and keep those that agree."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...image import Plane, Pyramid, TemplatePlanes, level_indices, parallel_map
from ...model import Array, Motion, Tick, distinct, place_all
from .symmetry import slides, symmetries
from .view import View, make_view, refined

_JOB = 25_000  # grid points times steps in a job, at least: fewer are not worth another thread
_LARGEST_JOB = 1_000_000  # and at most, so that cancelling is prompt
_DENSER_BELOW = (0.38, 0.22)  # below each of these shares in view, a candidate gets twice the grid points
_LEAST_IN_VIEW = 0.08  # and below this it is not sought
_RANGE_SLACK = 0.2  # how far past a limit a rough pose may stray, in radians or log scale


class Stage(NamedTuple):
    """One stage of screening: the side of its grid, and the most steps taken on it."""

    side: int
    steps: int


ROUGH, MIDDLING, FINE, FINEST = Stage(14, 6), Stage(24, 7), Stage(44, 5), Stage(72, 3)
"""The screening schedule, which every search follows."""


class _Job(NamedTuple):
    cost: int
    level: Plane
    view: View
    part: Array


def _densities(pyramid: Pyramid, view: View, candidates: Array) -> Array:
    """Return how many times denser a grid each candidate needs, to keep half the usual points in view."""

    def in_view(points: Array) -> Array:
        return np.asarray(((points >= pyramid.box[:2]) & (points < pyramid.box[2:])).all(-1))

    densities, off = np.ones(len(candidates)), ~in_view(candidates["center"])
    if off.any():
        share = in_view(place_all(candidates[off], view.grid.probes).swapaxes(1, 2)).mean(1)
        densities[off] = np.where(share < _LEAST_IN_VIEW, 1, 2 ** np.digitize(share, _DENSER_BELOW))
    return densities


class Screener:
    """Screens poses of one template, in its strongest color. It keeps the view that each stage needs."""

    def __init__(self, template: TemplatePlanes, motion: Motion, mirror: bool) -> None:
        self._template, self._motion, self._mirror = template.for_search, motion, mirror
        self._views: dict[float, View] = {}

    def _view(self, side: float) -> View:
        if side not in self._views:
            self._views[side] = make_view(self._template, self._motion.freedom, side)
        return self._views[side]

    def screen(self, pyramid: Pyramid, candidates: Array, stage: Stage, tick: Tick) -> Array:
        """Refine candidates on one grid, and return those still in range, with their agreements."""
        usual, candidates, jobs = self._view(stage.side), candidates.copy(), []
        densities = _densities(pyramid, usual, candidates)
        for density in set(densities.tolist()):
            view, alike = self._view(stage.side * density**0.5), np.flatnonzero(densities == density)
            indices, cost = level_indices(candidates[alike], view.grid), view.support.size * (stage.steps + 1)
            most = max(min(_LARGEST_JOB // cost, max(len(alike) // 4, _JOB // cost)), 1)
            for index in sorted(set(indices.tolist())):
                mine = alike[indices == index]
                parts = (mine[start : start + most] for start in range(0, len(mine), most))
                jobs += [_Job(cost * len(part), pyramid.level(index), view, part) for part in parts]

        def run(job: _Job) -> None:
            tick()
            density = job.view.points / usual.points
            candidates[job.part] = refined(job.level, job.view, candidates[job.part], stage.steps, density)

        if sum(job.cost for job in jobs) > 2 * _JOB:
            parallel_map(run, sorted(jobs, key=lambda job: -job.cost))
        else:
            for job in jobs:
                run(job)
        excess = self._motion.excess(candidates["linear"] / self._template.geometry.pixel_ratio)
        return candidates[(excess.max(0, initial=-1) < _RANGE_SLACK) & (candidates["agreement"] > 0)]

    @cached_property
    def symmetries(self) -> Array:
        """The turns under which the template nearly matches itself."""
        return symmetries(self._view(ROUGH.side), self._template.geometry, self._mirror)

    @cached_property
    def slides(self) -> Array:
        """Steps along the movements that change the template least."""
        return slides(self._view(MIDDLING.side))

    def with_variants(self, candidates: Array, count: int, moves: Array) -> Array:
        """Add each of the first ``count`` candidates after each of ``symmetries`` or of ``slides``."""
        if not len(moves) or not len(candidates):
            return candidates
        variants = np.repeat(candidates[:count], len(moves))
        each = np.tile(moves, len(variants) // len(moves))
        variants["center"] += (variants["linear"] @ each["center"][:, :, None])[..., 0]
        variants["linear"] = variants["linear"] @ each["linear"]
        return distinct(np.concatenate([candidates, variants]), self._template.geometry.template_shape, 0.03)
