"""The second stage: refine many candidates on small grids of the template, and keep those that agree."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...image import Plane, Pyramid, TemplatePlanes, level_indices, parallel_map
from ...model import Array, Motion, Tick, distinct, joined, kernel
from .symmetry import slides, symmetries
from .view import View, halves, make_view, refined

_LEVELS = 64  # more than any pyramid has
_JOB = 25_000  # grid points times steps in a job, at least: fewer are not worth another thread
_LARGEST_JOB = 1_000_000  # and at most, so that cancelling is prompt
_DENSER_BELOW = (0.38, 0.22)  # below each of these shares in view, a candidate gets twice the grid points
_LEAST_IN_VIEW = 0.08  # and below this it is not sought
_UNIT_SIDE, _EACH_STAGE = 30, 0.13  # an agreement's weight in the screening score is side / 30 + 0.13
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


@kernel
def _densities(candidates: Array, probes: Array, box: Array) -> Array:
    """Return how many times denser a grid each candidate needs, to keep half the usual points in view."""
    densities = np.empty(len(candidates), np.intp)
    for n, one in enumerate(candidates):
        linear, center, share = one["linear"], one["center"], 0.0
        is_off = not (box[0] <= center[0] < box[2] and box[1] <= center[1] < box[3])
        for i in range(probes.shape[1] * is_off):
            row = center[0] + linear[0, 0] * probes[0, i] + linear[0, 1] * probes[1, i]
            col = center[1] + linear[1, 0] * probes[0, i] + linear[1, 1] * probes[1, i]
            share += (box[0] <= row < box[2] and box[1] <= col < box[3]) / probes.shape[1]
        doublings = (share < _DENSER_BELOW[0]) + (share < _DENSER_BELOW[1])
        densities[n] = 1 << doublings * (share >= _LEAST_IN_VIEW)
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
        if not len(candidates):
            return candidates
        usual = self._view(stage.side)
        densities = _densities(
            np.ascontiguousarray(candidates), usual.grid.probes, np.array(pyramid.box, float)
        )
        # Those that share a grid and a level are refined together. One number for both sorts fastest.
        kinds = densities * _LEVELS + level_indices(candidates, math.prod(usual.grid.plane.step) / densities)
        order, start, jobs = kinds.argsort(kind="stable"), 0, []
        grouped = candidates.take(order)
        for kind, count in sorted(Counter(kinds.tolist()).items()):
            density, index = divmod(kind, _LEVELS)
            view, level = self._view(stage.side * density**0.5), pyramid.level(index)
            cost, alike = view.flat.shape[1] * (stage.steps + 1), grouped[start : (start := start + count)]
            most = max(min(_LARGEST_JOB // cost, max(len(candidates) // 4, _JOB // cost)), 1)
            parts = (alike[first : first + most] for first in range(0, count, most))
            jobs += [_Job(cost * len(part), level, view, part) for part in parts]

        def run(job: _Job) -> None:
            tick()
            refined(job.level, job.view, job.part, stage.steps, job.view.points / usual.points)

        if sum(job.cost for job in jobs) > 2 * _JOB:
            parallel_map(run, sorted(jobs, key=lambda job: -job.cost))
        else:
            for job in jobs:
                run(job)
        found = grouped.take(order.argsort())
        found["screening"] += found["agreement"] * (math.sqrt(usual.points) / _UNIT_SIDE + _EACH_STAGE)
        excess = self._motion.excess(found["linear"] / self._template.geometry.pixel_ratio)
        return found.compress((excess.max(0) < _RANGE_SLACK) & (found["agreement"] > 0))

    def by_best_half(self, pyramid: Pyramid, candidates: Array) -> Array:
        """Rank candidates by the half of the template that agrees best, since the rest may be covered."""
        view, best = self._view(FINE.side), np.zeros(len(candidates))
        indices = level_indices(candidates, math.prod(view.grid.plane.step))
        for half in halves(view):
            for index in set(indices.tolist()):
                mine = indices == index
                there = refined(pyramid.level(index), half, candidates.compress(mine), 0)
                best[mine] = np.maximum(best[mine], there["agreement"])
        return candidates.take((-best).argsort(kind="stable"))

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
        leaders = candidates[:count]
        variants, linear = leaders.repeat(len(moves)), leaders["linear"][:, None]
        variants["center"] += (linear @ moves["center"][:, :, None]).reshape(-1, 2)
        variants["linear"] = (linear @ moves["linear"]).reshape(-1, 2, 2)
        return distinct(joined(candidates, variants), self._template.geometry.template_shape, 0.03)
